"""The decision rules of the balance and surplus checks, at their edges."""

from dataclasses import replace

import pytest

from builders import analysed, by_relay, detail, named, round_of, row
from relay_assay.checks import surplus
from relay_assay.checks.balance import method
from relay_assay.checks.balance.method import Problem
from relay_assay.checks.balance.readings import Drop
from relay_assay.study.prices import LongPrompt, Prices
from relay_assay.study.typed_balances import TypedBalance
from relay_assay.wire.balances import QUOTA_USD


def bill(costs, drop=None, **changes):
    """A cost of None is a reply that reported no usage."""
    data = round_of([row("relay", cost_usd=cost, **changes) for cost in costs])
    return replace(method.measure("relay", list(data.cells()), data), drop=drop)


@pytest.mark.parametrize(
    ("drop", "status", "problem"),
    [
        (Drop(10.049), "pass", None),
        (Drop(10.051), "flag", None),
        (Drop(11.049, uncertainty=1), "pass", None),
        (Drop(11.051, uncertainty=1), "flag", None),
        (Drop(10, uncertainty=5), "pass", None),
        (Drop(10, uncertainty=5.1), "inconclusive", None),
        (Drop(5), "pass", None),
        (Drop(4.9), "inconclusive", Problem.TOO_LITTLE),
        (Drop(4.9, uncertainty=0.2), "pass", None),
        (Drop(0), "inconclusive", Problem.DID_NOT_MOVE),
        (Drop(60, dollars_assumed=True), "flag", None),
        (Drop(61, dollars_assumed=True), "inconclusive", Problem.ANOTHER_CURRENCY),
        (Drop(79, dollars_assumed=True), "inconclusive", Problem.ANOTHER_CURRENCY),
        (Drop(80, dollars_assumed=True), "flag", None),
        (Drop(70), "flag", None),
        (Drop(490, exchange_rate=7), "inconclusive", Problem.RATE_UPSIDE_DOWN),
        (Drop(20, exchange_rate=7), "flag", None),
        (Drop(490, exchange_rate=2), "flag", None),
    ],
)
def test_a_drop_against_ten_dollars_of_usage(drop, status, problem):
    decision = method.decide(bill([1.0] * 10, drop))
    assert (decision.status, decision.problem) == (status, problem)


@pytest.mark.parametrize(
    ("drop", "unknown", "status"),
    [(9.03, 1, "pass"), (9.05, 1, "flag"), (8, 2, "pass"), (8, 3, "inconclusive")],
)
def test_a_reply_with_no_usage_may_have_cost_as_much_as_the_others(drop, unknown, status):
    assert method.decide(bill([1.0] * 8 + [None] * unknown, Drop(drop))).status == status


def test_an_excess_that_only_the_worst_case_explains_is_inconclusive():
    rows = [row("relay", cost_usd=cost) for cost in (0.5, 1.0, None)]
    data = round_of([*rows, row("relay", workload="context", cost_usd=8.5)])
    measured = method.measure("relay", list(data.cells()), data)
    # The worst case also fills the output cap of 16 tokens, at $1 a million.
    assert method.unknown_cost(measured) == pytest.approx((1, 8.5 + 16e-6), abs=1e-9)
    decisions = [method.decide(replace(measured, drop=Drop(usd))) for usd in (11, 11.1, 18.5, 18.6)]
    assert [each.status for each in decisions] == ["pass", "inconclusive", "inconclusive", "flag"]


@pytest.mark.parametrize(
    ("changes", "fee"),
    [
        ({}, 0),
        ({"inference_geo": "us"}, 0.2),
        ({"cache_write_tokens": 300_000}, 0.075),
        ({"cache_write_tokens": 300_000, "cache_write_long_tokens": 300_000}, 0.3),
    ],
)
def test_the_tolerance_is_the_rounding_and_the_vendors_fees(changes, fee):
    tolerance = method.decide(bill([2.0], Drop(2), **changes)).tolerance
    assert tolerance == pytest.approx(0.01 + QUOTA_USD + fee, abs=1e-9)


@pytest.mark.parametrize(("stating", "status"), [(9, "pass"), (8, "inconclusive")])
def test_stated_costs_need_nine_replies_in_ten(stating, status):
    stated = [1.0] * stating + [None] * (10 - stating)
    data = round_of([row("relay", cost_usd=1.0, stated_cost_usd=usd) for usd in stated])
    assert method.decide(method.measure("relay", list(data.cells()), data)).status == status


@pytest.mark.parametrize(("input_tokens", "fee"), [(1000, 0), (1001, 2)])
def test_the_vendors_price_for_long_prompts_is_allowed_for(input_tokens, fee):
    tier = LongPrompt(above=1000, input_factor=2, output_factor=1.5)
    context = {"prices": Prices(input=1, output=1, long_prompt=tier)}
    data = round_of([row("relay", cost_usd=2.0, input_tokens=input_tokens)], context=context)
    measured = method.measure("relay", list(data.cells()), data)
    assert method.allowance(measured, Drop(2)) == pytest.approx(0.01 + QUOTA_USD + fee)


def test_a_request_that_cannot_have_been_billed_is_not_on_the_bill():
    assert bill([None], maybe_billed=False).served == []


def test_a_reply_that_is_stated_as_free_adds_nothing_to_the_drop():
    data = round_of([row("relay", cost_usd=1.0, stated_cost_usd=usd) for usd in (0.0, 1.0)])
    assert method.measure("relay", list(data.cells()), data).drop.usd == 1


@pytest.mark.parametrize(("first_drop", "status"), [(4, "inconclusive"), (6, "pass")])
def test_no_pass_follows_a_round_that_was_charged_under_half(first_drop, status):
    rounds = [
        round_of(
            [row("relay", cost_usd=10.0, sent_at=f"2026-12-01T0{hour}:00:00+00:00")],
            name=f"r{hour}",
            checks=["balance"],
            typed_balances={"relay": TypedBalance(100, 100 - drop, "USD", 0.01)},
        )
        for hour, drop in enumerate([first_drop, 10])
    ]
    assert named(analysed(*rounds))["findings"][-1]["status"] == status


# Surplus


def counted(extras, category="knowledge"):
    """For each question, the relay counts so many tokens more. None is a reply with no count."""
    rows = []
    for k, extra in enumerate(extras):
        shared = {"item": f"{category}{k}", "category": category, "output_tokens": 1}
        tokens = None if extra is None else 30 + extra
        rows += [row("official", **shared), row("relay", **shared, input_tokens=tokens)]
    return rows


def surplus_finding(rows):
    return by_relay(surplus.judge(round_of(rows)))["relay"]


@pytest.mark.parametrize(
    ("extras", "status"),
    [
        ([9] * 3, "pass"),
        ([10] * 3, "flag"),
        ([-20] * 3, "pass"),
        ([0, 0, 500], "pass"),
        ([500] * 2, "inconclusive"),
        ([0] * 3 + [None] * 3, "pass"),
        ([0] * 3 + [None] * 4, "inconclusive"),
        ([10] * 3 + [None] * 4, "flag"),
    ],
)
def test_a_surplus_is_a_median_of_ten_tokens_over_three_pairs(extras, status):
    assert surplus_finding(counted(extras)).status == status


@pytest.mark.parametrize(
    ("extras", "status"), [([10] * 3, "flag"), ([9] * 3, "pass"), ([500] * 2, "pass")]
)
def test_a_surplus_in_one_category_is_enough(extras, status):
    found = surplus_finding(counted([0] * 9) + counted(extras, "code"))
    assert (found.status, found.effect) == (status, 0)


def test_categories_that_are_each_too_small_can_flag_together():
    assert surplus_finding(counted([10] * 2) + counted([10] * 2, "code")).status == "flag"


def test_the_figures_of_a_surplus():
    judgement = surplus.judge(round_of(counted(range(11, 31))))
    (found,), (cell,) = judgement.findings, named(judgement.tables)["surplus"]
    # Of 20 values, the 6th and the 15th hold the median with a chance of 95.9%.
    assert (found.effect, found.low, found.high, found.n) == (20.5, 16, 25, 20)
    figures = ("least", "most", "median_official_input", "median_cache_read")
    assert [cell[name] for name in figures] == [11, 30, 30, 0]


@pytest.mark.parametrize(("official_tokens", "status"), [(22, "pass"), (21, "flag")])
def test_counts_rounded_up_to_tens_may_be_nine_higher_still(official_tokens, status):
    rows = [row("relay", input_tokens=40, output_tokens=n) for n in (10, 20, 30)]
    assert (
        surplus_finding(rows + [row("official", input_tokens=official_tokens)] * 3).status == status
    )


def test_an_official_reply_with_no_count_is_no_baseline():
    failed = [row("official", input_tokens=5, outcome="error"), row("official", input_tokens=0)]
    found = surplus_finding([row("relay")] * 3 + [row("official")] + failed * 2)
    assert (found.status, found.effect) == ("pass", 0)


@pytest.mark.parametrize(("cached", "said"), [([11, 11, 0], True), ([11, 9, 0], False)])
def test_a_surplus_that_is_mostly_cache_tokens_is_said_to_be(cached, said):
    rows = [row("relay", input_tokens=52, output_tokens=1, cache_read_tokens=n) for n in cached]
    assert ("as cache tokens" in detail(surplus_finding([*rows, row("official")]))) == said


def test_the_official_form_is_the_one_from_which_every_kind_of_request_differs_alike():
    def arm(name, with_tool, bare, **changes):
        tool = row(name, "tool", input_tokens=with_tool, output_tokens=1, **changes)
        return [tool, tool._replace(request_hash="bare", tools_declared=0, input_tokens=bare)] * 3

    # It is 20 over the first form on both kinds, and 0 and 5 over the second.
    rows = arm("relay", 50, 40) + arm("official", 30, 20)
    rows += arm("official", 50, 35, protocol="messages")
    data = round_of(rows, context={"translations": {"chat": "messages"}})
    found = by_relay(surplus.judge(data))["relay"]
    assert (found.status, found.effect) == ("flag", 20)


@pytest.mark.parametrize(("extra", "status"), [(9, "pass"), (10, "flag"), (-20, "pass")])
def test_among_peers_the_same_threshold_holds(extra, status):
    counts = {"a": 31, "b": 31, "c": 31, "relay": 31 + extra}
    rows = [row(name, input_tokens=n, tools_declared=0) for name, n in counts.items()] * 3
    data = round_of(rows, context={"against_peers": True})
    assert by_relay(surplus.judge(data))["relay"].status == status


def test_the_cost_of_a_surplus_leaves_out_a_cache_that_only_the_relay_reports():
    cached = {"cache_read_tokens": 100, "cache_write_tokens": 100}
    data = round_of([row("relay", input_tokens=230, cost_usd=1e-3, **cached), row("official")])
    prices = Prices(input=2, output=3, cache_read=0.2, cache_write=2.5)
    (cell,) = data.cells()
    endpoint = cell.arm.endpoint.model_copy(update={"prices": prices})
    cell = replace(cell, arm=cell.arm.model_copy(update={"endpoint": endpoint}))
    assert surplus.cost_of(cell).usd == pytest.approx(1e-3 - (30 * 2 + 2 * 3) / 1e6)
