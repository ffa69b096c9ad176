"""Tests that condition on each probe's pooled replies, and so hold however poor the pilot was.

A *split* says how many of each slot's pooled replies are the relay's. If the relay is the
official model, splits are distributed as under permutation of the replies within each probe.
"""

from collections.abc import Sequence

import numpy as np

from relay_assay.stats.dilution.likelihood import Slots, Source
from relay_assay.stats.dilution.pilot import Floats, Ints

# Draws stop once this many are as extreme as the data (Besag and Clifford, 1991).
EXCEEDANCES = 100
BATCHES = (500, 2000, 7499)
# Past this e-value no draw is needed: Markov's inequality gives p <= 1 / e.
DECISIVE = 1e6
MAX_LOG_E = 100 * np.log(10)


class Splits:
    """The log likelihood of every possible split, under the null and each alternative."""

    def __init__(self, slots: Slots, alternatives: Sequence[tuple[Source, Floats]]):
        # The first hypothesis is the null: any source at a share of zero.
        hypotheses = [(alternatives[0][0], np.zeros(1)), *alternatives]
        lengths = np.minimum(slots.pooled, slots.relay_size.astype(np.int64)) + 1
        offsets = np.cumsum(lengths) - lengths
        slot = np.repeat(np.arange(len(lengths)), lengths)
        relay = np.arange(len(slot)) - offsets[slot]
        terms = np.vstack([slots.log_terms(*h, slot, relay) for h in hypotheses])
        totals = np.concatenate([slots.log_totals(*h).sum(1) for h in hypotheses])
        terms[:, : lengths[0]] -= totals[:, None]
        self._ratios = np.ascontiguousarray((terms[1:] - terms[0]).T)
        self._observed: Floats = self._ratios[offsets + slots.relay].sum(0)
        self._fixed = self._ratios[offsets[lengths == 1]].sum(0)

        peaks = np.maximum.reduceat(terms, offsets, axis=1)
        weights = np.exp(terms - peaks[:, slot])
        log_sums = peaks.sum(1)
        # For each probe: its relay total, and for each slot its offset and the null's chances.
        self._probes: list[tuple[int, list[tuple[int, Floats]]]] = []
        for probe, first in enumerate(slots.starts):
            size = int(slots.relay_size[first])
            ways = np.zeros((len(terms), size + 1))
            ways[:, 0] = 1
            steps = []
            for i in np.flatnonzero((slots.probe == probe) & (lengths > 1)):
                own = weights[:, offsets[i] : offsets[i] + lengths[i]]
                ways, chances = _add_slot(ways, own)
                steps.append((int(offsets[i]), chances))
            log_sums += np.log(np.maximum(ways[:, size], np.finfo(float).tiny))
            self._probes.append((size, steps[::-1]))
        # The null's mean of each likelihood ratio, over all splits.
        self._log_means: Floats = log_sums[1:] - log_sums[0]

    def e_value(self, prior: Floats) -> float:
        """The prior's mean likelihood ratio, scaled so that its null mean is exactly 1."""
        used = prior > 0
        top, bottom = (
            np.logaddexp.reduce(values[used] + np.log(prior[used]))
            for values in (self._observed, self._log_means)
        )
        return float(np.exp(np.clip(top - bottom, -MAX_LOG_E, MAX_LOG_E)))

    def p_values(self, priors: Sequence[Floats], rng: np.random.Generator) -> list[float]:
        """For each prior over the alternatives, the p of its mean likelihood ratio."""
        bounds = [1 / self.e_value(prior) for prior in priors]
        settled = {i: bound for i, bound in enumerate(bounds) if bound <= 1 / DECISIVE}
        extreme: list[list[int]] = [[] for _ in priors]
        drawn = 0
        for batch in BATCHES:
            waiting = [i for i in range(len(priors)) if i not in settled]
            if not waiting:
                break
            ratios = self._draw(batch, rng)
            for i in waiting:
                used = priors[i] > 0
                peak = self._observed[used].max()
                observed = np.exp(self._observed[used] - peak) @ priors[i][used]
                draws = np.exp(np.clip(ratios[:, used] - peak, -50, 50)) @ priors[i][used]
                # The tolerance keeps ties, which sums in another order would break.
                extreme[i] += (drawn + 1 + np.flatnonzero(draws >= observed * (1 - 1e-7))).tolist()
                if len(extreme[i]) >= EXCEEDANCES:
                    settled[i] = EXCEEDANCES / extreme[i][EXCEEDANCES - 1]
            drawn += batch
        for i, found in enumerate(extreme):
            p = (1 + len(found)) / (1 + drawn)
            settled.setdefault(i, p if found else min(p, bounds[i]))
        return [settled[i] for i in range(len(priors))]

    def _draw(self, draws: int, rng: np.random.Generator) -> Floats:
        """Log likelihood ratios of splits drawn under the null, as [draw, alternative]."""
        ratios: Floats = np.tile(self._fixed, (draws, 1))
        for size, steps in self._probes:
            left: Ints = np.full(draws, size)
            for offset, chances in steps[:-1]:
                taken = _pick(chances, left, rng)
                ratios += self._ratios.take(offset + taken, axis=0)
                left = left - taken
            ratios += self._ratios.take(steps[-1][0] + left, axis=0)
        return ratios


def _add_slot(ways: Floats, own: Floats) -> tuple[Floats, Floats]:
    """Convolve the weights of each total so far, [hypothesis, total], with one more slot's.

    Also returns the null's weight of the slot taking each count, as [total, count].
    """
    before = np.subtract.outer(np.arange(ways.shape[1]), np.arange(own.shape[1]))
    rest = ways.take(before, axis=1, mode="clip") * (before >= 0)
    return np.einsum("htc,hc->ht", rest, own), rest[0] * own[0]


def _pick(chances: Floats, rows: Ints, rng: np.random.Generator) -> Ints:
    """Draw a column for each of `rows`, in proportion to that row of `chances`."""
    cumulative = chances.cumsum(1)
    cumulative /= np.maximum(cumulative[:, -1:], np.finfo(float).tiny)
    # Lifting row r into [r, r + 1] lets one search serve all rows.
    cumulative += np.arange(len(cumulative))[:, None]
    place = np.searchsorted(cumulative.ravel(), rows + rng.random(len(rows)), side="right")
    return np.asarray(place - rows * cumulative.shape[1])
