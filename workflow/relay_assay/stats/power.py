"""The power of the accuracy test against a mixture of target and substitute."""

import numpy as np
from numpy.typing import ArrayLike

from relay_assay.stats.exact import Rate, fisher


def mixture_power(
    target_rates: ArrayLike,
    substitute_rates: ArrayLike,
    share: float,
    official: Rate,
    trials: int,
    *,
    level: float,
    suspect_level: float,
    gap: float,
    seed: int,
    cells: int = 1000,
) -> float:
    """The share of simulated cells labelled Confirmed or Suspected, with p in place of q.

    Each trial of a question is drawn from the substitute's answers with probability `share`, and
    otherwise from the target's. Only right or wrong matters, so a question's hits are binomial.
    """
    rates = (1 - share) * np.asarray(target_rates) + share * np.asarray(substitute_rates)
    hits = np.random.default_rng(seed).binomial(trials, rates, (cells, len(rates))).sum(axis=1)
    n = trials * len(rates)
    totals, times = np.unique(hits, return_counts=True)
    p = np.array([fisher((int(total), n), official) for total in totals])
    wide = np.abs(official[0] / official[1] - totals / n) >= gap - 1e-12
    return float(times[(p < level) | (wide & (p < suspect_level))].sum() / cells)
