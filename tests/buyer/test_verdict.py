"""Whatever the findings, the screen, the exit code, the card, the board and the paper agree."""

import re
from itertools import product
from pathlib import Path
from typing import get_args

import pytest

from buyer.made_up import Tables
from relay_assay import checks
from relay_assay.analyse import flow, standing, verdict
from relay_assay.analyse.arms import ARMS, ArmRow
from relay_assay.analyse.standing import CONCERNS, MODEL_STANDINGS, OPEN_FLAGS
from relay_assay.judging.findings import Status
from relay_assay.judging.tables import Table
from relay_assay.messages import say
from relay_assay.present.board.building import write_board
from relay_assay.present.market import Market
from relay_assay.present.reports.card import card
from relay_assay.present.reports.document import strings, translated
from relay_assay.quick.screen import Screen
from relay_assay.quick.verdict import Outcome, Result
from relay_assay.study.notes import Note

STATUSES = get_args(Status)
# Two cross-checks, a check of the model that can only find faults, and a check of the account.
CHECKS = ("accuracy", "dilution", "echo", "balance")
COMBINATIONS = {
    " ".join(statuses): dict(zip(CHECKS, statuses, strict=True))
    for statuses in product(STATUSES, repeat=len(CHECKS))
}


def market_of(tables):
    """Every relay has a note on its channel, which could make it `claimed`."""
    relays = {finding["relay"] for finding in tables.findings}
    return tables.market([Note(relay, "2026-01-01", "channel", "Direct.", "") for relay in relays])


@pytest.fixture(scope="module")
def one_round():
    """A relay for each combination, named after it."""
    tables = Tables()
    for relay, statuses in COMBINATIONS.items():
        tables.cell(relay, **statuses)
    return tables


def answers_of(rows):
    return {row.concern: row.status for row in rows}


def expected_model_answer(statuses):
    given = [statuses[check] for check in ("accuracy", "dilution", "echo")]
    for status in ("flag", "inconclusive"):
        if status in given:
            return status
    return "pass" if "pass" in given[:2] else "untested"


def assert_standing_agrees(market):
    for row in market.ranked:
        answers = market.rows(CONCERNS, row.relay)
        differs = any(answer.status == "flag" for answer in answers)
        assert differs == bool(market.rows(OPEN_FLAGS, row.relay)), row.relay
        for ranked in (row, *market.rows(MODEL_STANDINGS, row.relay)):
            assert ranked.tier != "verified" or ranked.model == "pass", row.relay
            assert ranked.tier == "unverified" or ranked.model != "flag", row.relay
            assert ranked.decision != "primary" or ranked.tier == "verified", row.relay
        assert not differs or row.decision in ("fix first", "reject"), row.relay


def test_every_combination_gives_the_same_answers_everywhere(one_round):
    market = market_of(one_round)
    assert_standing_agrees(market)
    by_round = verdict.answers_by_round(one_round.frames())
    for row in market.ranked:
        model = expected_model_answer(COMBINATIONS[row.relay])
        grade = {"pass": "verified", "flag": "unverified"}.get(model, "claimed")
        assert (row.model, row.tier) == (model, grade), row.relay
    for row in CONCERNS.rows(by_round):
        assert market.rows(CONCERNS, row.relay, concern=row.concern) == [row]
        assert verdict.answer_over_rounds([row]) == row.status


@pytest.mark.parametrize("against_peers", [False, True])
def test_no_history_gives_a_grade_or_decision_that_contradicts_the_answers(against_peers):
    tables = Tables()
    for statuses in product(STATUSES, repeat=4):
        relay, (old, earlier, latest, echo) = " ".join(statuses), statuses
        tables.cell(relay, 40, dilution=old, accuracy="skipped").cell(relay, 1, accuracy=earlier)
        tables.cell(relay, accuracy=latest, echo=echo).cell(relay, target="other")
    for arm in tables.tables["arms"]:
        arm["against_peers"] = against_peers
    market = market_of(tables)
    assert_standing_agrees(market)
    assert any(row.tier == "verified" for row in market.ranked) != against_peers


@pytest.mark.parametrize(
    ("cut_short", "failed", "stopped"), [(False, 0, None), (True, 0, None), (False, 50, say("x"))]
)
def test_no_verdict_contradicts_its_answers(cut_short, failed, stopped):
    tables, counted = Tables(), {}
    for relay, statuses in COMBINATIONS.items():
        counted[relay] = {
            check: verdict.status_in_run(status, untestable=False, cut_short=cut_short)
            for check, status in (statuses | {"speed": "pass"}).items()
        }
        tables.cell(relay, **counted[relay])
    rows = CONCERNS.rows(verdict.answers_by_round(tables.frames()))
    run = verdict.Run(requests=100, failed=failed, cut_short=cut_short, why_stopped=stopped)
    for relay, statuses in counted.items():
        answers = answers_of(row for row in rows if row.relay == relay)
        conclusion, given = verdict.conclude(answers, statuses, run), set(answers.values())
        assert (verdict.EXIT_CODES[conclusion.verdict] == 1) == ("flag" in given), relay
        assert not (cut_short and "pass" in given), relay
        if conclusion.verdict == "consistent":
            assert not (cut_short or failed) and given <= {"pass", "untested"}, relay
            assert conclusion.is_partial == ("untested" in given), relay
            assert ("not tested" in str(conclusion.reason)) == (answers["model"] != "pass"), relay


@pytest.mark.parametrize("check", [c for c in checks.every() if checks.get(c).concern == "model"])
def test_a_flag_of_any_check_of_the_model_withdraws_the_grade(check):
    tables = Tables().cell("a", **{"dilution": "pass", check: "flag"})
    (row,) = market_of(tables).ranked
    assert (row.model, row.tier) == ("flag", "unverified")


def test_a_flagged_aspect_counts_under_its_own_concern():
    tables = Tables().cell("a", parameters="flag").cell("b", parameters="flag")
    differs = {"verdict": "differs", "measured": "×0.3"}
    tables.add("parameters", "a", aspect="reasoning", impact="changes", concern="model", **differs)
    tables.add("parameters", "b", aspect="reasoning", impact="note", concern="model", **differs)
    tiers = {row.relay: (row.model, row.tier) for row in tables.market().ranked}
    assert tiers == {"a": ("flag", "unverified"), "b": ("pass", "verified")}


def test_a_pass_that_later_results_do_not_confirm_is_not_called_unchecked():
    (row,) = Tables().cell("a", 1).cell("a", accuracy="inconclusive").market().ranked
    assert (row.model, row.tier, row.decision) == ("inconclusive", "unverified", "backup")
    assert list(map(str, row.reasons)) == ["The latest results do not confirm the model: m."]


def test_a_near_miss_in_a_single_round_is_no_flag_in_the_standing():
    tables = Tables().cell("a", dilution="pass")
    tables.add("dilution_rounds", "a", e_value=150, crossed=True)
    assert tables.market().ranked[0].model == "pass"


def test_every_page_says_the_same_of_a_flag_on_echo_alone(tmp_path, capsys):
    statuses = {"accuracy": "pass", "dilution": "pass", "echo": "flag"}
    tables = Tables().cell("a", **statuses)
    study = tables.study(tmp_path)
    flow.run(study, "standing")
    saved = flow.path(study, flow.STANDING)
    market = Market.read(study, saved)

    write_board(study, saved, tmp_path / "board.html")
    board = (tmp_path / "board.html").read_text("utf-8")
    cell = re.search(r'(?s)<td class="answer model"[^>]*>(.*?)</td>', board)[1]
    assert re.sub(r"<[^>]+>", " ", cell).split() == ["Differs", "Unverified"]

    words = set(strings(translated(card(market.ranked[0], market), "en")))
    assert {"Differs", "Fix first"} <= words and "Verified" not in words

    results = [Result(check, status, [], concern="model") for check, status in statuses.items()]
    answers = market.rows(standing.CONCERNS, "a")
    outcome = Outcome("a", "m", "chat", "official", results, Path(), answers=answers)
    Screen("en").outcome(outcome)
    screen = capsys.readouterr().out
    assert re.search(r"Model +Differs", screen) and "INCONSISTENT  Differences in: echo." in screen
    assert outcome.as_json()["verdict"] == "inconsistent"


@pytest.mark.parametrize(
    ("cells", "answer"),
    [
        ([("m", "pass"), ("m", "flag"), ("m", "pass")], "flag"),
        ([("m", "pass"), ("m", "inconclusive")], "inconclusive"),
        ([("m", "pass"), ("m", "untested")], "pass"),
        ([("m", "pass"), ("other", "untested")], "untested"),
        ([("m", "pass"), ("", "untested")], "pass"),
        ([("", "untested")], "untested"),
        ([], "untested"),
    ],
)
def test_the_papers_answer_over_all_rounds(cells, answer):
    rows = [
        verdict.AnswerRow(
            round="r",
            relay="a",
            target=t,
            concern="model",
            status=s,
            checks=[],
            unseen=[],
            caveats=[],
        )
        for t, s in cells
    ]
    assert verdict.answer_over_rounds(rows) == answer


def test_the_typed_row_of_arms_has_the_columns_of_its_table():
    def shape(columns):
        return [(name, c.kind, c.unit, c.internal) for name, c in columns.items()]

    assert shape(Table("arms", ArmRow).columns) == shape(ARMS.columns)
