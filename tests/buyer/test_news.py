"""What `assay round` buys, what it says has changed, and its exit codes."""

import itertools
import shutil
from collections import Counter
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from buyer.made_up import Tables
from helpers.fixtures import server, study
from helpers.relay import answer, error
from helpers.studies import REQUESTS
from relay_assay.analyse import rounds, standing
from relay_assay.analyse.arms import ARMS
from relay_assay.analyse.standing.news import news_in
from relay_assay.campaign import monitoring
from relay_assay.campaign.buying import Spend, Unfinished
from relay_assay.campaign.collecting import collect_round
from relay_assay.commands import news
from relay_assay.commands import round as round_command
from relay_assay.errors import AssayError
from relay_assay.study.config import Round

__all__ = ["server", "study"]

ALERT = "--fail-on-new-flag"


def monitored(*days, by_hand=0):
    """A day adds its rows to the tables, and its three retests repeat it."""
    tables, names = Tables(), {}
    for number, add in enumerate(days, 1):
        name = f"r{number}" if number <= by_hand else f"202611{number:02}T060000Z"
        for retest in range(1 if number <= by_hand else 4):
            ago = 30 - number - retest / 1000
            names[f"d{ago}"] = f"{name}-retest{retest}" if retest else name
            add(tables, ago)
    frames = tables.frames()
    for frame in frames.values():
        frame["round"] = frame["round"].map(names).astype("string")
    return frames


def told(*days, by_hand=0):
    frames, study = monitored(*days, by_hand=by_hand), SimpleNamespace(name="s", root=Path())
    names = [name for name in frames[ARMS]["round"].unique() if name.endswith("Z")]
    return [" ".join(news.lines(study, news_in(frames, name, 365))) for name in names]


def cell(effect=0.3, low=None, failed=0, **found):
    def add(tables, ago):
        tables.cell("a", ago, **found)
        tables.tables["arms"][-1] |= {"first_tries": 25, "first_tries_failed": failed}
        tables.findings[-1] |= {"effect": effect, "low": low, "brief": []}

    return add


def bill(excess, usage):
    def add(tables, ago):
        cell(excess, 0.98 * excess, balance="flag")(tables, ago)
        tables.findings[-1]["high"] = 1.02 * excess
        tables.add("balance", "a", ago, usage_usd=usage)

    return add


def misses(k, official_k=0):
    def add(tables, ago):
        cell(cache="pass")(tables, ago)
        tables.add(
            "cache", "a", ago, aspect="hits", k=k, n=12, official_k=official_k, official_n=12
        )

    return add


QUIET = "Nothing changed"


@pytest.mark.parametrize(
    ("days", "said"),
    [
        (
            [cell(100, surplus="flag"), cell(105, surplus="flag"), cell(500, surplus="flag")],
            ["new flag: a, surplus", "as before: 1", "worse: a, surplus"],
        ),
        (
            [cell(tools="flag"), cell(tools="inconclusive"), cell(0, tools="pass")],
            [
                "new flag: a, tools",
                "watched in this round: a, tools",
                "now passes: a, tools",
            ],
        ),
        (
            [cell(failed=3), cell(failed=12), cell(failed=13), cell()],
            [QUIET, "48% of requests failed", QUIET, "now passes: a, failed requests"],
        ),
        ([cell(delivered=0, failed=25), cell()], ["stopped answering: a", "answers again: a"]),
        (
            [bill(0.3, 1), bill(3, 10), bill(0.8, 1)],
            ["new flag: a, balance", QUIET, "Its size was 0.3, and is now 0.8."],
        ),
        ([misses(1), misses(6, 6), misses(6)], [QUIET, QUIET, "misses the cache 50 points"]),
        (
            [cell(), cell(prices=(8, 50)), cell(prices=(8, 50))],
            [QUIET, "new price: a, m: $8 / $50, was $10 / $50", QUIET],
        ),
    ],
)
def test_every_measure_follows_the_one_rule(days, said):
    for text, expected in zip(told(*days), said, strict=True):
        assert expected in text


def test_the_flags_of_a_round_collected_by_hand_are_known():
    (said,) = told(cell(tools="flag"), cell(tools="flag"), by_hand=1)
    assert QUIET in said and "as before: 1" in said


def test_the_board_shows_a_share_that_only_the_alert_rule_has_found():
    def tested(e_value):
        def add(tables, ago):
            cell(None, dilution="pass")(tables, ago)
            tables.add("dilution", "a", ago, e_value=e_value)
            tables.add("dilution_rounds", "a", ago, e_value=e_value, crossed=False)
            tables.add("arms", "official", ago, role="official", requests=9, delivered=9)

        return add

    def open_flags(*days):
        return [row.check for row in standing.stand(monitored(*days)).rows(standing.OPEN_FLAGS)]

    assert "new flag: a, dilution · m: The last rounds" in told(tested(0.01), tested(20))[-1]
    assert open_flags(tested(0.01), tested(20)) == ["dilution"]
    assert open_flags(tested(0.01), tested(2)) == []


@pytest.fixture
def add_round(study, monkeypatch, capsys):
    """Gives the exit code, what was printed, and the rounds that were added, without the date."""
    days = itertools.count(1)
    clock = SimpleNamespace(now=lambda zone: datetime(2026, 12, next(days), tzinfo=zone))
    monkeypatch.setattr(round_command, "datetime", clock)
    study.config |= {"rounds": [], "limits": {"settle_s": 0, "retries": 0}}

    def add(*flags, cap=5):
        before = len(study.open().rounds)
        code = study.assay("round", "--max-usd", cap, *flags)
        return code, "".join(capsys.readouterr()), len(study.open().rounds) - before - 1

    return add


def test_only_an_alert_fails_and_only_when_asked(study, server, add_round):
    server.script["a"] = lambda call: answer(tokens=(330, 2))
    code, said, retests = add_round()
    assert (code, retests) == (0, 2) and "new flag: a, surplus · big: " in said
    assert {row.relay for row in study.rows(round="20261201T000000Z-retest2")} == {"a", "official"}

    shutil.rmtree(study.root / "results")
    code, said, retests = add_round(ALERT)
    assert (code, retests) == (0, 0) and QUIET in said and "as before: 1" in said

    server.script["a"] = lambda call: error(401)
    code, said, _ = add_round(ALERT)
    assert code == 2 and "stopped answering: a" in said

    study.relays["b"]["input_price"] = 12
    code, said, _ = add_round(ALERT)
    assert code == 1 and "new price: b, big: $12 / $50, was $10 / $50" in said


def test_a_relay_that_turns_half_away_alerts_although_retries_hide_it(study, server, add_round):
    study.config["limits"]["retries"] = 9
    calls = itertools.count()
    busy = error(429, headers={"retry-after": "0"})
    server.script["a"] = lambda call: busy if next(calls) % 2 else answer()
    study.relays["a"]["concurrency"] = 1
    code, said, _ = add_round(ALERT)
    assert code == 1 and "new flag: a, failed requests" in said


def test_a_retest_keeps_within_the_cap_and_is_never_bought_twice(study, server, add_round):
    server.script["a"] = lambda call: answer(tokens=(330, 2))
    study.config["monitor"] = {"retests": 0}
    code, said, retests = add_round(ALERT)
    assert (code, retests) == (0, 0) and "not yet confirmed: a, surplus" in said

    def retest(cap):
        before = len(server.calls)
        found = monitoring.retested_news(study.open(), "20261201T000000Z", Spend(cap))
        return len(found.alerts), len(server.calls) > before

    study.config["monitor"] = {"retests": 1}
    assert [retest(0.001), retest(5), retest(5)] == [(0, False), (0, True), (0, False)]
    study.config["monitor"] = {}
    assert [retest(5), retest(5)] == [(1, True), (1, False)]


def test_a_retest_that_fails_loses_no_news(study, server, add_round, monkeypatch):
    def refuse(*given):
        raise AssayError("another run is collecting")

    monkeypatch.setattr(monitoring, "collect_and_seal", refuse)
    server.script["a"] = lambda call: answer(tokens=(330, 2))
    code, said, _ = add_round(ALERT)
    assert code == 0 and "retest1 was not collected" in said and "not yet confirmed: a" in said


def test_a_round_with_no_room_to_send_anything_has_no_news(add_round):
    assert add_round(ALERT, cap=1e-9)[::2] == (2, 0)


def test_a_retest_that_was_left_open_can_be_finished(study, server):
    study.config |= {"rounds": [], "checks": ["surplus", "text"]}
    retest = Round(name="20261201T000000Z-retest1", checks=["surplus"], relays=["a"])
    calls = itertools.count()
    server.script["a"] = lambda call: answer() if next(calls) < 4 else error(401)
    with pytest.raises(Unfinished):
        collect_round(study.open(), retest, Spend(5))
    server.script["a"] = lambda call: answer()
    assert not study.collect(round=retest.name)
    rows = study.rows(round=retest.name)
    assert Counter(row.relay for row in rows) == {"a": REQUESTS, "official": REQUESTS}


def test_a_round_asks_less_and_learns_from_the_official_replies_before_it(study, server, add_round):
    study.relays.pop("b")
    study.config |= {"checks": ["dilution"], "dilution": {"sequential": True}}
    study.config["monitor"] = {"requests": 8}
    for _ in range(3):
        add_round()
    plans = [next(study.journal(entry.name).plans()) for entry in study.open().rounds]
    known = [plan["context"]["big"]["waves"]["known"] for plan in plans]
    assert [{arm: len(own) for arm, own in each.items()} for each in known] == [
        {},
        {"official/big/chat": 8},
        {"official/big/chat": 16},
    ]


def test_expensive_checks_take_turns(study):
    study.config |= {
        "checks": ["surplus", "tools", "cache"],
        "monitor": {"every": {"tools": 2, "cache": 3}},
    }
    due = []
    for day in range(1, 6):
        name = f"2026120{day}T000000Z"
        due.append(monitoring.scheduled(study.open(), name).checks[1:])
        study.open().journals.mkdir(parents=True, exist_ok=True)
        for begun in (name, f"{name}-retest1"):
            study.journal(begun).open_path.touch()
    assert due == [["tools"], ["cache"], ["tools"], [], ["tools", "cache"]]
    study.config["monitor"] = {"every": {"cahce": 7}}
    with pytest.raises(AssayError, match="'cahce' is not one of"):
        study.open()


@pytest.mark.parametrize(("flags", "code"), [((), 0), ((ALERT,), 3)])
def test_a_round_that_cannot_be_judged(add_round, monkeypatch, flags, code):
    monkeypatch.setattr(rounds, "judge", lambda data: 1 / 0)
    found, said, _ = add_round(*flags)
    assert found == code and "sealed, but was not judged" in said
