"""Nothing is lost, and nothing is sent twice, whatever ends a run."""

import dataclasses
import errno
import os
import random
import signal
import threading
import time
from collections import Counter

import pytest

from helpers.relay import after_preflight, answer, error, slowly
from helpers.studies import REQUESTS
from relay_assay import cli
from relay_assay.checks import surplus
from relay_assay.collect import evidence, journal
from relay_assay.collect.plan import Probe
from relay_assay.wire.types import Request

NAMES = ("a", "b", "official")


@pytest.fixture
def numbered(server, monkeypatch):
    """Every request differs, and is answered with its own prompt, so each can be followed."""
    probes = [
        Probe(workload="w", item=str(n), request=Request(prompt=str(n), max_output_tokens=9))
        for n in range(40)
    ]
    monkeypatch.setattr(
        surplus, "CHECK", dataclasses.replace(surplus.CHECK, probes=lambda s: probes)
    )
    server.script = dict.fromkeys(NAMES, slowly(0.005, lambda call: answer(call.prompt)))


def received(server):
    return Counter((call.name, call.prompt) for call in server.received())


def stored(study):
    return Counter((row.relay, row.text) for row in study.rows() if row.delivered)


EVERYTHING = Counter((name, str(n)) for name in NAMES for n in range(40))


def in_child(study):
    """A fork spares the test an interpreter's start."""
    words = study.words("collect", "r1", "--max-usd", 100)
    if pid := os.fork():
        return pid
    try:
        cli.main(words)
    finally:
        os._exit(0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_sigkill_at_random_moments(study, server, numbered):
    rng, kills = random.Random(1), 0
    study.assay("quote")  # so that the children have nothing to import
    while not study.journal().sealed_path.exists():
        goal, pid = len(server.calls) + rng.choice([0, 1, 5, 15, 30]), in_child(study)
        while len(server.calls) < goal and not study.journal().sealed_path.exists():
            time.sleep(0.001)
        time.sleep(rng.random() * 0.02)
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        kills += 1
    assert kills > 3 and study.collect() == 0
    assert max(received(server).values()) == 1
    # Each request has one row: its reply, or a note that it was in flight at a kill.
    assert Counter((row.relay, row.item) for row in study.rows()) == EVERYTHING
    lost = [row for row in study.rows() if not row.delivered]
    assert {row.error_kind for row in lost} == {"lost"} and len(lost) <= 12 * kills
    assert stored(study) <= received(server)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_lets_the_replies_in_flight_land(study, server, numbered, capsys, number):
    def interrupt(call):
        if call.number == 10:
            os.kill(os.getpid(), number)
            time.sleep(0.05)
        return answer(call.prompt)

    server.script["a"] = interrupt
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    assert study.collect() == 3
    signal.signal(signal.SIGHUP, before)
    assert "it was interrupted" in capsys.readouterr().err
    assert stored(study) == received(server) < EVERYTHING
    assert study.collect() == 0
    assert stored(study) == received(server) == EVERYTHING


def test_ctrl_c_during_the_last_request_of_the_bank_buys_no_round(study, server):
    def interrupt(call):
        if call.number == 1 + 4 * 3:
            time.sleep(0.3)
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.05)
        return answer()

    server.script["official"] = interrupt
    assert study.with_bank(4, 4).collect() == 3
    assert not server.received("a")


@pytest.mark.parametrize("room", [500, 15_000, 40_000])
def test_a_full_disk_loses_no_reply(study, server, numbered, capsys, monkeypatch, room):
    write, path = os.write, study.journal().open_path

    def until_full(descriptor, data):
        if not (path.exists() and os.path.samestat(os.fstat(descriptor), path.stat())):
            return write(descriptor, data)
        used = sum(file.stat().st_size for file in path.parent.iterdir())
        if (free := journal.RESERVE_BYTES + room - used) <= 0:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(descriptor, data[:free])

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", until_full)
        assert study.collect() == 3
    assert "No space left" in capsys.readouterr().err
    assert stored(study) == received(server) < EVERYTHING
    assert study.collect() == 0
    assert stored(study) == received(server) == EVERYTHING


def test_an_error_in_one_lane_lets_the_other_replies_land(study, server, numbered, monkeypatch):
    read = evidence.read_safely

    def faulty(raw, *rest):
        if b"boom" in raw.body:
            raise RuntimeError
        return read(raw, *rest)

    monkeypatch.setattr(evidence, "read_safely", faulty)
    server.script = dict.fromkeys(NAMES, after_preflight(slowly(0.2, lambda c: answer(c.prompt))))
    server.script["a"] = after_preflight(slowly(0.05, lambda call: answer("boom")))
    with pytest.raises(RuntimeError):
        study.collect()
    assert stored(study) == Counter(key for key in received(server) if key[0] != "a") != Counter()


@pytest.mark.parametrize(("cut", "lost"), [(1, 0), (2, 1), (100, 1)])
def test_a_torn_last_line(study, server, cut, lost):
    server.script["b"] = lambda call: error(401)
    assert study.collect() == 3
    path = study.journal().open_path
    path.write_bytes(path.read_bytes()[:-cut])
    del server.script["b"]
    assert study.assay("status") == study.collect() == 0
    assert len(server.received()) == len(study.rows()) == 3 * REQUESTS
    assert sum(row.error_kind == "lost" for row in study.rows()) == lost


def test_a_damaged_line_is_an_error_and_nothing_is_sent(study, server, capsys):
    server.script["b"] = lambda call: error(401)
    assert study.collect() == 3
    path, sent = study.journal().open_path, len(server.calls)
    path.write_bytes(path.read_bytes().replace(b'{"type":"sent"', b"{", 1))
    assert study.collect() == 3
    assert "r1.jsonl, line" in capsys.readouterr().err and len(server.calls) == sent


def test_a_crash_while_sealing_leaves_the_round_to_be_sealed_again(study, server):
    server.script["b"] = lambda call: error(401)
    assert study.collect() == 3
    study.journal().checksum_path.write_text("0" * 64)
    del study.relays["b"]
    assert study.collect() == 0
    assert study.journal().checksum() and len(server.received()) == 2 * REQUESTS


def test_two_runs_at_once_do_not_both_buy(study, server, capsys):
    words, codes = study.words("collect", "r1", "--max-usd", 100), []

    def second_run(call):
        if call.number == 3:
            codes.append(cli.main(words))
        return answer()

    server.script["a"] = second_run
    first = threading.Thread(target=lambda: codes.append(cli.main(words)))
    first.start()
    first.join()
    assert codes == [3, 0] and "another run is collecting" in capsys.readouterr().err
    assert len(server.received()) == 3 * REQUESTS


def test_a_timestamped_round_seals_a_dead_relay_and_what_a_crash_left(study, server):
    study.config["rounds"] = []
    server.script["b"] = lambda call: error(401)
    journal.Writer(study.journal("20200101T000000Z")).close()
    assert study.assay("round", "--max-usd", 1) == 2
    entry, *retests = study.open().rounds
    assert [each.name for each in retests] == [f"{entry.name}-retest{n}" for n in (1, 2)]
    # A retest is of the dead relay and the official API alone.
    assert study.journal(entry.name).checksum() and len(server.received()) == (2 + 2) * REQUESTS
    study.journal(entry.name).sealed_path.unlink()
    assert study.assay("status") == 3
