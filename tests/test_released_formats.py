"""What released versions stored still opens whole. fixtures/README.md says how it was written."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from relay_assay.analyse import flow
from relay_assay.campaign.studies import open_study
from relay_assay.cli import main
from relay_assay.lab.config import LabConfig
from relay_assay.lab.server import serve
from relay_assay.publish.verify import verify
from relay_assay.questions.candidates import accepted_answers
from relay_assay.questions.choices import choice_candidates
from relay_assay.questions.open_choices import open_candidates

FIXTURES = Path(__file__).with_name("fixtures")
TEXT_CHECKS = ("dilution", "surplus")
BANK_CHECKS = ("accuracy", "content", *TEXT_CHECKS)


def unpacked(name, folder):
    shutil.unpack_archive(FIXTURES / f"{name}.zip", folder)
    return folder


def assert_results(results, responses, checks, passed, flagged):
    assert len(pd.read_parquet(results / "responses.parquet")) == responses
    findings = pd.read_csv(results / "findings.csv").query("round == 'r1'")
    statuses = findings.set_index(["relay", "check"])["status"]
    for relays, status in ((passed, "pass"), (flagged, "flag")):
        for relay in relays:
            assert {check: statuses[relay, check] for check in checks} == dict.fromkeys(
                checks, status
            )


@pytest.mark.parametrize(
    ("commit", "folder", "name", "responses", "checks", "passed", "flagged"),
    [
        ("7131e98", "check", "check", 168, TEXT_CHECKS, [], ["127.0.0.1"]),
        ("d530729", "studies", "bank", 308, BANK_CHECKS, ["honest"], ["swapped"]),
        ("d530729", "studies", "peers", 212, TEXT_CHECKS, ["honest", "third"], ["swapped"]),
        ("d530729", "studies", "envelope", 98, TEXT_CHECKS, ["honest"], ["swapped"]),
        ("d530729", "studies", "video", 4, ("clips", "charges"), ["honest"], ["short"]),
    ],
)
def test_a_stored_study_gives_the_statuses_that_its_release_gave(
    tmp_path, commit, folder, name, responses, checks, passed, flagged
):
    if name == "video":
        pytest.importorskip("av")
    study = open_study(unpacked(f"written-by-{commit}", tmp_path) / folder, name)
    flow.run(study, last="findings")
    assert_results(study.results, responses, checks, passed, flagged)


@pytest.mark.parametrize("format", [1, 2])
def test_an_older_bundle_verifies_and_its_corrected_tables_are_named(format, capsys):
    assert main(["verify", str(FIXTURES / f"bundle-format-{format}.zip")]) == 0
    printed = capsys.readouterr().out
    assert "tables/questions.csv: matches" in printed and "Everything else matches" in printed
    assert "power.csv: corrected since" in printed


def test_a_bundle_of_format_3_verifies_with_no_correction_and_not_with_another_share(tmp_path):
    bundle = unpacked("bundle-format-3", tmp_path) / "bank"
    assert [checked.name for checked in verify(bundle) if checked.difference] == []

    cells = pd.read_csv(bundle / "tables/dilution.csv", dtype=str)
    cells.assign(share="0").to_csv(bundle / "tables/dilution.csv", index=False)
    differing = {checked.name for checked in verify(bundle) if checked.difference}
    assert differing == {"SHA256SUMS", "tables/dilution.csv"}


def test_a_flag_turned_into_a_pass_is_no_correction(tmp_path):
    bundle = unpacked("bundle-format-2", tmp_path) / "bank"
    findings = bundle / "findings.csv"
    findings.write_bytes(findings.read_bytes().replace(b"accuracy,flag", b"accuracy,pass"))
    found = {checked.name: checked for checked in verify(bundle)}
    assert found["findings.csv"].difference and not found["findings.csv"].corrected


@pytest.fixture(scope="module")
def lab():
    """The market in which the quick checks and their references were collected."""
    faults = [
        {"kind": "substitution", "by": "small"},
        {"kind": "inflated_meter", "extra_input": 300},
    ]
    models = {
        "big": {"skill": 1.15, "prices": {"input": 10, "output": 50}},
        "small": {"skill": 0.4},
    }
    relays = {"honest": {}, "swapped": {"faults": faults}}
    config = LabConfig.model_validate({"models": models, "relays": relays})
    probes = choice_candidates() + open_candidates()
    options = {probe.prompt: accepted_answers(probe.answer) for probe in probes}
    with serve(config, seed=1, round="r1", answers={}, options=options) as url:
        yield url


@pytest.fixture
def check(lab, capsys, monkeypatch):
    monkeypatch.setenv("RELAY_KEY", "relay-secret-123456")
    monkeypatch.setenv("OFFICIAL_KEY", "official-secret-123456")

    def run(relay, folder, *more):
        words = ["check", f"{lab}/{relay}", "--model", "big", "--key-env", "RELAY_KEY", "--json"]
        words += ["--input-price", "10", "--output-price", "50", "--checks", *TEXT_CHECKS]
        main([*words, "--max-usd", "5", "--output", str(folder), *map(str, more)])
        result = json.loads(capsys.readouterr().out)
        assert result["verdict"] != "error", result["reason"]
        return {entry["check"]: entry for entry in result["checks"]}

    return run


@pytest.mark.parametrize("commit", ["7131e98", "d530729", "cf07428"])
def test_a_stored_reference_stands_in_for_the_official_api(check, tmp_path, commit):
    reference = unpacked(f"written-by-{commit}", tmp_path) / "reference.json"
    found = check("swapped", tmp_path / "new", "--reference", reference)
    assert [found[name]["status"] for name in TEXT_CHECKS] == ["flag", "flag"]
    assert found["surplus"]["effect"] == 300


def taken_up(check, lab, folder):
    """Repeats the command that wrote the folder. The lab has another port in each run."""
    for path in (*(folder / "config/check").iterdir(), *folder.glob("data/check/journal/*.jsonl")):
        path.write_text(re.sub(r"http://127\.0\.0\.1:\d+", lab, path.read_text()))
    official = ("--official", f"{lab}/official", "--official-key-env", "OFFICIAL_KEY")
    return check("honest", folder, *official)


@pytest.mark.parametrize(
    ("name", "status", "n", "p", "e_value"),
    [
        ("passed", "pass", 100, 0.8246853985, 0.2077171404),
        ("flagged", "flag", 10, 0.003856118917, 52.33560506),
    ],
)
def test_a_stored_test_of_single_picks_gives_the_figures_that_its_release_gave(
    tmp_path, name, status, n, p, e_value
):
    study = open_study(unpacked("written-by-cf07428", tmp_path) / name, "check")
    flow.run(study, last="findings")
    (row,) = pd.read_csv(study.results / "tables/dilution.csv").itertuples()
    assert (row.status, row.n, row.p, row.e_value) == pytest.approx((status, n, p, e_value))


def test_an_unfinished_test_of_single_picks_ends_as_it_began(check, lab, tmp_path):
    folder = unpacked("written-by-cf07428", tmp_path) / "unfinished"
    # 64 pairs were stored, and the batch that the cap cut in two does not count.
    assert taken_up(check, lab, folder)["dilution"]["n"] > 64
    rows = pd.read_parquet(folder / "results/check/responses.parquet")
    asked = rows.query("workload == 'dilution'")
    assert asked["item"].str.startswith("open-").all() and asked["request_id"].is_unique


def test_a_stored_quick_check_is_continued_with_the_evidence_of_both_its_rounds(
    check, lab, tmp_path
):
    folder = unpacked("written-by-d530729", tmp_path) / "continued"
    found = taken_up(check, lab, folder)

    results = folder / "results/check"
    rounds = pd.read_parquet(results / "responses.parquet")["round"].value_counts()
    assert (rounds["r1"], rounds["r2"]) == (220, 200) and rounds["r3"] > 0
    findings = pd.read_csv(results / "findings.csv").query("check == 'dilution'")
    assert findings[["status", "n"]].to_numpy().tolist()[:2] == [["pass", 100], ["pass", 200]]
    assert found["dilution"]["n"] > 200
