"""Sealed rounds, frozen banks and simulations: what is kept, and what is bought only once."""

import gzip
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
import yaml

from helpers.relay import answer, error
from helpers.studies import Folder
from relay_assay.campaign import simulation, studies
from relay_assay.collect import responses
from relay_assay.errors import AssayError

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("harm", "named"),
    [
        (lambda j: j.sealed_path.write_bytes(gzip.compress(b"{}\n")), "r1.jsonl.gz was altered"),
        (lambda j: j.sealed_path.unlink(), "r1.jsonl.gz is missing"),
        (lambda j: j.checksum_path.unlink(), "r1.sha256, the checksum"),
    ],
)
def test_a_harmed_round_is_an_error_that_names_the_file(study, server, capsys, harm, named):
    assert study.collect() == 0
    server.calls.clear()
    harm(study.journal())
    assert study.collect() == 3
    assert named in capsys.readouterr().err and not server.calls
    with pytest.raises(AssayError, match=named):
        studies.stale_rounds(study.open())


def test_results_are_kept_when_their_round_has_vanished(study):
    assert study.collect() == 0
    receipt = study.root / "results/s/rounds/r1/receipt.txt"
    receipt.parent.mkdir(parents=True)
    receipt.write_text(study.journal().checksum())
    shutil.rmtree(study.data)
    with pytest.raises(AssayError, match=r"r1\.jsonl\.gz is missing"):
        studies.stale_rounds(study.open())
    assert receipt.exists()


@pytest.mark.parametrize(
    ("harm", "named"),
    [
        (lambda p: p.write_text(p.read_text().replace("Question 1", "Q")), "big.json was altered"),
        (lambda p: p.write_text("{"), "big.json is damaged"),
        (Path.unlink, "big.json is missing"),
    ],
)
def test_a_harmed_bank_is_an_error_that_names_the_file(study, server, capsys, harm, named):
    study.with_bank(2, 2).config["rounds"].append("r2")
    assert study.collect() == 0
    server.calls.clear()
    harm(study.data / "bank" / "big.json")
    assert study.collect(round="r2") == 3
    assert named in capsys.readouterr().err and not server.calls


def test_a_change_of_config_never_reopens_a_round(study, server):
    assert study.collect() == 0
    server.calls.clear()
    study.relays["c"] = study.relay("c")
    study.relays["a"]["input_price"] = 1000
    study.config |= {"seed": 9, "checks": ["surplus", "permissions"]}
    assert study.assay("collect", "r1") == 0
    assert not server.calls
    assert {row.cost_usd for row in study.rows("a")} == {0.0004}


def test_too_few_candidates_qualify_and_only_the_added_ones_are_bought(study, server, capsys):
    server.script["small"] = lambda call: answer("4" if call.prompt == "Question 0" else "5")
    assert study.with_bank(3, 3).collect() == 3
    assert "sums: 2 qualified, 3 needed" in capsys.readouterr().err
    assert not server.received("a")
    server.calls.clear()
    assert study.collect() == 3 and not server.calls

    assert study.with_bank(4, 3).collect() == 0
    assert Counter(call.prompt for call in server.received("small")) == {"Question 3": 3}
    assert {row.item for row in study.rows("a")} == {"q1", "q2", "q3"}


def test_candidates_added_while_the_bank_is_half_bought_are_not_passed_over(study, server):
    server.script["official"] = lambda call: error(402) if call.number > 3 else answer()
    assert study.with_bank(2, 2).collect() == 3
    del server.script["official"]
    assert study.with_bank(3, 3).collect() == 0
    assert set(Counter(call.prompt for call in server.received("small")).values()) == {3}


def test_a_candidate_that_was_refused_is_not_asked_again(study, server):
    server.script["official"] = lambda c: error(400) if c.prompt == "Question 0" else answer()
    assert study.with_bank(2, 2).collect() == 3
    server.calls.clear()
    assert study.collect() == 3 and not server.calls


def simulated(root, server):
    study = Folder(root, server, relays=["a"])
    study.config["models"]["big"] |= {"base_url": "lab://official", "model": "big", "key_env": None}
    study.relays["a"] |= {"base_url": "lab://a", "key_env": ""}
    lab = {"models": {"big": {"skill": 1}}, "relays": {"a": {}}}
    (study.save().root / "config/s/lab.yaml").write_text(yaml.safe_dump(lab))
    return study


def test_a_simulation_needs_no_cap_and_is_discarded_only_when_it_changes(tmp_path, server):
    study = simulated(tmp_path, server)
    assert study.assay("collect", "r1") == 0
    findings = tmp_path / "results/s/findings.csv"
    findings.parent.mkdir(parents=True)
    findings.touch()

    study.config["rounds"].append({"name": "r2", "checks": ["permissions"]})
    study.config |= {"title": "Another", "analysis": {"q": 0.01}}
    assert not studies.stale_rounds(study.open())
    simulation.discard_outdated_simulation(study.open())
    assert study.journal().checksum() and findings.exists()

    study.config["rounds"][1]["checks"] = ["balance"]
    assert simulation.is_outdated_simulation(study.open())
    study.config["rounds"].pop()
    study.config["seed"] = 2
    assert studies.stale_rounds(study.open()) == {None, "r1"} and findings.exists()
    simulation.discard_outdated_simulation(study.open())
    assert not study.journal().checksum() and not findings.exists()


def test_the_quote_and_status_look_past_an_outdated_simulation(tmp_path, server, capsys):
    lab = simulated(tmp_path, server)
    assert lab.assay("collect", "r1") == lab.assay("quote") == 0
    assert "costs nothing" in capsys.readouterr().out

    real = Folder(tmp_path, server)
    assert real.assay("quote") == real.assay("status") == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines[2:6]] == ["r1", "r1", "r1", "total"]
    assert lines[-1] == "r1: not begun" and lab.journal().checksum()


def test_a_real_relay_is_not_held_against_a_simulated_model(tmp_path, server, capsys):
    study = simulated(tmp_path, server)
    study.relays["a"] |= {"base_url": "https://relay.invalid", "key_env": "A_KEY"}
    assert study.assay("quote") == 3
    assert "Give models.big its real endpoint" in capsys.readouterr().err


def test_paid_replies_are_never_discarded_as_a_simulation(study, server, tmp_path):
    assert study.collect() == 0
    checksum, lab = study.journal().checksum(), simulated(tmp_path, server)
    for seed in (1, 2):
        lab.config["seed"] = seed
        assert lab.assay("collect", "r1") == 0
    # As when a paid round is copied into a folder that once held a simulation.
    (study.data / "simulated.txt").write_text("study 0\n")
    assert lab.assay("collect", "r1") == study.collect() == 3
    assert study.journal().checksum() == checksum


def test_a_lab_relay_with_an_upstream_needs_a_cap_and_a_protected_route(tmp_path, server, capsys):
    study = simulated(tmp_path, server)
    for upstream, said in [(server.url("up"), "--max-usd"), ("http://up.invalid", "plain HTTP")]:
        relay = {"upstream": upstream, "prices": {"big": {"input": 1, "output": 1}}}
        lab = {"models": {"big": {"skill": 1}}, "relays": {"a": relay}}
        (tmp_path / "config/s/lab.yaml").write_text(yaml.safe_dump(lab))
        assert study.assay("collect", "r1") == 3
        assert said in capsys.readouterr().err
    assert not server.calls and not (study.data / "simulated.txt").exists()


def test_the_data_dictionary_describes_every_column():
    dictionary = yaml.safe_load(Path(responses.__file__).with_name("columns.yaml").read_bytes())
    assert list(dictionary) == responses.SCHEMA.names


def test_the_docs_describe_every_journal_record(study, server):
    study.config["checks"] = ["balance"]
    study.relays["a"]["balance"] = "one-api"
    server.script["b"] = lambda call: error(401)
    # A relay that is dear at first pauses at its share of the cap, and then goes on.
    server.script["a"] = lambda call: answer("4", (2000, 2))
    assert study.collect(max_usd=0.25) == 3
    lines = study.journal().open_path.read_text().splitlines()
    written = {record.pop("type"): set(record) for record in map(json.loads, lines)}
    page = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    rows = re.findall(
        r"^\| `(\w+)` \| (`.+?) \|",
        page.split("### Journal")[1].split("### Banks")[0],
        re.MULTILINE,
    )
    assert written == {kind: set(re.findall(r"`(\w+)`", fields)) for kind, fields in rows}
