"""The share of a relay's replies that are unlike the official ones, with no substitute named."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from relay_assay.stats.dilution.pilot import Floats
from relay_assay.stats.sequential.scores import Picks, Scorer

# A reply is usual if it scores no higher than this, or than this share of the official replies.
USUAL_SCORE, USUAL_SHARE = -2.0, 0.8
# The interval allows for so many of a substitute's replies looking usual.
MISTAKEN = 0.1
# A reply stands out if it scores higher than this, and than this share of the official replies.
FOREIGN_SCORE, FOREIGN_SHARE = 2.0, 0.95
FOLDS, PASSES = 5, 3
_QUANTILES = (np.arange(200) + 0.5) / 200


class Share(NamedTuple):
    estimate: float
    # The 95% interval. A `high` of 1 rules nothing out.
    low: float
    high: float
    # The places of the relay's replies that stand out, the most foreign first.
    standing_out: list[int]


def estimate_share(relay: Sequence[Picks], official: Sequence[Picks]) -> Share:
    """Storey's estimate: how much rarer the usual replies are in the relay's arm.

    Where a substitute has much the same habits, many of its replies look usual, and its true share
    is higher than this.
    """
    if min(len(relay), len(official)) < FOLDS:
        return Share(0.0, 0.0, 1.0, [])
    ours, theirs = np.split(_held_out_scores(relay, official), [len(relay)])
    usual = max(USUAL_SCORE, float(np.quantile(theirs, USUAL_SHARE)))
    estimate = max(0.0, 1 - float(np.mean(ours <= usual) / np.mean(theirs <= usual)))
    our_low, our_high = _limits(ours <= usual)
    their_low, their_high = _limits(theirs <= usual)
    low = 1 - np.quantile(np.divide.outer(our_high, their_low), 0.975)
    high = (1 - np.quantile(np.divide.outer(our_low, their_high), 0.025)) / (1 - MISTAKEN)

    foreign = max(FOREIGN_SCORE, float(np.quantile(theirs, FOREIGN_SHARE)))
    standing_out = [int(n) for n in np.argsort(-ours, kind="stable") if ours[n] > foreign]
    return Share(
        estimate, float(np.clip(low, 0, estimate)), float(np.clip(high, estimate, 1)), standing_out
    )


def _limits(happened: NDArray[np.bool]) -> tuple[Floats, Floats]:
    """A rate's lower and upper Clopper-Pearson limits, at evenly spaced levels.

    Their ratios give the melded interval of Fay, Proschan and Brittain (2015).
    """
    k, n = happened.sum(), len(happened)
    low = betaincinv(k, n - k + 1, _QUANTILES) if k else np.zeros(1)
    return low, betaincinv(k + 1, n - k, _QUANTILES) if k < n else np.ones(1)


def _held_out_scores(relay: Sequence[Picks], official: Sequence[Picks]) -> Floats:
    """Each reply is scored without knowing its arm, or an honest relay's would look foreign too."""
    replies = [*relay, *official]
    from_relay = np.arange(len(replies)) < len(relay)
    folds = np.append(np.arange(len(relay)), np.arange(len(official))) % FOLDS
    scores = np.zeros(len(replies))
    for fold in range(FOLDS):
        taught, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        scorer = Scorer([replies[place] for place in (*taught, *held)])
        scorer.learn(list(from_relay[taught]))
        for _ in range(PASSES):
            scorer.scores(len(taught))
            scorer.learn()
        scores[held] = scorer.scores(len(replies))[:, len(taught) :].mean(0)
    return scores
