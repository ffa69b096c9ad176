"""Sorting relays into groups that cannot be told apart. docs/method.md gives the method."""

from collections.abc import Callable, Sequence

from relay_assay.stats.dilution import Panel, analyse
from relay_assay.stats.dilution.likelihood import Replies

# How far one relay is from some others pooled, each given by its index. At 1 or more it differs.
type Distance = Callable[[int, tuple[int, ...]], float]


def split(relays: int, distance: Distance) -> list[tuple[int, ...]]:
    """The groups, largest first.

    The relay furthest from the rest is set aside until none is told apart, and those set aside are
    then sorted in the same way. So if all are alike, only the first step can be a false alarm.
    """
    groups, left = [], tuple(range(relays))
    while left:
        core = left
        while len(core) > 1:
            far, furthest = max((distance(k, without(core, k)), k) for k in core)
            if far < 1:
                break
            core = without(core, furthest)
        # One may have stood out only because the rest were then a mixture.
        groups.append(tuple(k for k in left if k in core or distance(k, core) < 1))
        left = tuple(k for k in left if k not in groups[-1])
    return sorted(groups, key=len, reverse=True)


def without(group: tuple[int, ...], member: int) -> tuple[int, ...]:
    return tuple(k for k in group if k != member)


def is_majority(votes: float, voters: float) -> bool:
    """One vote is never a majority. Votes are sums of fractions, so they are rounded first."""
    return round(votes, 9) > 1 and round(2 * votes - voters, 9) > 0


def blind_panel(target: str, probes: Sequence[str], requests: int) -> Panel:
    """With no official API there is no pilot, so the probes share the requests evenly."""
    each, more = divmod(requests, len(probes))
    allocation = {probe: n for k, probe in enumerate(probes) if (n := each + (k < more))}
    return Panel(target, (), allocation, {target: {probe: {} for probe in allocation}})


def p_value(panel: Panel, own: Replies, others: Sequence[Replies], seed: int) -> float:
    """The dilution check's permutation test, with the others' answers as its official arm."""
    pooled = {p: [answer for other in others for answer in other.get(p, ())] for p in own}
    return analyse(panel, own, pooled, seed).p
