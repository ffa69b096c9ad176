from datetime import date

import pytest

from buyer.made_up import Tables
from relay_assay.analyse.standing import (
    CONCERNS,
    EXPLANATIONS,
    MODEL_STANDINGS,
    OUTCOMES,
    stand,
)
from relay_assay.study.notes import Note


def standing(*rounds):
    """Of a relay with one round a day, the last of them the newest."""
    tables = Tables()
    for ago, found in enumerate(reversed(rounds)):
        tables.cell("a", ago, **found)
    return tables.standings()["a"]


PASS, WORSE, PADDED = {}, {"accuracy": "flag"}, {"surplus": "flag"}


@pytest.mark.parametrize(
    ("rounds", "decision"),
    [
        ([PASS], "primary"),
        ([{"delivered": 99}], "primary"),
        ([{"delivered": 98}], "backup"),
        ([{"delivered": 95}], "backup"),
        ([{"delivered": 94}], "fix first"),
        ([{"delivered": 80}], "fix first"),
        ([{"delivered": 79}], "reject"),
        ([{"accuracy": "skipped", "surplus": "pass"}], "backup"),
        ([{"accuracy": "inconclusive", "speed": "pass"}], "fix first"),
        ([{"content": "inconclusive"}], "backup"),
        ([{"content": "flag"}], "reject"),
        ([PADDED] * 5, "fix first"),
        # One flag may be a false alarm: it rejects nobody, and a pass closes it.
        ([PASS, WORSE], "fix first"),
        ([WORSE, PASS], "primary"),
        ([WORSE, {"accuracy": "inconclusive"}], "fix first"),
        ([WORSE, WORSE], "reject"),
        ([WORSE | {"dilution": "flag"}], "reject"),
        ([WORSE, PASS, WORSE, PASS], "reject"),
        ([WORSE, WORSE, *[PASS] * 7], "primary"),
    ],
)
def test_the_rule(rounds, decision):
    assert standing(*rounds).decision == decision


@pytest.mark.parametrize(
    ("flagged", "passed", "decision"),
    [
        ((20, 10), (0,), "reject"),
        ((22, 20), (21, 0), "reject"),
        ((20, 10), (5, 0), "primary"),
        ((25, 10), (17, 0), "primary"),
    ],
)
def test_a_repeated_flag_outlasts_one_pass_however_far_apart_the_rounds(flagged, passed, decision):
    tables = Tables()
    for ago in (*flagged, *passed):
        tables.cell("a", ago, accuracy="flag" if ago in flagged else "pass")
    assert tables.standings()["a"].decision == decision


def test_two_false_alarms_in_a_week_of_six_hourly_rounds_stay_closed():
    tables = Tables()
    for quarter in range(28):
        tables.cell("a", quarter / 4, accuracy="flag" if quarter in (3, 20) else "pass")
    assert tables.standings()["a"].decision == "primary"


def test_answers_that_a_hidden_prompt_may_have_moved_do_not_reject():
    tables = Tables().cell("a", 1, dilution="flag").cell("a", dilution="flag")
    for finding in tables.findings:
        finding["effect"] = None
    assert tables.standings()["a"].decision == "fix first"


@pytest.mark.parametrize(
    ("ago", "decision", "status"), [(1, "fix first", "flag"), (40, "primary", "pass")]
)
def test_evidence_summed_over_rounds_is_a_flag_while_it_is_recent(ago, decision, status):
    tables = Tables().cell("a", ago, dilution="flag").cell("a", dilution="pass")
    tables.add("dilution_rounds", "a", ago, e_value=1000, crossed=True)
    tables.add("dilution_rounds", "a", e_value=0.5, crossed=True)
    market = tables.market()
    (answer,) = market.rows(CONCERNS, "a", concern="model")
    (outcome,) = market.rows(OUTCOMES, "a", check="dilution")
    assert (market.ranked[0].decision, answer.status, outcome.status) == (decision, status, status)
    assert outcome.round == ("d1" if status == "flag" else "d0")


def test_the_model_ranks_before_decision_and_cost_and_a_dead_relay_is_last():
    untested = {"accuracy": "skipped", "surplus": "pass"}
    tables = Tables().cell("dead", prices=(0.1, 0.5), delivered=0, accuracy="inconclusive")
    tables.cell("swap", prices=(1, 5), **WORSE).cell("untested", prices=(2, 10), **untested)
    tables.cell("worse swap", prices=(1, 5), dilution="flag", **WORSE)
    tables.cell("padded", prices=(8, 40), **PADDED).cell("flaky", delivered=50).cell("honest")
    assert [(name, s.place, s.model) for name, s in tables.standings().items()] == [
        *(("honest", 1, "pass"), ("padded", 2, "pass"), ("flaky", 3, "pass")),
        *(("untested", 4, "untested"), ("swap", 5, "flag"), ("worse swap", 6, "flag")),
        ("dead", 7, "inconclusive"),
    ]


def test_a_wrong_bill_ranks_below_a_few_failures_and_a_relay_that_mostly_fails_is_last():
    tables = Tables().cell("dying", delivered=1, requests=9, accuracy="inconclusive")
    tables.cell("swap", **WORSE).cell("padded", prices=(3, 15), **PADDED)
    standings = tables.cell("flaky", delivered=94).standings()
    assert list(standings) == ["flaky", "padded", "swap", "dying"]
    assert standings["flaky"].decision == standings["padded"].decision == "fix first"


def test_each_model_has_a_standing_of_its_own():
    tables = Tables().cell("a", prices=(5, 25)).cell("a", target="other", prices=(1, 5), **WORSE)
    tables.cell("b").cell("b", target="other", delivered=96).cell("c", balance="flag")
    market = tables.market()
    assert {
        (row.target, row.place): (row.relay, row.decision, row.price_index, row.success)
        for relay in "abc"
        for row in market.rows(MODEL_STANDINGS, relay)
    } == {
        ("m", 1): ("a", "primary", 0.5, 1),
        ("m", 2): ("b", "backup", 1, 1),
        ("m", 3): ("c", "fix first", 1, 1),
        ("other", 1): ("b", "backup", 1, 0.96),
        ("other", 2): ("a", "fix first", 0.1, 1),
    }
    assert [row.relay for row in market.ranked] == ["b", "c", "a"]


@pytest.mark.parametrize(
    ("q", "earlier", "word"),
    [(1e-9, "pass", "Very"), (0.03, "pass", "Likely,"), (0.03, "flag", "Sure:")],
)
def test_how_sure_a_flag_is(q, earlier, word):
    tables = Tables().cell("a", 1, accuracy=earlier).cell("a", **WORSE)
    tables.add("accuracy", "a", hits=1, n=5, official_hits=5, official_n=5, q=q)
    (row,) = tables.market().rows(EXPLANATIONS, "a")
    assert str(row.certainty[0]).split()[0] == word


def test_at_the_same_cost_the_relay_that_fails_less_ranks_higher():
    tables = Tables()
    tables.cell("a", prices=(7.99, 39.95), delivered=96)
    tables.cell("b", prices=(8.01, 40.05), delivered=98)
    tables.cell("c", prices=(7.9, 39.5), delivered=95)
    assert list(tables.standings()) == ["c", "b", "a"]


def test_primary_goes_to_the_cheapest_that_sell_the_same_models():
    tables = Tables().cell("cheap", prices=(5, 25)).cell("near", prices=(5.5, 27.5))
    tables.cell("dear", prices=(6, 30)).cell("flagged", prices=(1, 5), **PADDED)
    tables.cell("wide").cell("wide", target="other")
    assert [(name, s.decision) for name, s in tables.standings().items()] == [
        *(("cheap", "primary"), ("near", "primary"), ("wide", "primary")),
        *(("dear", "backup"), ("flagged", "fix first")),
    ]


def test_windows_count_back_from_the_newest_round_whatever_the_order():
    tables = Tables()
    for ago, delivered in [(7, 40), (0, 100), (30, 0), (6.9, 80), (29.9, 20)]:
        tables.cell("a", ago, delivered=delivered)
    found = tables.standings()["a"]
    assert (found.week.rounds, found.week.success) == (2, pytest.approx(0.9))
    assert (found.month.rounds, found.month.success) == (4, pytest.approx(0.6))


def test_an_outage_weighs_as_a_whole_round():
    assert standing({"requests": 1, "delivered": 0, "echo": "skipped"}, PASS).month.success == 0.5


@pytest.mark.parametrize(("official", "success"), [(0, 1), (100, 0.5)])
def test_a_round_in_which_nobody_answered_blames_no_relay(official, success):
    tables = Tables().cell("a", 1).cell("a", delivered=0).cell("official", delivered=official)
    tables.tables["arms"][-1]["role"] = "official"
    assert tables.standings()["a"].month.success == success


def test_requests_that_are_meant_to_fail_are_no_failures():
    tables = Tables().cell("a", delivered=90, protocol="pass")
    assert (tables.standings()["a"].month.success, tables.standings()["a"].decision) == (
        *(None, "backup"),
    )
    timings = {"seconds_p50": 2, "seconds_p95": 5, "ttft_p50": None, "tokens_per_second": 40}
    tables.add("speed", "a", requests=90, delivered=90, **timings)
    month = tables.standings()["a"].month
    assert (month.success, {name: getattr(month, name) for name in timings}) == (1, timings)


def test_the_price_index_is_a_geometric_mean_of_mean_ratios():
    tables = Tables().cell("a", prices=(1, 15)).cell("a", target="other", prices=(8, 40))
    tables.cell("a", 1, prices=(99, 99)).cell("half", prices=(5, 25))
    found = tables.standings()
    assert found["a"].price_index == pytest.approx((0.2 * 0.8) ** 0.5)
    assert (found["a"].low_price, found["half"].low_price) == (True, False)


def test_true_cost_adds_the_surplus_and_the_excess_deduction():
    tables = Tables().cell("a", prices=(5, 25), balance="flag")
    assert tables.standings()["a"].true_cost is None
    tables.tables["arms"][0]["surplus_usd"] = 0.5
    assert tables.standings()["a"].true_cost == pytest.approx(0.5 / 0.5)
    tables.add("deductions", "a", usage_usd=1.0, deducted_usd=1.2)
    assert tables.standings()["a"].true_cost == pytest.approx(0.5 / 0.5 * 1.2)


def test_an_unsettled_balance_and_an_unmeasured_surplus_are_unknown():
    tables = Tables().cell("a", balance="inconclusive")
    tables.add("deductions", "a", usage_usd=1.0, deducted_usd=0.0)
    found = tables.standings()["a"]
    assert (found.price_index, found.surplus, found.deduction) == (1, None, None)


@pytest.mark.parametrize(("status", "decision"), [("pass", "backup"), ("flag", "fix first")])
def test_a_majority_of_peers_neither_verifies_nor_rejects(status, decision):
    tables = Tables().cell("a", 1, accuracy=status).cell("a", accuracy=status)
    for arm in tables.tables["arms"]:
        arm["against_peers"] = True
    found = tables.standings()["a"]
    assert (found.tier, found.decision) == ("unverified", decision)


def test_a_flag_among_peers_does_not_speak_for_the_official_api():
    tables = Tables().cell("a", dilution="flag")
    tables.add("peer_groups", "a", check="dilution", group=2, size=1, voters=6, majority=False)
    (flag,) = stand(tables.frames(), ())[EXPLANATIONS].itertuples()
    assert "No official API was asked" in str(flag.wrong[0])
    assert "could be chance" in str(flag.certainty[0])


def test_trust_tiers():
    tables = Tables().cell("checked").cell("stale", 31).cell("caught", accuracy="flag")
    tables.cell("said", accuracy="skipped").cell("silent", accuracy="skipped")
    tables.cell("part").cell("part", target="other", accuracy="inconclusive")
    notes = [Note(r, date(2026, 1, 1), "channel", "First party.", "") for r in ("said", "caught")]
    tiers = {name: s.tier for name, s in tables.standings(notes).items() if s.tier != "unverified"}
    assert tiers == {"checked": "verified", "said": "claimed"}
