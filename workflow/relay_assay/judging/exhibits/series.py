"""Making a series from both sides' replies to the same requests."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from relay_assay.collect.responses import Response
from relay_assay.judging.exhibits.kinds import Point, Repeat, Series
from relay_assay.judging.exhibits.pairs import against, repeat
from relay_assay.judging.exhibits.readings import OUTPUT_TOKENS, Reading
from relay_assay.messages import Message, say

REQUESTS_SHOWN = 6
# Lengths vary from reply to reply, so a reader is told to send a request this many times.
TIMES = 10


def by_request(
    title: Message,
    reading: Reading,
    rows: Sequence[Response],
    others: Sequence[Response],
    again: Repeat | None = None,
) -> Series:
    """Each side's mean over all the requests that both answered, and for the first few of them.

    They are not the most unlike ones, which would overstate the difference.
    """
    own, theirs = _means(reading, rows), _means(reading, others)
    shared = [request for request in own if request in theirs]
    points = [
        Point(say("Request {number}", number=number), own[request], theirs[request])
        for number, request in enumerate(shared[:REQUESTS_SHOWN], 1)
    ]
    if shared:
        means = (fmean(side[request] for request in shared) for side in (own, theirs))
        points.append(Point(say("Mean of all {n}", n=len(shared)), next(means), next(means), True))
    return Series(
        title=title,
        steps=say("Request"),
        measure=reading.label,
        points=tuple(points),
        against=against(others),
        repeat=again,
    )


def mean_outputs(rows: Sequence[Response], others: Sequence[Response]) -> Series:
    """The first of `rows` that the other side answered too is the one to send again."""
    answered = {other.request_hash for other in others if other.delivered}
    first = next(row for row in rows if row.request_hash in answered)
    how = say("Send it {times} times, and compare the mean of the output tokens.", times=TIMES)
    again = repeat(how, first, times=TIMES)
    title = say("The output tokens that each side reports for the same requests.")
    return by_request(title, OUTPUT_TOKENS, rows, others, again)


def _means(reading: Reading, rows: Sequence[Response]) -> dict[str, float]:
    values = defaultdict(list)
    for row in rows:
        if row.delivered and isinstance(value := reading.read(row), int | float) and value:
            values[row.request_hash].append(value)
    return {request: fmean(each) for request, each in values.items()}
