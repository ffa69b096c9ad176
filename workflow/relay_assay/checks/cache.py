"""Cache: is a repeated prompt read from the cache, a new one not, and each answer written anew?"""

from collections.abc import Iterator, Sequence

from relay_assay.checks.aspects import (
    Aspect,
    Pairing,
    compare,
    judge_aspects,
    pairing,
)
from relay_assay.checks.data import Cell, Judgement, RoundData
from relay_assay.checks.probing import ONE_WORD, filler, roomy
from relay_assay.checks.setting import Setting
from relay_assay.collect.plan import Probe
from relay_assay.collect.responses import Response
from relay_assay.messages import say
from relay_assay.study.endpoints import vendor_for

WORKLOAD = "cache"
REPEATED_PROMPT, NEW_PROMPT, REPLAY = "repeated_prompt", "new_prompt", "replay"
# Some vendors cache nothing under 4,096 tokens, and none under 512.
LONG_TOKENS, NEW_TOKENS = 5000, 1500
REPEATS = 4
# Four misses in four repeats, against none in four, just reach this.
CACHE_LEVEL = 0.015
INVENTION = "Write 20 words picked at random, each unrelated to the others. Write nothing else."


def _fresh(setting: Setting, item: str, tokens: int, trials: int) -> Probe:
    rng = setting.fresh(item)
    prompt = f"Notes {rng.randrange(10**11, 10**12)}. {' '.join(filler(rng, tokens))}\n\n{ONE_WORD}"
    # Claude caches only what is marked, and gateways pass on a mark in a block most reliably.
    block = {"type": "text", "text": prompt, "cache_control": {"type": "ephemeral"}}
    marked = {"messages": [{"role": "user", "content": [block]}]}
    return Probe(
        workload=WORKLOAD,
        item=f"{item}_{tokens}",
        category=item,
        request=roomy(
            setting, prompt, 0, extra_body=marked if setting.protocol == "messages" else {}
        ),
        trials=trials,
        serial=True,
        facts={"tokens": tokens},
    )


def repeated_prompt(setting: Setting) -> Probe:
    vendor, tokens = vendor_for(setting.model), min(LONG_TOKENS, setting.config.context_tokens)
    return _fresh(
        setting, REPEATED_PROMPT, tokens, 1 + (vendor.cache_repeats if vendor else REPEATS)
    )


def probes(setting: Setting) -> list[Probe]:
    # The study's temperature may be 0, at which equal answers are no surprise.
    invention = roomy(setting, INVENTION, 32, temperature=None)
    return [
        repeated_prompt(setting),
        _fresh(setting, NEW_PROMPT, NEW_TOKENS, 1),
        Probe(workload=WORKLOAD, item=REPLAY, request=invention, trials=5, serial=True),
    ]


def judge(data: RoundData) -> Judgement:
    return judge_aspects(data, "cache", [WORKLOAD], _aspects)


def item_of(cell: Cell, category: str) -> str:
    return next(item for item, probe in cell.probes.items() if probe.category == category)


def _after_first(rows: Sequence[Response]) -> list[Response]:
    """Each arm's delivered replies but its first. A reference does not keep their order."""
    delivered = [row for row in rows if row.delivered and row.input_tokens]
    coldest = {
        row.relay: row for row in sorted(delivered, key=lambda r: -(r.cache_read_tokens or 0))
    }
    return [row for row in delivered if row is not coldest[row.relay]]


def _aspects(cell: Cell) -> Iterator[Aspect]:
    repeated, new = item_of(cell, REPEATED_PROMPT), item_of(cell, NEW_PROMPT)
    size: dict[str, int] = {item: cell.probes[item].facts["tokens"] for item in (repeated, new)}

    def hit(row: Response) -> bool:
        """Most of the prompt was read. A relay's own cached prompt does not count."""
        read = row.cache_read_tokens or 0
        return bool(
            read > size[row.item] / 4 and (row.input_tokens or 0) - read < size[row.item] / 2
        )

    def any_hit(row: Response) -> bool:
        return (row.cache_read_tokens or 0) > size[row.item] / 4

    own, official, alone = pairing(cell, repeated)
    repeats = Pairing(_after_first(own), _after_first(official), alone)
    never = say("A repeated prompt is never reported as read from the cache.")
    aspect = compare("hits", repeats, any_hit, never, level=CACHE_LEVEL, expected=False)
    # A relay that spreads its traffic over several accounts hits only now and then.
    yield aspect._replace(verdict="same") if any(map(any_hit, repeats.own)) else aspect

    own, official, alone = pairing(cell, repeated, new)
    later = {id(row) for row in repeats.official}
    firsts = Pairing(
        [row for row in own if row.trial == 1], [r for r in official if id(r) not in later], alone
    )
    yield compare(
        "new_text",
        firsts,
        lambda row: not hit(row) if row.delivered and row.input_tokens else None,
        say("Text that was never sent before is reported as read from the cache."),
    )
    yield _replay(pairing(cell, REPLAY))


def _replay(pair: Pairing) -> Aspect:
    def repeats(rows: Sequence[Response]) -> tuple[list[Response], set[int]]:
        """Each arm's answers but its first, and those of them that it had given before."""
        later, again, seen = [], set(), dict[str, set[str]]()
        for row in (row for row in rows if row.outcome == "answer"):
            if row.relay in seen:
                later.append(row)
                again |= {id(row)} if row.text in seen[row.relay] else set()
            seen.setdefault(row.relay, set()).add(row.text)
        return later, again

    (own, own_again), (official, official_again) = repeats(pair.own), repeats(pair.official)
    again = own_again | official_again
    # With no official arm to show that the model varies, the id must be repeated too.
    ids = {row.response_id for row in own}
    return compare(
        "replay",
        Pairing(own, official, pair.alone),
        lambda row: id(row) not in again,
        say("A request for random words gets the very same answer again."),
        level=CACHE_LEVEL,
        expected=len(ids) == 1 and None not in ids,
    )
