"""How the collector treats an arm that may cost more than it shows, and one that turns it away."""

import json
import re
import threading
import time

import pytest

from helpers.relay import (
    Reply,
    after_preflight,
    answer,
    document,
    error,
    events,
    keeping_the_cap,
)
from helpers.studies import REQUESTS
from relay_assay.collect import worker
from relay_assay.collect.responses import read_journal
from relay_assay.wire.balances import READERS

TOO_SMALL = error(400, "`max_tokens` must be greater than `thinking.budget_tokens`")


def spent(capsys):
    return float(re.findall(r"\$(\S+) spent", capsys.readouterr().err)[-1])


@pytest.mark.parametrize(
    ("reply", "at_once"),
    [
        (answer("1, 2,", (30, 32), finish="length"), 4),
        (answer("1, 2,", None, finish="length"), 4),
        (TOO_SMALL, 4),
        (answer("1, 2, 100", (30, 300)), 1),
        (answer("1, 2,", (30, 632), finish="length"), 1),
        (answer("No."), 1),
    ],
    ids=["kept", "kept-no-usage", "refused", "ignored", "thinks-outside", "not-shown"],
)
def test_only_an_arm_that_keeps_the_output_cap_runs_in_parallel(study, server, reply, at_once):
    def when_full(call):
        while server.peak["a"] < at_once and time.monotonic() < call.at + 5:
            time.sleep(0.005)
        time.sleep(0.02)
        return answer()

    server.script = dict.fromkeys(("b", "official"), keeping_the_cap())
    server.script["a"] = lambda call: reply if call.cap_test else after_preflight(when_full)(call)
    assert study.collect(max_usd=2) == 0
    assert server.peak["a"] == at_once
    assert sum(call.cap_test for call in server.calls) == 3
    assert all(row.delivered for row in read_journal(study.journal()).responses)


def test_under_a_loose_cap_the_output_cap_is_not_tested(study, server):
    assert study.collect(max_usd=1000) == 0
    assert len(server.calls) == 3 * (1 + REQUESTS)


@pytest.mark.parametrize("field", ["content", "reasoning_content"])
def test_without_usage_what_was_received_is_counted(study, server, capsys, field):
    message = {"content": "4", field: "猫" * 10_000}
    long = document({"choices": [{"message": message, "finish_reason": "stop"}]})
    server.script["a"] = lambda call: long if call.number == 1 + REQUESTS else answer()
    study.relays["a"]["concurrency"] = 1
    assert study.collect(max_usd=1000) == 0
    assert spent(capsys) == pytest.approx(10_000 * 50 / 1e6, abs=0.03)


@pytest.mark.parametrize(("trusted", "sent"), [(True, REQUESTS), (False, 1)])
def test_a_cut_stream_is_bounded_only_by_an_output_cap_that_is_kept(
    study, server, capsys, trusted, sent
):
    cut = after_preflight(lambda call: Reply(events(["4"])[:1]))
    server.script["b"] = keeping_the_cap()
    server.script["a"] = keeping_the_cap(cut) if trusted else cut
    study.collect(max_usd=2)
    assert [len(server.received(name)) for name in ("a", "b")] == [sent, REQUESTS]
    assert ("billed at any length" in capsys.readouterr().err) != trusted


@pytest.mark.parametrize(
    ("reply", "figure"),
    [
        (answer(tokens=(30, 5_000_000)), "5,000,000 output tokens"),
        (answer(cost=1e6), "$1,000,000.00"),
    ],
)
def test_an_absurd_figure_is_named_even_in_the_last_reply(study, server, capsys, reply, figure):
    server.script["a"] = lambda call: reply if call.number == 1 + REQUESTS else answer()
    assert study.collect(max_usd=1000) == 0
    assert re.search(
        rf"a \(big, chat\): it reported .*{re.escape(figure)}", capsys.readouterr().err
    )


def test_a_cap_that_one_relay_used_up_names_it_to_the_others(study, server):
    server.script["a"] = lambda call: answer(tokens=(900_000, 2))
    assert study.collect(max_usd=5) == 3
    assert "of which a has taken $9.00" in read_journal(study.journal()).stopped["b/big/chat"]


def test_other_traffic_on_the_key_is_not_taken_for_a_fee_on_every_request(study, server):
    def balance(call):
        own = sum(0.0004 for c in server.calls if c.name == "a" and c.reply)
        return document({"remaining": 50 - own - (0.1 if own else 0)})

    study.relays["a"] |= {"balance": "sub2api", "concurrency": 1}
    server.pages["a"] = balance
    assert study.collect(max_usd=0.5) == 0


def test_new_api_is_read_by_the_figure_that_its_cache_keeps_current():
    def body(unlimited):
        data = {"total_used": 500_000, "total_available": 1_000_000, "unlimited_quota": unlimited}
        return json.dumps({"data": data}).encode()

    reader = READERS["new-api"]
    limited, unlimited = reader.current(body(False)), reader.current(body(True))
    assert (limited.spent, limited.remaining, reader.wait_after(limited)) == (None, 2, 6)
    assert (unlimited.spent, unlimited.remaining, reader.wait_after(unlimited)) == (1, None, 66)


@pytest.mark.parametrize("counts_refusals", [False, True])
@pytest.mark.parametrize("headers", [{}, {"retry-after": "0"}])
def test_three_requests_a_minute_slow_a_run_and_do_not_end_it(
    study, server, counts_refusals, headers
):
    minute, taken, lock = 120 * worker.FIRST_WAIT_S, [], threading.Lock()

    def limited(call):
        with lock:
            full = sum(at > call.at - minute for at in taken) >= 3
            if counts_refusals or not full:
                taken.append(call.at)
        return error(429, "Too many requests", headers) if full else answer()

    server.script["a"] = limited
    assert study.collect() == 0
    assert [row.outcome for row in study.rows("a")] == ["answer"] * REQUESTS


def test_a_rate_limit_that_never_lifts_ends_the_arm(study, server, capsys):
    server.script["a"] = after_preflight(lambda call: error(429))
    assert study.collect() == 3
    assert "it stays rate-limited" in capsys.readouterr().err


@pytest.mark.parametrize("served", [0, 3])
@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        (error(429, "本周额度已用完，将于 2027-01-04 重置"), "quota", "2027-01-04"),
        (error(200, "Weekly limit exhausted, reset at 2027-01-04"), "quota", "2027-01-04"),
        (document({"base_resp": {"status_code": 1008}}), "quota", "out of money"),
        (error(503, "this group only allows Claude Code clients"), "client_only", "one client"),
    ],
)
def test_a_spent_plan_or_a_relay_for_one_client_stops_at_once_and_is_free(
    study, server, capsys, served, reply, kind, words
):
    server.script["a"] = lambda call: reply if call.number > served else answer()
    study.relays["a"]["concurrency"] = 1
    assert study.collect() == 3
    collected = read_journal(study.journal())
    assert collected.stop_kinds == {"a/big/chat": kind} and words in collected.stopped["a/big/chat"]
    assert sum(call.name == "a" for call in server.calls) == served + 1
    assert spent(capsys) == pytest.approx((18 + served) * 0.0004)


def test_a_round_resumes_at_its_own_prices_when_the_hours_have_changed(study, server):
    server.script["official"] = lambda call: error(402) if call.number > 3 else answer()
    assert study.collect() == 3
    del server.script["official"]
    study.config["models"]["big"] |= {"input_price": 20, "output_price": 100}
    assert study.collect() == 0
    assert [row.cost_usd for row in study.rows("official")] == [pytest.approx(0.0004)] * REQUESTS
