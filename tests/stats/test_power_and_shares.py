"""Power, e-values and shares, in cases that are small enough to work out by hand."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from relay_assay.errors import AssayError
from relay_assay.stats import accuracy
from relay_assay.stats.dilution import Panel, analyse, analysis, best_case_power
from relay_assay.stats.dilution.likelihood import Slots
from relay_assay.stats.dilution.panel import power_of
from relay_assay.stats.dilution.permutation import Splits
from relay_assay.stats.exact import benjamini_hochberg, fisher
from relay_assay.stats.sequential import one_pick as betting
from relay_assay.stats.sequential.one_pick_forecast import SHARES


@pytest.mark.parametrize("cells", [1, 8])
def test_the_power_of_the_accuracy_test_sums_over_both_arms_totals(cells):
    def flagged(hits, official_hits):
        q = cells * fisher((hits, 10), (official_hits, 10))
        return q < 0.05 or (q < 0.15 and abs(official_hits - hits) >= 2)

    relay, official = (stats.binom.pmf(range(11), 10, rate) for rate in (0.4, 0.9))
    pairs = product(range(11), repeat=2)
    expected = sum(relay[a] * official[b] for a, b in pairs if flagged(a, b))
    found = accuracy.power([0.9] * 2, [0.4] * 2, 5, accuracy.Thresholds(), cells)
    assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("wide", "power"), [(0.3, 1), (0.35, 0)])
def test_the_published_power_counts_a_wide_gap_that_is_only_suspected(wide, power):
    # The relay always has 12/20, against 18/20: a gap of 0.3, with p = 0.065.
    limits = accuracy.Thresholds(gap=wide)
    assert accuracy.published_power((18, 20), [1, 1, 1, 0, 0], 4, limits) == power


def test_a_p_value_that_rounds_to_over_one_is_adjusted_as_one():
    assert benjamini_hochberg([1 + 1e-15, 0.01], ["", ""]) == pytest.approx([1, 0.02])


def test_the_normal_approximation_of_the_dilution_power():
    # Information 8 is a shift of four standard deviations, of which the handicap takes a half.
    assert power_of(np.array(8.0), 0.01) == pytest.approx(stats.norm.sf(stats.norm.isf(0.01) - 3.5))


@pytest.mark.parametrize(("share", "alpha"), [(1.5, 0.01), (-0.1, 0.01), (0.1, 1), (0.1, 0)])
def test_a_share_or_a_level_out_of_range_is_refused(share, alpha):
    with pytest.raises(AssayError, match="between 0 and 1"):
        best_case_power(share, 100, alpha)


def panel_of(**substitutes):
    """One probe, to which the target always answers `a`."""
    pilot = {"t": {"p": {"a": 400}}} | {name: {"p": seen} for name, seen in substitutes.items()}
    return Panel("t", tuple(substitutes), {"p": 100}, pilot)


RELAY, OFFICIAL = {"p": ["a"] * 80 + ["b"] * 20}, {"p": ["a"] * 100}


def test_the_share_is_that_of_the_substitute_that_fits_best():
    found = analyse(panel_of(other={"c": 400}, served={"b": 400}), RELAY, OFFICIAL, seed=1)
    assert (found.substitute, found.share) == ("served", pytest.approx(0.2, abs=0.02))
    assert (found.low, found.high) == pytest.approx(stats.beta.interval(0.95, 21, 81), abs=0.025)


def test_the_interval_spans_every_substitute_that_fits():
    # A fifth of the one gives the same answers as two fifths of the other.
    panel = panel_of(far={"b": 400}, near={"a": 200, "b": 200})
    found = analyse(panel, RELAY, OFFICIAL, seed=1)
    assert found.low < 0.15 and found.limits["far"] < 0.4 < found.limits["near"] == found.high


def test_the_e_value_leans_to_the_alternative_that_the_prior_favours():
    slots = Slots(panel_of(served={"b": 400}), RELAY, OFFICIAL, drift=False)
    splits = Splits(slots, [(slots.substitutes["served"], np.array([0.01, 0.2]))])
    for sure in np.eye(2):
        nearly_sure = sure + 1e-40
        assert splits.e_value(nearly_sure) == pytest.approx(splits.e_value(sure))


@pytest.mark.parametrize("drift", [False, True])
def test_under_any_share_the_expected_counts_add_up_to_the_relays_replies(drift):
    slots = Slots(panel_of(served={"b": 400}), RELAY, OFFICIAL, drift)
    official, every = (slots.pooled - slots.relay).astype(float), np.arange(len(slots.probe))
    _, means = slots.rate(slots.substitutes["served"], np.array([0, 0.3, 1]), every, official)
    assert means.sum(axis=1) == pytest.approx([100] * 3)


@pytest.mark.parametrize("foreign", [0, 1, 4, 30, 100])
def test_skipping_unlikely_shares_moves_no_interval(foreign):
    (probe,) = RELAY
    relay = {probe: ["a"] * (100 - foreign) + ["b"] * foreign}
    slots = Slots(panel_of(served={"b": 400}), relay, OFFICIAL, drift=False)
    whole, part = (
        slots.log_likelihood("served", analysis.SHARE_GRID),
        analysis._curve(slots, "served"),
    )
    assert np.isinf(part).any() and part.argmax() == whole.argmax()
    assert analysis._interval(part) == analysis._interval(whole)


def test_the_sequential_limit_is_where_the_odds_fall_to_the_threshold():
    # The log odds fall in a straight line, which passes the threshold at this share.
    for share in (0.03, 0.3):
        assert betting._limit(-np.log(betting.LIMIT_ODDS) * SHARES / share) == pytest.approx(share)
