"""The board's small trend plots. Each is two paths in an SVG that is 100 wide and 24 high."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from relay_assay.analyse.standing.trends import Direction, Measure, TrendRow
from relay_assay.messages import Message, say
from relay_assay.present import wording


class Column(NamedTuple):
    title: Message
    # A point's value in words.
    format: Callable[[float | None], Message | str]
    # Is given the first value. The scale covers at least this range, so that noise does not look
    # like a change.
    min_range: Callable[[float], tuple[float, float]]


class Plot(NamedTuple):
    line: str
    # A dot for each flagged point.
    flagged: str
    first: Message | str
    last: Message | str


def _share(share: float | None) -> Message:
    if share is None:
        return say("they differ")
    return say("{share:.0%} like another model", share=share) if share else say("no difference")


def _near(first: float) -> tuple[float, float]:
    return 0.9 * first, 1.1 * first


COLUMNS: dict[Measure, Column] = {
    "true_cost": Column(say("True cost"), wording.times, _near),
    "price": Column(say("Price index"), wording.times, _near),
    "share": Column(say("Its answers"), _share, lambda _: (0, 0.25)),
    "flags": Column(say("Checks with a flag"), lambda n: f"{n:.0f}", lambda _: (0, 3)),
    "success": Column(say("Success"), wording.percent, lambda _: (0.9, 1)),
    "seconds": Column(say("Median time"), wording.seconds, lambda first: (0, max(1, 2 * first))),
}
DIRECTIONS: dict[Direction, tuple[Message, str]] = {
    "better": (say("Better"), "good"),
    "worse": (say("Worse"), "bad"),
    "mixed": (say("Mixed"), "warn"),
    "unclear": (say("No clear change"), ""),
}


def plot(column: Column, points: Sequence[TrendRow], periods: int) -> Plot:
    values = [point.value for point in points if point.value is not None] or [0]
    low, high = column.min_range(values[0])
    low, high = min(low, *values), max(high, *values)
    joined = {point.period for point in points if point.value is not None}

    line = flagged = ""
    for point in points:
        x = 2 + 96 * (point.period - 1) / max(periods - 1, 1)
        # A difference of unknown size is a dot in the middle, which no line touches.
        height = 0.5 if point.value is None or high == low else (point.value - low) / (high - low)
        position = f"{x:.0f} {22 - 20 * height:.0f}"
        # A line of no length is drawn as a dot, so a single point between two gaps is visible.
        if point.period in joined:
            line += f" {position}" if point.period - 1 in joined else f"M{position} {position}"
        if point.flagged:
            flagged += f"M{position}h0"
    return Plot(line, flagged, column.format(points[0].value), column.format(points[-1].value))
