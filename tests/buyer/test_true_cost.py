"""True cost, against sums worked out by hand."""

import pytest

from builders import round_of, row
from buyer.made_up import Tables
from relay_assay.analyse import standing
from relay_assay.analyse.arms import ARMS, arms_table
from relay_assay.study.token_mix import AGENT_MIX, TokenMix

CACHE_PRICES = {"official_cache_read_price": 1, "official_cache_write_price": 12.5}
INPUT_ONLY = TokenMix(cache_read=9000, cache_write=1000)
# 27,000 reads at $1, 3,000 writes at $12.50 and 500 output tokens at $50, for a million.
AGENT_INPUT, AGENT_OUTPUT = 27_000 + 37_500, 25_000


def relay(prices=(10, 50), hits=None, **columns):
    tables = Tables().cell("a", prices=prices)
    tables.tables["arms"][0] |= CACHE_PRICES | {"surplus_usd": 0.0} | columns
    return tables.add("cache", "a", aspect="hits", verdict=hits) if hits else tables


def ranked(tables, mix=AGENT_MIX, table=standing.STANDINGS):
    return standing.stand(tables.frames(), mix=mix).rows(table)


def test_a_cheap_relay_whose_cache_never_hits_costs_more_than_the_official_api():
    (found,) = ranked(relay((3, 15), "differs", cache_kept=0.0), INPUT_ONLY)
    assert found.mix_price == pytest.approx(0.3)
    assert found.true_cost == pytest.approx(3 / (0.9 * 1 + 0.1 * 12.5))


def test_a_relay_that_writes_the_cache_and_never_reads_it_pays_for_each_write():
    (found,) = ranked(relay((3, 15), "differs", cache_kept=0.0, writes_cache=True), INPUT_ONLY)
    assert found.true_cost == pytest.approx(3.75 / 2.15)


@pytest.mark.parametrize(("hits", "lost"), [("same", 0), ("untestable", None), (None, None)])
def test_a_chance_miss_or_an_untested_cache_adds_nothing(hits, lost):
    (found,) = ranked(relay((3, 15), hits, cache_kept=0.8))
    assert found.lost_cache == lost and found.true_cost == pytest.approx(0.3)


def test_a_listed_cache_price_and_a_price_for_each_request_count():
    (found,) = ranked(relay(cache_read_price=10), INPUT_ONLY)
    assert found.true_cost == pytest.approx((9 + 1.25) / 2.15)
    (found,) = ranked(relay((0, 0), request_price=0.043), INPUT_ONLY)
    assert found.true_cost == pytest.approx(2)


@pytest.mark.parametrize(("fixed", "rate", "more_input"), [(300, 0, 0.01), (0, 0.3, 0.3)])
def test_a_hidden_prompt_weighs_less_on_a_long_request_than_a_multiplier(fixed, rate, more_input):
    (found,) = ranked(relay(surplus_usd=0.5, surplus_fixed=fixed, surplus_rate=rate))
    added = more_input * AGENT_INPUT / (AGENT_INPUT + AGENT_OUTPUT)
    assert (found.surplus, found.mix_surplus) == pytest.approx((1, added))
    assert found.true_cost == pytest.approx(1 + added)


def test_a_surplus_that_is_not_charged_is_credited_to_its_own_model():
    tables = Tables().cell("a", target="plain", balance="pass").cell("a", target="padded")
    plain, padded = tables.tables["arms"]
    plain["surplus_usd"], padded["surplus_usd"] = 0.0, 0.2
    for target, deducted in {"plain": 1.0, "padded": 0.8}.items():
        tables.add("deductions", "a", target=target, usage_usd=1.0, deducted_usd=deducted)
    rows = ranked(tables, table=standing.MODEL_STANDINGS)
    assert [row.true_cost for row in rows] == pytest.approx([1, 1])
    assert {row.target: row.deduction for row in rows} == pytest.approx(
        {"plain": 0, "padded": -0.2}
    )


def test_a_mix_of_shares_is_refused():
    with pytest.raises(ValueError, match="average request"):
        TokenMix(input=0.1, cache_read=0.8, output=0.1)


def measured(rows):
    return {arm.relay: arm for arm in ARMS.rows(arms_table(round_of(rows)))}


@pytest.mark.parametrize(("longest", "line"), [(10_000, (300, 0.25)), (1000, (None, None))])
def test_only_long_prompts_tell_a_fixed_surplus_from_a_multiplier(longest, line):
    lengths = [40, 40, 60, 200, longest, longest, longest]
    rows = [
        row(arm, f"q{k}", input_tokens=n if arm == "official" else 300 + n * 5 // 4)
        for arm in ("official", "a")
        for k, n in enumerate(lengths)
    ]
    arm = measured(rows)["a"]
    assert (arm.surplus_fixed, arm.surplus_rate) == pytest.approx(line)


def test_cache_reads_are_compared_on_the_prompts_that_both_arms_answered():
    reads = {"official": [0, 900, 900], "a": [0, 900, 0, 0, 0]}
    rows = [
        row(arm, f"turn{k}", workload="cache", input_tokens=1000, cache_read_tokens=read)
        for arm in reads
        for k, read in enumerate(reads[arm])
    ]
    assert measured(rows)["a"].cache_kept == pytest.approx(0.5)


def cost_of_dead_cache(**columns):
    tables = relay((3, 15), "differs", cache_kept=0.0, **columns)
    tables.findings[0] |= {"check": "cache", "concern": "money", "status": "flag"}
    (flag,) = ranked(tables, INPUT_ONLY, standing.EXPLANATIONS)
    (cost,) = flag.cost
    return cost


def test_a_dead_cache_is_told_with_its_cost_even_if_the_price_list_gives_no_discount():
    missed, listed = (
        cost_of_dead_cache(),
        cost_of_dead_cache(cache_read_price=3, cache_write_price=3),
    )
    assert str(missed).startswith("Missed cache reads") and "Its price list" in str(listed)
    assert [missed.values["share"], listed.values["share"]] == pytest.approx([10 / 2.15 - 1] * 2)


def test_each_reason_says_what_it_rests_on():
    tables = Tables().cell("cheap", prices=(1, 5)).cell("dear")
    tables.cell("bad", accuracy="flag", dilution="flag", text="flag")
    found = {row.relay: row for row in ranked(tables)}
    (reason,) = found["bad"].grounds
    assert reason.outcomes == [("m", "accuracy"), ("m", "dilution")]
    assert [[reason.text for reason in row.grounds] for row in found.values()] == [
        row.reasons for row in found.values()
    ]
