"""The alert rule, on hand-made results and on results that use up its whole error rate."""

import numpy as np
import pytest

from relay_assay.stats.detector import FALSE_RATE, Detector, Readings, rate_bound

ALLOWANCE = 1 / 365 / 60


def result(flagged=False, size=np.nan, low=None, e=np.nan, read=True):
    values = (read, flagged, size, size if low is None else low, e)
    return Readings(*(np.array([value]) for value in values))


FLAG, PASS = result(True), result()


def day(detector, *results, seen=False):
    """Retest for as long as the rule asks. The last result repeats."""
    detector.begin(np.array([ALLOWANCE]))
    for retests in range(6):
        detector.observe(results[min(retests, len(results) - 1)])
        if not detector.to_retest[0]:
            break
    alert, eased = detector.conclude(seen)
    return "alert" if alert[0] else "eased" if eased[0] else "", retests


def days(*each):
    detector = Detector(1)
    return [day(detector, *results) for results in each]


def test_a_fault_alerts_once_after_three_retests_and_again_if_it_returns_at_once():
    # 15 ** 3 < 365 * 60 < 15 ** 4
    found = days([PASS], [FLAG], [FLAG], [PASS], [FLAG])
    assert found == [("", 0), ("alert", 3), ("", 0), ("eased", 3), ("alert", 3)]


def test_a_false_flag_does_not_alert_and_hides_nothing():
    assert days([FLAG, PASS], [FLAG]) == [("", 1), ("alert", 3)]


def test_an_e_value_needs_one_retest_however_large_it_is():
    assert days([result(True, e=1e300)]) == [("alert", 1)]


def test_evidence_adds_up_over_rounds_that_each_pass():
    found = days(*[[result(e=1.9)]] * 15)
    # The evidence after n rounds is the allowance times 1.9 + ... + 1.9 ** n.
    assert found == [("", 0)] * 14 + [("alert", 1)]


def test_a_test_that_learns_nothing_buys_no_retest():
    assert set(days(*[[result(e=1.0)]] * 50)) == {("", 0)}


def test_a_known_fault_alerts_again_only_when_surely_larger():
    def share(size, low):
        return [result(True, size, low, e=500)]

    found = days(share(0.3, 0.1), share(0.6, 0.35), share(1, 0.7), share(1, 0.7))
    assert [what for what, _ in found] == ["alert", "", "alert", ""]


def test_a_small_share_does_not_end_because_rounds_pass():
    passing = [[result(False, 0.25, 0.0, e=0.8)], [result(False, 0.1, 0.0, e=3)]]
    found = days([result(True, 0.3, 0.1, e=500)], *passing * 5)
    assert found[1:] == [("", 0)] * 10


def test_a_flag_that_the_user_has_read_is_known_but_hides_no_larger_fault():
    detector = Detector(1)
    day(detector, result(True, 0.2, 0.05, e=300), seen=True)
    assert day(detector, result(True, 0.2, 0.05, e=300)) == ("", 0)
    assert day(detector, result(True, 1, 0.7, e=300)) == ("alert", 3)


def test_a_round_with_no_result_changes_nothing():
    nothing = [result(read=False)]
    assert days([FLAG], nothing, [FLAG]) == [("alert", 3), ("", 0), ("", 0)]


@pytest.mark.parametrize("own_e_value", [False, True])
def test_false_alerts_keep_within_the_allowances_at_the_full_error_rate(own_e_value):
    rng, series, rounds, allowance = np.random.default_rng(0), 4000, 100, 1 / 2000
    detector, alerts, nothing = Detector(series), 0, np.full(series, np.nan)
    for _ in range(rounds):
        detector.begin(np.full(series, allowance))
        asked = np.ones(series, bool)
        for _ in range(6):
            e = rng.lognormal(-1 / 2, 1, series) if own_e_value else nothing
            flagged = asked & (rng.random(series) < FALSE_RATE)
            detector.observe(Readings(asked, flagged, nothing, nothing, e))
            asked = detector.to_retest
        alerts += detector.conclude()[0].sum()
    assert 0.05 < alerts / (series * rounds * allowance) <= 1


def test_the_bound_on_a_rate():
    found = rate_bound(np.array([0.0, 0, 10, 5]), np.array([0.0, 10, 10, 10]))
    assert found == pytest.approx([0, 0, 0.05**0.1, 0.2224], abs=1e-4)
