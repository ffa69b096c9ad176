"""The statistics of the accuracy check: the gap, its test, interval and label, and its power.

`Counts` has a row for each question: the relay's hits and trials, then the official arm's.
"""

from functools import lru_cache
from math import hypot, sqrt
from typing import Literal, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from relay_assay.stats import exact

type Counts = NDArray[np.int64]
type Floats = NDArray[np.float64]
Test = Literal["fisher", "stratified"]
Label = Literal["C", "S", "N"]

BOOTSTRAP_DRAWS = 20_000
# The normal quantile of a 95% interval.
Z = 1.959964
# Trials are pooled only if the missing ones move the gap by no more than this.
POOLING_ERROR = 0.002
# The sum that gives the power leaves out totals that are less likely than this.
NEGLIGIBLE = 1e-9


class Thresholds(NamedTuple):
    q: float = 0.05
    suspect_q: float = 0.15
    gap: float = 0.20


def label(gap: float, q: float, thresholds: Thresholds) -> Label:
    """Confirmed, Suspected or No evidence."""
    wide = abs(gap) >= thresholds.gap - 1e-12  # 25 of 125 counts, however it rounds
    if q < thresholds.q:
        return "C" if wide else "S"
    return "S" if wide and q < thresholds.suspect_q else "N"


# The gap and its test


def _weights(counts: Counts, test: Test) -> tuple[Floats, Floats]:
    """The weight of each question in the relay's hit rate, and in the official one."""
    n, official_n = counts[:, 1].astype(float), counts[:, 3].astype(float)
    if test == "fisher":
        return n, official_n
    mantel_haenszel = n * official_n / (n + official_n)
    return mantel_haenszel, mantel_haenszel


def _gaps(counts: Counts, test: Test, times: Floats) -> Floats:
    """The official hit rate minus the relay's. `times` says how often each question counts."""
    hits, n, official_hits, official_n = counts.T
    weights, official_weights = _weights(counts, test)
    terms = weights * hits / n, weights, official_weights * official_hits / official_n
    hit_sum, total, official_sum, official_total = np.array([*terms, official_weights]) @ times
    return np.asarray(official_sum / official_total - hit_sum / total)


def gap(counts: Counts, test: Test) -> float:
    return _rounded(_gaps(counts, test, np.ones(len(counts))))


def _rounded(value: ArrayLike) -> float:
    """Without the error of floating-point sums, and with no negative zero."""
    return round(float(np.asarray(value)), 14) + 0.0


def fair_test(counts: Counts, wanted: Test) -> Test:
    """Pooling compares like with like only while both arms hold the same mix of questions.

    With no trial missing, the pooled and the stratified gap are equal. If one arm's failures fall
    on the hard questions they differ, and only the stratified gap still measures the model.
    """
    harmless = abs(gap(counts, "fisher") - gap(counts, "stratified")) <= POOLING_ERROR
    return wanted if harmless else "stratified"


def p_value(counts: Counts, test: Test) -> float:
    if test == "stratified":
        return exact.stratified(counts[:, :2].tolist(), counts[:, 2:].tolist())
    hits, n, official_hits, official_n = counts.sum(axis=0).tolist()
    return exact.fisher((hits, n), (official_hits, official_n))


# The interval


def interval(counts: Counts, test: Test, seed: int) -> tuple[float, float]:
    """The gap's 95% interval: at each end, the wider of a score interval and a bootstrap.

    The bootstrap allows for a gap that falls on a few questions, but it has no width when every
    question has the same counts, as near 100%. The score interval holds there.
    """
    score_low, score_high = _score_interval(counts, test)
    resampled = _gaps(counts, test, _resamples(len(counts), seed))
    low, high = np.quantile(resampled, [0.025, 0.975])
    return _rounded(min(low, score_low)), _rounded(max(high, score_high))


def _score_interval(counts: Counts, test: Test) -> tuple[float, float]:
    """Newcombe's interval for a difference, which combines the two arms' Wilson intervals."""
    weights, official_weights = _weights(counts, test)
    below, above = _wilson_margins(counts[:, 0], counts[:, 1], weights)
    official_below, official_above = _wilson_margins(counts[:, 2], counts[:, 3], official_weights)
    estimate = gap(counts, test)
    return estimate - hypot(official_below, above), estimate + hypot(official_above, below)


def _wilson_margins(hits: Counts, trials: Counts, weights: Floats) -> tuple[float, float]:
    """How far the Wilson interval of a weighted hit rate reaches below it and above it.

    scipy's needs whole counts, and the small install has no statsmodels.
    """
    rate = min(float(np.average(hits / trials, weights=weights)), 1.0)
    # Kish's effective sample size. For pooled trials it is their number.
    n = weights.sum() ** 2 / (weights**2 / trials).sum()
    centre = (n * rate + Z**2 / 2) / (n + Z**2)
    half_width = Z * sqrt(n * rate * (1 - rate) + Z**2 / 4) / (n + Z**2)
    return rate - (centre - half_width), centre + half_width - rate


@lru_cache(maxsize=16)
def _resamples(questions: int, seed: int) -> Floats:
    """As [question, draw], how often it is taken. All cells share these, which saves time."""
    even = np.full(questions, 1 / questions)
    taken = np.random.default_rng(seed).multinomial(questions, even, BOOTSTRAP_DRAWS)
    return np.ascontiguousarray(taken.T, float)


# Power


def power(
    official_rates: ArrayLike,
    relay_rates: ArrayLike,
    trials: int,
    thresholds: Thresholds,
    cells: int = 1,
) -> float:
    """The chance that Fisher's test flags a relay, when both arms answer anew at these rates.

    The rates are by question. The relay is the only one that differs among `cells` cells, so its
    q is p times their number.
    """
    n = trials * np.size(relay_rates)
    official_hits, official_chances = _totals(official_rates, trials)
    hits, chances = _totals(relay_rates, trials)
    official_hits, hits = np.meshgrid(official_hits, hits, indexing="ij")
    # With arms of one size Fisher's test is symmetric, so p is twice the smaller tail.
    tail = scipy.stats.hypergeom.cdf(
        np.minimum(hits, official_hits), 2 * n, hits + official_hits, n
    )
    labels = np.vectorize(label, excluded={2})(
        (official_hits - hits) / n, np.minimum(2 * tail * cells, 1), thresholds
    )
    return float(official_chances @ (labels != "N") @ chances)


def published_power(
    official: exact.Rate, relay_rates: ArrayLike, trials: int, thresholds: Thresholds
) -> float:
    """The same by the design of Wu et al. (2026), which holds the official total fixed.

    It is only for comparing with their table. A chance gap between that total and the rates acts
    as a true difference, so it can be far above or below the power of a new round.
    """
    n = trials * np.size(relay_rates)
    hits, chances = _totals(relay_rates, trials)
    flagged = [
        label(official[0] / official[1] - k / n, exact.fisher((k, n), official), thresholds) != "N"
        for k in hits.tolist()
    ]
    return float(chances @ flagged)


def _totals(rates: ArrayLike, trials: int) -> tuple[Counts, Floats]:
    """The totals of hits that an arm may reach, and the chance of each."""
    by_question = scipy.stats.binom.pmf(np.arange(trials + 1), trials, np.c_[np.clip(rates, 0, 1)])
    chances = np.ones(1)
    for question in by_question:
        chances = np.convolve(chances, question)
    possible = np.flatnonzero(chances > NEGLIGIBLE)
    return possible, chances[possible] / chances[possible].sum()
