"""A quick check reads the relay's own prices and log, unasked."""

import gzip
import json
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import httpx
import pytest

import evidence
from helpers.fixtures import server
from helpers.relay import document, error
from relay_assay.analyse.results import results_of
from relay_assay.campaign.studies import open_study
from relay_assay.cli import main
from relay_assay.collect.journal import Journal
from relay_assay.collect.transport import exchange
from relay_assay.judging.findings import FINDINGS
from relay_assay.lab.config import LabConfig
from relay_assay.lab.server import serve
from relay_assay.quick import request as quick_request
from relay_assay.quick.books import with_books
from relay_assay.quick.from_options import request_from_options
from relay_assay.quick.from_providers import comparison_from_providers
from relay_assay.quick.options import CheckOptions
from relay_assay.quick.providers import Provider
from relay_assay.study.prices import Prices

__all__ = ["server"]

PRICES = {"input": 5, "output": 25, "cache_read": 0.5, "cache_write": 6.25}
KEY = "relay-secret-123456"
FAULTS = {
    "honest": [],
    "greedy": [{"kind": "overcharge", "factor": 1.3}],
    "mapped": [{"kind": "substitution", "by": "small"}],
    "uncached": [{"kind": "full_price_cache"}],
}


@pytest.fixture(scope="module")
def site():
    relays = {
        name: {"faults": faults, "balance": "new-api", "books": True}
        for name, faults in FAULTS.items()
    }
    relays["hidden"] = {"faults": FAULTS["greedy"], "balance": "new-api"}
    models = {name: {"skill": 1, "prices": PRICES} for name in ("big", "claude-opus-4-5", "small")}
    models["their-model"] = {"skill": 1, "prices": {"input": 400_000, "output": 1}}
    config = LabConfig.model_validate({"models": models, "relays": relays})
    with serve(config, seed=1, round="r1", answers={}, options={}) as url:
        yield url


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    """The usual checks are cut down to one, and nothing waits for a balance to settle."""
    monkeypatch.setattr(
        "relay_assay.quick.text_request.choose_checks",
        lambda kind, asked, reference, add: quick_request.choose_checks(
            kind, asked or ["echo"], reference, add
        ),
    )
    monkeypatch.setattr("relay_assay.collect.readings.settle_s", lambda *_: 0)


@pytest.fixture
def before_each_read(monkeypatch):
    """Calls a function before each of the reads that new-api limits."""

    def install(action):
        def watched(client, url, *rest):
            if url.endswith(("/api/log/token", "/api/usage/token/")):
                action()
            return exchange(client, url, *rest)

        for module in ("books", "readings"):
            monkeypatch.setattr(f"relay_assay.collect.{module}.exchange", watched)

    return install


@pytest.fixture
def reads(before_each_read):
    counts = Counter()
    before_each_read(lambda: counts.update(["limited"]))
    return counts


@pytest.fixture
def run(site, capsys):
    def check(relay, *more, model="big"):
        words = ["check", f"{site}/{relay}", "--model", model, "--key-env", "RELAY_KEY"]
        capsys.readouterr()
        main([*words, "--json", "--max-usd", "5", "--output", "out", *map(str, more)])
        result = json.loads(capsys.readouterr().out)
        assert result["verdict"] != "error", result
        return result, next((c for c in result["checks"] if c["check"] == "balance"), None)

    return check


def journal(name="r1"):
    return list(Journal(Path("out/data/check/journal"), name).records())


def test_no_price_and_no_program_need_be_typed(run, reads):
    result, found = run("honest")
    assert found["status"] == "pass" and "Its log charges" in found["detail"]
    assert "127.0.0.1 lists $5 and $25 a million tokens for this key." in result["notes"]
    assert not any("charges" in phrase for phrase in result["unseen"]["money"])
    assert 0 < reads["limited"] <= 7

    # The finished check opens again under the same flags, and reads nothing more.
    reads.clear()
    assert run("honest")[1] == found and not reads["limited"]


def test_an_overcharge_is_found_on_a_key_that_others_use(run, site, before_each_read):
    # Each of their requests is expensive, and the cap must not count them.
    theirs = {"model": "their-model", "messages": [{"role": "user", "content": "Hi"}]}
    url, headers = f"{site}/greedy/v1/chat/completions", {"authorization": f"Bearer {KEY}"}
    before_each_read(
        lambda: httpx.post(url, json=theirs, headers=headers, trust_env=False).raise_for_status()
    )
    result, found = run("greedy")
    (log,) = (record["log"] for record in journal() if "log" in record)
    charged = sum(each["charge"]["usd"] for each in log["charges"])
    assert not result["missing"] and result["concerns"]["money"] == "flag"
    assert found["effect"] == pytest.approx(charged * 0.3 / 1.3, rel=0.01)
    assert "It applied $6.5 and $32.5 a million tokens, where $5 and $25" in found["detail"]
    assert "other charges were left out" in found["detail"]
    (flag,) = results_of(open_study(Path("out"), "check")).rows(FINDINGS, check="balance")
    assert list(evidence.objections(flag, None)) == []
    assert flag.exhibits[0].entries[-1].usd == pytest.approx(found["effect"])

    for path in (path for path in Path("out").rglob("*") if path.is_file()):
        stored = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert not any(word in stored for word in (b"lab-customer", b"192.0.2.7", b"their-model"))


def test_typed_prices_win_and_keep_the_lists_cache_discount(run):
    _, found = run("honest", "--input-price", 4, "--output-price", 20)
    assert found["status"] == "flag" and "where $4 and $20 are listed" in found["detail"]
    assert ",4.0,20.0,0.4,5.0,new-api," in Path("out/config/check/relays.csv").read_text()


def test_a_mapping_is_reported_and_is_no_flag(run):
    _, found = run("mapped")
    assert found["status"] == "pass" and "mapped to the model small" in found["detail"]


def test_cache_reads_at_the_full_price(run):
    _, found = run("uncached", "--checks", "cache", "balance")
    assert found["status"] == "flag" and "read from the cache, not $0.5" in found["detail"]


def test_a_relay_that_hides_its_books_is_unseen(run):
    result, found = run("hidden", model="claude-opus-4-5")
    assert found is None and result["concerns"]["money"] != "flag"
    assert "the charges to the account" in result["unseen"]["money"]


def test_assumed_prices_accuse_nobody(run):
    _, found = run("hidden", "--balance", "new-api", model="claude-opus-4-5")
    assert found["status"] == "skipped" and "--input-price" in found["detail"]


def test_typed_prices_keep_the_vendors_cache_discount(run):
    flags = ["--balance", "new-api", "--input-price", 5, "--output-price", 25, "--checks", "cache"]
    _, found = run("hidden", *flags, model="claude-opus-4-5")
    assert found["status"] == "flag"
    assert ",5.0,25.0,0.5,6.25,new-api," in Path("out/config/check/relays.csv").read_text()


def test_a_comparison_of_many_keys_at_one_site_stays_under_its_limit(
    site, reads, capsys, monkeypatch
):
    rows = ["relay,base_url,key_env"]
    for number, relay in enumerate(["greedy"] * 3):
        monkeypatch.setenv(f"KEY_{number}", f"secret-number-{number}-123456")
        rows.append(f"p{number},{site}/{relay},KEY_{number}")
    Path("providers.csv").write_text("\n".join(rows))
    main(["compare", "providers.csv", "--model", "big", "--json", "--max-usd", "5"])
    relays = json.loads(capsys.readouterr().out)["relays"]
    statuses = [c["status"] for r in relays for c in r["checks"] if c["check"] == "balance"]
    assert statuses == ["flag"] * 3 and 0 < reads["limited"] <= 13


def test_a_providers_multiplier_is_enough_for_the_balance_check():
    entry = Provider(
        name="a", url="https://a.invalid", key=KEY, ids=["claude-opus-4-5"], price_multiple=0.5
    )
    for program in ("new-api", "one-api"):
        options = CheckOptions(model="claude-opus-4-5", balance=program)
        with patch("relay_assay.quick.from_providers.read_providers", return_value=[entry]):
            (request,) = comparison_from_providers([], options).requests
        assert request.relay.endpoint.prices == Prices(**PRICES).times(0.5)
        assert "balance" in request.config.checks and not request.unpriced


def test_sub2api_states_the_keys_multiplier(server):
    billing = {"object": "sub2api.key_billing", "effective_rate_multiplier": 0.4}
    server.pages["a"] = lambda call: (
        document(billing) if call.path.endswith("/v1/sub2api/billing") else error(404)
    )
    options = CheckOptions(url=server.url("a"), model="claude-opus-4-5", key_env="RELAY_KEY")
    request = with_books(request_from_options(options))
    assert request.relay.endpoint.prices == Prices(**PRICES).times(0.4)
    assert "balance" not in request.config.checks
    assert [call.key for call in server.reads] == ["", "", KEY]
