"""What a small pilot says about the answer distributions of a target and a substitute.

On each probe the target's distribution p has a sparse Dirichlet prior, and a substitute's is
Dirichlet(likeness * p + NOVELTY). How often each level of likeness occurs is learnt from all
probes together. That shrinks the chance differences of a close sibling, which would otherwise
win the selection of probes and then vanish.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, softmax

type Floats = NDArray[np.float64]
type Counts = Mapping[str, int]
type Pilot = Mapping[str, Mapping[str, Counts]]

# Prior counts of each answer, for the target and for a substitute.
SPARSITY = 0.15
NOVELTY = 0.15
# From an unrelated model to one that only hundreds of replies could tell from the target.
LIKENESS = np.array([0.3, 2.0, 10.0, 40.0, 200.0])
MAX_ANSWERS = 12


def tabulate(samples: Sequence[Counts]) -> Floats:
    """Counts of one probe as [sample, answer]. The last answer stands for all the rare ones.

    The columns depend only on the sum of the samples, so permuting replies leaves them alone.
    """
    total: Counter[str] = Counter()
    for counts in samples:
        total.update(counts)
    common = sorted((a for a in total if total[a] > 1), key=lambda a: (-total[a], a))
    rows = [[counts.get(a, 0) for a in common[:MAX_ANSWERS]] for counts in samples]
    return np.array(
        [[*row, sum(c.values()) - sum(row)] for row, c in zip(rows, samples, strict=True)], float
    )


class Pair:
    """The pilot of a target and one substitute, as [probe, answer] arrays padded with zeros."""

    def __init__(self, pilot: Pilot, target: str, substitute: str | None, probes: Sequence[str]):
        """With no substitute, the pair holds the prior for one that was never seen."""
        others = {} if substitute is None else pilot[substitute]
        tables = [
            tabulate([pilot[target][p], others.get(p, {}), *_rest(pilot, p, target, substitute)])
            for p in probes
        ]
        width = max(table.shape[1] for table in tables)
        self.target, self.substitute, self.exists = np.zeros((3, len(probes), width))
        for j, table in enumerate(tables):
            k = table.shape[1]
            self.target[j, :k], self.substitute[j, :k], self.exists[j, :k] = table[0], table[1], 1
        self.levels = self._posterior_levels()

    def _posterior_levels(self) -> Floats:
        """The probability of each level of likeness, as [probe, level]."""
        known = self.target + SPARSITY * self.exists
        size = known.sum(1, keepdims=True)
        prior = LIKENESS[:, None, None] * known / size + NOVELTY * self.exists
        strength = prior.sum(2, keepdims=True)
        # The target's own pilot is noisy too: widen the prior by that variance.
        carried = LIKENESS[:, None, None] / strength
        prior = prior / (1 + carried**2 * strength / size)
        padded = prior + 1 - self.exists
        log_fit = (gammaln(padded + self.substitute) - gammaln(padded)).sum(2)
        log_fit -= gammaln(prior.sum(2) + self.substitute.sum(1)) - gammaln(prior.sum(2))
        fit = softmax(log_fit.T, axis=1)
        frequency = np.ones(len(LIKENESS))
        for _ in range(30):
            levels: Floats = fit * frequency / (fit @ frequency)[:, None]
            frequency = levels.sum(0) + 0.5
        return levels

    def likeness(self) -> Floats:
        """One likeness a probe, which gives the substitute's pilot its posterior mean weight."""
        size = np.maximum(self.substitute.sum(1), 1)
        weight = (self.levels * size[:, None] / (size[:, None] + LIKENESS)).sum(1)
        return np.asarray(size / weight - size)

    def draw(self, draws: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Plausible distributions of the target and the substitute, as [draw, probe, answer]."""
        chance = rng.random((draws, len(self.levels), 1))
        likeness = LIKENESS[(chance > self.levels.cumsum(1)[:, :-1]).sum(2)][..., None]
        # The more alike the two are, the more the substitute's pilot says about the target.
        borrowed = likeness / (likeness + self.substitute.sum(1, keepdims=True))
        p = dirichlet(self.target + borrowed * self.substitute + SPARSITY * self.exists, rng)
        return p, dirichlet(likeness * p + self.substitute + NOVELTY * self.exists, rng)


def dirichlet(counts: Floats, rng: np.random.Generator) -> Floats:
    """One draw along the last axis. Unlike numpy's, it takes arrays and counts of zero."""
    gammas = rng.standard_gamma(counts)
    return np.asarray(gammas / gammas.sum(-1, keepdims=True))


def _rest(pilot: Pilot, probe: str, *pair: str | None) -> list[Counts]:
    """Other models' counts, which show what answers are possible."""
    return [pilot[model].get(probe, {}) for model in pilot if model not in pair]
