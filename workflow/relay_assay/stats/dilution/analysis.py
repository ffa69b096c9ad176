"""One cell's result: is the relay the official model, and if not, how much is substituted?"""

from dataclasses import dataclass, field

import numpy as np

from relay_assay.stats.dilution.likelihood import (
    Replies,
    Slots,
    Source,
    log_negative_binomial,
    usable_probes,
)
from relay_assay.stats.dilution.panel import Panel
from relay_assay.stats.dilution.permutation import Splits
from relay_assay.stats.dilution.pilot import Floats, draw_levels

# The mixture test averages over these shares of each substitute.
TEST_SHARES = np.array([0.02, 0.05, 0.12, 0.3, 0.6, 1.0])
# The general test averages over sources this much like the target.
UNKNOWN_LIKENESS = (2.0, 10.0, 40.0)
UNKNOWN_NOVELTY = 0.3
# The general test's part of the prior in the combined test.
GENERAL_WEIGHT = 0.2
# Even in the arcsine, so finest near 0 and 1, where intervals are narrowest.
SHARE_GRID = np.sin(np.linspace(0, np.pi / 2, 161)) ** 2
# The likelihood is first calculated at every eighth share. Where that is this far under its
# maximum, the shares between hold too little of it to move an interval.
COARSE_STEP = 8
NEGLIGIBLE_DROP = 10.0
# Half the 95% point of chi-square with one degree of freedom.
LIKELIHOOD_DROP = 1.92
# A substitute stays in the interval unless the best is 20 times as likely.
RIVAL_DROP = 3.0
# The second number of draws is made only if the first gives a p of GOOD_FIT or less.
FIT_DRAWS = (49, 499)
GOOD_FIT = 0.1
FIT_LEVEL = 0.01


@dataclass(frozen=True)
class Result:
    """With no substitute in the panel, or no reply, there is no share and no mixture test."""

    # Relay replies used: those to probes that the official arm answered too.
    n: int
    # The p to flag on: one test that weighs the mixtures and the general alternative together.
    p: float = 1.0
    mixture_p: float | None = None
    general_p: float = 1.0
    # Multiply over rounds. An honest relay's product ever reaches 1 / a with chance a at most.
    e_value: float = 1.0
    substitute: str | None = None
    share: float | None = None
    # The 95% interval, over every substitute that is compatible with the replies.
    low: float | None = None
    high: float | None = None
    # The largest compatible share of each substitute, supposing that it is the one served.
    limits: dict[str, float] = field(default_factory=dict)
    # Small when not even the best mixture explains the replies.
    fit_p: float | None = None

    @property
    def fits(self) -> bool:
        """Whether the share may be quoted."""
        return self.fit_p is not None and self.fit_p > FIT_LEVEL


def analyse(
    panel: Panel, relay: Replies, official: Replies, seed: int, drift: bool = False
) -> Result:
    """Compare normalised answers by probe. Leave missing replies out of the lists.

    `drift` is for an official arm that is a stored reference. The tests then allow for the drift
    that likelihood.py states, and the e-value is 1: rounds that share a reference are not
    independent, so their evidence cannot be multiplied.
    """
    if not usable_probes(panel, relay, official):
        return Result(n=0)
    rng = np.random.default_rng(seed)
    slots = Slots(panel, relay, official, drift)
    n = int(slots.relay.sum())
    unknown = [(slots.unknown(k, UNKNOWN_NOVELTY), np.ones(1)) for k in UNKNOWN_LIKENESS]
    splits = Splits(slots, unknown + [(s, TEST_SHARES) for s in slots.substitutes.values()])
    is_general = np.arange(len(unknown) + len(TEST_SHARES) * len(panel.substitutes)) < len(unknown)
    general = is_general / is_general.sum()
    if not panel.substitutes:
        (p,) = splits.p_values([general], rng)
        return Result(n, p, general_p=p, e_value=1.0 if drift else splits.e_value(general))

    mixture = ~is_general / (~is_general).sum()
    combined = GENERAL_WEIGHT * general + (1 - GENERAL_WEIGHT) * mixture
    p, mixture_p, general_p = splits.p_values([combined, mixture, general], rng)
    curves = {name: _curve(slots, name) for name in panel.substitutes}
    # At a share of zero all substitutes tie, and rounding error must not choose among them.
    best = max(curves, key=lambda name: round(curves[name].max(), 9))
    share = float(SHARE_GRID[curves[best].argmax()])
    intervals = {name: _interval(curve) for name, curve in curves.items()}
    rivals = [intervals[k] for k in curves if curves[k].max() >= curves[best].max() - RIVAL_DROP]
    return Result(
        n=n,
        p=p,
        mixture_p=mixture_p,
        general_p=general_p,
        e_value=1.0 if drift else splits.e_value(combined),
        substitute=best,
        share=share,
        # The likelihood trusts the pilot; it may not rule out zero where the exact test cannot.
        low=0.0 if mixture_p > 0.05 else min(low for low, _ in rivals),
        high=max(high for _, high in rivals),
        limits={name: high for name, (_, high) in intervals.items()},
        fit_p=_fit_p(slots, best, share, rng),
    )


def _curve(slots: Slots, substitute: str) -> Floats:
    """The log likelihood at each share of the grid, or -inf where it is negligible."""
    coarse = slots.log_likelihood(substitute, SHARE_GRID[::COARSE_STEP])
    likely = COARSE_STEP * np.flatnonzero(coarse >= coarse.max() - NEGLIGIBLE_DROP)
    near = slice(max(likely[0] - COARSE_STEP, 0), likely[-1] + COARSE_STEP + 1)
    curve = np.full(len(SHARE_GRID), -np.inf)
    curve[near] = slots.log_likelihood(substitute, SHARE_GRID[near])
    return curve


def _interval(curve: Floats) -> tuple[float, float]:
    """The hull of the likelihood-ratio interval and the central one under a flat prior.

    The first alone is too short after a few substituted replies; the second never reaches 0 or 1.
    """
    mass = np.cumsum(np.exp(curve - curve.max()) * np.gradient(SHARE_GRID))
    central = np.searchsorted(mass / mass[-1], [0.025, 0.975])
    inside = np.append(np.flatnonzero(curve >= curve.max() - LIKELIHOOD_DROP), central)
    return float(SHARE_GRID[inside.min()]), float(SHARE_GRID[inside.max()])


def _fit_p(slots: Slots, substitute: str, share: float, rng: np.random.Generator) -> float:
    """How often the fitted mixture gives replies as improbable as the relay's."""
    every = np.arange(len(slots.probe))
    official = (slots.pooled - slots.relay).astype(float)
    fitted = slots.substitutes[substitute]
    # A row for each level, and a last one for the fitted likeness.
    sources = Source(
        np.vstack([slots.by_level(substitute).likeness, fitted.likeness]), fitted.counts
    )
    shape, mean = np.array(slots.rate(sources, np.array([share]), every, official))[:, :, 0]
    possible = np.arange(slots.relay_size.max() + 1)[:, None]
    table = log_negative_binomial(possible, shape[-1], mean[-1])
    observed = table[slots.relay, every].sum()
    # The first draws use other random numbers, so a small p is that of published bundles.
    for draws, stream in zip(FIT_DRAWS, (*rng.spawn(1), rng), strict=True):
        level = draw_levels(slots.levels[substitute], draws, stream)[:, slots.probe]
        rates = stream.gamma(shape[level, every], (mean / shape)[level, every])
        counts = [
            stream.multinomial(int(slots.relay_size[first]), part / part.sum(1, keepdims=True))
            for first, part in zip(slots.starts, np.hsplit(rates, slots.starts[1:]), strict=True)
        ]
        drawn = table[np.hstack(counts), every].sum(1)
        p = float((1 + (drawn <= observed + 1e-9).sum()) / (1 + draws))
        if p > GOOD_FIT:
            break
    return p
