"""Confidence intervals."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import stats

DRAWS = 20_000


def block_bootstrap(gaps: Sequence[float], seed: int) -> tuple[float, float]:
    """The 95% percentile interval of the mean of per-question gaps, resampling questions."""
    means = _weights(len(gaps), seed) @ np.asarray(gaps, dtype=float)
    low, high = np.quantile(means, [0.025, 0.975])
    return round(float(low), 12), round(float(high), 12)


@lru_cache(maxsize=16)
def _weights(blocks: int, seed: int) -> NDArray[np.float64]:
    counts = np.random.default_rng(seed).multinomial(blocks, np.full(blocks, 1 / blocks), DRAWS)
    return np.asarray(counts / blocks)


def upper_bound(events: int, trials: int) -> float:
    """The one-sided 95% Clopper-Pearson bound on a rate."""
    return 1.0 if events >= trials else float(stats.beta.ppf(0.95, events + 1, trials - events))


def median_interval(values: Sequence[float]) -> tuple[float, float]:
    """At least 95%, from order statistics; under six values it is their range."""
    ordered = sorted(values)
    skip = max(_skipped(len(ordered)), 0)
    return ordered[skip], ordered[-1 - skip]


@lru_cache(maxsize=4096)
def _skipped(n: int) -> int:
    return int(stats.binom.ppf(0.025, n, 0.5)) - 1
