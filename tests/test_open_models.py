"""The recorded `open-models` study: real traffic, and the first stored files of format 1."""

import gzip
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import evidence
from builders import named
from helpers.wording import complaints_of_pages
from relay_assay import checks
from relay_assay.analyse import flow
from relay_assay.analyse.rounds import judge
from relay_assay.campaign.studies import open_study
from relay_assay.collect.frozen import frozen_bank, frozen_panel
from relay_assay.collect.journal import Journal
from relay_assay.collect.responses import read_journal
from relay_assay.judging.cells import RoundData
from relay_assay.judging.findings import FINDINGS
from relay_assay.publish.inputs import write_inputs
from relay_assay.publish.scan import leaks_in

STUDY = open_study(Path(__file__).parents[1], "open-models")
LITELLM = {"passthrough", "quarter", "four-bit", "swap"}


@pytest.mark.parametrize("round", [entry.name for entry in STUDY.rounds])
def test_our_cost_equals_litellms(round):
    rows = read_journal(Journal(STUDY.journals, round)).responses
    # LiteLLM sends its headers before a stream, so they cannot hold that stream's cost.
    billed = [r for r in rows if r.relay in LITELLM and r.delivered and not r.streamed]
    assert len(billed) > 20
    for row in billed:
        stated = float(json.loads(row.headers)["x-litellm-response-cost"])
        assert row.cost_usd == pytest.approx(stated, rel=1e-9)


def test_replies_that_the_collector_lost_count_against_no_arm():
    collected = read_journal(Journal(STUDY.journals, "r4"))
    assert [row.relay for row in collected.responses if row.lost].count("control") == 1
    tables = named(judge(RoundData(collected)))
    speed, arm = (
        next(r for r in tables[name] if r["relay"] == "control") for name in ("speed", "arms")
    )
    assert (speed["success_rate"], speed["retried"], tables["speed_errors"]) == (1, 0, [])
    assert arm["requests"] == sum(row.relay == "control" for row in collected.responses) - 1


def test_no_page_shows_a_code_or_a_sentence_twice(tmp_path, monkeypatch):
    shutil.copytree(STUDY.config_dir, tmp_path / "config" / STUDY.name)
    shutil.copytree(STUDY.data, tmp_path / "data" / STUDY.name)
    study = open_study(tmp_path, STUDY.name)
    flow.run(study, last="findings")
    flow.run(study, "standing")
    assert complaints_of_pages(study, monkeypatch) == {}


def test_the_frozen_files_open():
    assert len(frozen_bank(STUDY, "smollm2-1.7b").primary) == 25
    assert sum(frozen_panel(STUDY, "smollm2-1.7b").design["allocation"].values()) == 125


def test_its_public_data_pass_the_scan(tmp_path):
    shutil.copytree(STUDY.config_dir, tmp_path / "config" / STUDY.name)
    shutil.copytree(STUDY.data, tmp_path / "data" / STUDY.name)
    study, bundle = open_study(tmp_path, STUDY.name), tmp_path / "bundle"
    flow.run(study, "selection", "selection")
    selection = pd.read_parquet(flow.path(study, flow.SELECTION))
    # The replies give the counts that were frozen with the bank.
    bank = frozen_bank(study, "smollm2-1.7b")
    hits = selection[selection.stage == "prevalidation"].groupby(["target", "item"]).hit.sum()
    assert all(hits[m, q] == k for m, by in bank.prevalidation.items() for q, (k, _) in by.items())

    rounds = [read_journal(Journal(study.journals, entry.name)) for entry in study.rounds]
    secrets = write_inputs(study, rounds, selection, bundle)
    assert len(secrets.response_ids) > 2000
    assert list(leaks_in(bundle, study.name, secrets)) == []


def test_the_journals_hold_no_path_and_no_key():
    sealed = list(STUDY.data.rglob("*.jsonl.gz"))
    assert len(sealed) > len(STUDY.rounds)
    for path in sealed:
        text = gzip.decompress(path.read_bytes()).decode()
        assert not re.search(r"/(?:home|root|tmp|work|Users)/|sk-[0-9a-f]{8}", text), path


@pytest.mark.parametrize("round", [entry.name for entry in STUDY.rounds])
def test_all_replies_of_the_honest_gateway_and_the_control_are_like_the_official_ones(round):
    data = RoundData(read_journal(Journal(STUDY.journals, round)))
    statuses = {each.relay: each.status for each in checks.get("replies").judge(data).findings}
    assert statuses["passthrough"] == statuses["control"] == "pass"
    assert statuses.get("hidden-prompt", "flag") == "flag"


@pytest.mark.parametrize("round", ["r1", "r2", "r3"])
def test_every_flags_evidence_holds_against_the_journal(round):
    data = RoundData(read_journal(Journal(STUDY.journals, round)))
    flags = judge(data).rows(FINDINGS, status="flag")
    (journal,) = evidence.journals_of(STUDY, flags).values()
    assert [(f.relay, f.check, why) for f in flags for why in evidence.objections(f, journal)] == []

    # The same evidence does not support a flag of another relay.
    paired = next(flag for flag in flags if any(each.kind == "pair" for each in flag.exhibits))
    assert list(evidence.objections(replace(paired, relay="passthrough"), journal))
