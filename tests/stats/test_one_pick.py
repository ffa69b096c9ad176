"""The sequential test. Every reply here is simulated."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

from relay_assay.errors import AssayError
from relay_assay.questions.choices import choice_candidates, normalise_answer
from relay_assay.questions.open_choices import open_candidates
from relay_assay.stats.sequential import one_pick as betting
from relay_assay.stats.sequential.one_pick import ALPHA, BUDGET, Batch, Evidence, assess, log_payoff
from relay_assay.stats.sequential.one_pick_forecast import Forecast

PROBES = ["a", "b", "c", "d", "e", "f"]


def always(answer, trials=400):
    return dict.fromkeys(product(PROBES, range(trials)), answer)


def drawn(rng, chances, lost=0.0, trials=200):
    keys = list(product(PROBES, range(trials)))
    answers = rng.choice(len(chances), len(keys), p=chances).astype(str).tolist()
    missing = rng.random(len(keys)) < lost
    return {key: None if gone else a for key, a, gone in zip(keys, answers, missing, strict=True)}


def test_a_payoff_is_each_arms_forecast_over_the_pooled_one():
    relay, official = np.array([[0.9, 0.1]]), np.array([[0.3, 0.7]])
    assert np.exp(log_payoff(relay, official, [0], [1])) == pytest.approx(0.9 / 0.6 * 0.7 / 0.4)
    assert np.exp(log_payoff(relay, official, [0], [1, 0])) == pytest.approx(1.8 * 1.4 * 0.6)


@pytest.mark.parametrize(("m", "n"), [(1, 1), (1, 3), (2, 1)])
def test_no_forecast_gains_on_an_honest_relay(m, n):
    rng = np.random.default_rng(0)
    relay, official = rng.dirichlet([0.5] * 3, (2, 200))
    for truth in rng.dirichlet([0.5] * 3, 10):
        mean = sum(
            truth[list(rows)].prod() * np.exp(log_payoff(relay, official, rows[:m], rows[m:]))
            for rows in product(range(3), repeat=m + n)
        )
        assert mean.max() <= 1 + 1e-12


def test_forecasts_are_distributions():
    forecast = Forecast()
    for answer, part in [("x", 0.0), ("y", 0.5), ("x", 1.0), ("z", 0.0)]:
        forecast.learn(answer, part)
        for chances in forecast.chances():
            assert chances.min() > 0
            assert chances.sum(1) == pytest.approx(1)


@pytest.mark.parametrize("lost", [[], [1], [0, 3]])
@pytest.mark.parametrize("chance", [0.5, 0.8])
def test_the_exact_mean_of_a_batch_is_at_most_one(monkeypatch, lost, chance):
    """This fails if a forecast sees its own block."""
    monkeypatch.setattr(betting, "BATCH_SIZES", (4,))
    mean = 0.0
    for answers in product("xy", repeat=8 - len(lost)):
        rest = iter(answers)
        official = {("a", t): next(rest) for t in range(4)}
        relay = {("a", t): None if t in lost else next(rest) for t in range(4)}
        weight = chance ** answers.count("x") * (1 - chance) ** answers.count("y")
        mean += weight * assess(["a"], relay, official, budget=8).e_value
    assert 0.5 < mean <= 1 + 1e-12


@pytest.mark.parametrize(
    ("chances", "lost"), [([0.5, 0.5], 0), ([0.8, 0.15, 0.05], 0.4), ([0.125] * 8, 0.2)]
)
def test_false_alarms_are_bounded_under_stopping_and_missing_replies(chances, lost):
    rng, runs = np.random.default_rng(0), 120
    p = np.array(
        [
            assess(PROBES, drawn(rng, chances, lost, 100), drawn(rng, chances, lost / 4, 100)).p
            for _ in range(runs)
        ]
    )
    # The bound holds at every level, and the higher ones can be tested in few runs.
    for level in (ALPHA, 0.05, 0.2):
        assert (p <= level).sum() <= binom.ppf(0.999, runs, level)


def test_a_plain_swap_stops_early():
    found = assess(PROBES, always("x"), always("y"))
    assert found.flagged and not found.near_miss
    assert found.next_batch is None
    assert found.requests <= 20


def test_a_share_is_mostly_caught():
    rng = np.random.default_rng(0)
    runs = [assess(PROBES, drawn(rng, [0.75, 0.25]), always("0")) for _ in range(20)]
    assert sum(found.flagged for found in runs) >= 15


def test_a_pass_spends_the_budget_and_states_its_limit():
    one, two = (assess(PROBES, always("x"), always("x"), b) for b in (BUDGET, 2 * BUDGET))
    assert (one.requests, len(one.batches), one.n, one.next_batch) == (200, 12, 100, None)
    assert not one.flagged and not one.near_miss
    assert 0 < two.limit < one.limit < 0.25
    assert one.more_requests(one.limit / 2) == 600
    assert one.more_requests(0.5) == 0


def test_a_near_miss_is_named():
    def at(p):
        found = Evidence((), None, 0, 1 / p, p, 1.0)
        return found.flagged, found.near_miss

    assert [at(0.005), at(0.0053), at(0.06)] == [(True, False), (False, True), (False, False)]


def test_nothing_counts_until_its_batch_is_whole():
    first = Batch("a", range(5))
    assert assess(PROBES, {}, {}) == Evidence((), first, 0, pytest.approx(1), 1, 1)
    relay = always("x")
    del relay["a", 2]
    assert assess(PROBES, relay, always("y")) == assess(PROBES, {}, {})


def test_collecting_in_any_order_and_in_two_runs_gives_the_same_evidence():
    rng = np.random.default_rng(0)
    tapes = drawn(rng, [0.6, 0.3, 0.1], 0.2), drawn(rng, [0.6, 0.3, 0.1], 0.1)
    journal = {}, {}
    for budget in (75, 2 * BUDGET):
        while batch := assess(PROBES, *journal, budget).next_batch:
            for arm, tape in zip(journal, tapes, strict=True):
                for trial in rng.permutation(batch.trials).tolist():
                    assert (batch.probe, trial) not in arm
                    arm[batch.probe, trial] = tape[batch.probe, trial]
        assert sum(map(len, journal)) <= budget
    assert assess(PROBES, *journal, budget) == assess(PROBES, *tapes, budget)


def test_a_silent_arm_is_no_evidence():
    found = assess(PROBES, always(None), always("x"))
    assert (found.n, found.p, found.limit, found.more_requests(0.25)) == (0, 1, 1, None)
    assert {batch.probe for batch in found.batches} == set(PROBES)


def test_bad_arguments_are_refused():
    with pytest.raises(AssayError):
        assess([], {}, {})
    with pytest.raises(AssayError):
        assess(PROBES, {}, {}).more_requests(0)


@pytest.mark.parametrize("seed", [None, 1])
def test_open_prompts_are_distinct_and_repeatable(seed):
    questions = open_candidates(seed)
    assert questions == open_candidates(seed)
    assert len({q.id for q in questions}) == len({q.prompt for q in questions}) == 24
    assert not {q.id for q in questions} & {q.id for q in choice_candidates(seed)}
    assert {(q.match, q.answer, q.source) for q in questions} == {("choice", "", "model-written")}


@pytest.mark.parametrize(
    "forms",
    [("teal", "**Teal**."), ("жираф", "Жираф!"), ("东京", "「东京」。"), ("باريس", "«باريس».")],
)
def test_bare_answers_are_read_in_each_language(forms):
    assert normalise_answer(forms[0]) == normalise_answer(forms[1]) != ""
