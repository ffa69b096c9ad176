"""Peers are sent the sequential test's batches together."""

from datetime import datetime, timedelta

import pytest

from builders import REQUEST, by_relay, detail, round_of, row
from helpers.relay import after_preflight, answer, error, keeping_the_cap, slowly
from relay_assay.checks import dilution
from relay_assay.checks.dilution import peers
from relay_assay.collect.responses import read_journal
from relay_assay.questions.pick_lists import list_candidate
from relay_assay.questions.sequence import Waves


def listed(word):
    return "\n".join(f"{number}. {word}" for number in range(1, 13))


@pytest.fixture
def market(study):
    study.relays = {name: study.relay(name) for name in "abcd"}
    study.config |= {"checks": ["dilution", "surplus"], "dilution": {"requests": 20}}
    study.config["targets"] = {"big": {"official": False, "compare": "peers"}}
    return study


def statuses(study):
    return [f["status"][0] for f in study.judged()["findings"] if f["check"] == "dilution"]


def test_a_change_in_the_model_does_not_single_out_the_slowest(market, server):
    lists = []

    def model(call):
        lists.extend([call.name] if "numbered list" in call.prompt else [])
        # Left to themselves, the three fast relays would have sent 60 lists before the slow one.
        return answer(listed("teal" if len(lists) < 45 else "mauve"))

    server.script |= dict.fromkeys("abc", model) | {"d": slowly(0.05, model)}
    assert market.collect() == 0
    assert sorted(lists[:32]) == sorted("abcd" * 8) and len(lists) == 80
    assert statuses(market) == list("pppp")


def test_a_dead_peer_holds_nobody_up_and_is_not_compared_when_it_returns(market, server):
    server.script |= dict.fromkeys("ab", lambda call: answer(listed("teal")))
    server.script["c"] = lambda call: answer(listed("mauve"))
    server.script["d"] = after_preflight(lambda call: error(401))
    assert market.collect() == 3
    server.script["d"] = lambda call: answer(listed("pink"))
    assert market.collect() == 0
    assert sorted(statuses(market)) == list("fipp")
    assert [sum(r.workload == "dilution" for r in market.rows(n)) for n in "ad"] == [20, 0]


def test_a_peer_that_paused_at_its_share_of_the_cap_catches_up(market, server):
    server.script |= dict.fromkeys("abc", keeping_the_cap(lambda call: answer(listed("teal"))))
    # It needs $0.60 of the $1, and has used its quarter soon after the lists begin.
    server.script["d"] = keeping_the_cap(lambda call: answer(listed("teal"), (2000, 2)))
    assert market.collect(max_usd=1) == 0
    assert read_journal(market.journal()).resumed == {"d/big/chat"}
    assert statuses(market) == list("pppp")


@pytest.mark.parametrize(("seconds", "asked"), [(60, "abc"), (90, "ab")])
def test_a_peer_that_keeps_the_others_waiting_is_left_behind(seconds, asked):
    """The first batch takes two relays 8 s. The third takes 8 or 12 minutes."""
    question, start = list_candidate(), datetime(2026, 12, 1)
    design = Waves(version=2, questions=[question], request=REQUEST, budget=200)
    rows = [
        row(name, f"{question.id}/0", listed("teal"), workload="dilution", trial=n + 1)._replace(
            sent_at=(start + timedelta(seconds=n * each)).isoformat(), seconds=each
        )
        for name, each in {"a": 1, "b": 1, "c": seconds}.items()
        for n in range(8)
    ]
    data = round_of(rows, context={"against_peers": True, "waves": design})
    assert "".join(wanted.arm[0] for wanted in peers.wanted(data)) == asked
    assert ("so slow" in detail(by_relay(dilution.judge(data))["c"])) == ("c" not in asked)
