"""The published study's own figures, and values that can be worked out by hand."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from relay_assay.stats.exact import benjamini_hochberg, fisher, stratified
from relay_assay.stats.intervals import block_bootstrap, median_interval, upper_bound
from relay_assay.stats.power import mixture_power


@pytest.mark.parametrize(
    ("first", "second", "p"),
    [
        ((7, 10), (2, 10), 0.0698),
        ((7, 10), (1, 10), 0.0198),
        ((6, 9), (2, 10), 0.0698),
        ((117, 125), (123, 125), 0.1023),
        ((119, 125), (123, 125), 0.2811),
    ],
)
def test_fisher(first, second, p):
    assert fisher(first, second) == pytest.approx(p, abs=5e-5)
    assert stratified([first], [second]) == pytest.approx(p, abs=5e-5)


def test_stratified_test_counts_arrangements_within_questions():
    # Each question's two hits fall both in one arm with chance 1/6, and either arm may take all.
    assert stratified([(0, 2)] * 3, [(2, 2)] * 3) == pytest.approx(2 / 6**3)
    # Equal within each question, however unequal when pooled.
    assert stratified([(9, 9), (0, 1)], [(1, 1), (0, 9)]) == pytest.approx(1)
    assert fisher((9, 10), (1, 10)) < 0.01


def test_benjamini_hochberg_keeps_families_apart():
    q = benjamini_hochberg([0.01, 0.04, 0.03, 0.04], ["a", "a", "a", "b"])
    assert q == pytest.approx([0.03, 0.04, 0.04, 0.04])


@pytest.mark.parametrize(("n", "percent"), [(1686, 0.178), (3332, 0.090)])
def test_clopper_pearson(n, percent):
    assert 100 * upper_bound(0, n) == pytest.approx(percent, abs=5e-4)


def test_bootstrap_resamples_whole_questions():
    # Five of 25 questions are lost outright, so the resampled count is binomial.
    expected = stats.binom.ppf([0.025, 0.975], 25, 0.2) / 25
    assert block_bootstrap([1.0] * 5 + [0.0] * 20, seed=1) == pytest.approx(expected, abs=0.041)
    assert block_bootstrap([0.2] * 25, seed=1) == pytest.approx((0.2, 0.2))


def test_median_interval():
    assert median_interval(range(1, 101)) == (40, 61)
    assert median_interval([3, 1, 2]) == (1, 3)


@pytest.mark.parametrize(("share", "wrong"), list(product([0.0, 0.1, 0.25], [0.3, 1.0])))
def test_simulated_power_agrees_with_the_exact_sum(share, wrong):
    hits = np.arange(126)
    flagged = [fisher((int(k), 125), (124, 125)) < 0.05 for k in hits]
    exact = stats.binom.pmf(hits, 125, 1 - share * wrong) @ flagged
    rule = {"level": 0.05, "suspect_level": 0.15, "gap": 0.2, "seed": 1}
    power = mixture_power([1.0] * 25, [1 - wrong] * 25, share, (124, 125), 5, **rule)
    assert power == pytest.approx(exact, abs=0.05)
