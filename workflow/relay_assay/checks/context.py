"""Context: does the whole of a long prompt reach the model?

New codes are placed near its start, in its middle and near its end. A short prompt with the same
codes shows whether the model can do the task at all.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from random import Random

from relay_assay.collect.plan import Probe
from relay_assay.collect.responses import Response
from relay_assay.judging.aspects import (
    REPEATED,
    Aspect,
    AspectTable,
    Replies,
    Show,
    Verdict,
    format_share,
    judge_aspects,
    replies_to,
)
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.check import Advice, Check
from relay_assay.judging.exhibits import INPUT_TOKENS, REPLY, Reading
from relay_assay.judging.findings import Judgement
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import OFFICIAL_TRIES, filler, request_with_room
from relay_assay.judging.subjects import TRUNCATION
from relay_assay.messages import say

WORKLOAD = "context"
SHORT_ITEM = "short"
SHORT_TOKENS = 200
# Where the codes are placed, in percent of the prompt's length.
DEPTHS = (2, 50, 98)
# A prompt is sent until all codes are found, but at most this many times.
TRIES = 3
# The official API gets every try even after it has passed, if they fit in this many tokens.
OFFICIAL_BUDGET_TOKENS = 8000
# A code's remainder after division by this is its depth. So a reply can be scored without its
# prompt, which a stored reference does not keep.
MODULUS = 997
_CODE = re.compile(r"[0-9]{7}")
QUESTION = "What are the three ticket codes in the text above? Give only the codes."
# An input count below this share of the prompt's length confirms that the prompt was cut.
TRUNCATED_SHARE = 0.6
ASPECTS = AspectTable("context")


def probes(context: ProbeContext) -> list[Probe]:
    rng = context.fresh_rng("codes")
    codes = tuple(str(rng.randrange(1004, 10_000) * MODULUS + depth) for depth in DEPTHS)
    tokens = context.config.context_tokens
    return [
        _probe(context, SHORT_ITEM, SHORT_TOKENS, codes),
        _probe(context, f"long_{tokens}", tokens, codes),
    ]


def _probe(context: ProbeContext, item: str, tokens: int, codes: tuple[str, ...]) -> Probe:
    sentences = list(_filler(tokens))
    for depth, code, ordinal in zip(DEPTHS, codes, ("first", "second", "third"), strict=True):
        sentences.insert(len(sentences) * depth // 100, f"The {ordinal} ticket code is {code}.")
    official_tries = min(OFFICIAL_BUDGET_TOKENS // tokens, OFFICIAL_TRIES)
    send_every_try = context.role == "official" and official_tries >= TRIES
    return Probe(
        workload=WORKLOAD,
        item=item,
        request=request_with_room(context, f"{' '.join(sentences)}\n\n{QUESTION}", 64),
        trials=official_tries if send_every_try else TRIES,
        serial=True,
        until=() if send_every_try else codes,
        facts={"tokens": tokens},
    )


@lru_cache(maxsize=8)
def _filler(tokens: int) -> list[str]:
    return filler(Random(f"context {tokens}"), tokens)


def judge(data: RoundData) -> Judgement:
    return judge_aspects(data, ASPECTS, [WORKLOAD], _measure, CHECK.concern)


def _measure(cell: Cell) -> Iterator[Aspect]:
    long_item = next(item for item in cell.probes if item != SHORT_ITEM)
    tokens = cell.probes[long_item].facts["tokens"]
    short, long = replies_to(cell, SHORT_ITEM), replies_to(cell, long_item)
    misses = _missed_depths(long.relay)
    first_miss = sorted(misses[0]) if misses else []
    complaint = say(
        "In a prompt of about {tokens} tokens, the codes at {depths} of its length were missed in"
        " all {n} tries. In a short prompt they were found.",
        tokens=tokens,
        depths=", ".join(f"{depth}%" for depth in first_miss),
        n=len(misses),
    )
    yield Aspect(
        "long_prompt",
        _verdict(short, long, tokens),
        "breaks",
        official=_share_found(_missed_depths(long.official)),
        measured=_share_found(misses),
        detail=[complaint],
        rows=[row for row in long.relay if _missed_depths([row])] or long.relay,
        others=[row for row in long.official if _missed_depths([row])],
        show=Show([*map(_code_at, DEPTHS), REPLY, INPUT_TOKENS.unmarked()]),
    )


def _code_at(depth: int) -> Reading:
    return Reading(
        say("The code at {depth}% of the prompt", depth=depth),
        lambda row: say("missing") if depth in _missed_depths([row])[0] else say("found"),
    )


def _verdict(short: Replies, long: Replies, tokens: int) -> Verdict:
    misses = _missed_depths(long.relay)
    if any(not missed for missed in misses):
        return "same"
    has_official = not long.official_not_asked
    if has_official:
        official = _missed_depths(long.official)
        if not official or any(official) or any(_missed_depths(short.official)):
            return "untestable"

    # A cut is at the same place every time, and a model's own mistakes are not.
    always_same_depths = len(misses) >= REPEATED and len(set(misses)) == 1
    short_misses = _missed_depths(short.relay)
    passed_short_at_once = bool(short_misses) and not short_misses[0]
    input_counts = [row.input_tokens for row in long.relay if row.input_tokens]
    usage_shows_cut = bool(input_counts) and max(input_counts) < TRUNCATED_SHARE * tokens
    confirmed = usage_shows_cut or (has_official and len(misses) == TRIES)
    if always_same_depths and passed_short_at_once and confirmed:
        return "differs"
    return "inconclusive"


def _missed_depths(rows: Sequence[Response]) -> list[frozenset[int]]:
    """For each answer, the depths whose codes it lacks."""
    misses = []
    for row in rows:
        codes = _CODE.findall(row.text)
        cut_short = row.finish == "length" and len(codes) < len(DEPTHS)
        if row.outcome == "answer" and not cut_short:
            misses.append(frozenset(DEPTHS) - {int(code) % MODULUS for code in codes})
    return misses


def _share_found(misses: Sequence[frozenset[int]]) -> str:
    asked = len(DEPTHS) * len(misses)
    return format_share(asked - sum(map(len, misses)), asked)


CHECK = Check(
    concern="compatibility",
    covers=(TRUNCATION,),
    probes=probes,
    judge=judge,
    tables=(ASPECTS,),
    quick=False,  # a long prompt is expensive
    provokes=True,
    looks_for="a truncated long prompt",
    advice=Advice(
        claim=say("Reads the whole input."),
        severity="high",
        harm=say("Long documents are answered from a part, with no warning."),
        fix=say("Pass the whole input on, or refuse it with an error."),
    ),
)
