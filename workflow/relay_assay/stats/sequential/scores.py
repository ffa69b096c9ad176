"""How foreign a reply looks, as learned from the replies so far. A poor score only loses power.

The score is a log likelihood ratio, of a substitute against the official model. At each position
of the list, a model repeats its earlier picks in proportion to their counts, as in a Chinese
restaurant process. Which of the relay's replies teach the substitute's habits is unknown, so each
counts by its chance of being foreign. No reply's own picks count towards its score.

The constants were tuned on other models than those that docs/validation.md reports.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from relay_assay.stats.dilution.pilot import Floats

# A reply's picks, by position. One that is missing is empty.
type Picks = tuple[str, ...]

# Two learners: one supposes that every reply of the relay is foreign, and one that a quarter is.
SUPPOSED_SHARES = np.array([1, 0.25])
# Prior chances by concentration, from nearly always the same pick to hardly any repeats.
CONCENTRATIONS = {0.5: 0.45, 3.0: 0.35, 20.0: 0.2}
# A pick that does not repeat is one of so many on its own topic. Or else all positions are on one
# topic, as in a list of numbers, and it tends to be one that the model gave at another position.
OWN_TOPIC, ONE_TOPIC = 20, 400
ONE_TOPIC_CHANCE, ONE_TOPIC_CONCENTRATION = 0.1, 200
# The chance that a substitute has the official habits at a position, and how far it leans to them
# where it has its own.
SAME_HABITS, LEANING = 0.3, 0.3
# The chance that a foreign reply is like none so far, and how far its picks lean to the official.
UNKNOWN, UNKNOWN_LEANING = 0.03, 0.5
# Either arm may give an odd reply, such as a lecture. If those counted as foreign, each one from
# the official arm would lose the stake.
ODD_SHARE = 0.01
# Picks in one reply depend on each other, so their evidence is discounted in learning.
DISCOUNT = 0.7

_CONCENTRATION = np.tile(list(CONCENTRATIONS), 2)[:, None, None, None]
_PRIOR = np.outer([1 - ONE_TOPIC_CHANCE, ONE_TOPIC_CHANCE], list(CONCENTRATIONS.values())).ravel()
_SUBSTITUTE_PRIOR = np.append((1 - SAME_HABITS) * _PRIOR, SAME_HABITS)


class Scorer:
    """Scores a run's replies in their order. It learns only from those whose arm it is told."""

    def __init__(self, replies: Sequence[Picks]) -> None:
        # The first reply sets the width, since no later reply may change an earlier score.
        width = max(len(replies[0]), 1) if replies else 1
        padded = [[*picks, *[""] * width][:width] for picks in replies]
        values = np.unique(np.array(padded, dtype=str), return_inverse=True)[1].reshape(-1, width)
        self._here, self._anywhere = _Tally(values * width + np.arange(width)), _Tally(values)
        # As [source, learner, reply]: how far each reply teaches each source's habits, and the log
        # likelihood of the reply under each. The sources are usual, foreign and odd replies.
        self._weights: Floats = np.zeros((3, len(SUPPOSED_SHARES), len(replies)))
        self._fits: Floats = np.zeros_like(self._weights)
        self._from_relay = np.zeros(0, dtype=bool)

    def scores(self, upto: int) -> Floats:
        """The scores of the first replies, as [learner, reply]."""
        weights = self._weights[..., :upto]
        usual = _average(self._chances(weights[0]), _PRIOR, weights[0])
        # Foreign and odd replies are learned in the same way, so they go through together.
        others, beside = np.concatenate(weights[1:]), np.tile(usual, (2, 1, 1))
        own = np.concatenate([self._chances(others, beside), beside[None]])
        chances = np.concatenate([usual, _average(own, _SUBSTITUTE_PRIOR, others)])
        fits = np.log(chances).sum(-1).reshape(weights.shape)
        unknown = np.log(UNKNOWN_LEANING * usual + (1 - UNKNOWN_LEANING) / OWN_TOPIC).sum(-1)
        fits[1] = np.logaddexp(fits[1] + np.log1p(-UNKNOWN), unknown + np.log(UNKNOWN))
        self._fits[..., :upto] = fits
        official, substitute = np.logaddexp(fits[:2], fits[2] + np.log(ODD_SHARE))
        return np.asarray(substitute - official)

    def learn(self, from_relay: Sequence[bool] = ()) -> None:
        """Take in the arms of the next replies, and weigh all by their latest fits."""
        self._from_relay = np.append(self._from_relay, np.array(from_relay, dtype=bool))
        share = SUPPOSED_SHARES[:, None] * self._from_relay
        prior = np.stack([1 - share, share, np.full_like(share, ODD_SHARE)])
        fits = DISCOUNT * self._fits[..., : len(self._from_relay)]
        posterior = prior * np.exp(np.maximum(fits - fits.max(0), -50))
        self._weights[..., : len(self._from_relay)] = posterior / posterior.sum(0)

    def _chances(self, weights: Floats, leaning_to: Floats | None = None) -> Floats:
        """Each pick's chance given the other replies, as [hypothesis, learner, reply, position]."""
        here, anywhere = self._here.others(weights), self._anywhere.others(weights)
        total = (weights.sum(1, keepdims=True) - weights)[..., None]
        shared = (anywhere + ONE_TOPIC_CONCENTRATION / ONE_TOPIC) / (
            total * here.shape[-1] + ONE_TOPIC_CONCENTRATION
        )
        new = np.stack([np.full_like(shared, 1 / OWN_TOPIC), shared])
        if leaning_to is not None:
            new = (1 - LEANING) * new + LEANING * leaning_to
        new = new.repeat(len(CONCENTRATIONS), axis=0)
        return np.asarray((here + _CONCENTRATION * new) / (total + _CONCENTRATION))


def _average(chances: Floats, prior: Floats, weights: Floats) -> Floats:
    """Over the hypotheses, by how well each explains the other replies at that position."""
    logs = np.log(chances) * weights[..., None]
    fit = logs.sum(2, keepdims=True) - logs
    posterior = prior[:, None, None, None] * np.exp(fit - fit.max(0))
    return np.asarray((posterior * chances).sum(0) / posterior.sum(0))


class _Tally:
    """Counts equal labels, which are given as [reply, position]."""

    def __init__(self, labels: NDArray[np.intp]) -> None:
        self._labels = np.unique(labels, return_inverse=True)[1].reshape(labels.shape)
        self._own = (labels[:, :, None] == labels[:, None, :]).sum(2)

    def others(self, weights: Floats) -> Floats:
        """For each pick of the first replies, its weighted count in the others of them."""
        labels, own = self._labels[: weights.shape[1]], self._own[: weights.shape[1]]
        counts = [np.bincount(labels.ravel(), row.repeat(labels.shape[1])) for row in weights]
        return np.asarray(np.maximum(np.array(counts)[:, labels] - weights[..., None] * own, 0))
