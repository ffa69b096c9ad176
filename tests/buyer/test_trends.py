"""The board's trends: each period's value, and whether the relay has got better or worse."""

import pytest

from buyer.made_up import Tables
from relay_assay.analyse.standing import DIRECTIONS, OUTAGES, TRENDS


def trend(tables, measure, relay="a"):
    """The value of each period, and the row that compares the last with the first."""
    market = tables.market()
    values = {row.period: row.value for row in market.rows(TRENDS, relay, measure=measure)}
    return values, next(iter(market.rows(DIRECTIONS, relay, measure=measure)), None)


def billed(*rounds):
    """Each round is the surplus in a dollar of usage, and what was deducted for that dollar."""
    tables = Tables()
    for ago, (surplus, deducted) in zip(reversed(range(len(rounds))), rounds, strict=True):
        tables.cell("a", ago, prices=(5, 25), balance="pass" if deducted else "inconclusive")
        tables.tables["arms"][-1]["surplus_usd"] = surplus
        tables.add("deductions", "a", ago, usage_usd=1.0, deducted_usd=deducted or 0.0)
    return tables


@pytest.mark.parametrize(
    ("rounds", "costs", "direction"),
    [
        ([(0, 1), (0, 1.1), (0, 1.1)], {1: 0.5, 2: 0.55, 3: 0.55}, "worse"),
        ([(0.2, 1), (0, 1)], {1: 0.625, 2: 0.5}, "better"),
        ([(0, 1), (0, 1.01)], {1: 0.5, 2: 0.505}, "unclear"),
        # A relay that strips the tools reports fewer tokens than the official API.
        ([(0, 1), (-0.3, 1)], {1: 0.5, 2: 0.5}, "unclear"),
        # A bill that could not be read neither ends an overcharge nor begins one.
        ([(0, 1.2), (0, None)], {1: 0.6, 2: 0.6}, "unclear"),
        ([(0, None), (0, 1.2), (0, 1.2)], {2: 0.6, 3: 0.6}, "unclear"),
    ],
)
def test_true_cost_over_time(rounds, costs, direction):
    values, change = trend(billed(*rounds), "true_cost")
    assert (values, change.direction) == (pytest.approx(costs), direction)


@pytest.mark.parametrize(
    ("first", "last", "shares", "direction"),
    [
        (("pass", 0.02, 0, 0.1), ("flag", None, None, None), [0, None], "worse"),
        (("pass", 0.02, 0, 0.1), ("flag", 0.5, 0.4, 0.6), [0, 0.5], "worse"),
        # The pass could have missed a share of that size.
        (("pass", 0.05, 0, 0.15), ("flag", 0.1, 0.03, 0.2), [0, 0.1], "unclear"),
        (("flag", 0.5, 0.4, 0.6), ("flag", None, None, None), [0.5, None], "unclear"),
        (("flag", 0.5, 0.4, 0.6), ("pass", 0.01, 0, 0.1), [0.5, 0], "better"),
    ],
)
def test_a_flagged_difference_is_measured_even_with_no_share(first, last, shares, direction):
    tables = Tables()
    for ago, (status, effect, low, high) in ((1, first), (0, last)):
        tables.cell("a", ago, dilution=status)
        tables.findings[-1] |= {"effect": effect, "low": low, "high": high}
    values, change = trend(tables, "share")
    assert (list(values.values()), change.direction) == (shares, direction)


def test_flags_are_compared_check_by_check():
    tables = Tables().cell("a", 1, tools="pass", text="flag", cache="flag", balance="pass")
    tables.cell("a", tools="flag", text="pass", cache="inconclusive", balance="flag", echo="flag")
    values, change = trend(tables, "flags")
    assert (values, change.direction) == ({1: 2, 2: 4}, "mixed")
    named = change.newly_flagged, change.cleared, change.tested_later
    assert named == (["balance", "tools"], ["text"], ["echo"])


def test_a_pass_is_no_improvement_while_the_flag_is_open():
    tables = Tables()
    for ago, status in ((2, "flag"), (1, "flag"), (0, "pass")):
        tables.cell("a", ago, accuracy=status)
    assert [trend(tables, name)[1].direction for name in ("flags", "share")] == ["unclear"] * 2


def test_an_outage_is_worse_and_clears_no_flag():
    tables = Tables()
    for ago, is_up in ((4, True), (3, False), (2, True), (1, False), (0, False)):
        found = {"accuracy": "flag" if is_up else "inconclusive"}
        tables.cell("a", ago, delivered=100 * is_up, requests=100 if is_up else 1, **found)
        tables.cell("b", ago, delivered=100 - (ago == 0))
    assert trend(tables, "flags")[0] == {1: 1, 3: 1}
    assert [trend(tables, "success", name)[1].direction for name in "ab"] == ["worse", "unclear"]
    assert [(row.relay, row.since) for row in tables.market().tables.rows(OUTAGES)] == [("a", "d1")]


@pytest.mark.parametrize(("control", "direction"), [(0.1, "worse"), (0.4, "unclear")])
def test_a_relay_is_not_slower_if_the_control_is_too(control, direction):
    tables = Tables()
    for ago, times in ((1, (1, 0.1)), (0, (4, control))):
        tables.cell("a", ago)
        for relay, seconds in zip(("a", "control"), times, strict=True):
            tables.add("speed", relay, ago, requests=9, delivered=9, seconds_p50=seconds)
    assert trend(tables, "seconds")[1].direction == direction


def test_a_period_has_the_mean_of_its_rounds():
    tables = Tables()
    for ago in range(60):
        tables.cell("a", ago, prices=(5, 25) if ago else (10, 50), delivered=100 - ago)
    success, prices = (trend(tables, name)[0] for name in ("success", "price"))
    assert (len(success), success[1], prices[30]) == pytest.approx((30, 0.415, 0.75))


def test_a_study_with_no_result_and_no_price_has_only_its_success():
    tables = Tables()
    for ago in (1, 0):
        tables.cell("a", ago, prices=(None, None), delivered=0, accuracy="inconclusive")
    assert {row.measure for row in tables.market().tables.rows(TRENDS)} == {"success"}
