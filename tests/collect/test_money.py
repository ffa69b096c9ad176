"""The quote, the preflight and the cap, against what a mock relay really received."""

import json
import re
import socket
import time
from collections import Counter

import pytest

from helpers.relay import (
    Reply,
    after_preflight,
    answer,
    document,
    error,
    events,
    keeping_the_cap,
    slowly,
)
from helpers.studies import REQUESTS, Folder
from relay_assay.campaign.buying import Spend, Unfinished
from relay_assay.campaign.collecting import collect_round
from relay_assay.collect import budget

# 30 tokens in at $10 a million, and 2 out at $50.
EACH = 0.0004


def billed(server):
    usages = [json.loads(call.reply.body)["usage"] for call in server.calls]
    return sum(10 * u["prompt_tokens"] + 50 * u["completion_tokens"] for u in usages) / 1e6


def test_without_a_cap_there_is_a_quote_and_nothing_is_sent(study, server, capsys, monkeypatch):
    monkeypatch.delenv("A_KEY")
    assert study.assay("collect", "r1") == 3
    said = capsys.readouterr().err
    lines = re.findall(r"^r1 +(\w+) \(big, chat\) +(\d+) +\$(\S+) +\$(\S+)$", said, re.MULTILINE)
    assert [(name, int(n)) for name, n, *_ in lines] == [("a", 9), ("b", 9), ("official", 9)]
    # Nine whole output caps of 100 tokens cost $0.045.
    assert all(0 < float(expected) < 0.045 < float(worst) for *_, expected, worst in lines)
    assert "Nothing was sent" in said and "--max-usd" in said
    assert not server.calls and not study.journal().open_path.exists()


def test_the_quote_covers_the_bank_and_counts_what_is_then_sent(study, server, capsys):
    assert study.with_bank(candidates=4, quota=4).assay("quote") == 0
    quoted = int(re.search(r"^total +(\d+)", capsys.readouterr().out, re.MULTILINE)[1])
    assert not server.calls
    assert study.collect() == 0
    assert quoted == len(server.calls) == 2 * (1 + 4 * 3) + 3 * (1 + 4)


def test_a_missing_key_is_named_before_even_the_bank_is_bought(study, server, capsys, monkeypatch):
    monkeypatch.delenv("B_KEY")
    assert study.with_bank(4, 4).collect() == 3
    assert "set B_KEY" in capsys.readouterr().err
    assert not server.calls


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(b"<!doctype html><title>Console</title>"), "this is no API; check the URL"),
        (Reply(b"", 404), "no such path or model"),
        (error(401, "Incorrect API key"), "the key was refused"),
        (error(404, "The model `big` does not exist"), "`big` does not exist"),
        (error(400, "Unsupported parameter: 'temperature'"), "a parameter was refused"),
        (error(429, "insufficient_quota"), "out of money"),
        (document({"status": "up"}), "check the URL and protocol"),
    ],
)
def test_the_preflight_names_the_cause_and_stops_that_relay(study, server, capsys, reply, cause):
    server.script["a"] = lambda call: reply
    assert study.collect() == 3
    (line,) = [line for line in capsys.readouterr().err.splitlines() if "a (big, chat)" in line]
    assert "preflight" in line and cause in line
    assert Counter(call.name for call in server.received()) == {"b": 8, "official": 8}


def test_a_mended_typo_does_not_count_against_the_relay(study, server):
    server.script["a"] = lambda call: error(404, "The model `bog` does not exist")
    assert study.collect() == 3
    del server.script["a"]
    assert study.collect() == 0
    arms = {arm["relay"]: arm for arm in study.judged()["arms"]}
    assert (arms["a"]["requests"], arms["a"]["delivered"]) == (9, 9)


def test_the_preflight_names_a_host_that_cannot_be_reached(study, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        study.relays["a"]["base_url"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert study.collect() == 3
    assert "cannot be reached; check the URL" in capsys.readouterr().err


def test_no_relay_is_bought_until_the_official_arm_takes_the_parameters(study, server):
    server.script["official"] = lambda c: error(400) if "temperature" in c.body else answer()
    study.config["models"]["big"]["temperature"] = 0.5
    assert study.collect() == 3
    assert not server.received()
    del study.config["models"]["big"]["temperature"]
    assert study.collect() == 0
    assert ["temperature" in call.body for call in server.received()] == [False] * 3 * REQUESTS


@pytest.mark.parametrize(
    ("tokens", "cap"),
    [((30, 100), 0.06), ((60_030, 2), 3), ((60_030, 2), 9), ((30, 20_000), 4), ((30, 20_000), 11)],
    ids=["honest", "adds-60000", "adds-60000-wide", "ignores-cap", "ignores-cap-wide"],
)
def test_the_cap_holds_across_concurrent_requests(study, server, capsys, tokens, cap):
    server.script["a"] = server.script["b"] = slowly(0.01, lambda call: answer(tokens=tokens))
    assert study.collect(max_usd=cap) == 3
    assert cap * 0.7 < billed(server) <= cap
    said = capsys.readouterr().err
    assert f"max_usd={cap:g}" in said and f"${billed(server):.4f} spent" in said

    assert study.collect() == 0
    assert len(server.received()) == 3 * REQUESTS


def test_a_cap_below_one_surprise_is_passed_by_that_one_request_only(study, server):
    for name in ("a", "b", "official"):
        server.script[name] = slowly(0.01, lambda call: answer(tokens=(60_030, 2)))
    assert study.collect(max_usd=0.5) == 3
    assert len(server.calls) == 1


def test_a_surprise_after_the_preflight_comes_in_one_request_only(study, server):
    server.script["a"] = keeping_the_cap(
        after_preflight(slowly(0.1, lambda call: answer(tokens=(60_030, 2))))
    )
    server.script["b"] = server.script["official"] = keeping_the_cap()
    study.relays["a"]["concurrency"] = 2
    assert study.collect(max_usd=1) == 3
    assert len(server.received("a")) == 1


def test_requests_that_waited_are_held_at_the_appetite_shown_meanwhile(study, server):
    def dear(call):
        time.sleep(0 if call.number == 2 else 0.4)
        return answer(tokens=(60_030, 2))

    server.script["a"] = after_preflight(dear)
    study.relays["a"]["rpm"] = 400
    assert study.collect(max_usd=1.5) == 3
    assert billed(server) <= 1.5


def test_a_stated_cost_above_the_list_counts_and_is_expected_again(study, server):
    server.script["a"] = slowly(0.01, lambda call: answer(cost=0.5))
    assert study.collect(max_usd=1.8) == 3
    assert 1 <= sum(call.name == "a" for call in server.calls) <= 2
    assert len(server.received("b")) == REQUESTS


@pytest.mark.parametrize(
    "reply",
    [answer(tokens=None), error(502), Reply(events(["4"], finish=False))],
    ids=["no-usage", "502", "cut-stream"],
)
def test_unknown_usage_is_charged_at_the_worst_case(study, server, capsys, reply):
    server.script["a"] = lambda call: reply if call.number == 2 else answer()
    assert study.collect() == 0
    spent = float(re.findall(r"\$(\S+) spent", capsys.readouterr().err)[-1])
    assert spent - 26 * EACH > 100 * 50 / 1e6
    assert [row.cost_usd for row in study.rows("a")].count(None) == 1


def test_a_relay_too_dear_for_the_cap_stops_alone(study, server):
    study.relays["a"] |= {"input_price": 10_000, "output_price": 50_000}
    assert study.collect(max_usd=1) == 3
    assert Counter(call.name for call in server.calls) == {"b": 10, "official": 10}


def test_under_a_tight_cap_the_arms_still_advance_side_by_side(study, server):
    for name in ("a", "b", "official"):
        server.script[name] = lambda call: answer(tokens=(30, 100))
    study.config["models"]["big"]["concurrency"] = 1
    for row in study.relays.values():
        row["concurrency"] = 1
    assert study.collect(max_usd=0.07) == 3
    counts = [len(server.received(name)) for name in ("a", "b", "official")]
    assert min(counts) >= 1 and max(counts) - min(counts) <= 2


def test_one_cap_covers_the_bank_the_rounds_and_the_studies_of_a_run(study, server):
    other = Folder(study.root, server, "other").open()
    first, spend = study.with_bank(4, 4).open(), Spend(0.036)
    collect_round(first, first.round("r1"), spend)
    with pytest.raises(Unfinished, match=r"max_usd=0\.036"):
        collect_round(other, other.round("r1"), spend)
    assert 41 * EACH < billed(server) <= 0.036


def test_a_job_that_is_killed_leaves_nothing_to_the_others(tmp_path):
    with budget.shared(tmp_path / "run", 5) as funds:
        funds.spent = 2
        (tmp_path / "killed").write_bytes((tmp_path / "run").read_bytes())
    with budget.shared(tmp_path / "run", 5) as funds:
        assert funds.allows(3) and not funds.allows(3.01)
    with budget.shared(tmp_path / "killed", 5) as funds:
        assert not funds.allows(0)


@pytest.mark.parametrize("cap", ["nan", "inf", "-1", "lots"])
def test_a_cap_must_be_a_sum(study, server, cap):
    with pytest.raises(SystemExit):
        study.assay("collect", "r1", f"--max-usd={cap}")
    assert not server.calls
