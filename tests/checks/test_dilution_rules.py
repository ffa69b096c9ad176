"""The dilution check's decision rule, and how its evidence adds up over protocols and rounds."""

from datetime import date

import pandas as pd
import pytest

from builders import REQUEST, analysed, by_relay, named, round_of, row
from relay_assay.checks import dilution
from relay_assay.checks.dilution import batches, panel, rounds
from relay_assay.judging.cells import StoredArm
from relay_assay.judging.unanswered import Unanswered
from relay_assay.questions.bank import FrozenPanel
from relay_assay.questions.open_choices import open_candidates
from relay_assay.questions.sequence import Waves
from relay_assay.stats.dilution import Panel, Result
from relay_assay.stats.sequential import one_pick as sequential
from relay_assay.study.config import Analysis

QUESTION = open_candidates()[0]
PLANNED = 20
DESIGN = Panel("t", (), {QUESTION.id: PLANNED}, {"t": {QUESTION.id: {}}})
PANEL = FrozenPanel(questions=[QUESTION], design=DESIGN.to_dict())


def picks(relay, odd=0, n=PLANNED, **changes):
    texts = ["mauve"] * odd + ["teal"] * (n - odd)
    return [row(relay, QUESTION.id, text, workload="dilution", **changes) for text in texts]


OFFICIAL = picks("official", n=80)


def judged(rows, context=None, **options):
    """The rows of the `dilution` table, by relay."""
    data = round_of(rows, context={"panel": PANEL} | (context or {}), **options)
    return {cell["relay"]: cell for cell in named(dilution.judge(data).tables)["dilution"]}


def test_a_p_value_that_flags_alone_does_not_flag_among_many_cells():
    # Both odd replies are the relay's with chance 20/100 * 19/99, which is 0.038.
    alone = judged(picks("odd", 2) + OFFICIAL)["odd"]
    assert alone["p"] == pytest.approx(20 / 100 * 19 / 99, abs=0.01)
    assert (alone["q"], alone["status"]) == (alone["p"], "flag")

    others = picks("a") + picks("b") + picks("dead", outcome="error")
    among = judged(picks("odd", 2) + others + OFFICIAL)["odd"]
    # The cell with no answers was not tested, so the family has three.
    assert (among["q"], among["status"]) == (pytest.approx(3 * alone["p"]), "pass")


def test_each_batch_can_be_a_family_of_its_own():
    rows = picks("odd", 2) + picks("a") + picks("b") + OFFICIAL
    found = judged(rows, batches={"odd": "1"}, analysis=Analysis(family="batch"))["odd"]
    assert (found["q"], found["status"]) == (found["p"], "flag")


@pytest.mark.parametrize(
    ("q", "too_few", "status"),
    [
        (0.049, False, "flag"),
        (0.049, True, "flag"),
        (0.05, False, "pass"),
        (0.05, True, "inconclusive"),
    ],
)
def test_the_decision_at_its_edges(q, too_few, status):
    found = panel.Measured(None, Result(n=1), too_few, Unanswered((0, 20), (0, 80)))
    assert panel.decide(found, q, Analysis()) == status


@pytest.mark.parametrize(
    ("n", "official_n", "status"),
    [(10, 80, "pass"), (9, 80, "inconclusive"), (10, 9, "inconclusive")],
)
def test_a_pass_needs_half_of_the_planned_answers(n, official_n, status):
    rows = picks("relay", n=n) + picks("official", n=official_n)
    assert judged(rows)["relay"]["status"] == status


@pytest.mark.parametrize(
    ("status", "low", "fit_p", "token_surplus", "quoted"),
    [
        ("flag", 0.1, 0.011, False, True),
        ("pass", 0.0, 0.5, False, True),
        ("flag", 0.0, 0.5, False, False),
        ("flag", 0.1, 0.01, False, False),
        ("flag", 0.1, 0.5, True, False),
    ],
)
def test_a_share_is_quoted_only_if_a_mixture_explains_it(status, low, fit_p, token_surplus, quoted):
    fit = Result(n=1, low=low, fit_p=fit_p)
    assert panel.may_quote_share(fit, status, token_surplus) == quoted


def test_a_token_surplus_starts_at_the_threshold():
    found = judged(picks("a", input_tokens=39) + picks("b", input_tokens=40) + OFFICIAL)
    assert (found["a"]["token_surplus"], found["b"]["token_surplus"]) == (False, True)


@pytest.mark.parametrize(("followed", "other"), [("chat", "messages"), ("messages", "chat")])
def test_over_two_protocols_the_weaker_evidence_counts(followed, other):
    relay = picks("relay", 1)
    alone = judged(relay + OFFICIAL)["relay"]
    official = picks("official", 0, 80, protocol=followed)
    official += picks("official", 80, 80, protocol=other)
    both = judged(relay + official, {"translations": {"chat": "messages"}})["relay"]
    assert (both["p"], both["e_value"], both["status"]) == (alone["p"], alone["e_value"], "pass")


def test_a_protocol_with_no_official_answers_does_not_excuse_a_difference():
    rows = picks("relay", 10) + OFFICIAL + picks("official", protocol="messages", outcome="error")
    assert judged(rows, {"translations": {"chat": "messages"}})["relay"]["status"] == "flag"


def test_rounds_that_share_a_reference_add_no_evidence():
    stored = StoredArm(collected=date(2026, 1, 1), age_days=3, responses=OFFICIAL)
    found = judged(picks("relay", PLANNED), {"reference": stored})["relay"]
    assert (found["status"], found["e_value"]) == ("flag", 1)


def test_the_product_takes_each_round_once_and_remembers_a_crossing():
    history = {("a", "t"): [9, 11, 1.02, 0.01], ("a", "u"): [2, 3], ("b", "t"): [0.5, 4]}
    cells = [
        {"round": f"r{number}", "relay": relay, "target": target, "e_value": e_value}
        for (relay, target), e_values in history.items()
        for number, e_value in enumerate(e_values)
    ]
    found = rounds.products(pd.DataFrame(cells).assign(e_threshold=100))
    assert list(found["e_product"]) == pytest.approx([9, 99, 100.98, 1.0098, 2, 6, 0.5, 2])
    assert list(found["crossed"]) == [False, False, True, True] + [False] * 4


def test_only_a_relay_whose_product_has_crossed_is_told_so():
    rows = picks("steady", 2) + picks("a") + picks("b") + OFFICIAL
    options = {"context": {"panel": PANEL}, "checks": ["dilution"]}
    tables = named(analysed(*(round_of(rows, name=f"r{k}", **options) for k in range(6))))
    crossed = {(r["round"], r["relay"]) for r in tables["dilution_rounds"] if r["crossed"]}
    told = {(f["round"], f["relay"]) for f in tables["findings"] if "together" in str(f["detail"])}
    assert told == crossed
    assert ("r5", "steady") in crossed and ("r0", "steady") not in crossed


# The sequential test of earlier releases, with one pick in each reply


def wave(trials):
    """Every fifth answer of the relay is one that the official arm never gives."""
    return [
        row(
            name,
            f"{QUESTION.id}/{trials.start}",
            "mauve" if name == "relay" and trial % 5 == 0 else "teal",
            workload="dilution",
            trial=trial - trials.start + 1,
        )
        for name in ("relay", "official")
        for trial in trials
    ]


def in_waves(rows, budget, earlier_rows=(), name="r1"):
    sequence = Waves(questions=[QUESTION], request=REQUEST, budget=budget)
    earlier = {
        f"{arm}/t/chat": batches.answers([r for r in earlier_rows if r.relay == arm], sequence)
        for arm in {r.relay for r in earlier_rows}
    }
    sequence = sequence.model_copy(update={"earlier": earlier})
    return round_of(rows, context={"waves": sequence}, checks=["dilution"], name=name)


def test_a_continued_round_adds_only_its_own_evidence():
    first, second = wave(range(15)), wave(range(15, 20))
    tables = named(analysed(in_waves(first, 30), in_waves(second, 40, first, "r2")))

    relay, official = (
        {(QUESTION.id, trial): r.text for trial, r in enumerate(arm)}
        for arm in ([r for r in first + second if r.relay == n] for n in ("relay", "official"))
    )
    expected = [sequential.assess([QUESTION.id], relay, official, n).e_value for n in (30, 40)]
    # Evidence near 1 would be the same if it were counted twice.
    assert 1.2 < expected[0] < expected[1]
    assert [r["e_product"] for r in tables["dilution_rounds"]] == pytest.approx(expected)


@pytest.mark.parametrize(("budget", "status"), [(20, "pass"), (22, "inconclusive")])
def test_a_pass_in_waves_needs_half_of_the_pairs_that_the_budget_allows(budget, status):
    assert by_relay(dilution.judge(in_waves(wave(range(5)), budget)))["relay"].status == status


def test_a_relay_that_follows_its_second_official_arm_gathers_no_evidence_from_the_first():
    def asked(name, odd, **changes):
        texts = ["mauve" if odd and k % 2 == 0 and k < 28 else "teal" for k in range(52)]
        item = f"{QUESTION.id}/0"
        return [
            row(name, item, text, workload="dilution", trial=k + 1, **changes)
            for k, text in enumerate(texts)
        ]

    waves = Waves(questions=[QUESTION], request=REQUEST, budget=40)
    rows = asked("relay", odd=True) + asked("official", odd=False)
    alone = round_of(rows, context={"waves": waves})
    both = round_of(rows, context={"waves": waves, "translations": {"chat": "messages"}})
    both.collected.responses.extend(
        asked("official (chat form)", odd=True, role="official", protocol="messages")
    )
    first, second = (named(dilution.judge(d).tables)["dilution"][0] for d in (alone, both))
    assert first["status"] == "pass" and first["e_value"] > 20
    assert second["e_value"] <= 1
