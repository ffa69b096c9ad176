"""The share of a relay's replies that are unlike the official ones, with no substitute named."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import beta

from relay_assay.stats.sequential.scores import Picks, Scorer

# A reply under the first score is plainly the official model's. One over the second stands out.
USUAL, FOREIGN = -2.0, 2.0
PASSES = 6


class Share(NamedTuple):
    estimate: float
    # The 95% interval. A `high` of 1 rules nothing out.
    low: float
    high: float
    # The places of the relay's replies that stand out, the most foreign first.
    standing_out: list[int]


def estimate_share(relay: Sequence[Picks], official: Sequence[Picks]) -> Share:
    """Storey's estimate: how much rarer the plainly official replies are in the relay's arm.

    A substitute's reply that looks plainly official is not counted. So for a substitute with much
    the same habits, the true share is higher.
    """
    if not relay or not official:
        return Share(0.0, 0.0, 1.0, [])
    scores = reply_scores(relay, official)
    ours, theirs = scores[: len(relay)], scores[len(relay) :]
    cut = max(USUAL, float(np.median(theirs)))
    k, n, k0, n0 = (ours <= cut).sum(), len(ours), (theirs <= cut).sum(), len(theirs)
    grid = (np.arange(200) + 0.5) / 200
    ratios = beta.ppf(grid, k + 0.5, n - k + 0.5)[:, None] / beta.ppf(grid, k0 + 0.5, n0 - k0 + 0.5)
    low, high = np.clip(1 - np.quantile(ratios, [0.975, 0.025]), 0, 1)
    estimate = max(0.0, 1 - (k / n) / (k0 / n0))
    bar = max(FOREIGN, float(np.quantile(theirs, 0.95)))
    out = [int(place) for place in np.argsort(-ours, kind="stable") if ours[place] > bar]
    return Share(float(estimate), float(min(low, estimate)), float(high if k else 1), out)


def reply_scores(relay: Sequence[Picks], official: Sequence[Picks]) -> np.ndarray:
    scorer, size = Scorer([*relay, *official]), len(relay) + len(official)
    scorer.learn([True] * len(relay) + [False] * len(official))
    for _ in range(PASSES):
        scores = scorer.scores(size)
        scorer.learn()
    return np.asarray(scores[1])
