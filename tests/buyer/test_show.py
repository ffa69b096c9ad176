"""From a request id to its exchange, and from that to the same request again."""

import json
import subprocess
from dataclasses import replace
from importlib.metadata import version

import pytest

from helpers.fixtures import server, study
from helpers.relay import after_preflight, answer
from helpers.studies import KEYS
from relay_assay.analyse import flow
from relay_assay.campaign.studies import open_study
from relay_assay.cli import main
from relay_assay.collect.keys import WRONG_KEY
from relay_assay.present.curl import Sent
from relay_assay.study.endpoints import Endpoint
from relay_assay.study.prices import Prices

__all__ = ["server", "study"]

HOSTILE = "it's $(touch planted) `touch planted`\nJSON\ntouch planted\r\x1b[2J\u202e 中文 \\"


def shell(script, folder):
    subprocess.run(["sh"], input=script.encode(), cwd=folder, check=True, capture_output=True)
    assert not (folder / "planted").exists()


def test_all_that_is_shown_is_text_and_its_command_sends_the_same_request(study, server, capsys):
    study.with_bank(1, 1)
    (study.root / "questions.csv").write_text(
        "id,category,prompt,answer,match\nq,sums,What's $(touch planted) 中文?,4,exact\n"
    )
    server.script["a"] = after_preflight(lambda call: answer(HOSTILE, (77, 2)))
    assert study.collect() == 0
    (row,), (first,) = study.rows("a"), server.received("a")
    capsys.readouterr()
    assert study.assay("show", row.request_id) == 0
    shown = capsys.readouterr().out
    assert "Tokens: 77 in" in shown and "Tokens: 30 in" in shown and "# | 4\n" in shown
    assert "# | touch planted\\r\\x1b[2J\\u202e 中文" in shown
    assert shown.replace("\n", "").isprintable() and KEYS["A_KEY"] not in shown

    shell(shown, study.root)
    _, again = server.received("a")
    assert (again.path, again.body, again.key) == (first.path, first.body, KEYS["A_KEY"])

    assert study.assay("show", "q000") == 3
    assert "holds no reply to a request 'q000'" in capsys.readouterr().err


def test_a_relays_flags_are_shown_with_commands_for_it_and_for_the_official_api(
    study, server, capsys
):
    study.config["checks"] = ["cache"]

    def caching(call):
        is_repeat = [each.body for each in server.calls if each.name == call.name].count(
            call.body
        ) > 1
        reply = answer(f"words {call.number}", (2000, 2))
        document = json.loads(reply.body)
        read = 1920 if is_repeat and call.name == "official" else 0
        document["usage"]["prompt_tokens_details"] = {"cached_tokens": read}
        return replace(reply, body=json.dumps(document).encode())

    server.script["a"] = server.script["official"] = caching
    assert study.collect() == 0
    assert study.assay("show", "a") == 3
    assert "no round of it has been analysed" in capsys.readouterr().err
    flow.renew(open_study(study.root, study.name), "judge")

    for name, flags in (("a", []), ("official", ["--official"])):
        assert study.assay("show", "A", *flags) == 0
        shown, before = capsys.readouterr().out, len(server.calls)
        assert "Send it twice" in shown and "⟦0⟧" in shown and "⟦1,920⟧" in shown
        shell(shown, study.root)
        first, second = server.calls[before:]
        assert first.name == second.name == name and first.body == second.body

    assert study.assay("show", "a", "--lang", "zh") == 0
    assert "发送两次" in capsys.readouterr().out
    for wrong in (["--round", "r9"], ["--check", "cash"]):
        assert study.assay("show", "a", *wrong) == 3
        assert repr(wrong[1]) in capsys.readouterr().err


@pytest.mark.parametrize(("wrong", "key"), [(False, KEYS["A_KEY"]), (True, WRONG_KEY)])
def test_a_command_carries_a_long_body_and_every_secret_header(
    study, server, monkeypatch, wrong, key
):
    monkeypatch.setenv("API_KEY", KEYS["A_KEY"])
    monkeypatch.setenv("X_TEAM", "Basic $(touch planted)")
    endpoint = Endpoint(
        **{"base_url": "", "protocol": "chat", "model": "m", "key_env": "OURS", "concurrency": 1},
        prices=Prices(input=1, output=1),
        headers={"X-Team": "OUR_TEAM"},
    )
    body = {"messages": [{"content": HOSTILE * 3000 + "\U000e0041"}]}
    url = f"{server.url('a')}?a=[1]&b='$x"
    command = Sent(url, {"x-plain": "it's $x"}, json.dumps(body), endpoint, wrong).curl()
    assert "OUR" not in command and command.replace("\n", "").isprintable()
    shell(command, study.root)
    (call,) = server.calls
    assert url.endswith(call.path) and (call.body, call.key) == (body, key)
    assert (call.headers["x-plain"], call.headers["x-team"]) == (
        "it's $x",
        "Basic $(touch planted)",
    )


def test_the_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"assay {version('relay-assay')}\n"
