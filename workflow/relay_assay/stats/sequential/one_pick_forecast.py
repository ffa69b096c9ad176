"""Forecasts of each arm's next answer to a probe. A poor one loses power, but stays valid.

The target and the substitute are each a Chinese restaurant process: an answer recurs in proportion
to its count, and *novelty* is the concentration parameter.

A *hypothesis* fixes both novelties and the share of the relay's answers that are the substitute's.
Each is weighted by its likelihood so far. The constants were tuned on other models than those that
docs/validation.md reports.
"""

import numpy as np

from relay_assay.stats.dilution.pilot import Floats

# The substituted shares that are bet on, and the stake with which each starts.
SHARES = np.array([1 / 16, 1 / 8, 1 / 4, 1 / 2, 1])
STAKES = np.array([0.03, 0.07, 0.45, 0.2, 0.25])
# Siblings often agree, so a probe may show none of the share, half of it, or all.
SHOWN = {0.0: 0.28, 0.5: 0.17, 1.0: 0.55}
# Prior chances by novelty, from nearly always the same answer to hardly any repeats.
TARGET_NOVELTY = {0.7: 8 / 15, 3.5: 4 / 15, 17.5: 2 / 15, 87.5: 1 / 15}
SUBSTITUTE_NOVELTY = {0.6: 0.75, 6.0: 0.25}
# Novelty is spread over the answers seen and this many others.
UNSEEN = 40

_HYPOTHESES = [
    (part, target, substitute)
    for part in (0, SHARES[0] / 2, *SHARES)
    for target in TARGET_NOVELTY
    for substitute in SUBSTITUTE_NOVELTY
]
_PART, _TARGET, _SUBSTITUTE = np.array(_HYPOTHESES).T
_NOVELTY = np.stack([_TARGET, _SUBSTITUTE])
_NOVELTY_PRIOR = np.array([TARGET_NOVELTY[t] * SUBSTITUTE_NOVELTY[s] for _, t, s in _HYPOTHESES])
# As [share, hypothesis]. The parts are powers of two, so they compare exactly.
_PRIOR = _NOVELTY_PRIOR * np.sum(
    [chance * np.equal(shown * SHARES[:, None], _PART) for shown, chance in SHOWN.items()], axis=0
)
_HONEST = _NOVELTY_PRIOR * (_PART == 0)


class Forecast:
    """What the answers so far say about one probe."""

    def __init__(self) -> None:
        self._rows: dict[str, int] = {}
        # As [answer, target or substitute, hypothesis]. The last answer stands for any new one.
        self._counts: Floats = np.zeros((1, *_NOVELTY.shape))
        self._likelihood: Floats = np.ones(len(_HYPOTHESES))

    def row(self, answer: str) -> int:
        return self._rows.get(answer, len(self._rows))

    def chances(self) -> tuple[Floats, Floats]:
        """The relay's and the official arm's next answer, each as [share, row]."""
        weights = _PRIOR * self._likelihood
        weights /= weights.sum(1, keepdims=True)
        target, substitute = self._sources().swapaxes(0, 1)
        return weights @ (target + _PART * (substitute - target)).T, weights @ target.T

    def learn(self, answer: str, part: Floats | float = _PART) -> None:
        """Count an answer that is the substitute's with chance `part`; by default, the relay's."""
        row = self.row(answer)
        target, substitute = self._sources()[row]
        credit = np.array([(1 - part) * target, part * substitute])
        chance = credit.sum(0)
        self._likelihood *= chance
        # The floor keeps every share's weights from vanishing in a long run.
        self._likelihood = np.maximum(self._likelihood / self._likelihood.max(), 1e-100)
        if answer not in self._rows:
            self._rows[answer] = row
            self._counts = np.concatenate([self._counts, self._counts[-1:]])
        # Which model gave a relay's answer is unknown, so each gets its posterior part.
        self._counts[row] += credit / chance

    def support(self) -> Floats:
        """By share, the log Bayes factor against an honest relay."""
        return np.asarray(np.log(_PRIOR @ self._likelihood / (_HONEST @ self._likelihood)))

    def _sources(self) -> Floats:
        base = np.ones((len(self._counts), 1, 1))
        base[-1] = UNSEEN
        weights = self._counts + _NOVELTY * base / base.sum()
        return np.asarray(weights / weights.sum(0))
