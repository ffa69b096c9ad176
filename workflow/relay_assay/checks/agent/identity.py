"""In a long conversation with an agent's tools, is it the same model, and the same meter?

Each request is expensive, so one asks all the open-ended questions of `dilution` at once. Its
answers are not independent, so the test moves whole replies between the arms.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from random import Random
from statistics import median_low
from typing import NamedTuple

from relay_assay.collect.plan import Hold, Probe
from relay_assay.collect.responses import Response
from relay_assay.judging import conversation, exhibits, stock
from relay_assay.judging.aspects import (
    REPEATED,
    Aspect,
    Show,
    Verdict,
    compare,
    replies_or_peers,
    replies_to,
)
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import INPUT_TOKENS, REPLY, STATUS, Count, Counts
from relay_assay.judging.findings import by_chance
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import BYTES_PER_TOKEN, in_stages
from relay_assay.messages import say
from relay_assay.questions.choices import normalise_answer
from relay_assay.questions.open_choices import open_candidates
from relay_assay.seeds import seed_for
from relay_assay.stats import agreement
from relay_assay.stats.peers import is_majority
from relay_assay.wire.types import Envelope

WORKLOAD, ITEM = "agent", "conversation"
MODEL, METER, SERVED = "long_model", "long_meter", "long_request"
# The replies of one arm and the other that are tested. 4 and 6 can be dealt in 210 ways, so the
# one test has a level of 1/210.
FEWER, MORE, ALPHA = 4, 6, 0.005
NEAR_MISS = 0.05
# The trials of a relay and of the official arm: at first, and then in each stage of doubt. The last
# stage stands in for replies that were lost.
RELAY_TRIALS, OFFICIAL_TRIALS = (2, 0, 2, 2), (1, 1, 4, 1)
# A reply counts if it has so many answers.
FEWEST_ANSWERS = 12
# A long request's count may be off by this share, since hosts lay out tools and turns differently.
METER_TOLERANCE = 0.03
ITEMS_SHOWN = 6
_NUMBERED = re.compile(r"^\W{0,4}(\d{1,2})[.):、]\W{0,3}?\s*(\S.*)", re.MULTILINE)


def probes(context: ProbeContext) -> list[Probe]:
    config = context.config
    history, prompt = _conversation(config.seed, config.agent.tokens)
    request = conversation.as_agent(context, history, prompt, 300, tool_choice="none")
    doubt = dict.fromkeys((MODEL, SERVED), 0.0)
    holds = [Hold(stage=n, check="agent", aspects=doubt, unless="dilution") for n in (2, 3, 4)]
    trials = OFFICIAL_TRIALS if context.role == "official" else RELAY_TRIALS
    probe = Probe(workload=WORKLOAD, item=ITEM, request=request)
    return in_stages(probe, *zip([None, *holds], trials, strict=True))


@lru_cache(maxsize=4)
def _conversation(seed: int, tokens: int) -> tuple[Envelope, str]:
    rng = Random(seed_for("conversation", seed))
    questions = [candidate.prompt for candidate in open_candidates()]
    rng.shuffle(questions)
    listed = "\n".join(f"{number}. {question}" for number, question in enumerate(questions, 1))
    prompt = (
        "I need some sample values for a test. Use no tool. Write one line for each item below:"
        f" its number, a full stop, and your answer.\n\n{listed}"
    )
    return conversation.session(rng, tokens - len(prompt.encode()) // BYTES_PER_TOKEN), prompt


def measure(cell: Cell) -> Iterator[Aspect]:
    refused = say("A long request with an agent's tools is refused.")
    served = compare(
        SERVED,
        replies_or_peers(cell, ITEM),
        is_served,
        refused,
        "breaks",
        assume_official_passes=False,
        show=Show([STATUS, REPLY]),
    )
    yield served
    if served.flagged:
        return
    # A relay that translates may answer and count as either official protocol does.
    for measure in (_model, _meter):
        order = ("same", "inconclusive", "differs", "untestable")
        yield min(map(measure, cell.by_protocol), key=lambda aspect: order.index(aspect.verdict))


def is_served(row: Response) -> bool | None:
    if row.error_kind in ("invalid", "blocked"):
        return False
    return True if row.delivered else None


class _Sheet(NamedTuple):
    """A reply, and its answers by the number of their question."""

    row: Response
    answers: dict[int, str]


def _sheets(rows: Sequence[Response]) -> list[_Sheet]:
    sheets = (
        _Sheet(row, {int(n): normalise_answer(text) for n, text in _NUMBERED.findall(row.text)})
        for row in sorted(rows, key=lambda row: row.trial)
        if row.item == ITEM and row.outcome == "answer"
    )
    return [sheet for sheet in sheets if len(sheet.answers) >= FEWEST_ANSWERS]


def _answers(sheets: Sequence[_Sheet]) -> list[dict[int, str]]:
    return [sheet.answers for sheet in sheets]


def _model(cell: Cell) -> Aspect:
    replies = replies_to(cell, ITEM)
    own = _sheets(replies.relay)
    theirs = _majority(cell.others) if cell.context.against_peers else _sheets(replies.official)
    is_down = not replies.official_not_asked and all(
        is_served(row) is None for row in replies.official
    )
    if not (theirs or is_down):
        return Aspect(MODEL, "untestable", concern="model")
    if not (own and theirs) or len(own) + len(theirs) < 3:
        return Aspect(MODEL, "inconclusive", rows=replies.relay, concern="model")

    # Only the first replies are tested, so that buying more gives no second chance of a flag.
    own, theirs = (
        (own[:FEWER], theirs[:MORE]) if theirs[MORE - 1 :] else (own[:MORE], theirs[:FEWER])
    )
    found = agreement.measure(_answers(own), _answers(theirs))
    verdict: Verdict = "inconclusive" if found.looks_different else "same"
    p = 1.0
    if found.looks_different and len(own) + len(theirs) == FEWER + MORE:
        p = agreement.p_value(_answers(own), _answers(theirs))
        verdict = "differs" if p <= ALPHA else "inconclusive" if p <= NEAR_MISS else "same"
    complaint = say(
        "In a long conversation with an agent's tools, {across:.0%} of its answers are those that"
        " it is compared with, where replies from one side share {within:.0%}.",
        across=found.across,
        within=found.within,
    )
    return Aspect(
        MODEL,
        verdict,
        official=f"{found.within:.0%} alike within a side",
        measured=f"{found.across:.0%} alike across",
        detail=[complaint, by_chance(p)],
        rows=[sheet.row for sheet in own],
        concern="model",
        show=Show((), overview=lambda: _usual_answers(own, theirs)),
    )


def _usual_answers(own: Sequence[_Sheet], theirs: Sequence[_Sheet]) -> Counts:
    """How often each side gives the other side's most common answer, where they differ most."""

    def count(number: int) -> Count:
        given = Counter(sheet.answers[number] for sheet in theirs if number in sheet.answers)
        ((usual, times),) = given.most_common(1)
        label = say('Item {number} is answered "{answer}".', number=number, answer=usual[:40])
        same = sum(sheet.answers.get(number) == usual for sheet in own)
        return Count(label, same, len(own), times, len(theirs), marked=True)

    counts = map(count, sorted({number for sheet in theirs for number in sheet.answers}))
    by_gap = sorted(counts, key=lambda each: each.k / each.n - (each.other_k or 0) / len(theirs))
    how = say("One reply cannot show it. Send it {times} times, and count the answers.", times=MORE)
    return Counts(
        title=say("In a long conversation, these items of one list are answered most differently."),
        counts=tuple(by_gap[:ITEMS_SHOWN]),
        against=exhibits.against([sheet.row for sheet in theirs]),
        repeat=exhibits.repeat(how, own[0].row, times=MORE),
    )


def _majority(others: Sequence[Response]) -> list[_Sheet]:
    """The replies of the other relays that answer alike, if they are a majority of all."""
    by_relay = defaultdict(list)
    for sheet in _sheets(others):
        by_relay[sheet.row.relay].append(sheet)
    # Ties must not be broken by name, which publishing changes.
    voters = sorted(
        (sheets for sheets in by_relay.values() if len(sheets) >= REPEATED),
        key=lambda sheets: sheets[0].row.text,
    )
    groups = (
        [
            other
            for other in voters
            if not agreement.measure(_answers(voter), _answers(other)).looks_different
        ]
        for voter in voters
    )
    largest = max(groups, key=len, default=[])
    if not is_majority(len(largest), len(voters) + 1):
        return []
    return sorted((sheet for sheets in largest for sheet in sheets), key=lambda s: s.row.trial)


def _input_count(row: Response, official: int) -> int:
    """Without the second count of cached tokens that stock new-api adds when it translates.

    `metering` judges that, since only the relay's log tells whether they are billed twice too.
    """
    count = row.input_tokens or 0
    uncached = count - (row.cache_read_tokens or 0)
    is_counted_twice = abs(uncached - official) <= METER_TOLERANCE * official
    return uncached if is_counted_twice and stock.may_be_translated_by_new_api([row]) else count


def _meter(cell: Cell) -> Aspect:
    replies = replies_or_peers(cell, ITEM)
    counts = [row.input_tokens for row in replies.official if row.delivered and row.input_tokens]
    own = [row for row in replies.relay if row.delivered and row.input_tokens]
    if not (counts and own):
        return Aspect(METER, "untestable", concern="money")
    usual = median_low(counts)
    too_high = [row for row in own if _input_count(row, usual) > (1 + METER_TOLERANCE) * usual]
    verdict: Verdict = "differs" if len(too_high) >= REPEATED else "same"
    if len(too_high) == len(own) == 1:
        verdict = "inconclusive"
    measured = (too_high or own)[0].input_tokens or 0
    complaint = say(
        "A long conversation is counted as {own} input tokens, against {usual}.",
        own=measured,
        usual=usual,
    )
    return Aspect(
        METER,
        verdict,
        official=str(usual),
        measured=str(measured),
        detail=[complaint],
        rows=too_high or own,
        concern="money",
        others=[row for row in replies.official if row.input_tokens == usual],
        show=Show([INPUT_TOKENS]),
    )
