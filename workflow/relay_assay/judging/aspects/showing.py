"""The exhibits of the aspects that a finding complains of."""

from collections.abc import Iterator, Sequence

from relay_assay.collect.responses import Response
from relay_assay.judging import exhibits
from relay_assay.judging.aspects.method import Aspect
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import Count, Exhibit, Repeat
from relay_assay.messages import say

TIMES_TO_COMPARE = 20


def exhibits_of(cell: Cell, aspects: Sequence[Aspect]) -> list[Exhibit]:
    """What each flagged aspect shows, and each that awaits review. Then how often each was seen."""
    flagged = [aspect for aspect in aspects if aspect.flagged]
    shown = [*flagged, *(aspect for aspect in aspects if aspect.to_review and not aspect.flagged)]
    found = [exhibit for aspect in shown for exhibit in _exhibits(cell, aspect)]
    counts = [Count(each.detail[0], *each.counts) for each in flagged if each.counts]
    if counts:
        others = [row for each in flagged if each.counts for row in each.others or ()]
        found.append(exhibits.how_often(counts, others))
    return found


def _exhibits(cell: Cell, aspect: Aspect) -> Iterator[Exhibit]:
    show = aspect.show
    if show.overview:
        yield show.overview()
    if show.readings and aspect.rows:
        others = cell.official if aspect.others is None else aspect.others
        row, other = exhibits.best_example(aspect.rows, others, cell.probes)
        yield exhibits.pair(
            aspect.detail[0],
            cell.probes,
            row,
            other,
            show.readings,
            settings=show.settings(row) if callable(show.settings) else show.settings,
            expected=show.expected,
            repeat=show.repeat(row) if show.repeat else _by_its_rates(aspect, row),
        )


def _by_its_rates(aspect: Aspect, row: Response) -> Repeat:
    counts = aspect.counts
    if not counts:
        return exhibits.until_seen(row)
    if not counts.official_k:
        return exhibits.until_seen(row, counts.k, counts.n)
    how = say(
        "The other side does this too at times. So send it {times} times to each, and count how"
        " often you see what is marked.",
        times=TIMES_TO_COMPARE,
    )
    return exhibits.repeat(how, row, times=TIMES_TO_COMPARE)
