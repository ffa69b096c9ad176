"""Cache: is a repeated prompt read from the cache, a new one not, and each answer written anew?"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from relay_assay.checks.cache import conversation
from relay_assay.collect.plan import Probe
from relay_assay.collect.responses import Response
from relay_assay.judging import exhibits
from relay_assay.judging.aspects import (
    Aspect,
    AspectTable,
    Replies,
    Show,
    compare,
    judge_aspects,
    replies_to,
)
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.check import Advice, Check
from relay_assay.judging.exhibits import CACHE_READ, INPUT_TOKENS, Reading, Repeat, Text
from relay_assay.judging.findings import Judgement
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import ONE_WORD, filler, mostly_held, request_with_room
from relay_assay.judging.subjects import Subject
from relay_assay.messages import say
from relay_assay.study.endpoints import vendor_for
from relay_assay.wire import CODECS

WORKLOAD = "cache"
REPEATED_PROMPT, NEW_PROMPT, REPLAY = "repeated_prompt", "new_prompt", "replay"
# Most vendors cache only prompts of 1,024 tokens or more.
REPEATED_PROMPT_TOKENS = 2000
NEW_PROMPT_TOKENS = 1200
REPEATS = 4
# Four misses in four repeats, against none in four, just reach this significance level.
CACHE_ALPHA = 0.015
# A reply is a hit if more than this share of the prompt was read from the cache.
HIT_SHARE = 0.25
# Of a new prompt, the uncached part must be at least this share of the official uncached count.
MIN_SHARE_OF_OFFICIAL = 0.9
# With no official count, it must be at least this share of the prompt's planned length.
MIN_SHARE_OF_PLANNED = 0.6
RANDOM_WORDS = "Write 20 words picked at random, each unrelated to the others. Write nothing else."
ASPECTS, HITS = AspectTable("cache"), conversation.ASPECT


def probes(context: ProbeContext) -> list[Probe]:
    # The study's temperature may be 0, at which equal answers are no surprise.
    random_words = request_with_room(context, RANDOM_WORDS, 32, temperature=None)
    replay = Probe(workload=WORKLOAD, item=REPLAY, request=random_words, trials=5, serial=True)
    return [
        *repeats(context),
        _unseen_prompt(context, NEW_PROMPT, NEW_PROMPT_TOKENS, trials=1),
        *mostly_held(context, "cache", REPLAY, replay),
    ]


def repeats(context: ProbeContext) -> list[Probe]:
    """New text, which is sent once to fill the cache and then several times more."""
    if context.like_an_agent:
        return conversation.probes(context)
    vendor = vendor_for(context.model)
    tokens = (vendor and vendor.cache_tokens) or REPEATED_PROMPT_TOKENS
    tokens = min(tokens, context.config.context_tokens)
    times = (vendor and vendor.cache_repeats) or REPEATS
    return [_unseen_prompt(context, REPEATED_PROMPT, tokens, trials=1 + times)]


def _unseen_prompt(context: ProbeContext, category: str, tokens: int, trials: int) -> Probe:
    rng = context.fresh_rng(category)
    # A cache matches the start of a prompt, so the prompt starts with a random number.
    number = rng.randrange(10**11, 10**12)
    prompt = f"Notes {number}. {' '.join(filler(rng, tokens))}\n\n{ONE_WORD}"
    cache_mark = CODECS[context.protocol].cache_mark(prompt)
    return Probe(
        workload=WORKLOAD,
        item=f"{category}_{tokens}",
        category=category,
        request=request_with_room(context, prompt, 0, extra_body=cache_mark),
        trials=trials,
        serial=True,
        facts={"tokens": tokens},
    )


def judge(data: RoundData) -> Judgement:
    return judge_aspects(data, ASPECTS, [WORKLOAD], _measure, CHECK.concern)


def _measure(cell: Cell) -> Iterator[Aspect]:
    # Messages caches only what a request marks, and a Chat request marks nothing. So a relay that
    # translates may cache as either protocol does, and the more favourable result counts.
    for measure in (_hits_on_repeats, _no_hits_on_new_text):
        aspects = [measure(each) for each in cell.by_protocol]
        yield min(
            aspects,
            key=lambda aspect: (aspect.flagged, aspect.verdict != "same", bool(aspect.counts)),
        )
    yield _no_replayed_answers(replies_to(cell, REPLAY))


def _hits_on_repeats(cell: Cell) -> Aspect:
    probe = first_repeated(cell)
    if probe.category == conversation.CATEGORY:
        return conversation.hit_rate(cell)
    replies = replies_to(cell, probe.item)

    def is_hit(row: Response) -> bool:
        return bool(_cache_read(row) > HIT_SHARE * probe.facts["tokens"])

    _, relay_repeats = _firsts_and_repeats(replies.relay)
    _, official_repeats = _firsts_and_repeats(replies.official)
    aspect = compare(
        HITS,
        replies._replace(relay=relay_repeats, official=official_repeats),
        is_hit,
        say("A repeated prompt is never reported as read from the cache."),
        alpha=CACHE_ALPHA,
        assume_official_passes=False,
        show=Show(
            [INPUT_TOKENS.unmarked(), CACHE_READ],
            expected=say("This prompt was sent before, so most of it should come from the cache."),
            repeat=send_twice,
        ),
    )
    # One hit is enough: a relay that spreads its traffic over several accounts hits only sometimes.
    if any(map(is_hit, replies.relay)):
        aspect = aspect._replace(verdict="same")
    # If nothing is ever read from a cache, no fault of the cache could show, so there is no pass.
    return aspect._replace(essential=True)


def send_twice(row: Response) -> Repeat:
    how = say(
        "Send it twice, as this does. The first fills the cache, so look at the usage of the second"
        " reply."
    )
    return exhibits.repeat(how, row, times=2)


def _no_hits_on_new_text(cell: Cell) -> Aspect:
    """A prompt that the relay adds may rightly be cached, so we judge the uncached part."""
    sent = [first_repeated(cell), _probe_of(cell, NEW_PROMPT)]
    replies = replies_to(cell, *(probe.item for probe in sent))
    relay_firsts = [row for row in replies.relay if row.trial == 1]
    official_firsts, _ = _firsts_and_repeats(replies.official)
    min_uncached = {probe.item: MIN_SHARE_OF_PLANNED * probe.facts["tokens"] for probe in sent}
    for row in official_firsts:
        min_uncached[row.item] = MIN_SHARE_OF_OFFICIAL * _uncached(row)

    def is_miss(row: Response) -> bool | None:
        if not (row.delivered and row.input_tokens):
            return None
        return not _cache_read(row) or bool(_uncached(row) >= min_uncached[row.item])

    firsts = replies._replace(relay=relay_firsts, official=official_firsts)
    complaint = say("Text that was never sent before is reported as read from the cache.")
    how = say(
        "This text has now been sent once. So first change the number near its start, then send"
        " it, and look at the reply's usage."
    )
    show = Show(
        [INPUT_TOKENS.unmarked(), CACHE_READ],
        expected=say("This prompt was new, so none of it can come from the cache."),
        repeat=lambda row: exhibits.repeat(how, row),
    )
    return compare("new_text", firsts, is_miss, complaint, show=show)


def _no_replayed_answers(replies: Replies) -> Aspect:
    relay, relay_replays = _later_answers(replies.relay)
    official, official_replays = _later_answers(replies.official)
    # Rows are told apart by identity, since two rows of a stored reference can be equal.
    replays = {id(row) for row in relay_replays + official_replays}
    # With no official arm to show that the model's answers vary, the id must be repeated too.
    ids = {row.response_id for row in replies.relay if row.outcome == "answer"}

    def earlier_answer(row: Response) -> Text:
        """The one that it repeats, or else its arm's first."""
        arm = (each for each in (*replies.relay, *replies.official) if each.relay == row.relay)
        texts = [each.text for each in arm if each.outcome == "answer"]
        return answer(row) if id(row) in replays else exhibits.plain(texts[0])

    def answer(row: Response) -> Text:
        return exhibits.mark(row.text, (0, len(row.text) if id(row) in replays else 0))

    how = say("Send it twice, as this does, and see whether the two answers are the same.")
    return compare(
        "replay",
        replies._replace(relay=relay, official=official),
        lambda row: id(row) not in replays,
        say("A request for random words gets the very same answer again."),
        alpha=CACHE_ALPHA,
        assume_official_passes=len(ids) == 1 and None not in ids,
        show=Show(
            [
                Reading(say("An earlier answer"), earlier_answer),
                Reading(say("A later answer"), answer),
            ],
            repeat=lambda row: exhibits.repeat(how, row, times=2),
        ),
    )


def _later_answers(rows: Sequence[Response]) -> tuple[list[Response], list[Response]]:
    """Each arm's answers after its first, and those of them that repeat an earlier text."""
    later, replays = [], []
    texts_by_arm: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        if row.outcome != "answer":
            continue
        earlier_texts = texts_by_arm[row.relay]
        if earlier_texts:
            later.append(row)
        if row.text in earlier_texts:
            replays.append(row)
        earlier_texts.add(row.text)
    return later, replays


def _firsts_and_repeats(rows: Sequence[Response]) -> tuple[list[Response], list[Response]]:
    """For each arm and prompt, the first reply; and all the other replies.

    A stored reference keeps no order, so the reply with the smallest cache read counts as first.
    """
    firsts: dict[tuple[str, str], Response] = {}
    repeats = []
    with_usage = [row for row in rows if row.delivered and row.input_tokens]
    for row in sorted(with_usage, key=_cache_read):
        if (row.relay, row.item) in firsts:
            repeats.append(row)
        else:
            firsts[row.relay, row.item] = row
    return list(firsts.values()), repeats


def share_kept(cell: Cell) -> float | None:
    """The relay's cache reads, over those of the official arm or its peers on the same prompts."""

    def read_by_probe(rows: Sequence[Response]) -> dict[str, float]:
        shares = defaultdict(list)
        for row in rows:
            if row.workload == WORKLOAD and row.delivered and row.input_tokens:
                shares[row.item].append(min(_cache_read(row) / row.input_tokens, 1))
        return {item: fmean(values) for item, values in shares.items()}

    relay, others = read_by_probe(cell.rows), read_by_probe(cell.official or cell.others)
    shared = sorted(relay.keys() & others.keys())
    expected = sum(others[item] for item in shared)
    return sum(relay[item] for item in shared) / expected if expected else None


def first_repeated(cell: Cell) -> Probe:
    """The probe that fills the cache."""
    return _probe_of(cell, REPEATED_PROMPT, conversation.CATEGORY)


def _probe_of(cell: Cell, *categories: str) -> Probe:
    return next(probe for probe in cell.probes.values() if probe.category in categories)


def _cache_read(row: Response) -> int:
    return row.cache_read_tokens or 0


def _uncached(row: Response) -> int:
    return (row.input_tokens or 0) - _cache_read(row)


CHECK = Check(
    concern="money",
    covers=(Subject(say("the prompt cache")),),
    settles=False,
    probes=probes,
    judge=judge,
    depends_on_upstream=True,
    tables=(ASPECTS,),
    looks_for="a cache that never hits, hits on new text, or replays answers",
    advice=Advice(
        claim=say("Caches prompts as the official API does."),
        severity="medium",
        harm=say("Customers lose the cache discount, or get an old answer."),
        fix=say("Keep a customer on one upstream account, and never replay an answer."),
    ),
)
