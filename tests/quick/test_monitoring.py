"""From `assay compare` to an alert, by the line that it prints for cron."""

import itertools
import re
import shlex
import subprocess
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from helpers.fixtures import server
from helpers.relay import Reply, Server, answer, error
from helpers.studies import everything_under
from quick.test_providers import PRICES, cc_switch, claude
from relay_assay.cli import main
from relay_assay.collect.keys import provide_key, read_keys
from relay_assay.commands import notify
from relay_assay.commands import round as round_command
from relay_assay.errors import AssayError
from relay_assay.quick import cron
from relay_assay.study.relays import Relay

__all__ = ["server"]
FILE = Path("my providers.db")
TOKEN = "hook-token-5512"


def providers(**entries):
    FILE.unlink(missing_ok=True)
    cc_switch(FILE, *((name, "claude", claude(*entry)) for name, entry in entries.items()))


@pytest.fixture
def hook(server):
    """The Apprise URL of a loopback service."""
    return server.url("hook").replace("http", "json", 1) + f"/{TOKEN}"


def told(server):
    return [call.body["message"] for call in server.calls if call.name == "hook"]


@pytest.fixture
def compare(server, hook, monkeypatch, capsys):
    """Compares, and gives the screen and a function that does what cron would do the next day."""
    days = (datetime.now(UTC) + timedelta(days=n) for n in itertools.count(1))
    monkeypatch.setattr(round_command, "datetime", SimpleNamespace(now=lambda zone: next(days)))

    def run(official, *checks):
        words = ["compare", str(FILE), "--model", "big", *PRICES, "--protocol", "chat"]
        words += ["--official", official, "--official-key-env", "OFFICIAL_KEY"]
        main([*map(str, words), "--checks", *checks, "--output", "out", "--max-usd", "9"])
        screen = capsys.readouterr().out
        line = shlex.split(re.search(r"\d+ \d+ \* \* \* (.*) >> ", screen)[1])

        def next_day():
            """The exit code, what was printed, and the notifications that were tried."""
            before = len(told(server))
            with monkeypatch.context() as patch:
                patch.chdir("/")
                patch.setattr("relay_assay.collect.keys._provided", {})
                code = main([*line[line.index("round") :], "--notify", hook])
            return code, "".join(capsys.readouterr()), told(server)[before:]

        return screen, next_day

    return run


def test_an_alert_comes_on_the_day_that_a_swap_begins_and_on_no_other(lab, server, compare):
    upstream = {"acme": "honest"}

    def forward(call):
        turn = {"x-lab-turn": call.headers["x-lab-turn"], "authorization": "Bearer any"}
        url = f"{lab}/{upstream['acme']}/v1/chat/completions"
        reply = client.post(url, json=call.body, headers=turn)
        return Reply(reply.content, reply.status_code, {"content-type": "application/json"})

    server.script["acme"] = forward
    providers(cheat=(f"{lab}/swapped", "sk-secret-1"), acme=(server.url("acme"), "sk-secret-2"))
    with httpx.Client(trust_env=False) as client:
        screen, next_day = compare(f"{lab}/official", "dilution")
        assert re.findall(r"^\d +(\w+)", screen, re.MULTILINE) == ["acme", "cheat"]
        assert "\n  OFFICIAL_KEY=...\n" in screen and "KEY_ACME" not in screen
        board = Path("out/results/check/board.html")
        first_board = board.read_bytes()

        before = next_day()
        upstream["acme"] = "swapped"
        first, after = next_day(), next_day()
    for (code, _, sent), alerts in zip((before, first, after), (0, 1, 0), strict=True):
        assert (code, len(sent)) == (0, alerts)
    assert "new flag: acme, dilution" in first[2][0] and "cheat" not in first[2][0]
    assert board.read_bytes() != first_board

    stored = everything_under(Path("out"))
    assert b"sk-secret" not in stored and TOKEN.encode() not in stored and TOKEN not in first[1]
    Path("out/data/check/private/key_files.json").unlink()
    assert FILE.name.encode() not in everything_under(Path("out"))


def test_a_key_follows_its_file_but_never_to_another_host(server, compare):
    def keys(of, name):
        return {call.key for call in of.calls if call.name == name}

    own = {name: (server.url(name), f"sk-secret-{name}") for name in "abc"}
    providers(**own)
    _, next_day = compare(server.url("official"), "surplus")
    server.calls.clear()
    with Server() as other:
        # One key is rotated, one entry moves in the file, and one in the study's own table.
        providers(a=(own["a"][0], "sk-new-a"), b=(other.url("b"), "sk-new-b"), c=own["c"])
        table = Path("out/config/check/relays.csv")
        table.write_text(table.read_text().replace(own["c"][0], other.url("c")))
        code, said, (sent,) = next_day()
        assert (other.calls, other.reads) == ([], [])
    assert [keys(server, name) for name in "abc"] == [{"sk-new-a"}, set(), set()]
    assert code == 2 and "b was left out" in sent and "c was left out" in said
    assert next_day()[::2] == (2, [])

    FILE.unlink()
    (code, said, (sent,)), again = next_day(), next_day()
    assert (code, again[::2]) == (3, (3, [])) and "No round was collected" in sent


def test_a_provided_key_is_refused_for_any_other_origin():
    def key_for(url):
        cells = {"relay": "a", "target": "m", "protocol": "chat", "model": "m", "request_price": 1}
        return read_keys([Relay(**cells, base_url=url, key_env="KEY_BOUND").endpoint])

    provide_key("KEY_BOUND", "sk-1", "https://A.example:443/v1")
    assert key_for("https://a.example/x") == {"KEY_BOUND": "sk-1"}
    for url in ("http://a.example", "https://a.example:8443", "https://a.example.org"):
        with pytest.raises(AssayError, match=r"is for https://a\.example, not"):
            key_for(url)


def test_an_alert_that_could_not_be_sent_goes_with_the_next_round(server, compare):
    providers(a=(server.url("a"), "sk-secret-a"))
    _, next_day = compare(server.url("official"), "surplus")
    server.script |= {"a": lambda call: answer(tokens=(330, 2)), "hook": lambda call: error(500)}
    code, said, _ = next_day()
    assert code == 3 and "could not be sent" in said and TOKEN not in said

    server.script |= {"hook": lambda call: answer(), "official": lambda call: error(401)}
    _, _, (sent,) = next_day()
    assert "new flag: a, surplus" in sent and "official API answered nothing" in sent
    assert next_day()[2] == []


def test_a_url_that_cannot_be_read_is_refused_first_and_not_shown(monkeypatch, capsys):
    monkeypatch.setenv("ASSAY_NOTIFY", f"nosuch://{TOKEN}")
    assert main(["round", "check", "--max-usd", "1"]) == 3
    said = capsys.readouterr().err
    assert "Apprise cannot read" in said and TOKEN not in said


@pytest.mark.parametrize(("form", "markup"), [("html", "<b>"), ("markdown", "[x](")])
def test_a_relays_text_stays_text_and_a_long_message_is_cut(server, hook, form, markup):
    notifier = notify.Notifier(f"{hook}?format={form}", Path("data/s"))
    notifier.expect("r")
    line = "<b>a</b> [x](https://a.example) @everyone \x1b[2J"
    notifier.deliver(lambda round: [line, *["z" * 5000] * 50], [])
    (sent,) = told(server)
    assert not [part for part in (markup, "@", "https://", "\x1b") if part in sent]
    assert "everyone" in sent and "more" in sent and len(sent) < 2000


@pytest.mark.parametrize("halves_backslashes", [False, True])
def test_the_line_survives_cron_and_the_shell(monkeypatch, tmp_path, halves_backslashes):
    monkeypatch.setattr(cron, "_program", lambda: ["printf", "%s|"])
    words = ["100%", "a\\%b\\\\c\\", "it's $HOME `id` #", "中转"]
    line = cron.daily_line(words, tmp_path / "my %d.log", time(6, 5))
    assert line.startswith("5 6 * * * ") and not re.search(r"(?<!\\)%", line)
    escape = r"\\([%\\])" if halves_backslashes else r"\\(%)"
    subprocess.run(["sh", "-c", re.sub(escape, r"\1", line.split("* ")[-1])], check=True)
    assert (tmp_path / "my %d.log").read_text().split("|")[:-1] == words
    assert cron.daily_line(["two\nlines"], tmp_path, time()) is None
