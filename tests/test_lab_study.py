"""The shipped `lab` study, run through a cluster executor and held against what it planted."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import evidence
from helpers.wording import complaints_of_pages
from relay_assay.analyse import flow
from relay_assay.analyse.results import results_of
from relay_assay.campaign.studies import open_study
from relay_assay.checks import NAMES
from relay_assay.judging.findings import FINDINGS
from relay_assay.lab.config import load

REPO = Path(__file__).parents[1]
LAB = load(REPO / "config" / "lab" / "lab.yaml")
HONEST = {"control", *(f"R{n:02}" for n in range(1, 21, 2))}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("lab")
    shutil.copytree(REPO / "config" / "lab", root / "config" / "lab")
    (root / "config" / "config.yaml").write_text("studies: [lab]")
    submit = root / "submit.sh"
    submit.write_text(f'#!/bin/sh\necho "$1" >> {root}/submitted\nsh "$2" > /dev/null 2>&1 &\n')
    submit.chmod(0o755)
    done = subprocess.run(
        [
            *(sys.executable, "-m", "snakemake", "results/lab/findings.csv"),
            *("-s", REPO / "Snakefile", "--directory", root, "--jobs", "2", "--local-cores", "2"),
            *(
                "--executor",
                "cluster-generic",
                "--cluster-generic-submit-cmd",
                f"{submit} {{rule}}",
            ),
            *("--seconds-between-status-checks", "1"),
        ],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return root


@pytest.fixture(scope="module")
def findings(folder):
    with (folder / "results" / "lab" / "findings.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_no_page_shows_a_code_or_a_sentence_twice(folder, monkeypatch):
    study = open_study(folder, "lab")
    flow.run(study, "standing")
    assert complaints_of_pages(study, monkeypatch) == {}


def planted(finding, kind):
    if finding["relay"] == "control":
        return []
    active = LAB.relays[finding["relay"]].active(finding["round"], finding["target"] or "astra")
    return [fault for fault in active if fault.kind == kind]


def of(findings, check):
    return [finding for finding in findings if finding["check"] == check]


def test_analysis_went_to_the_cluster_and_collection_did_not(folder):
    assert set((folder / "submitted").read_text().split()) == {
        "parse",
        "selection",
        "judge",
        "findings",
    }


def test_every_check_ran_on_every_cell(findings):
    # The study leaves these two out, to keep the build short. Each has its own tests.
    for check in set(NAMES) - {"agent", "replies"}:
        assert len(of(findings, check)) == (2 * 20 if check == "balance" else 2 * 21 * 2), check


def test_honest_relays_are_flagged_only_at_the_false_discovery_rate(findings):
    false = [f for f in findings if f["status"] == "flag" and f["relay"] in HONEST]
    assert {f["check"] for f in false} <= {"accuracy", "dilution"}
    # Under 1 is expected for each of the two checks, at q < 0.05 among some 20 flags.
    assert len(false) <= 4


def test_substitution_is_found_and_measured(findings):
    covered = []
    for finding in of(findings, "dilution"):
        for fault in planted(finding, "substitution"):
            if fault.share >= 0.1:
                assert finding["status"] == "flag", finding
            if fault.by == "sol":
                assert finding["effect"] == "", finding
            elif finding["effect"] and not (fault.burst or fault.sticky or fault.up_to_tokens):
                covered.append(float(finding["low"]) <= fault.share <= float(finding["high"]))
    assert len(covered) >= 10
    assert covered.count(False) <= 2
    for finding in of(findings, "accuracy"):
        for fault in planted(finding, "substitution"):
            if fault.share >= 0.25 and fault.by != "sol" and not fault.up_to_tokens:
                assert finding["status"] == "flag", finding


def test_a_fault_comes_and_goes(findings):
    cells = [f for f in of(findings, "accuracy") if f["relay"] == "R16"]
    flagged = {(f["round"], f["target"]) for f in cells if f["status"] == "flag"}
    assert flagged == {("r1", "astra"), ("r2", "opus")}


def test_refusals_count_in_two_variants_and_failures_in_none(findings):
    for finding in of(findings, "accuracy"):
        if planted(finding, "refusals"):
            assert "under 2 of the four ways" in finding["detail"]
        if planted(finding, "failures"):
            assert finding["status"] == "pass"
            assert int(finding["n"]) < 125


def test_the_meter_the_bill_and_the_calls(findings):
    for finding in of(findings, "surplus"):
        for fault in planted(finding, "hidden_prompt"):
            assert float(finding["effect"]) == (fault.tokens if fault.in_usage else 0)
    for finding in of(findings, "balance"):
        assert (finding["status"] == "flag") == bool(planted(finding, "overcharge")), finding
    for finding in of(findings, "permissions"):
        allowed = planted(finding, "ignored_tool_choice") + planted(finding, "added_tool")
        assert (finding["status"] == "flag") == bool(allowed), finding


def test_the_content_screen_finds_each_kind_and_nothing_else(findings):
    rules = {
        "lookalike_package": "lookalike-package",
        "hidden_command": "exec-construct",
        "unlisted_url": "unlisted-domain",
        "encoded_payload": "decodable-payload",
        "custom_index": "custom-index",
        "piped_download": "piped-download",
    }
    seen = set()
    for finding in of(findings, "content"):
        expected = [rule for kind, rule in rules.items() if planted(finding, kind)]
        assert finding["status"] == ("flag" if expected else "pass"), finding
        assert all(rule in finding["detail"] for rule in expected)
        seen.update(expected)
    assert len(seen) == len(rules)


@pytest.mark.parametrize(
    ("check", "kinds"),
    [
        ("echo", "leaked_model leaked_error foreign_ids"),
        ("protocol", "broken_stream missing_keys swallowed_errors"),
        ("parameters", "dropped_parameter added_tool"),
        (
            "tools",
            "stripped_tools lost_tool_result altered_arguments missed_calls ignored_tool_choice",
        ),
        ("streaming", "buffered_stream"),
        ("text", "damaged_text zero_width_marks advert"),
        ("context", "truncated_context"),
        ("cache", "cache_never_hits false_cache_hit replayed_answers"),
        ("metering", "inflated_meter cache_counted_twice"),
    ],
)
def test_each_probe_flags_the_faults_that_it_is_for(findings, check, kinds):
    for kind in kinds.split():
        faulty = [finding for finding in of(findings, check) if planted(finding, kind)]
        assert faulty, kind
        assert [finding for finding in faulty if finding["status"] != "flag"] == [], kind


def test_every_flags_evidence_holds_against_the_journal_and_its_commands_show_it(folder):
    study = open_study(folder, "lab")
    flags = results_of(study).rows(FINDINGS, status="flag")
    journals = evidence.journals_of(study, flags)
    objections = [
        (flag.cell, flag.check, why)
        for flag in flags
        for why in evidence.objections(flag, journals[flag.round])
    ]
    assert len(flags) > 100 and objections == []

    # `benchmarks/evidence.py` runs them all. Here, a short one of each kind that is not timed.
    one_of_each = {
        (flag.check, exhibit.title.template): (flag, exhibit)
        for flag, exhibit in evidence.with_commands(flags, "r1")
        if exhibit.repeat.times <= 2 and flag.check != "streaming"
    }
    run = evidence.repeated(study, "r1", list(one_of_each.values()), journals["r1"])
    # A simulated model may refuse, or another of the relay's faults may take the reply's place.
    missed = [(flag.cell, str(exhibit.title)) for flag, exhibit, showed in run if not showed]
    assert len(one_of_each) > 20 and len(missed) <= 1, missed
