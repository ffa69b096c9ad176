"""Do two groups of replies to one list of questions come from the same model?"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# A reply's answers, by their question.
type Answers = Mapping[Any, str]

# Two groups look different if they agree under this share as often as replies within a group do,
# or hardly at all. Neither decides a flag: they only say whether more replies are worth buying.
LOWEST_RATIO, LOWEST_AGREEMENT = 0.72, 0.15


class Agreement(NamedTuple):
    """The mean share of equal answers in a pair of replies: from one group, and from both."""

    within: float
    across: float

    def looks_different(self, lowest_ratio: float = LOWEST_RATIO) -> bool:
        return self.across < max(lowest_ratio * self.within, LOWEST_AGREEMENT)


def measure(first: Sequence[Answers], second: Sequence[Answers]) -> Agreement:
    """One of the groups must have two replies or more."""
    return _agreement(_shares([*first, *second]), range(len(first)))


def p_value(first: Sequence[Answers], second: Sequence[Answers]) -> float:
    """The exact permutation test of within minus across. It is for about ten replies in all."""
    shares = _shares([*first, *second])
    dealt = (_agreement(shares, group) for group in combinations(range(len(shares)), len(first)))
    gaps = np.array([each.within - each.across for each in dealt])
    # The first way to deal them is the observed one.
    return float(np.mean(gaps >= gaps[0] - 1e-9))


def _shares(replies: Sequence[Answers]) -> NDArray[np.float64]:
    def share(one: Answers, other: Answers) -> float:
        both = one.keys() & other.keys()
        return sum(one[key] == other[key] for key in both) / max(len(both), 1)

    return np.array([[share(one, other) for other in replies] for one in replies])


def _agreement(shares: NDArray[np.float64], first: Sequence[int]) -> Agreement:
    is_first = np.isin(np.arange(len(shares)), first)
    together = is_first[:, None] == is_first
    pairs = ~np.eye(len(shares), dtype=bool)
    return Agreement(float(shares[together & pairs].mean()), float(shares[~together].mean()))
