"""The alert rule: an e-detector (Shin, Ramdas and Rinaldo) for each measure of each relay.

A round gives a measure an e-value against "it is no worse than the user knows". The detector is

    evidence = (evidence + allowance) * e-value

and it alerts at 1, and then starts again from 0. While nothing gets worse, the evidence less the
allowances so far is a supermartingale. So the expected number of false alerts is at most the sum of
the allowances. A retest adds no allowance, so the bound holds however retests are chosen.

Every array has an entry for each series, which is one measure of one relay.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]

# A result with no e-value of its own is taken to be wrongly bad in at most this share of rounds.
FALSE_RATE = 0.05
# The bet on such a result is the best one against a fault that shows in this share of rounds.
TRUE_RATE = 0.75
# A known fault is worse once it has grown this much: ten points of a rate, or a tenth of a count.
MARGIN = 0.1
# A retest is worth its cost if the evidence is this many times a round's allowance, and the round
# with its retests so far has multiplied it by this much times their number.
SUSPICION, RISE = 5, 2
# A fault has eased when so many results in a row say so. With fewer, a fault that comes and goes
# would end and alert again every few days.
RESULTS_TO_EASE = 4


class Readings(NamedTuple):
    """What one round shows."""

    # Whether the round has a result for the series.
    read: Mask
    flagged: Mask
    # The size of the fault and its lower 95% bound, or NaN.
    size: Floats
    low: Floats
    # The test's own e-value against "no fault", or NaN.
    e_value: Floats


def rate_bound(events: Floats, trials: Floats) -> Floats:
    """Clopper and Pearson's lower bound on a rate, which is too high with chance `FALSE_RATE`."""
    low = special.betaincinv(np.maximum(events, 1), trials - events + 1, FALSE_RATE)
    return np.where(events > 0, low, 0)


class Detector:
    """For each round: `begin`, `observe` the round and each of its retests, and `conclude`."""

    def __init__(self, series: int) -> None:
        self.evidence = np.zeros(series)
        # Whether the user knows of a fault, and its size then. That is 0 if it has no size.
        self.known = np.zeros(series, bool)
        self.level = np.zeros(series)
        self._better_in_a_row = np.zeros(series)
        self._allowance = np.zeros(series)
        self.begin(np.zeros(series))

    def begin(self, allowance: Floats) -> None:
        """`allowance` is the expected number of false alerts that this round may add."""
        self._unused = allowance
        self._allowance = np.where(allowance > 0, allowance, self._allowance)
        self._rise = np.ones_like(allowance)
        self._results, self._sizes, self._total_size = np.zeros((3, len(allowance)))
        self._read, self._flagged = np.zeros((2, len(allowance)), bool)

    def observe(self, round: Readings) -> None:
        grown = round.low > self.level + MARGIN * np.maximum(self.level, 1)
        worse = round.flagged & (~self.known | grown)
        bet = np.where(worse, TRUE_RATE / FALSE_RATE, (1 - TRUE_RATE) / (1 - FALSE_RATE))
        e_value = np.where(self.known | np.isnan(round.e_value), bet, round.e_value)
        # Limited, so that a product cannot overflow. A smaller e-value is valid too.
        e_value = np.where(round.read, np.minimum(e_value, 1e20), 1)
        self.evidence = (self.evidence + self._unused * round.read) * e_value
        self._unused = self._unused * ~round.read
        self._rise = self._rise * e_value

        # A small share passes most rounds, so where sizes can be compared, a pass is not enough.
        has_size = round.read & ~np.isnan(round.size)
        halved = round.size <= self.level / 2
        better = np.where(has_size & (self.level > 0), halved, ~round.flagged)
        better &= self.known & ~(round.e_value > 1)
        run = self._better_in_a_row
        self._better_in_a_row = np.where(round.read, (run + 1) * better, run)

        self._read = round.read
        self._flagged = np.where(round.read, round.flagged, self._flagged)
        self._results += round.read
        self._sizes += has_size
        self._total_size += np.where(has_size, round.size, 0)

    @property
    def suspected(self) -> Mask:
        """Where there may be a new or worse fault. One result never settles that."""
        least_rise = RISE * np.maximum(self._results, 1)
        rising = (self.evidence >= SUSPICION * self._allowance) & (self._rise >= least_rise)
        return (rising | self._crossed) & ~(self._crossed & (self._results > 1))

    @property
    def to_retest(self) -> Mask:
        """A fault that seems to have eased is retested too, or it could hide the next one."""
        easing = (self._better_in_a_row > 0) & (self._better_in_a_row < RESULTS_TO_EASE)
        return self._read & (self.suspected | easing)

    @property
    def _crossed(self) -> Mask:
        return (self.evidence >= 1) & (self._rise > 1)

    def conclude(self, seen: bool = False) -> tuple[Mask, Mask]:
        """Where to alert, and where a fault has eased or ended.

        With `seen`, the user has read this round's flags, so they are known from now on.
        """
        alert = self._crossed | (self._flagged & seen)
        eased = (self._better_in_a_row >= RESULTS_TO_EASE) & ~alert
        changed = alert | eased
        self.known = alert | np.where(eased, self._flagged, self.known)
        size = self._total_size / np.maximum(self._sizes, 1)
        self.level = np.where(changed, size * self.known, self.level)
        self.evidence = np.where(changed, 0, self.evidence)
        self._better_in_a_row = np.where(changed, 0, self._better_in_a_row)
        return alert, eased
