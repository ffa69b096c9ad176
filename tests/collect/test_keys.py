"""No key reaches a file, the console or another host; ordinary text is left alone."""

import base64
import csv
import hashlib
import json
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.relay import Reply, Server, after_preflight, answer, document, error, events
from helpers.studies import KEYS, everything_under
from relay_assay.collect.redact import MARK, Redactor, redactor_for
from relay_assay.study.endpoints import Endpoint
from relay_assay.study.prices import Prices

redact = Redactor(KEYS.values())


def sha(key):
    return hashlib.sha256(key.encode()).hexdigest()


def shown(key):
    masks = [f"sk-...{key[-4:]}", f"{key[:8]}{'*' * 20}{key[-4:]}", f"{key[:6]}…{key[-3:]}"]
    return [key, key[3:], key.upper(), sha(key), sha(key)[:16], *masks, f"{key[3:7]}****{key[-4:]}"]


def escaped(key):
    return "".join(f"\\u{ord(char):04x}" for char in key)


def in_pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def assert_clean(text):
    for key in KEYS.values():
        traces = [key[3:8], key[-5:], f"...{key[-4:]}", f"*{key[-4:]}", key[8:13], key[15:20]]
        traces += [sha(key)[:10], sha(key)[-10:], escaped(key[5:9]).replace("\\", "\\\\")]
        assert [trace for trace in traces if trace.lower() in text.lower()] == []


LEAKS = {
    "error": lambda key: error(401, f"bad key {', '.join(shown(key))}"),
    "answer": lambda key: answer("\n".join(shown(key))),
    "headers": lambda key: answer(headers={"x-key": key, "x-hash": sha(key), sha(key): "1"}),
    "cookie": lambda key: answer(headers={"set-cookie": f"s={key[::-1]}; k={key[3:12]}"}),
    "bad-header": lambda key: answer(headers={f"bad {key}": "1"}),
    "escaped": lambda key: Reply(b'{"error": {"message": "%s"}}' % escaped(key).encode(), 400),
    "in-url": lambda key: error(500, f"POST /v1?key={quote(key, safe='')} failed"),
    "page": lambda key: Reply(f"<html>{key.replace('/', '&#x2F;')}".encode(), 502),
    "stream": lambda key: Reply(events(in_pieces(key, 5))),
    "stream-wide": lambda key: Reply(events(in_pieces(key, 13))),
    "thinking": lambda key: Reply(events(in_pieces(key, 5), "reasoning_content")),
    "cut": lambda key: Reply(b" " * 63_985 + key.encode() + b" " * 200_000),
    "long-error": lambda key: error(400, "x " * 492 + key),
}


@pytest.mark.parametrize("leak", LEAKS)
def test_an_echoed_key_reaches_no_file_and_not_the_console(study, server, capsys, leak):
    server.script["a"] = after_preflight(lambda call: LEAKS[leak](call.key))
    server.script["b"] = lambda call: LEAKS[leak](call.key)
    study.config["limits"]["max_reply_mb"] = 0.1
    if study.collect():
        assert study.assay("status") == study.assay("seal", "r1") == 0
    study.judged()
    assert server.received("a")[0].key == KEYS["A_KEY"]
    assert_clean(everything_under(study.root).decode(errors="replace"))
    assert_clean("".join(capsys.readouterr()))


@pytest.mark.parametrize(
    "page",
    [
        lambda key: document({"remaining": 5, "key": key, "hash": sha(key), "owner": "Ann"}),
        lambda key: document({"remaining": 5, "unit": key}),
        lambda key: document({"success": False, "message": " ".join(shown(key))}),
    ],
)
def test_a_balance_reply_leaves_only_its_figures(study, server, capsys, page):
    study.config["checks"] = ["balance"]
    study.relays["b"]["balance"] = "sub2api"
    server.pages["b"] = lambda call: page(call.key)
    assert study.collect() == 0
    text = everything_under(study.root).decode(errors="replace") + repr(study.judged())
    assert server.reads and "Ann" not in text
    assert_clean(text + "".join(capsys.readouterr()))


def test_each_key_goes_to_its_own_endpoint_alone(study, server):
    assert study.collect() == 0
    assert {(call.name, call.key) for call in server.calls} == {
        (name, KEYS[f"{name.upper()}_KEY"]) for name in ("a", "b", "official")
    }


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_not_followed(study, server, capsys, status):
    study.config["checks"] = ["balance"]
    study.relays["a"]["balance"] = "one-api"
    with Server() as other:
        moved = Reply(b"", status, {"location": other.url("a")})
        server.script["a"] = server.pages["a"] = lambda call: moved
        assert study.collect() == 3
    assert server.reads and not other.calls and not other.reads
    assert "a redirect" in capsys.readouterr().err


def test_a_proxy_is_not_given_keys_meant_for_loopback(study, monkeypatch):
    with Server() as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("no_proxy", "")
        assert study.collect() == 0
    assert not proxy.calls


def test_a_key_that_no_header_can_carry_is_refused_unshown(study, server, capsys, monkeypatch):
    monkeypatch.setenv("A_KEY", KEYS["A_KEY"] + "\n“x”")
    assert study.collect() == 3
    said = capsys.readouterr().err
    assert "A_KEY holds" in said and not server.calls
    assert_clean(said)


@pytest.mark.parametrize("before", ["\n", "é", "\t", '"', "\\", "\\n", "key="])
def test_a_redacted_body_is_still_json(before):
    for form in shown(KEYS["A_KEY"]):
        text = json.loads(redact(json.dumps({"text": f"Paris {before}{form}."})))["text"]
        assert text.startswith("Paris") and MARK in text
        assert_clean(text)


def test_a_key_in_base64_is_removed_at_every_alignment():
    for lead in ("", "B", "Be"):
        assert redact(base64.b64encode(f"{lead}{KEYS['A_KEY']}".encode()).decode()) == MARK


def test_ordinary_answers_are_never_damaged():
    tricky = Redactor([*KEYS.values(), "sk-123456789012345678901242", "ollama", "EMPTY"])
    texts = ["**42**", "task**42**", "ask...42nd", "123456789012", "12345678", "wait... 1242"]
    texts += ["ollama run", "export KEY=sk-...", "sk-xxxxxxxx", "**1242**", "嗯……42", sha("other")]
    for table in (Path(__file__).parents[2] / "data/candidates").glob("*.csv"):
        with table.open(encoding="utf-8") as file:
            texts += [cell for row in csv.reader(file) for cell in row]
    for text in texts + [json.dumps(text) for text in texts]:
        assert tricky(text) == text and not tricky.hides_key(text)


def endpoint_with(header):
    fields = {"base_url": "https://a.example", "protocol": "chat", "concurrency": 1}
    fields |= {"model": "claude-opus-5", "key_env": "A_KEY", "prices": Prices(input=1, output=1)}
    return Endpoint(**fields, headers={header: "VALUE"} if header else {})


HONEST = json.dumps(
    {
        "model": "claude-opus-5-20260101",
        "content": "Serendipity, says Claude Code at https://github.com/a/b in application/json",
        "fallback": "claude-haiku-4-5",
        "usage": {"completion_tokens": 12345678},
    }
)


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("x-model", "claude-opus-5"),
        ("x-model-key", "claude-opus-5"),
        ("x-route", "eu=anthropic/claude-opus-5-20260101"),
        ("x-fallback", "claude-haiku-4-5"),
        ("x-title", "Claude Code"),
        ("x-project", "Serendipity"),
        ("x-account", "12345678"),
        ("accept", "application/json"),
        ("http-referer", "https://github.com/me/app"),
        ("x-api-key", "sk-claude-opus-5-Zq8vR2mXw4Lp"),
    ],
)
def test_a_header_damages_neither_its_own_relays_replies_nor_anothers(header, value):
    for endpoint in (endpoint_with(header), endpoint_with(None)):
        assert redactor_for(endpoint, KEYS | {"VALUE": value})(HONEST) == HONEST


@pytest.mark.parametrize("key", ["Serendipity", "sk-completion_tokens-20260101-Zq8vR2mXw4Lp"])
def test_one_relays_key_does_not_damage_anothers_replies(key):
    assert redactor_for(endpoint_with(None), KEYS | {"B_KEY": key})(HONEST) == HONEST


@pytest.mark.parametrize(
    ("header", "value"),
    [("x-team", "acme-prod-77"), ("x-password", "opensesame"), (None, KEYS["OFFICIAL_KEY"])],
)
def test_a_private_header_and_an_upstreams_key_are_still_removed(header, value):
    assert (
        redactor_for(endpoint_with(header), KEYS | {"VALUE": value})(f"bad {value}")
        == f"bad {MARK}"
    )


@given(st.text(), st.text(), st.sampled_from(list(KEYS.values())))
def test_a_key_is_removed_from_any_text(before, after, key):
    assert redact(before + after) == before + after
    for secret in (key, sha(key)):
        assert_clean(redact(before + secret + after))
