from random import Random

import pytest
from scipy.stats import binom

from builders import analysed, bank, by_relay, detail, named, round_of, row, trials
from relay_assay.analyse import comparisons
from relay_assay.checks import accuracy
from relay_assay.questions.review import Item, Labels
from relay_assay.stats.accuracy import Thresholds, label
from relay_assay.study.config import Analysis

# The published family of eight cells: relay, official, RD, label.
FAMILY = [
    ((101, 125), (124, 125), 0.184, "S"),
    ((105, 125), (124, 125), 0.152, "S"),
    ((93, 125), (124, 125), 0.248, "C"),
    ((51, 122), (124, 125), 0.574, "C"),
    ((117, 125), (124, 125), 0.056, "S"),
    ((120, 123), (124, 125), 0.016, "N"),
    ((88, 125), (124, 125), 0.288, "C"),
    ((47, 115), (115, 115), 0.591, "C"),
]


def test_the_published_family():
    rows = []
    for index, (relay, official, _, _) in enumerate(FAMILY):
        rows += trials("relay", *relay, target=f"t{index}")
        rows += trials("official", *official, target=f"t{index}")
    table = named(accuracy.judge(round_of(rows)).tables)["accuracy"]
    assert [(round(r["gap"], 3), r["label"]) for r in table] == [cell[2:] for cell in FAMILY]
    assert [round(table[index]["q"], 3) for index in (4, 5)] == [0.041, 0.368]
    assert [r["status"] for r in table] == ["flag"] * 5 + ["pass"] + ["flag"] * 2


@pytest.mark.parametrize(
    ("gap", "q", "letter"),
    [
        (124 / 125 - 99 / 125, 0.01, "C"),
        (1 - 100 / 125, 0.01, "C"),
        (-0.2, 0.01, "C"),
        (0.192, 0.049, "S"),
        (0.2, 0.05, "S"),
        (0.2, 0.15, "N"),
        (0.192, 0.05, "N"),
    ],
)
def test_labels_at_their_edges(gap, q, letter):
    assert label(gap, q, Thresholds()) == letter


def judged(rows, **options):
    return by_relay(accuracy.judge(round_of([*rows, *trials("official", 125)], **options)))


def test_a_failed_delivery_is_not_a_wrong_answer():
    found = judged([*trials("flaky", 100, 100), *trials("bad", 30, 30), *trials("dead", 0, 0)])
    assert (found["flaky"].status, found["flaky"].effect, found["flaky"].n) == ("pass", 0, 100)
    assert found["bad"].status == found["dead"].status == "inconclusive"


def test_a_question_counts_only_where_both_arms_scored_it():
    rows = [r for r in trials("relay", 125) if r.item != "q0"]
    official = [r._replace(text="1") if r.item == "q0" else r for r in trials("official", 125)]
    (cell,) = named(accuracy.judge(round_of(rows + official)).tables)["accuracy"]
    assert (cell["official_hits"], cell["official_n"], cell["gap"]) == (120, 120, 0)


def test_the_four_variants_in_order():
    refusing = [
        r._replace(outcome="refusal", text="") if k < 50 else r
        for k, r in enumerate(trials("refusing", 125))
    ]
    # Wrong only on questions that the alternative bank lacks.
    narrow = [r._replace(text="1") if int(r.item[1:]) < 10 else r for r in trials("narrow", 125)]
    context = {"bank": bank(alternative=[f"q{k}" for k in range(10, 25)])}
    found = judged(refusing + narrow, context=context)
    assert "under 2 of the four ways" in detail(found["refusing"])
    assert "under 2 of the four ways" in detail(found["narrow"])
    omitted = judged(refusing, analysis=Analysis(refusals="omit"))
    assert (omitted["refusing"].status, omitted["refusing"].n) == ("pass", 75)


def test_families_by_batch():
    rows = trials("weak", 119) + [r for k in range(4) for r in trials(f"fine{k}", 125)]
    batches = {"weak": "a"} | {f"fine{k}": "b" for k in range(4)}
    assert judged(rows, batches=batches)["weak"].status == "pass"
    by_batch = judged(rows, batches=batches, analysis=Analysis(family="batch"))
    assert by_batch["weak"].status == "flag"
    assert "fine0" not in judged(rows, analysis=Analysis(exclude=["fine0"]))


def with_text(relay, text, replies, hits=125):
    """The first so many replies, which fall on every question in turn, are this text."""
    return [r._replace(text=text) if k < replies else r for k, r in enumerate(trials(relay, hits))]


@pytest.mark.parametrize("text", ["[Proxy Error] upstream unavailable", "safe", "Paris"])
def test_a_recurring_text_is_not_blamed_on_the_model_and_earns_no_pass(text):
    judgement = accuracy.judge(round_of(with_text("relay", text, 60) + trials("official", 125)))
    (finding,) = judgement.findings
    assert (finding.status, finding.n, finding.effect) == ("inconclusive", 65, 0)
    assert finding.low < 0 and finding.high > 60 / 125
    assert text in detail(finding) and "depends on whether" in detail(finding)
    assert named(judgement.tables)["accuracy"][0]["status"] == "inconclusive"


def test_a_result_stands_if_the_recurring_text_does_not_change_it():
    found = judged(with_text("few", "safe", 5) + with_text("weak", "safe", 10, hits=50))
    assert (found["few"].status, found["few"].n) == ("pass", 120)
    assert (found["weak"].status, found["weak"].n) == ("flag", 115)


@pytest.mark.parametrize(
    "guess", ["The answer is X.", "Answer: C", "I think it is Paris.", "答案是北京", r"\boxed{x}"]
)
def test_a_repeated_guess_is_a_wrong_answer(guess):
    finding = judged(with_text("relay", guess, 60))["relay"]
    assert (finding.status, finding.n, finding.effect) == ("flag", 125, 60 / 125)


def test_the_answer_to_another_question_is_a_wrong_answer():
    questions = [*bank().questions[:-1], bank().questions[-1].model_copy(update={"answer": "B"})]
    context = {"bank": bank().model_copy(update={"questions": questions})}
    assert judged(with_text("relay", "B", 60), context=context)["relay"].status == "flag"


def test_misses_are_told_apart_and_the_result_is_given_both_ways():
    rows = with_text("wordy", "", 0) + with_text("weak", "7", 40)
    rows[:30] = [r._replace(text="It must be right.") for r in rows[:30]]
    rows[30:40] = [r._replace(text=f"1. To solve {r.item}", finish="length") for r in rows[30:40]]
    judgement = accuracy.judge(round_of(rows + trials("official", 125)))
    wordy, weak = named(judgement.tables)["accuracy"]
    kinds = ["wrong", "other_form", "cut", "gap", "label", "lenient_gap", "lenient_label"]
    assert [wordy[name] for name in kinds] == [0, 30, 10, 0.32, "C", 0, "N"]
    assert [weak[name] for name in kinds] == [40, 0, 0, 0.32, "C", 0.32, "C"]
    said = {relay: detail(finding) for relay, finding in by_relay(judgement).items()}
    assert "the gap is 0 points" in said["wordy"] and "not that it knows less" in said["wordy"]
    assert "another form" not in said["weak"]


def test_a_number_that_a_weak_model_repeats_is_a_wrong_answer():
    assert judged(trials("relay", 0, text="4"))["relay"].status == "flag"


def test_streams_that_never_confirm_their_end_are_reported():
    finding = judged(trials("relay", 125, outcome="unconfirmed"))["relay"]
    assert finding.status == "inconclusive"
    assert "no finish reason" in detail(finding)


def test_review_is_pending_until_labelled_and_labels_serve_identical_answers():
    rows, context = trials("relay", 0, text="7"), {"bank": bank("review")}
    waiting = judged(rows, context=context)["relay"]
    assert waiting.status == "inconclusive"
    assert "250 answers await review" in detail(waiting)
    given = {
        Item("answer", f"q{k}?", "", text).key: text == "right"
        for k in range(25)
        for text in ("right", " 7\n")
    }
    labelled = judged(rows, context=context, labels=Labels({"one": given}))["relay"]
    assert (labelled.status, labelled.effect) == ("flag", 1)


def test_price_groups_give_the_published_test():
    assert [comparisons.price_group(r) for r in (0.949, 0.95, 1.05, 1.051)] == [
        *("low", "same", "same", "higher")
    ]
    relays = {f"low{k}": (0.5, k < 7) for k in range(10)} | {f"r{k}": (1, k < 2) for k in range(10)}
    rows = [r for name, (_, bad) in relays.items() for r in trials(name, 60 if bad else 125)]
    data = round_of(
        rows + trials("official", 125),
        checks=["accuracy"],
        prices={k: v[0] for k, v in relays.items()},
    )
    test = named(analysed(data))["price_tests"][0]
    assert (test["low_flagged"], test["other_flagged"], round(test["p"], 4)) == (7, 2, 0.0698)


def test_changes_over_three_rounds_stand_beside_the_controls():
    history = {"comes": [125, 60, 60], "goes": [60, 125, 0], "control": [125, 125, 125]}
    rounds = []
    for index in range(3):
        rows = trials("official", 125)
        for name, hits in history.items():
            rows += trials(name, hits[index], 125 if hits[index] else 0)
        rounds.append(round_of(rows, checks=["accuracy"], name=f"r{index}"))
    tables = named(analysed(*rounds))
    assert [(r["to_round"], r["relay"], r["change"]) for r in tables["changes"]] == [
        *[("r1", "comes", "gained"), ("r1", "goes", "lost"), ("r1", "control", "never")],
        *[("r2", "comes", "both"), ("r2", "control", "never")],
    ]
    assert [r["never"] for r in tables["change_counts"] if r["arms"] == "control"] == [1, 1]


def test_with_no_official_arm_it_is_skipped():
    assert by_relay(accuracy.judge(round_of([row("relay")])))["relay"].status == "skipped"


TIMEOUT = {"outcome": "error", "error_kind": "timeout", "text": ""}


def arm(name, right, fails=lambda question, trial: False):
    return [
        row(name, f"q{q}", **TIMEOUT if fails(q, k) else {"text": "right" if right(q) else f"{q}"})
        for q in range(25)
        for k in range(5)
    ]


@pytest.mark.parametrize("failing", ["relay", "official"])
@pytest.mark.parametrize("lost", [1, 4])
def test_timeouts_on_the_hard_questions_make_no_gap(failing, lost):
    rows = [
        r
        for name in ("relay", "official")
        for r in arm(
            name, lambda q: q >= 10, lambda q, k, n=name: n == failing and q < 10 and k < lost
        )
    ]
    found = by_relay(accuracy.judge(round_of(rows)))["relay"]
    assert (found.status, found.effect) == ("pass", 0)
    assert -0.15 < found.low < -0.1 and 0.1 < found.high < 0.15


def test_a_swap_is_found_though_its_trials_are_uneven():
    rows = arm("relay", lambda q: q >= 10, lambda q, k: q < 10 and k < 3)
    found = judged(rows)["relay"]
    # Ten questions of weight 10/7 are lost outright, and fifteen of weight 5/2 not at all.
    assert (found.status, found.effect) == ("flag", pytest.approx(100 / 7 / (100 / 7 + 37.5)))
    assert 0 < found.low < found.effect < found.high


def test_failures_on_long_questions_are_flagged_no_more_than_the_level_allows():
    flags, runs = 0, 40
    for seed in range(runs):
        rng = Random(seed)

        def right(q, rng=rng):
            return q >= 12 or rng.random() < 0.6

        rows = arm("relay", right, lambda q, k, rng=rng: q < 12 and rng.random() < 0.7)
        found = by_relay(accuracy.judge(round_of(rows + arm("official", right))))["relay"]
        flags += found.status == "flag"
        assert found.low <= found.effect <= found.high
    assert flags <= binom.ppf(0.95, runs, 0.05)


def test_what_a_substitute_said_in_prevalidation_is_a_models_answer():
    rows = trials("relay", 0, text="No idea.")
    assert judged(rows)["relay"].status == "inconclusive"
    found = judged(rows, selection_texts=["no idea"])["relay"]
    assert (found.status, found.effect, found.n) == ("flag", 1, 125)


def test_the_main_label_is_the_one_that_the_finding_gives():
    rows = [
        r._replace(outcome="refusal", text="") if k < 50 else r
        for k, r in enumerate(trials("relay", 125))
    ]
    said = detail(judged(rows, analysis=Analysis(refusals="omit"))["relay"])
    assert "Chance alone" not in said and "under 2 of the four ways" in said


def market(cheap_hits, relays=12):
    rounds = []
    for name in ("r1", "r2"):
        rows = trials("official", 125)
        for k in range(relays):
            rows += trials(f"R{k}", (cheap_hits if k % 2 else 125) - k // 2)
        prices = {f"R{k}": 0.5 for k in range(1, relays, 2)}
        rounds.append(round_of(rows, checks=["accuracy"], prices=prices, name=name))
    return named(analysed(*rounds))["market_model"]


def test_the_market_model_finds_a_planted_price_effect():
    price, later = market(100)
    assert price["estimate"] == pytest.approx(-0.2) and price["high"] < -0.15
    assert (price["relays"], price["questions"], price["trials"]) == (12, 25, 3000)
    assert (later["level"], later["estimate"], later["p"]) == ("r2", 0, 1)
    assert market(125)[0]["p"] > 0.5
    assert market(100, relays=8) == []


def test_a_relay_cannot_pass_on_the_questions_that_it_chose_to_answer():
    empty = [r._replace(outcome="empty", text="") for r in trials("empty", 125)]
    empty = empty[:60] + trials("empty", 125)[60:]
    choosy = arm("choosy", lambda q: True, lambda q, k: q < 12)
    found = judged(empty + choosy)
    assert found["empty"].status == found["choosy"].status == "inconclusive"
    assert "left out: 60, against 0" in detail(found["empty"])
    assert "Only 13 questions" in detail(found["choosy"])


def test_a_bank_that_the_official_api_cannot_answer_passes_nobody():
    (finding,) = accuracy.judge(round_of(trials("relay", 0) + trials("official", 3))).findings
    assert finding.status == "inconclusive" and "too few right answers" in detail(finding)


def test_error_messages_with_an_id_in_each_are_not_blamed_on_the_model():
    rows = trials("relay", 125)
    rows[:12] = [r._replace(text=f"[Proxy Error] (id: {r.request_id})") for r in rows[:12]]
    finding = judged(rows)["relay"]
    assert (finding.status, finding.n) == ("inconclusive", 113)


def test_a_pass_whose_interval_leaves_out_zero_is_called_a_near_miss():
    found = judged(trials("weak", 119) + [r for k in range(4) for r in trials(f"fine{k}", 125)])
    assert found["weak"].status == "pass" and found["weak"].low > 0
    assert "near miss" in detail(found["weak"]) and "near miss" not in detail(found["fine0"])
