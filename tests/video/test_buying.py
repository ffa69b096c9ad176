"""A clip is never bought twice, and never past the cap. The lab counts the submissions."""

import json
import os
import signal
import subprocess
import sys
import warnings
from itertools import chain, count, repeat
from unittest.mock import AsyncMock

import pandas as pd
import pytest

from helpers.studies import everything_under
from helpers.videos import log_of, relay, write_study
from relay_assay.analyse import flow
from relay_assay.campaign.buying import Spend, Unfinished
from relay_assay.campaign.collecting import collect_round
from relay_assay.campaign.quoting import quotes
from relay_assay.cli import main
from relay_assay.collect import journal, readings, worker
from relay_assay.collect.account import Account
from relay_assay.collect.exchange import Exchange
from relay_assay.collect.responses import read_journal
from relay_assay.errors import AssayError
from relay_assay.video import download
from relay_assay.video import worker as video_worker
from relay_assay.wire.balances import Reading

BOTH = {"wan3 480p 2": 1, "wan3 480p 4": 1}


def wan(root, url, tiers="480p=0.05", row=(), **changes):
    return write_study(root, [relay("r", "wan", url, tiers=tiers, **dict(row))], **changes)


def collect(study, cap=5):
    collect_round(study, study.rounds[0], Spend(cap))
    return read_journal(journal.Journal(study.journals, "r1"))


def killed_at(study, stage):
    """Whether a run got as far as this stage. There is one before each write, poll and fetch."""
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if child:
        status = os.waitpid(child, 0)[1]
        assert status in (0, signal.SIGKILL)
        return status != 0
    stages = count()

    def mortal(function):
        def call(*arguments):
            if next(stages) == stage:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments)

        return call

    journal.Writer.append = mortal(journal.Writer.append)
    journal.Journal.seal = mortal(journal.Journal.seal)
    video_worker.exchange = mortal(video_worker.exchange)
    download.Downloader.fetch = mortal(download.Downloader.fetch)
    try:
        collect(study)
        os._exit(0)
    finally:
        os._exit(1)


def test_a_run_killed_at_any_stage_submits_nothing_twice(tmp_path, lab):
    lost, unsent = [], []
    for stage in count():
        url = f"{lab}/killed{stage}"
        study = wan(tmp_path / str(stage), url)
        if not killed_at(study, stage):
            break
        collected, log = collect(study), log_of(url)
        files = [job["file"] for job in collected.jobs.values()]
        assert set(log["submissions"].values()) == {1}
        assert log["resumed"] == len(files) == len(set(files))
        lost += [stage] * (2 - len(files))
        unsent += [stage] * (2 - len(log["submissions"]))
    # For each clip: killed just before the submission leaves, or before its answer is stored.
    assert (stage, len(lost), len(unsent)) == (24, 4, 2)


def test_a_slow_job_is_polled_on_by_the_next_run_and_not_quoted_again(tmp_path, lab):
    with pytest.raises(Unfinished, match="480p, 2 s is ordered, but its job has not ended"):
        collect(study := wan(tmp_path, f"{lab}/slow", limits={"job_s": 0.001}))
    assert [q.expected_usd for q in quotes(study, study.rounds)] == [0, 0.2]
    assert len(collect(wan(tmp_path, f"{lab}/slow"), cap=0.21).jobs) == 2
    assert log_of(f"{lab}/slow")["submissions"] == BOTH


def test_an_empty_answer_is_not_sent_again_and_counts_against_the_cap(tmp_path, lab):
    study = wan(tmp_path, f"{lab}/mute")
    with pytest.raises(Unfinished, match="could pass max_usd"):
        collect(study, cap=0.25)
    assert [row.maybe_billed for row in collect(study).responses] == [True, True]
    assert log_of(f"{lab}/mute")["submissions"] == BOTH


def test_the_cap_learns_from_the_balance_that_clips_cost_more_than_listed(tmp_path, lab):
    study = wan(tmp_path, f"{lab}/dear", row={"balance": "sub2api"})
    with pytest.raises(Unfinished, match="balance fell by about"):
        collect(study, cap=1)
    assert log_of(f"{lab}/dear")["submissions"] == {"wan3 480p 2": 1}


@pytest.mark.parametrize(
    ("name", "spent", "charged", "status"),
    [
        # A deposit of $1 that is still held when the first clip is done.
        ("late", [1.1, 0.1, 0.3, 0.5], [0.1, 0.2, 0.2], "pass"),
        ("late", [0, 0.1, 0.3, 0.5], [0.1, 0.2, 0.2], "pass"),
        # A charge that comes too late even for the second look.
        ("late", [0, 0, 0.3, 0.5], [0, 0.3, 0.2], "inconclusive"),
        # One wait shows that the charges are final, and there is no other.
        ("late", [0.4, 0.4, 0.8, 1.6], [0.4, 0.4, 0.8], "flag"),
        ("failing", [0.1, 0.3, 0.1, 0.3], [0.1, 0, 0.2], "pass"),
        ("failing", [0.1, 0.3, 0.3, 0.5], [0.1, 0.2, 0.2], "flag"),
    ],
)
def test_a_charge_that_looks_wrong_is_read_again(
    tmp_path, lab, monkeypatch, name, spent, charged, status
):
    # The cap takes one reading, and each of the others is read twice to see that it is stable.
    figures = chain([0, 0, 0], *zip(spent, spent, strict=True), repeat(spent[-1]))

    async def read(worker):
        return Reading(spent=next(figures), remaining=None, currency="USD", resolution=1e-6)

    monkeypatch.setattr(readings, "_read", read)
    monkeypatch.setattr(Account, "watch", AsyncMock())
    collect(study := wan(tmp_path, f"{lab}/{name}", "480p=0.05 720p=0.1", {"balance": "sub2api"}))
    flow.run(study, last="findings")
    costs = pd.read_csv(study.results / "tables/clip_costs.csv")
    findings = pd.read_csv(study.results / "findings.csv").set_index("check")
    assert (costs.charged_usd.tolist(), findings.status["charges"]) == (
        pytest.approx(charged),
        status,
    )


def test_a_file_that_is_not_there_at_once_is_asked_for_again(tmp_path, lab, monkeypatch):
    tries, fetch = count(), download.Downloader.fetch

    async def lagging(self, link, part):
        return await fetch(self, link if next(tries) else link.replace(".mp4", ".none"), part)

    monkeypatch.setattr(download.Downloader, "fetch", lagging)
    jobs = collect(wan(tmp_path, f"{lab}/honest")).jobs
    assert (["file" in job for job in jobs.values()], next(tries)) == ([True, True], 3)


def test_a_wrong_address_can_be_mended_and_no_list_is_ever_asked_for(tmp_path, lab):
    with pytest.raises(Unfinished, match="no such path or model"):
        collect(wan(tmp_path, f"{lab}/open/typo"))
    collect(wan(tmp_path, f"{lab}/open"))
    log = log_of(f"{lab}/open")
    assert log["submissions"] == BOTH and "lists" not in log


def test_a_file_past_the_size_limit_is_not_kept(tmp_path, lab):
    jobs = collect(wan(tmp_path, f"{lab}/honest", limits={"max_file_mb": 0.001})).jobs
    assert {job["trouble"] for job in jobs.values()} == {"the file passes the limit of 0.001 MB"}
    assert not [path for path in (tmp_path / "data/v/files").rglob("*") if path.is_file()]


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """A relay with no server. It gives these replies to submissions, and that to every poll."""

    def run(submissions, poll=None):
        replies = iter(submissions)

        async def exchange(client, url, headers, content, limits):
            status, body = next(replies) if content else (200, {"output": poll})
            return Exchange(status, body=json.dumps(body).encode())

        async def resolve(host):
            return [{"inner.example": "10.0.0.7"}.get(host, host)]

        monkeypatch.setattr(video_worker, "exchange", exchange)
        monkeypatch.setattr(download, "resolve", resolve)
        monkeypatch.setattr(download, "client_for", lambda url: pytest.fail("it was followed"))
        monkeypatch.setattr(worker, "FIRST_WAIT_S", 0.001)
        study = wan(tmp_path, "http://127.0.0.1:9", row={"key_env": "RELAY_KEY"})
        collected = collect(study)
        assert next(replies, None) is None
        return collected

    return run


TAKEN = 200, {"output": {"task_id": "j"}}


def test_a_rate_limit_is_waited_out_but_a_5xx_is_never_sent_again(scripted):
    busy = {"error": {"message": "overloaded"}}
    rows = scripted([(429, busy), (503, busy), (502, busy)]).responses
    assert [(row.attempt, row.maybe_billed) for row in rows] == [(2, True), (1, True)]


def test_a_job_that_the_relay_forgets_has_failed(scripted):
    rows = scripted([TAKEN] * 2, {"task_id": "j", "task_status": "UNKNOWN"}).responses
    assert [row.error_kind for row in rows] == ["not_found"] * 2


def test_a_private_link_is_reported_and_a_key_in_it_is_not_stored(scripted, tmp_path):
    link = "http://inner.example/relay-secret-123456/a.mp4"
    jobs = scripted([TAKEN] * 2, {"task_status": "SUCCEEDED", "video_url": link}).jobs
    assert ["private address" in job["trouble"] for job in jobs.values()] == [True, True]
    assert b"secret-123456" not in everything_under(tmp_path)


@pytest.mark.parametrize(
    ("row", "changes", "cause"),
    [
        ({"tiers": ""}, {}, "tiers"),
        ({"tiers": "480p"}, {}, "price"),
        ({"protocol": "chat", "tiers": "", "request_price": 1}, {}, "need a video protocol"),
        ({}, {"checks": ["surplus"]}, "add clips, charges, provenance"),
    ],
)
def test_mistakes_in_the_config(tmp_path, row, changes, cause):
    with pytest.raises(AssayError, match=cause):
        write_study(tmp_path, [relay("r", "wan", "lab://official", **row)], **changes)


def flags(url, *more):
    words = ["check", url, "--model", "seedance-2.5", "--protocol", "ark", "--key-env", "RELAY_KEY"]
    return [*words, "--tiers", "480p,720p", "--output-price", "10", *more]


def test_the_quick_check_names_each_purchase_and_sends_nothing_unasked(lab, capsys):
    before = log_of(f"{lab}/honest")
    assert main(flags(f"{lab}/honest")) == 3
    shown = " ".join(capsys.readouterr().err.split())
    for line in ("480p, 4 s 1 $0.39", "720p, 4 s 1 $0.87", "480p, 8 s 1 $0.77", "all 3 $2.03"):
        assert line in shown
    assert log_of(f"{lab}/honest") == before


def test_the_quick_check_beside_an_official_arm(lab, capsys, tmp_path):
    official = ["--official", f"{lab}/official", "--official-key-env", "OFFICIAL_KEY"]
    words = flags(f"{lab}/honest/api/v3", *official, "--max-usd", "5", "--json", "--output", "out")
    for spent in (2 * 2.0339, 0):
        assert main(words) == 0
        result = json.loads(capsys.readouterr().out)
        assert (result["spent_usd"], result["left_out"]) == (pytest.approx(spent), [])
        assert (result["concerns"]["model"], result["concerns"]["money"]) == ("pass", "pass")
    assert set(log_of(f"{lab}/official")["submissions"].values()) == {1}
    stored = everything_under(tmp_path / "out")
    assert b"secret-123456" not in stored and b"Signature=" not in stored


def test_a_mistyped_model_can_be_mended_in_the_same_folder(lab):
    words = flags(f"{lab}/honest", "--max-usd", "5", "--output", "out", "--checks", "clips")
    assert main([*words, "--model", "seedance-typo"]) == 3
    assert main(words) == 0


def test_the_same_command_goes_on_with_a_check_that_was_cut_short(lab, tmp_path, capsys):
    assert main(flags(f"{lab}/cut", "--max-usd", "0.5")) == 2
    (folder,) = tmp_path.glob("check-*")
    assert main(flags(f"{lab}/cut", "--max-usd", "5")) == 0
    assert "Going on with the unfinished check" in capsys.readouterr().err
    assert list(tmp_path.glob("check-*")) == [folder]
    assert list(log_of(f"{lab}/cut")["submissions"].values()) == [1, 1, 1]
    # Once it is finished, the same command is a new check.
    assert main(flags(f"{lab}/cut")) == 3
    assert "$2.03" in capsys.readouterr().err


def test_ctrl_c_while_it_is_judged_buys_no_clip_again(lab, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    words = flags(f"{lab}/judged", "--max-usd", "5", "--checks", "clips")
    with monkeypatch.context() as patch:
        patch.setattr("relay_assay.quick.running.judge_study", interrupt)
        assert main(words) == 3
    bought = log_of(f"{lab}/judged")["submissions"]
    assert main(words) == 0
    assert bought and log_of(f"{lab}/judged")["submissions"] == bought


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--original", "absent.mp4"], "the original absent.mp4 is missing, or is no video"),
        (["--original", "page.mp4"], "the original page.mp4 is missing, or is no video"),
        (["--tiers", "480p=0.05"], "give prices a second in --tiers, or --output-price, but not"),
        (["--tiers", "480"], "--tiers: give tiers such as"),
    ],
)
def test_mistakes_in_the_flags_buy_nothing(lab, tmp_path, capsys, more, cause):
    (tmp_path / "page.mp4").write_text("<html>")
    before = log_of(f"{lab}/honest")
    assert main(flags(f"{lab}/honest", "--max-usd", "5", *more)) == 3
    assert cause in capsys.readouterr().err and log_of(f"{lab}/honest") == before


def test_a_video_model_is_not_taken_for_text(lab, capsys):
    assert main(["check", f"{lab}/honest", "--model", "wan3", "--key-env", "RELAY_KEY"]) == 3
    assert "for a video model, give --protocol" in capsys.readouterr().err


def test_a_refused_key_is_an_error_and_not_a_verdict(lab, capsys, monkeypatch):
    monkeypatch.setenv("RELAY_KEY", "invalid-key-123")
    assert main(flags(f"{lab}/honest", "--max-usd", "5")) == 3
    assert "the key was refused" in capsys.readouterr().err


def test_a_check_of_text_needs_no_media_library():
    code = """
import sys
from relay_assay import checks
import relay_assay.lab.app, relay_assay.quick.running, relay_assay.present.reports.writing
checks.registry()
assert not {"av", "c2pa"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
