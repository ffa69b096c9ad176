"""`--envelope` against lab relays that keep their faults for real work."""

import gzip
import json
from pathlib import Path

import pytest

from helpers import recordings as r
from helpers.studies import everything_under
from relay_assay.cli import main
from relay_assay.lab.config import LabConfig
from relay_assay.lab.server import serve
from relay_assay.present.reports import writing
from relay_assay.questions.open_choices import open_candidates
from relay_assay.wire.envelopes import with_client

SWAP = {"kind": "substitution", "by": "small"}
FAULTS = {
    "honest": [],
    "by-tools": [SWAP | {"with_tools": ["edit"]}],
    "replaying": [{"kind": "replayed_answers"}],
    "by-length": [SWAP | {"from_tokens": 130}],
    "wrapping": [{"kind": "hidden_prompt", "tokens": 200, "with_tools": ["edit"]}],
}


@pytest.fixture(scope="module")
def lab():
    models = {"big": {"skill": 1.15}, "small": {"skill": 0.4}}
    relays = {name: {"faults": faults} for name, faults in FAULTS.items()}
    config = LabConfig.model_validate({"models": models, "relays": relays})
    options = {question.prompt: [] for question in open_candidates()}
    with serve(config, seed=1, round="r1", answers={}, options=options) as url:
        yield url


def envelope(protocol="chat"):
    Path("mine.json").write_text(json.dumps(r.RECORDINGS[protocol]))
    return "--envelope", "mine.json"


def test_a_swap_of_real_work_is_caught_only_in_an_envelope(check):
    flags = ("--checks", "dilution", "--protocol")
    assert check("by-length", *flags, "gemini")[0] == 0
    assert check("by-length", *flags, "gemini", *envelope())[0] == 1


def test_so_is_a_prompt_that_is_added_beside_editing_tools(check):
    assert check("wrapping", "--checks", "surplus")[0] == 0
    assert check("wrapping", "--checks", "surplus", *envelope())[0] == 1


def test_an_honest_relay_passes_every_check_though_its_replies_echo_the_envelope(check):
    flags = ("--protocol", "responses", "--output", "out", *envelope("gemini"))
    code, result = check("honest", *flags, cap=5)
    assert code == 0 and result["status"]["dilution"] == "pass"
    assert any("would run them: 1 tools" in note for note in result["notes"])
    assert main(["reference", "check", "--directory", "out", "--output", "out/results/r.json"]) == 0
    assert not r.leaked(everything_under(Path("out/results")) + json.dumps(result).encode())

    stored = ("--reference", "out/results/r.json", *envelope())
    assert "not both" in check("honest", *stored, official=False)[1]["reason"]


def test_a_run_that_the_cap_cut_resumes_in_its_envelope_and_in_no_other(check):
    flags = ("--checks", "dilution", "--protocol", "messages", "--output", "cut")
    assert check("by-tools", *flags, *envelope(), cap=0.2)[0] == 2
    assert Path("cut/data/check/journal/r1.jsonl").exists()
    assert "other settings" in check("by-tools", *flags, *envelope("gemini"))[1]["reason"]
    assert check("by-tools", *flags, *envelope())[0] == 1


def test_tools_in_an_item_are_kept_and_a_vendor_sees_them_only_if_the_user_says_so(
    check, monkeypatch
):
    monkeypatch.setattr(writing, "has_quarto", lambda: False)
    recorded = with_client(r.AGENTS["responses"], "responses", {"originator": "quokka"})
    Path("mine.json").write_bytes(gzip.compress(json.dumps(recorded).encode()))
    flags = ("--checks", "dilution", "--envelope", "mine.json", "--output", "out")
    code, result = check("by-tools", *flags)
    assert (code, result["protocol"]) == (1, "responses")

    def report(*flags):
        assert main(["report", "check", "--directory", "out", *flags]) == 0
        return next(Path("out").rglob("*-vendor.html")).read_text()

    withheld, included = report(), report("--include-envelope")
    assert "may not show the difference" in withheld and not r.leaked(withheld.encode())
    assert "additional_tools" in included and "originator: quokka" in included
    assert "may not show the difference" not in included


def test_what_another_protocol_cannot_hold_stops_the_check(check):
    body = {"input": [{"role": "user", "content": "Hi."}, {"type": "not_yet_invented"}]}
    Path("mine.json").write_text(json.dumps(body))
    code, result = check("honest", "--envelope", "mine.json", "--protocol", "chat")
    assert code == 3 and "cannot be kept whole over chat" in result["reason"]
    assert not list(Path().rglob("*.jsonl*"))


def test_an_arm_that_replays_is_named_and_no_model_is_blamed(check, lab):
    official = ("--official", f"{lab}/replaying", "--official-key-env", "OFFICIAL_KEY")
    runs = {
        "The relay replays": check("replaying", "--checks", "dilution"),
        "The official side replays": check(
            "honest", "--checks", "dilution", *official, official=False
        ),
    }
    for said, (code, result) in runs.items():
        assert code == 2 and said in result["checks"][0]["detail"]


def test_a_missing_file_is_named_before_anything_is_sent(check):
    code, result = check("honest", "--envelope", "none.json")
    assert code == 3 and "none.json cannot be used as an envelope: No such" in result["reason"]
    assert not list(Path().iterdir())
