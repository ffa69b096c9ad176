"""Only the steps that are out of date are taken, by a command or by the workflow."""

import re
import subprocess
import sys

import pytest

from buyer.made_up import Tables
from helpers.fixtures import server, study
from helpers.studies import snakemake
from relay_assay.analyse import flow, standing
from relay_assay.analyse.results import across_rounds, declared, results_of
from relay_assay.analyse.standing.loading import read_rounds
from relay_assay.checks import tools
from relay_assay.judging import tables
from relay_assay.judging.findings import FINDINGS

__all__ = ["server", "study"]


@pytest.fixture
def renew(study, monkeypatch):
    """Gives the steps that were taken, each with its round."""
    taken, call = [], flow.Step.call
    names = {step.function: name for name, step in flow.STEPS.items()}

    def noted(step, opened, value="", rounds=()):
        taken.append(f"{names[step.function]} {value}".strip())
        call(step, opened, value, rounds)

    def run():
        taken.clear()
        flow.renew(study.open())
        return taken

    monkeypatch.setattr(flow.Step, "call", noted)
    study.config["rounds"] = ["r1", "r2"]
    assert study.collect() == 0
    return run


def test_a_step_is_taken_again_only_when_what_it_reads_has_changed(study, renew, monkeypatch):
    assert renew() == ["parse r1", "selection", "judge r1", "standing"]
    assert renew() == []
    assert study.collect(round="r2") == 0
    assert renew() == ["parse r2", "judge r2", "standing"]

    (study.root / "config/s/notes.csv").write_text("relay,date,topic,note\na,2026-01-01,entity,x")
    assert renew() == ["standing"]
    flow.path(study.open(), flow.JUDGED, "r1").unlink()
    assert renew() == ["judge r1"]

    study.config["analysis"] = {"exclude": ["b"]}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("relay_assay.analyse.rounds.recorded", lambda data: 1 / 0)
        renew()
    # The step that failed had replaced one of its files, so the old setting does not do either.
    del study.config["analysis"]
    assert renew() == ["judge r1"]


def test_a_change_to_the_checks_judges_again_but_reads_no_journal(renew, monkeypatch):
    def changed(folder):
        monkeypatch.setattr(flow, "code_digest", lambda unused: "" if folder in unused else folder)
        return renew()

    changed("present")
    assert changed("checks") == ["selection", "judge r1", "standing"]
    assert changed("wire") == ["parse r1", "selection", "judge r1", "standing"]


def test_reading_a_journal_imports_none_of_the_code_that_its_stamp_leaves_out():
    readers = "relay_assay.collect.parsed, relay_assay.video.protocols, relay_assay.video.cost"
    program = f"import sys, {readers}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    unused = tuple(f"relay_assay.{name}." for name in flow.STEPS["parse"].unused_code)
    assert [name for name in imported if name.startswith(unused)] == []


def test_a_command_that_shows_findings_has_those_of_every_sealed_round(study, renew):
    assert set(results_of(study.open())[FINDINGS]["round"]) == {"r1"}
    assert study.collect(round="r2") == 0
    assert set(results_of(study.open())[FINDINGS]["round"]) == {"r1", "r2"}


def test_the_workflow_goes_on_from_a_commands_files_and_sees_a_changed_setting(study, renew):
    def planned():
        said = snakemake(study.save().root, "results/s/standing.json", "--dry-run").communicate()[0]
        return set(re.findall(r"^(?:local)?rule (\w+):", said, re.MULTILINE))

    study.config["rounds"] = ["r1"]
    renew()
    assert planned() == set()
    study.config["analysis"] = {"exclude": ["b"]}
    assert planned() == {"judge", "standing"}


def test_the_details_of_old_rounds_are_left_unread_and_change_nothing(tmp_path):
    made_up = Tables()
    for ago, status in enumerate(["inconclusive", "inconclusive", "flag", "flag", "pass"]):
        verdict = {"flag": "differs", "pass": "same"}.get(status, status)
        made_up.cell("a", ago, tools=status)
        made_up.add("tools", "a", ago, aspect=f"of {ago}", verdict=verdict, impact="breaks")
    study = made_up.study(tmp_path)
    judged = {entry.name: flow.path(study, flow.JUDGED, entry.name) for entry in study.rounds}
    read, everything = read_rounds(judged), tables.Tables.load(declared(), *judged.values())
    assert list(read[tools.ASPECTS]["round"]) == ["d0", "d2"]
    whole, found = standing.stand(across_rounds(everything)), standing.stand(read)
    assert list(found[standing.OPEN_FLAGS]["round"]) == ["d2"]
    assert [table.name for table in whole if not whole[table].equals(found[table])] == []
