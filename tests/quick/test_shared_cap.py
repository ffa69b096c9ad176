"""`assay compare` with providers that are dead, or that would use up the cap of all the others."""

import json
from pathlib import Path

import pytest

from helpers.fixtures import server
from helpers.relay import answer, error, events, keeping_the_cap
from relay_assay.cli import main
from relay_assay.collect import worker
from relay_assay.collect.exchange import Exchange
from relay_assay.wire.types import Failure

__all__ = ["server"]
HONEST = ["x", "y", "z"]
DRIP = Exchange(200, body=events(["4"])[0], seconds=90, broke=Failure("timeout", "not finished"))
LATE_504 = Exchange(504, body=b"Gateway Timeout", seconds=21)


@pytest.fixture
def compare(server, capsys):
    """The other providers come first in the file, each with its multiple of the official price."""

    def run(cap, **others):
        server.script |= dict.fromkeys([*HONEST, "official"], keeping_the_cap())
        rows = [
            f"{name},{server.url(name)},sk-secret-of-{name},{10 * price},{50 * price}"
            for name, price in (others | dict.fromkeys(HONEST, 1)).items()
        ]
        Path("t.csv").write_text("\n".join(["name,url,key,input_price,output_price", *rows]))
        words = ["compare", "t.csv", "--model", "big", "--checks", "surplus", "--output", "out"]
        words += ["--official", server.url("official"), "--official-key-env", "OFFICIAL_KEY"]
        words += ["--input-price", "10", "--output-price", "50"]
        main([*words, "--json", "--max-usd", str(cap)])
        return json.loads(capsys.readouterr().out)

    return run


def ranked(result):
    return [(row["relay"], row["verdict"]) for row in result["relays"]]


def assert_the_honest_come_first(result):
    assert ranked(result)[:3] == [(name, "consistent") for name in HONEST]
    assert result["board"] and not result["missing"]


@pytest.mark.parametrize("after", [0, 3], ids=["always", "after-connecting"])
@pytest.mark.parametrize("ending", [DRIP, LATE_504], ids=["drip", "504"])
def test_a_provider_that_never_finishes_a_reply_is_a_dead_row(compare, monkeypatch, ending, after):
    real, sent = worker.exchange, []

    async def exchange(client, url, *rest):
        sent.extend([url] if "/dead/" in url else [])
        return ending if "/dead/" in url and len(sent) > after else await real(client, url, *rest)

    monkeypatch.setattr(worker, "exchange", exchange)
    result = compare(4, dead=0.9)
    assert_the_honest_come_first(result)
    assert ranked(result)[3] == ("dead", "inconclusive")
    assert result["relays"][3]["reason"].startswith("It stopped")
    assert len(sent) <= 7 and result["spent_usd"] < 0.4


def test_providers_that_fail_at_once_take_little_of_the_cap(compare, server):
    server.script |= dict.fromkeys("abc", lambda call: error(502))
    result = compare(4, a=1, b=1, c=1)
    assert_the_honest_come_first(result)
    assert result["spent_usd"] < 0.4


@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_provider_that_runs_away_gets_only_its_share(compare, server, from_the_start):
    def runaway(call):
        return answer() if call.preflight and not from_the_start else answer(tokens=(30, 20_000))

    server.script["long"] = runaway
    result = compare(4, long=1)
    assert_the_honest_come_first(result)
    assert "too much" in result["relays"][3]["reason"] and result["spent_usd"] < 2.1


@pytest.mark.parametrize("price", [200, 10_000])
def test_a_very_expensive_provider_is_left_unfinished(compare, server, price):
    server.script["dear"] = keeping_the_cap()
    result = compare(4, dear=price)
    assert_the_honest_come_first(result)
    assert "too much" in result["relays"][3]["reason"] and result["spent_usd"] < 2


def test_what_the_others_leave_goes_to_a_provider_that_needs_more(compare, server):
    # It needs about $2.40 of the $4, where an equal share is $0.80.
    server.script["padded"] = keeping_the_cap(lambda call: answer(tokens=(22_000, 2)))
    result = compare(4, padded=1)
    assert_the_honest_come_first(result)
    assert ranked(result)[3] == ("padded", "inconsistent")
    assert len(server.received("padded")) == len(server.received("x"))


def test_finished_providers_are_judged_while_another_waits_for_more_money(compare, server):
    server.script["padded"] = keeping_the_cap(lambda call: answer(tokens=(22_000, 2)))
    short = compare(2, padded=1)
    assert ranked(short)[:3] == [(name, "consistent") for name in HONEST]
    assert [line.split()[0] for line in short["missing"]] == ["padded"]
    assert_the_honest_come_first(compare(2, padded=1))
    assert len(server.received("padded")) == len(server.received("x"))
