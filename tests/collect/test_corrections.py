"""Mistakes planted in a paid study's tables, and put right after its round is sealed."""

import pandas as pd
import pytest
import yaml

from helpers.relay import answer
from helpers.studies import everything_under, snakemake
from relay_assay.analyse import flow
from relay_assay.campaign import edits
from relay_assay.campaign.simulation import fingerprint
from relay_assay.campaign.studies import open_study
from relay_assay.cli import main
from relay_assay.collect.journal import Journal
from relay_assay.collect.parsed import load_round
from relay_assay.errors import AssayError
from relay_assay.publish import verify
from relay_assay.publish.inputs import write_inputs

KEY = {"question": "q0", "answer": "4;vier", "reason": "Vier is right too"}
DROP = {"question": "q1", "drop": True, "reason": "It has two readings"}
PRICE = {"relay": "b", "input_price": 100, "reason": "We mistyped it"}
# 30 input tokens at $100 a million, and 2 output tokens at $50.
COST = 0.0031


@pytest.fixture
def sealed(study):
    """`a` answers q0 in German and q1 otherwise. `b` charges ten times the input price we typed."""
    study.with_bank(4, 4).config |= {"trials": 12, "checks": ["accuracy", "balance"]}
    study.config["control"] = True
    replies = {"Question 0": "vier", "Question 1": "7"}
    study.server.script["a"] = lambda call: answer(replies.get(call.prompt, "4"))
    study.server.script["b"] = lambda call: answer(cost=COST)
    study.server.script["small"] = lambda c: answer("vier" if c.prompt == "Question 0" else "5")
    assert study.collect() == 0
    return study


def analysed(study, *corrections, last="findings"):
    study.config["corrections"] = list(corrections)
    flow.run(study.open(), last=last)
    return study.open().results


def flags(folder):
    findings = pd.read_csv(folder / "findings.csv").query("status == 'flag'")
    return set(zip(findings["relay"], findings["check"], strict=True))


def test_corrections_clear_our_own_mistakes_and_say_what_they_changed(sealed):
    planted = {("a", "accuracy"), ("b", "balance")}
    assert flags(analysed(sealed)) == planted
    evidence = everything_under(sealed.data)
    sealed.config["variants"] = {"raw": {"corrections": False}}
    results = analysed(sealed, KEY, PRICE, DROP, last="power")

    assert flags(results) == set() and flags(results / "variants/raw") == planted
    assert everything_under(sealed.data) == evidence
    assert pd.read_csv(results / "tables/corrections.csv").to_numpy().tolist() == [
        [1, 'Question q0: answer from "4" to "4;vier".', KEY["reason"]],
        [2, "b for big: input price from 10 to 100.", PRICE["reason"]],
        [3, "Question q1: dropped.", DROP["reason"]],
    ]
    changed = pd.read_csv(results / "tables/corrected_findings.csv")
    assert changed[["correction", "relay", "check", "before", "after"]].to_numpy().tolist() == [
        [2, "b", "balance", "flag", "pass"],
        [3, "a", "accuracy", "flag", "pass"],
    ]
    scored = pd.read_parquet(results / "scored.parquet")
    assert "q1" not in set(scored["item"]) and set(scored.query("item == 'q0'")["hit"]) == {1}
    bank = pd.read_csv(results / "tables/bank.csv").set_index("model")
    assert list(bank.loc["small", ["primary", "selection_hits", "selection_n"]]) == [3, 3, 9]
    assert set(pd.read_csv(results / "power.csv")["requests"]) == {36}
    arm = pd.read_csv(results / "tables/arms.csv").set_index("relay").loc["b"]
    assert arm["input_price"] == 100 and arm["usage_usd"] == pytest.approx(arm["requests"] * COST)


def test_a_round_narrows_a_correction(sealed):
    sealed.config["rounds"].append("r2")
    sealed.collect(round="r2")
    findings = pd.read_csv(analysed(sealed, PRICE | {"round": "r2"}) / "findings.csv")
    assert list(findings.query("relay == 'b' and check == 'balance'")["status"]) == ["flag", "pass"]


@pytest.mark.parametrize(
    ("correction", "message"),
    [
        (KEY | {"question": "q99"}, "correction 2 .* matches nothing: .* question 'q99'"),
        (PRICE | {"target": "small"}, "correction 2 .* matches nothing: .* relay 'b' for small"),
        (PRICE | {"round": "r9"}, "correction 2 matches nothing in 'r9'"),
        (KEY | {"match": "numeric"}, "correction 2 .* q0 is numeric"),
        ({"question": "q0", "drop": True}, "reason: is required"),
        (KEY | {"drop": True}, "either its right `answer` or `drop: true`"),
        ({"relay": "b", "reason": "None"}, "takes its right prices"),
    ],
)
def test_a_bad_correction_is_named(sealed, correction, message):
    with pytest.raises(AssayError, match=message):
        analysed(sealed, DROP, correction)


@pytest.mark.parametrize("withhold", [False, True])
def test_a_bundle_reproduces_them_and_leaks_nothing(sealed, tmp_path, withhold):
    sealed.config["publish"] = {"withhold_questions": withhold}
    sealed.config["variants"] = {"raw": {"corrections": False}}
    # The second key takes back the first answer, so replies change in both directions.
    second = KEY | {"answer": "vier", "reason": "On reflection"}
    price = PRICE | {"reason": f"See {sealed.relays['b']['base_url']}"}
    results = analysed(sealed, DROP, KEY, second, price, last="variant")
    study, bundle = sealed.open(), tmp_path / "bundle"
    rounds = [load_round(*(flow.path(study, p, "r1") for p in (flow.PLAN, flow.RESPONSES)))]
    selection = pd.read_parquet(flow.path(study, flow.SELECTION))
    aliases = write_inputs(study, rounds, selection, bundle).aliases
    public = verify.recompute(bundle, tmp_path / "again").results

    for name, columns in [
        ("tables/corrected_findings.csv", ["correction", "check", "before", "after"]),
        ("tables/accuracy.csv", ["hits", "official_hits", "status"]),
        ("variants/raw/tables/accuracy.csv", ["hits", "official_hits", "status"]),
    ]:
        own, shown = (pd.read_csv(f / name)[["relay", *columns]] for f in (results, public))
        own["relay"] = own["relay"].replace(aliases)
        assert len(own) and sorted(own.to_numpy().tolist()) == sorted(shown.to_numpy().tolist())
    config = yaml.safe_load((bundle / "config/study.yaml").read_text())
    assert config["corrections"][3]["relay"] == aliases["b"]
    everything = (everything_under(bundle) + everything_under(public)).lower()
    assert (b"vier" in everything) != withhold


def suggested(study, key):
    """The entries that the notice prints under this key."""
    lines = edits.notice(study.open()).splitlines()
    return yaml.safe_load("\n".join(x for x in lines if x.startswith(("  - ", "corr", "price_"))))[
        key
    ]


def test_an_edited_table_prints_the_corrections_that_end_the_notice(sealed, monkeypatch):
    assert edits.notice(sealed.open()) == ""
    monkeypatch.setattr(Journal, "plans", None)  # a sealed round is read only once
    table = sealed.root / "questions.csv"
    text = table.read_text().replace("Question 0,4", "Question 0,4;vier")
    table.write_text(text.replace("Question 1", "Question one"))
    sealed.relays["b"]["input_price"] = 100
    entries = suggested(sealed, "corrections")
    assert entries == [c | {"reason": ""} for c in (KEY, DROP, PRICE | {"target": "big"})]
    sealed.config["corrections"] = [entry | {"reason": "A slip"} for entry in entries]
    assert edits.notice(sealed.open()) == ""


def test_a_real_change_of_price_is_said_once(sealed):
    sealed.relays["b"]["input_price"] = 20
    sealed.config["price_changes"] = suggested(sealed, "price_changes")
    sealed.config["rounds"].append("r2")
    sealed.collect(round="r2")
    assert edits.notice(sealed.open()) == ""
    # A correction of the old price would silently override the new one.
    sealed.config["corrections"] = [PRICE]
    (entry,) = suggested(sealed, "corrections")
    assert (entry["round"], entry["input_price"]) == (["r2"], 20)


def test_a_run_with_nothing_to_do_still_gives_the_notice(sealed):
    target = "results/s/rounds/r1/receipt.txt"
    snakemake(sealed.root, target).communicate()
    sealed.relays["b"]["input_price"] = 100
    output, _ = snakemake(sealed.save().root, target).communicate()
    assert "Nothing to be done" in output
    assert output.rstrip().endswith("- {relay: b, target: big, after: r1}")


def test_a_simulated_study_is_not_collected_anew_and_dilution_loses_the_probe(tmp_path):
    assert main(["init", str(tmp_path / "new")]) == 0
    root, path = tmp_path / "new", tmp_path / "new/config/mine/study.yaml"
    assert main(["collect", "mine", "r1", "--directory", str(root)]) == 0
    before = open_study(root, "mine")
    flow.run(before, last="findings")
    n = pd.read_csv(before.results / "tables/dilution.csv")["n"]
    collected = load_round(flow.path(before, flow.PLAN, "r1"))
    probe, requests = next(
        iter(collected.plan.context["big"]["panel"]["design"]["allocation"].items())
    )
    path.write_text(
        path.read_text() + f"corrections: [{{question: '{probe}', drop: true, reason: x}}]"
    )
    after = open_study(root, "mine")
    assert fingerprint(after) == fingerprint(before)
    flow.run(after, "selection", "power")
    assert list(pd.read_csv(after.results / "tables/dilution.csv")["n"]) == list(n - requests)
