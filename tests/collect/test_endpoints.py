"""What an endpoint may need beyond a URL and a key, as a mock relay receives it."""

import json

import pytest

from helpers.relay import Reply, answer, document, error, events
from helpers.studies import KEYS, everything_under
from relay_assay.collect.journal import Journal
from relay_assay.collect.responses import read_journal
from relay_assay.study.prices import Prices
from relay_assay.study.relays import Relay
from relay_assay.wire.types import Failure, Usage
from relay_assay.wire.types import Reply as Parsed

TENANT = "Basic dGVuYW50OjRmOWMyZTdhMWI"


@pytest.fixture
def give(monkeypatch):
    """Set fields on the endpoint of relay `a`."""

    def set_fields(**fields):
        plain = Relay.endpoint.fget

        def endpoint(row):
            return plain(row).model_copy(update=fields if row.relay == "a" else {})

        monkeypatch.setattr(Relay, "endpoint", property(endpoint))

    return set_fields


def test_a_further_header_goes_to_its_endpoint_alone_and_to_no_file(
    study, server, give, monkeypatch, capsys
):
    give(headers={"X-Tenant": "TENANT"}, balance="sub2api")
    study.config["checks"].append("balance")
    assert study.collect() == 3
    assert "set TENANT" in capsys.readouterr().err and not server.calls

    monkeypatch.setenv("TENANT", TENANT)
    server.script["a"] = lambda call: answer(f"{TENANT} or {TENANT[6:]}", headers={"x": TENANT})
    server.pages["a"] = lambda call: document({"remaining": 5})
    assert study.collect() == 0
    sent = {(call.name, call.headers.get("x-tenant")) for call in server.calls + server.reads}
    assert sent == {("a", TENANT), ("b", None), ("official", None)}
    assert TENANT[8:20].encode() not in everything_under(study.root)


def test_the_key_can_go_in_another_header_but_not_to_the_balance(study, server, give):
    give(key_header="api-key", balance="sub2api")
    study.config["checks"].append("balance")
    assert study.collect() == 0
    assert {(c.headers["api-key"], c.key) for c in server.received("a")} == {(KEYS["A_KEY"], "")}
    assert {call.key for call in server.reads} == {KEYS["A_KEY"]}


def test_an_endpoint_that_only_streams_gets_the_same_requests_as_streams(study, server, give):
    give(stream=True)
    server.script["a"] = lambda call: Reply(events(["4"])) if call.body["stream"] else error(400)
    assert study.collect() == 0
    a, b = study.rows("a"), study.rows("b")
    assert {(row.outcome, row.streamed) for row in a} == {("answer", True)}
    assert [row.request_hash for row in a] == [row.request_hash for row in b]


def test_a_price_for_each_request_counts_against_the_cap(study, server, give):
    give(prices=Prices(input=0, output=0, request=0.04))
    server.script["a"] = lambda call: answer(tokens=None)
    assert study.collect(max_usd=0.2) == 3
    assert sum(call.name == "a" for call in server.calls) == 4
    assert {row.cost_usd for row in study.rows("a")} == {0.04}
    assert read_journal(study.journal()).stop_kinds["a/big/chat"] == "expensive"
    assert study.collect(max_usd=1) == 0
    assert [row.cost_usd for row in study.rows("a")] == [0.04] * 8


def test_a_price_for_each_request_adds_to_the_tokens_and_needs_a_served_request():
    both, alone = Prices(input=10, output=50, request=0.04), Prices(input=0, output=0, request=0.04)
    assert both.cost(Usage(30, 2)) == pytest.approx(0.0404)
    assert both.cost(Usage()) is None
    assert alone.cost_of(Parsed("error", Failure("server", "502"))) is None


def test_a_stop_has_a_kind_and_a_journal_without_the_new_fields_opens(study, server, tmp_path):
    server.script["a"] = lambda call: error(402)
    assert study.collect() == 3
    collected = read_journal(study.journal())
    assert collected.stop_kinds == {"a/big/chat": "quota"}

    records = list(study.journal().records())
    for record in records:
        record.pop("kind", None)
        for arm in record.get("plan", {}).get("arms", []):
            for name in ("headers", "stream", "key_header"):
                del arm["endpoint"][name]
            del arm["endpoint"]["prices"]["request"]
    old = Journal(tmp_path, "r1")
    old.open_path.write_text("".join(json.dumps(record) + "\n" for record in records))
    reread = read_journal(old)
    assert (reread.plan, reread.stopped) == (collected.plan, collected.stopped)
    assert reread.stop_kinds == {}
