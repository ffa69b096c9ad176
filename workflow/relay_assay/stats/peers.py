"""Sorting relays into groups that cannot be told apart. docs/method.md gives the method."""

from collections.abc import Callable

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
