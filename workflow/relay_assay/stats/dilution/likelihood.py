"""How likely a cell's replies are under a hypothesis about the relay.

Each (probe, answer) is a *slot*. Its relay count is negative binomial, with a rate whose mean and
variance come from the pilot and from the official arm. Given each probe's total this is a
Dirichlet-multinomial, yet it is a sum over slots, which makes permutations a matter of look-ups.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from relay_assay.stats.dilution.panel import Panel
from relay_assay.stats.dilution.pilot import LIKENESS, Floats, Ints, tabulate

type Replies = Mapping[str, Sequence[str]]

# The allowance for a stored reference: an answer's probability p may have moved with variance
# p(1 - p) / DRIFT_LIKENESS, and DRIFT_STRAY of the replies may fall on any answer.
DRIFT_LIKENESS = 50.0
DRIFT_STRAY = 0.01


@dataclass(frozen=True)
class Source:
    """What a relay may serve in place of the target: Dirichlet(likeness * target + counts)."""

    # Both by slot. Several sources that differ only in likeness have it as [source, slot].
    likeness: Floats
    counts: Floats


class Slots:
    """The counts of one cell, flat by slot, over the probes that both arms answered."""

    def __init__(self, panel: Panel, relay: Replies, official: Replies, drift: bool):
        probes = usable_probes(panel, relay, official)
        models = (panel.target, *panel.substitutes)
        tables = [
            tabulate(
                [Counter(relay[p]), Counter(official[p])]
                + [panel.pilot[model].get(p, {}) for model in models]
            )
            for p in probes
        ]
        widths = [table.shape[1] for table in tables]
        counts = np.hstack(tables)
        self.drift = drift
        self.probe = np.repeat(np.arange(len(probes)), widths)
        self.starts = np.cumsum([0, *widths[:-1]])
        self.relay: Ints = counts[0].astype(np.int64)
        self.pooled: Ints = (counts[0] + counts[1]).astype(np.int64)
        self.prior = counts[2] + panel.unknown.sparsity
        self.relay_size = self.total(counts[0])
        self.official_size = self.total(counts[1])
        place = np.array([panel.probes.index(p) for p in probes])[self.probe]
        self.levels = {name: pair.levels[place[self.starts]] for name, pair in panel.pairs.items()}
        self.substitutes = {
            name: Source(panel.pairs[name].likeness()[place], row + panel.unknown.sparsity)
            for name, row in zip(panel.substitutes, counts[3:], strict=True)
        }

    def total(self, values: Floats) -> Floats:
        """For each slot, the sum over its probe."""
        return np.asarray(np.add.reduceat(values, self.starts)[self.probe])

    def unknown(self, likeness: float, novelty: float) -> Source:
        """A source of which there is no pilot."""
        return Source(np.full(len(self.probe), likeness), np.full(len(self.probe), novelty))

    def by_level(self, substitute: str) -> Source:
        """The substitute at each level of likeness, whose chances by probe are in `levels`."""
        counts = self.substitutes[substitute].counts
        return Source(np.outer(LIKENESS, np.ones(len(counts))), counts)

    def rate(
        self, source: Source, shares: Floats, slot: Ints, official: Floats, whole: bool = False
    ) -> tuple[Floats, Floats]:
        """The gamma shape and mean of the relay's expected count, each as [..., share, slot].

        With `whole`, they are those of all the answers to the slot's probe together.
        """
        prior_size, counts_size = self.total(self.prior), self.total(source.counts)
        prior, counts = (prior_size, counts_size) if whole else (self.prior, source.counts)
        known = (prior_size + self.official_size)[slot]
        target = (prior[slot] + official) / known
        likeness = source.likeness[..., slot]
        strength = likeness + counts_size[slot]
        other = (likeness * target + counts[slot]) / strength
        carried = likeness / strength
        # At a share s, the variance is (1 - s + s carried)² target / known + s² other / strength.
        # Multiplied out, it is a product of matrices, which is quicker.
        s, own = shares, target / known
        mean = _sum_of_products([1 - s, s], [target, other])
        variance = _sum_of_products(
            [(1 - s) ** 2, 2 * s * (1 - s), s**2],
            [own, carried * own, carried**2 * own + other / strength],
        )
        if self.drift:
            spread = 1.0 if whole else 1 / np.bincount(self.probe)[self.probe[slot]]
            mean = (1 - DRIFT_STRAY) * mean + DRIFT_STRAY * spread
            variance = variance + mean / DRIFT_LIKENESS
        return mean**2 / variance, mean * self.relay_size[slot]

    def log_terms(self, source: Source, shares: Floats, slot: Ints, relay: Ints) -> Floats:
        """Log probabilities as [share, slot], if `relay` of the pooled replies are the relay's."""
        official = (self.pooled[slot] - relay).astype(float)
        size = self.total(self.prior)[slot]
        expected = self.prior[slot] * self.official_size[slot] / size
        own = log_negative_binomial(official, self.prior[slot], expected)
        shape, mean = self.rate(source, shares, slot, official)
        # Most slots hold none of the relay's replies, and need no gamma function.
        terms, some = own - shape * np.log1p(mean / shape), np.flatnonzero(relay)
        terms[..., some] += _log_odds_to_zero(relay[some], shape[..., some], mean[..., some])
        return terms

    def log_totals(self, source: Source, shares: Floats) -> Floats:
        """As [share, probe], the log probability of each total, which the design fixed."""
        first = self.starts
        rate = self.rate(source, shares, first, self.official_size[first], whole=True)
        return log_negative_binomial(self.relay_size[first], *rate)

    def log_likelihood(self, substitute: str, shares: Floats) -> Floats:
        """By share, the log likelihood of the observed replies.

        A large share of a close model looks like a small share of a distant one, so this
        averages over each probe's likeness where the tests can do with one value.
        """
        source = self.by_level(substitute)
        terms = self.log_terms(source, shares, np.arange(len(self.probe)), self.relay)
        # As [level, share, probe].
        by_level = np.add.reduceat(terms, self.starts, 2) - self.log_totals(source, shares)
        weighted = by_level + np.log(self.levels[substitute]).T[:, None]
        peak = weighted.max(0)
        return np.asarray((peak + np.log(np.exp(weighted - peak).sum(0))).sum(1))


def _sum_of_products(by_share: Sequence[Floats], by_slot: Sequence[Floats]) -> Floats:
    return np.asarray(np.array(by_share).T @ np.stack(np.broadcast_arrays(*by_slot), axis=-2))


def usable_probes(panel: Panel, relay: Replies, official: Replies) -> list[str]:
    return [p for p in sorted(panel.allocation) if relay.get(p) and official.get(p)]


def log_negative_binomial(count: Floats | Ints, shape: Floats, mean: Floats) -> Floats:
    return _log_odds_to_zero(count, shape, mean) - shape * np.log1p(mean / shape)


def _log_odds_to_zero(count: Floats | Ints, shape: Floats, mean: Floats) -> Floats:
    """The log of how much likelier this count is than a count of zero."""
    ways = gammaln(count + shape) - gammaln(shape) - gammaln(count + 1)
    return np.asarray(ways - count * np.log1p(shape / mean))
