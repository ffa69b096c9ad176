"""Does the relay's model reason as long as the official one does?

There are two tests, both on the logarithm of the output token counts.

    reasoning   At the user's own effort, is the output shorter than the official output?
    effort      From low to high effort, does the output grow as the official output does?
"""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, variance
from typing import NamedTuple

from scipy.special import stdtr

from relay_assay.checks.parameters.method import WORKLOAD
from relay_assay.collect.plan import Probe
from relay_assay.collect.responses import Response
from relay_assay.judging import exhibits
from relay_assay.judging.aspects import REPEATED, Aspect, Replies, Show, Verdict, replies_to
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import OUTPUT_TOKENS, Point, Series
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import request_with_room
from relay_assay.messages import Message, say

ALPHA = 0.002
# A floor for the variance of log counts. A few equal counts do not show that there is no noise.
MIN_VARIANCE = 0.01
# `reasoning` is flagged only if the output is at most this share of the official output.
MAX_FLAGGED_RATIO = 0.7
# `effort` can be tested only if the official output grows by at least this factor.
MIN_OFFICIAL_GROWTH = 1.5
# Lengths vary from reply to reply, so a reader is told to send a request this many times.
TIMES = 4

# For `reasoning`: questions that take some thought, each with different numbers.
REASONING_QUESTIONS = {
    f"reasoning_{number}": f"How many whole numbers below {top} are divisible by {a} or by {b},"
    f" but not by {c}? Give the number only."
    for number, (top, a, b, c) in enumerate(
        [
            (500, 4, 6, 9),
            (730, 3, 11, 2),
            (960, 5, 8, 3),
            (610, 7, 9, 4),
            (880, 6, 13, 5),
            (540, 2, 15, 7),
        ],
        1,
    )
}
# For `effort`: one question, which is asked at both levels.
EFFORT_QUESTION = (
    "How many whole numbers below 400 are divisible by 3 or by 7, but not by 5?"
    " Give the number only."
)
LOW_ITEM, HIGH_ITEM = "effort_low", "effort_high"


def probes(context: ProbeContext) -> Iterator[Probe]:
    effort = context.model.effort
    # An effort that is a number is a budget in tokens, and has no levels to compare.
    if effort is None or effort.isdecimal() or not context.accepts("effort"):
        return
    if effort != "none":
        for item, question in REASONING_QUESTIONS.items():
            request = request_with_room(context, question, 16)
            yield Probe(workload=WORKLOAD, item=item, request=request, trials=2)
    trials = 4 if context.role == "official" else 3
    for item, level in ((LOW_ITEM, "low"), (HIGH_ITEM, "high")):
        request = request_with_room(context, EFFORT_QUESTION, 16, effort=level)
        yield Probe(workload=WORKLOAD, item=item, request=request, trials=trials)


def measure(cell: Cell) -> Iterator[Aspect]:
    if REASONING_QUESTIONS.keys() <= cell.probes.keys():
        yield _reasoning_length(cell)
    if LOW_ITEM in cell.probes:
        yield _response_to_effort(cell)


def _reasoning_length(cell: Cell) -> Aspect:
    """A one-sided t-test of the mean log counts, paired by question."""
    replies = replies_to(cell, *REASONING_QUESTIONS)
    differences, answered_officially = [], 0
    for item in REASONING_QUESTIONS:
        relay, official = _log_counts(replies.relay, item), _log_counts(replies.official, item)
        answered_officially += bool(official)
        if relay and official:
            differences.append(fmean(relay) - fmean(official))

    enough = len(REASONING_QUESTIONS) / 2
    if answered_officially < enough or not _usage_includes_reasoning(replies.official):
        return Aspect("reasoning", "untestable", concern="model")
    if len(differences) < enough or not _usage_includes_reasoning(replies.relay):
        return Aspect("reasoning", "inconclusive", rows=replies.relay, concern="model")

    n, mean = len(differences), fmean(differences)
    standard_error = math.sqrt(max(variance(differences), MIN_VARIANCE) / n)
    p = stdtr(n - 1, mean / standard_error)
    ratio = math.exp(mean)
    complaint = say(
        "At the effort asked for, it reasons {ratio:.0%} as long as the official model"
        " on {n} questions.",
        ratio=ratio,
        n=n,
    )
    return Aspect(
        "reasoning",
        "differs" if ratio <= MAX_FLAGGED_RATIO and p <= ALPHA else "same",
        official="×1.0",
        measured=f"×{ratio:.1f}",
        detail=[complaint],
        rows=replies.relay,
        concern="model",
        show=Show((), overview=lambda: exhibits.mean_outputs(replies.relay, replies.official)),
    )


class _Levels(NamedTuple):
    """One side's log counts at each effort."""

    low: list[float]
    high: list[float]

    @classmethod
    def of(cls, rows: Sequence[Response]) -> "_Levels":
        return cls(_log_counts(rows, LOW_ITEM), _log_counts(rows, HIGH_ITEM))

    def growth(self) -> float | None:
        """The rise in the mean log count. None if either level has too few replies."""
        if min(len(self.low), len(self.high)) < REPEATED:
            return None
        return fmean(self.high) - fmean(self.low)


def _response_to_effort(cell: Cell) -> Aspect:
    """It differs if the growth is less than half of the official growth, and significantly so."""
    replies = replies_to(cell, LOW_ITEM, HIGH_ITEM)
    relay, official = _Levels.of(replies.relay), _Levels.of(replies.official)
    growth, official_growth = relay.growth(), official.growth()
    verdict: Verdict
    if official_growth is None or official_growth < math.log(MIN_OFFICIAL_GROWTH):
        verdict = "untestable"
    elif growth is None or not _usage_includes_reasoning(replies.relay):
        verdict = "inconclusive"
    elif growth >= official_growth / 2:
        verdict = "same"
    elif _interaction_p(official_growth - growth, [*relay, *official]) <= ALPHA:
        verdict = "differs"
    else:
        verdict = "inconclusive"
    complaint = say(
        "From low to high effort the output changes by {own}, against {official} officially.",
        official=_as_factor(official_growth),
        own=_as_factor(growth),
    )
    return Aspect(
        "effort",
        verdict,
        official=_as_factor(official_growth),
        measured=_as_factor(growth),
        detail=[complaint],
        rows=replies.relay,
        show=Show((), overview=lambda: _lengths_by_effort(complaint, replies)),
    )


def _lengths_by_effort(title: Message, replies: Replies) -> Series:
    relay, official = _Levels.of(replies.relay), _Levels.of(replies.official)
    how = say(
        "These ask one question at low and then at high effort. Send them {times} times, and"
        " compare their output tokens.",
        times=TIMES,
    )
    by_item = {row.item: row for row in replies.relay}
    return Series(
        title=title,
        steps=say("Setting under test"),
        measure=OUTPUT_TOKENS.label,
        # The geometric mean, which is what the test compares.
        points=tuple(
            Point(f'effort: "{level}"', math.exp(fmean(own)), math.exp(fmean(theirs)), True)
            for level, own, theirs in zip(_Levels._fields, relay, official, strict=True)
        ),
        against="official",
        repeat=exhibits.repeat(how, by_item[LOW_ITEM], by_item[HIGH_ITEM], times=TIMES),
    )


def _interaction_p(shortfall: float, groups: Sequence[Sequence[float]]) -> float:
    """A one-sided t-test of the interaction between arm and effort, with a pooled variance."""
    degrees_of_freedom = sum(len(group) - 1 for group in groups)
    squares = sum((value - fmean(group)) ** 2 for group in groups for value in group)
    pooled_variance = max(squares / degrees_of_freedom, MIN_VARIANCE)
    standard_error = math.sqrt(pooled_variance * sum(1 / len(group) for group in groups))
    return float(stdtr(degrees_of_freedom, -shortfall / standard_error))


def _log_counts(rows: Sequence[Response], item: str) -> list[float]:
    return [
        math.log(row.output_tokens)
        for row in rows
        if row.item == item and row.outcome in ("answer", "empty") and row.output_tokens
    ]


def _usage_includes_reasoning(rows: Sequence[Response]) -> bool:
    """A usage that leaves the reasoning out looks the same at any effort.

    It is included if it is listed, or if the count is well above the text's length in characters.
    """
    return any(
        row.reasoning_tokens is not None or (row.output_tokens or 0) > len(row.text) + 8
        for row in rows
    )


def _as_factor(log_ratio: float | None) -> str:
    return "" if log_ratio is None else f"×{math.exp(log_ratio):.1f}"
