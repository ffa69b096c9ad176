"""The exhibits of the aspects that a finding complains of."""

from collections.abc import Iterator, Sequence

from relay_assay.judging import exhibits
from relay_assay.judging.aspects.method import Aspect
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import Count, Exhibit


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
        rate = aspect.counts[:2] if aspect.counts else ()
        yield exhibits.pair(
            aspect.detail[0],
            cell.probes,
            row,
            other,
            show.readings,
            settings=show.settings(row) if callable(show.settings) else show.settings,
            expected=show.expected,
            repeat=show.repeat(row) if show.repeat else exhibits.until_seen(row, *rate),
        )
