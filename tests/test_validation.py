"""`make validate` in small: it passes on the product, and fails where a claim is made untrue."""

import json
from random import Random

import numpy as np
import pytest

import lists
import validate
from relay_assay.stats import accuracy as stats
from validation import accuracy, claims, draws, markets, planted, pools, report
from validation.engine import POOLED, Bench, Claim, interval, verdicts


def failing(observed):
    return {verdict.claim for verdict in verdicts(observed) if not verdict.ok}


def test_one_run_of_each_experiment_observes_every_claim_and_refutes_none(
    tmp_path, monkeypatch, capsys
):
    page = tmp_path / "validation.md"
    page.write_text(f"Before\n{report.START}\nold figures\n{report.END}\nAfter\n")
    monkeypatch.setattr(validate, "PAGE", page)
    # A whole comparison is slow, and tests/quick/test_ranking.py runs one.
    whole = markets.compare
    monkeypatch.setattr(markets, "compare", lambda *given: whole(*given, "--checks", "surplus"))
    monkeypatch.setattr(markets, "MOST", markets.FEWEST)
    code = validate.main(["--runs", "0.001", "--jobs", "1", "--write"])
    assert code == 0, capsys.readouterr().out

    written = page.read_text()
    assert written.startswith("Before\n") and written.endswith("\nAfter\n")
    assert "old figures" not in written
    held = [c for c in vars(claims).values() if isinstance(c, Claim) and c.can_fail]
    assert [claim.name for claim in held if f"| {claim.name} |" not in written] == []


def test_a_narrowed_interval_fails(monkeypatch):
    real = stats.interval

    def narrowed(*given):
        low, high = real(*given)
        return low + 0.4 * (high - low), high - 0.4 * (high - low)

    monkeypatch.setattr(stats, "interval", narrowed)
    bench = Bench()
    bench.repeat(1, accuracy.mixed_market, 0.8)
    assert claims.GAP in failing(bench.observed)


def test_an_inflated_power_fails_the_command(monkeypatch, capsys):
    monkeypatch.setattr(stats, "power", lambda *given: 0.99)
    monkeypatch.setattr(accuracy, "run", lambda bench: bench.repeat(1, accuracy.power, 0.6))
    assert validate.main(["accuracy", "--jobs", "1"]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert any(claims.ACCURACY_POWER.name in line and "FAILS" in line for line in lines)


@pytest.mark.parametrize(
    ("claim", "stated", "events", "ok"),
    [
        (claims.GAP, None, 9300, True),
        (claims.GAP, None, 9200, False),
        (claims.GAP, None, 10_000, True),
        (claims.ACCURACY_POWER, 0.5, 4500, True),
        (claims.ACCURACY_POWER, 0.5, 4300, False),
        (claims.ACCURACY_POWER, 0.5, 5700, False),
        (claims.DILUTION_POWER, 0.5, 5700, True),
        (claims.DILUTION_POWER, 0.5, 4300, False),
        (claims.ACCURACY_ALARM, None, 520, True),
        (claims.ACCURACY_ALARM, None, 600, False),
        (claims.BALANCE_ALARM, None, 0, True),
        (claims.BALANCE_ALARM, None, 1, False),
    ],
)
def test_a_claim_fails_only_beyond_its_tolerance_and_simulation_error(claim, stated, events, ok):
    run = [claim.observe("", k < events, stated) for k in range(10_000)]
    assert [verdict.ok for verdict in verdicts([run])] == [ok]


def test_more_comparisons_need_more_evidence():
    def setting(name, events):
        return [claims.ACCURACY_ALARM.observe(name, k < events) for k in range(100)]

    assert failing([setting("high", 11)])
    assert not failing([setting("high", 11) + [o for n in range(9) for o in setting(str(n), 4)]])


def test_settings_that_each_pass_can_fail_together():
    run = [claims.ACCURACY_ALARM.observe(str(n), k < 9) for n in range(10) for k in range(100)]
    assert [verdict.setting for verdict in verdicts([run]) if not verdict.ok] == [POOLED]


def test_observations_that_move_together_count_as_fewer():
    outcomes, stated = np.repeat([0.0, 1.0], 500), np.zeros(1000)
    apart = interval(np.arange(1000), outcomes, stated, 0.025)
    together = interval(np.arange(1000) // 50, outcomes, stated, 0.025)
    assert apart == pytest.approx((0.4685, 0.5315), abs=1e-4)
    assert together[0] < 0.3 and together[1] > 0.7


def test_the_planted_truth_counts_a_refusal_as_wrong_and_a_failure_as_nothing():
    model = planted.sometimes(planted.solver(Random(0), 1.0), planted.REFUSAL, 0.2)
    assert planted.hit_rate(planted.failing_where_hard(model)) == pytest.approx(0.8)


def _numbers(rng, setting):
    yield claims.CAUGHT.observe(setting, rng.random())


def test_runs_are_repeatable_and_differ_by_number_setting_and_seed():
    def outcomes(seed):
        bench = Bench(seed=seed)
        bench.repeat_each(2, _numbers, [["a"], ["b"]])
        return [run[0].outcome for run in bench.observed]

    assert outcomes(1) == outcomes(1) and len({*outcomes(1), *outcomes(2)}) == 8


@pytest.mark.parametrize(
    "words", [["--runs", "0"], ["scoring"], ["accuracy", "--write"], ["--file", __file__], ["x"]]
)
def test_a_wrong_command_is_refused_before_anything_runs(words):
    with pytest.raises(SystemExit) as refusal:
        validate.main(words)
    assert refusal.value.code == 2


def test_real_models_pools_show_a_swap_and_its_share():
    rng = Random(1)
    official = pools.picks_of(pools.TARGET)
    assert sum(all(picks) for picks in official) > 0.95 * len(official)
    found = {each.claim: each.outcome for each in pools.lists(rng, "the smaller model")}
    assert (found[claims.CAUGHT], found[draws.COVERED]) == (1, 1)


def test_the_lists_benchmark_tells_two_models_apart(tmp_path, capsys):
    rng, path = Random(2), tmp_path / "lists.csv"
    rows = [
        f"{model},{' '.join(str(start + 10 * n + rng.randrange(2)) for n in range(14))}"
        for model, start in (("one", 0), ("other", 5))
        for _ in range(20)
    ]
    path.write_text("\n".join(["model,numbers", *rows]))
    lists.main([str(path), "--json", "--runs", "1"])
    assert json.loads(capsys.readouterr().out) == {"swap": 1, "honest": 0}
