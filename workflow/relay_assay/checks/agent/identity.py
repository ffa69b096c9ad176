"""In a long conversation with an agent's tools, is it the same model, and the same meter?

Each request is expensive, so one asks all the open-ended questions of `dilution` at once.
"""

from collections.abc import Iterator
from functools import lru_cache, partial
from random import Random
from statistics import median_low

from relay_assay.checks.agent import lists
from relay_assay.checks.agent.lists import WORKLOAD, is_served
from relay_assay.collect.plan import Probe
from relay_assay.collect.responses import Response
from relay_assay.judging import conversation, stock
from relay_assay.judging.aspects import (
    REPEATED,
    Aspect,
    Show,
    Verdict,
    compare,
    replies_or_peers,
)
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import INPUT_TOKENS, REPLY, STATUS
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import BYTES_PER_TOKEN
from relay_assay.messages import say
from relay_assay.questions.open_choices import open_candidates
from relay_assay.seeds import seed_for
from relay_assay.stats.agreement import LOWEST_RATIO
from relay_assay.wire.types import Envelope

ITEM = "conversation"
MODEL, METER, SERVED = "long_model", "long_meter", "long_request"
# A long request's count may be off by this share, since hosts lay out tools and turns differently.
METER_TOLERANCE = 0.03


LISTS = lists.Lists(
    MODEL,
    [ITEM],
    say(
        "In a long conversation with an agent's tools, {across:.0%} of its answers are those that"
        " it is compared with, where replies from one side share {within:.0%}."
    ),
    say("In a long conversation, these items of one list are answered most differently."),
    LOWEST_RATIO,
    near_miss=0.05,
)


def probes(context: ProbeContext) -> list[Probe]:
    config = context.config
    history, prompt = _conversation(config.seed, config.agent.tokens)
    request = conversation.as_agent(context, history, prompt, 300, tool_choice="none")
    probe = Probe(workload=WORKLOAD, item=ITEM, request=request)
    return lists.staged(context, probe, MODEL, SERVED)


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
    yield lists.best_match(cell, partial(lists.same_model, LISTS))
    yield lists.best_match(cell, _meter)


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
