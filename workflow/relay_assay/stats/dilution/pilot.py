"""What a small pilot says about the answer distributions of a target and a substitute.

On each probe the target's distribution p is Dirichlet(sparsity), and a substitute's is
Dirichlet(likeness * p + sparsity). Sparsity, and how often each level of likeness occurs, are
learnt from all probes together. That shrinks the chance differences of a close sibling, which
would otherwise win the selection of probes and then vanish.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, softmax

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Counts = Mapping[str, int]
type Pilot = Mapping[str, Mapping[str, Counts]]

# The prior count of each answer: small for models that always pick the same one.
SPARSITIES = np.geomspace(0.02, 2, 15)
# From an unrelated model to one that only hundreds of replies could tell from the target.
LIKENESS = np.geomspace(0.1, 1600, 8)
# Over the probes, the level is bell-shaped, with any centre and one of these spreads.
SPREADS = np.array([0.5, 1.0, 2.0])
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
        fit = _log_evidence(SPARSITIES[:, None, None] * self.exists, self.target).sum(1)
        self.sparsity = float(softmax(fit) @ SPARSITIES)
        self.levels = self._posterior_levels()

    def _posterior_levels(self) -> Floats:
        """The probability of each level of likeness, as [probe, level]."""
        known = self.target + self.sparsity * self.exists
        size = known.sum(1, keepdims=True)
        prior = LIKENESS[:, None, None] * known / size + self.sparsity * self.exists
        strength = prior.sum(2, keepdims=True)
        # The target's own pilot is noisy too: widen the prior by that variance.
        carried = LIKENESS[:, None, None] / strength
        prior = prior / (1 + carried**2 * strength / size)
        fit = softmax(_log_evidence(prior, self.substitute).T, axis=1)
        level = np.arange(len(LIKENESS))
        distance = (level - level[:, None]) / SPREADS[:, None, None]
        bells = softmax(-(distance**2) / 2, axis=2).reshape(-1, len(level))
        joint = bells[:, None, :] * fit
        evidence = joint.sum(2, keepdims=True)
        return np.asarray((softmax(np.log(evidence).sum(1))[:, None] * joint / evidence).sum(0))

    def likeness(self) -> Floats:
        """One likeness a probe, which gives the substitute's pilot its posterior mean weight."""
        size = np.maximum(self.substitute.sum(1), 1)
        weight = (self.levels * size[:, None] / (size[:, None] + LIKENESS)).sum(1)
        return np.asarray(size / weight - size)

    def draw(self, draws: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Plausible distributions of the target and the substitute, as [draw, probe, answer]."""
        likeness = LIKENESS[draw_levels(self.levels, draws, rng)][..., None]
        # The more alike the two are, the more the substitute's pilot says about the target.
        borrowed = likeness / (likeness + self.substitute.sum(1, keepdims=True))
        p = _dirichlet(self.target + borrowed * self.substitute + self.sparsity * self.exists, rng)
        return p, _dirichlet(likeness * p + self.substitute + self.sparsity * self.exists, rng)


def draw_levels(levels: Floats, draws: int, rng: np.random.Generator) -> Ints:
    """Levels of likeness as [draw, probe], from their probabilities as [probe, level]."""
    return np.asarray((rng.random((draws, len(levels), 1)) > levels.cumsum(1)[:, :-1]).sum(2))


def _dirichlet(counts: Floats, rng: np.random.Generator) -> Floats:
    """One draw along the last axis. Unlike numpy's, it takes arrays and counts of zero."""
    gammas = rng.standard_gamma(counts)
    return np.asarray(gammas / gammas.sum(-1, keepdims=True))


def _log_evidence(prior: Floats, counts: Floats) -> Floats:
    """The Dirichlet-multinomial log probability of a sequence with these counts, by probe."""
    padded = np.where(prior > 0, prior, 1)
    answers = (gammaln(padded + counts) - gammaln(padded)).sum(-1)
    return np.asarray(answers - gammaln((prior + counts).sum(-1)) + gammaln(prior.sum(-1)))


def _rest(pilot: Pilot, probe: str, *pair: str | None) -> list[Counts]:
    """Other models' counts, which show what answers are possible."""
    return [pilot[model].get(probe, {}) for model in pilot if model not in pair]
