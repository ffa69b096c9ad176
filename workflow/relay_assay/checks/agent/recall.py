"""Does all of a long request reach the model?

Codes stand in the first turn and all along a pasted text, so that a cut anywhere loses one.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from random import Random

from relay_assay.checks.agent.lists import WORKLOAD, is_served
from relay_assay.collect.plan import Hold, Probe
from relay_assay.collect.responses import Response
from relay_assay.judging import conversation
from relay_assay.judging.aspects import (
    REPEATED,
    Aspect,
    Replies,
    Show,
    Verdict,
    compare,
    format_share,
    replies_or_peers,
)
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import INPUT_TOKENS, REPLY, STATUS, Reading, mark_words
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import filler, in_stages
from relay_assay.messages import say
from relay_assay.seeds import seed_for
from relay_assay.wire.types import Envelope

ITEM, SERVED = "recall", "longest_request"
TOKENS_BETWEEN_CODES = 600
QUESTION = "List every ticket code in this conversation. Give only the codes, and use no tool."
TRIES = 3
# An input count that is lower than the official one by this share confirms a cut.
SHORTFALL = 0.02


def probes(context: ProbeContext) -> list[Probe]:
    config = context.config
    if not (tokens := config.agent.recall_tokens):
        return []
    history, prompt, codes = _notes(config.seed, tokens)
    request = conversation.as_agent(context, history, prompt, 6 * len(codes), tool_choice="none")
    probe = Probe(workload=WORKLOAD, item=ITEM, request=request, facts={"codes": codes})
    # It is the most expensive probe, so even its first try waits for all other stages.
    first = Hold(stage=5, check="agent")
    again = [Hold(stage=n, check="agent", aspects={ITEM: 0, SERVED: 0}) for n in (6, 7)]
    return in_stages(probe, (first, context.role != "official"), *((hold, 1) for hold in again))


@lru_cache(maxsize=4)
def _notes(seed: int, tokens: int) -> tuple[Envelope, str, list[str]]:
    rng = Random(seed_for("recall", seed))
    parts = min(max(tokens // TOKENS_BETWEEN_CODES, 1), 40)
    codes = [str(code) for code in rng.sample(range(10**5, 10**6), parts + 2)]
    first, *others = (f"A ticket code is {code}." for code in codes)
    history = conversation.with_turns(conversation.opening(rng), first, (), "I will keep that.")
    text = [others[0]]
    for sentence in others[1:]:
        text += [*filler(rng, (tokens - 400) // parts - 6), sentence]
    return history, f"Here are the depot's notes.\n\n{' '.join(text)}\n\n{QUESTION}", codes


def measure(cell: Cell) -> Iterator[Aspect]:
    if not any(row.item == ITEM for row in cell.rows):
        return
    replies, codes = replies_or_peers(cell, ITEM), cell.probes[ITEM].facts["codes"]
    refused = say("The longest request is refused.")
    served = compare(
        SERVED,
        replies,
        is_served,
        refused,
        "breaks",
        assume_official_passes=False,
        show=Show([STATUS, REPLY]),
    )
    yield served
    if not any(row.delivered for row in replies.relay):
        return

    own, official = _missed(replies.relay, codes), _missed(replies.official, codes)
    # A cut is at the same place every time, and a model's own mistakes are not.
    lost = set.intersection(*own) if own else set()
    complaint = say(
        "Of {total} codes spread over a long request, the same {lost} were missed in all {n}"
        " tries.",
        total=len(codes),
        lost=len(lost),
        n=len(own),
    )
    yield Aspect(
        ITEM,
        _verdict(replies, own, official, lost),
        "breaks",
        official=_share_found(official, len(codes)),
        measured=_share_found(own, len(codes)),
        detail=[complaint],
        rows=[row for row in replies.relay if _missed([row], codes)] or replies.relay,
        others=[row for row in replies.official if _missed([row], codes)],
        show=Show(
            [
                Reading(say("Codes found"), lambda row: sum(code in row.text for code in codes)),
                Reading(REPLY.label, lambda row: mark_words(row.text, lost)),
                INPUT_TOKENS.unmarked(),
            ]
        ),
    )


def _verdict(
    replies: Replies, own: Sequence[set[str]], official: Sequence[set[str]], lost: set[str]
) -> Verdict:
    if own and not lost:
        return "same"
    official_fails = replies.official and (not official or any(lost & each for each in official))
    # With no official answer, even the same misses every time may be the model's own.
    if official_fails or (replies.official_not_asked and not own):
        return "untestable"
    if len(own) < REPEATED or not official:
        return "inconclusive"
    counts_a_cut = 0 < _longest(replies.relay) < (1 - SHORTFALL) * _longest(replies.official)
    recurs = len(own) >= TRIES and len(official) >= REPEATED
    return "differs" if counts_a_cut or recurs else "inconclusive"


def _longest(rows: Sequence[Response]) -> int:
    return max(row.input_tokens or 0 for row in rows)


def _missed(rows: Sequence[Response], codes: Sequence[str]) -> list[set[str]]:
    whole = (row for row in rows if row.outcome == "answer" and row.finish != "length")
    return [{code for code in codes if code not in row.text} for row in whole]


def _share_found(missed: Sequence[set[str]], codes: int) -> str:
    return format_share(codes * len(missed) - sum(map(len, missed)), codes * len(missed))
