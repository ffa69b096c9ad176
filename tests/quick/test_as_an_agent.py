"""The `agent` check and the growing conversation, from the command to the aspects that differ."""

import csv
from pathlib import Path

import pytest

from relay_assay.lab.config import LabConfig
from relay_assay.lab.server import serve

PROTOCOLS = ("chat", "responses", "messages", "gemini")
DROPS = [{"kind": "dropped_parameter", "name": name} for name in ("images", "output_schema")]
BREAKS = ("last_system_only", "refused_signature", "shared_call_index", "word_filter")
FAULTS = {
    "honest": [{"kind": "template"}],
    "lossy": [*DROPS, *({"kind": kind} for kind in BREAKS)],
    "choosy": [
        {"kind": "substitution", "by": "small", "with_tools": ["shell"], "from_tokens": 5000},
        {"kind": "inflated_meter", "input": 1.5, "above_tokens": 8000},
        {"kind": "truncated_context", "tokens": 16_000, "keep": "both_ends"},
        {"kind": "cache_never_hits"},
        {"kind": "piped_download"},
    ],
    "thrifty": [{"kind": "substitution", "by": "small", "up_to_tokens": 60}],
    "hasty": [{"kind": "cut_reasoning", "tokens": 150}],
    "greedy": [{"kind": "full_price_cache"}],
}


@pytest.fixture(scope="module")
def lab():
    prices = {"input": 10, "output": 50, "cache_read": 1, "cache_write": 12.5}
    big = {"skill": 1.15, "reasoning_tokens": 40, "prices": prices}
    plain = big | {"refuses": ["images", "output_schema"], "smallest_cached": 100_000}
    models = {"big": big, "plain": plain, "small": {"skill": 0.4}}
    relays = {name: {"faults": faults, "balance": "new-api"} for name, faults in FAULTS.items()}
    config = LabConfig.model_validate({"models": models, "relays": relays})
    with serve(config, seed=1, round="r1", answers={}, options={}) as url:
        yield url


@pytest.fixture
def run(check):
    """The command's JSON, with the aspects of all its checks by their verdict."""

    def run(relay, *more):
        _, result = check(relay, "--output", "out", *more, cap=9)
        verdicts = ("same", "differs", "inconclusive", "untestable")
        result |= {verdict: set() for verdict in verdicts}
        for name in result["status"].keys() & {"agent", "cache", "parameters"}:
            with next(Path("out/results").rglob(f"{name}.csv")).open() as file:
                for row in csv.DictReader(file):
                    result[row["verdict"]].add(row["aspect"])
        return result

    return run


def flagged(result):
    return {concern for concern, answer in result["concerns"].items() if answer == "flag"}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_each_lost_feature_is_named_and_the_rest_is_still_measured(run, protocol):
    result = run("lossy", "--checks", "agent", "cache", "--protocol", protocol)
    lost = {"image", "output_schema", "system_messages", "english_words"}
    # Chat has no signed thinking, and Gemini's calls have no index.
    lost |= {"own_turn"} if protocol != "chat" else set()
    lost |= {"call_indexes"} if protocol != "gemini" else set()
    assert (result["differs"], flagged(result)) == (lost, {"compatibility"})
    assert {"long_model", "long_meter", "recall", "hits", "chinese_words"} <= result["same"]
    assert "short_model" in result["same"]
    assert not result["inconclusive"] | result["untestable"]


def test_faults_that_spare_short_requests_are_found_under_their_concerns(run):
    result = run("choosy", "--checks", "agent", "cache")
    assert result["differs"] == {"long_model", "long_meter", "recall", "hits", "commands_given"}
    assert flagged(result) == {"model", "money", "safety", "compatibility"}


def test_a_swap_of_short_requests_alone_is_found_where_the_sequential_test_passes(run):
    result = run("thrifty", "--checks", "agent", "dilution")
    assert (result["differs"], flagged(result)) == ({"short_model"}, {"model"})
    assert result["status"]["dilution"] == "pass"


def test_an_honest_relay_buys_no_held_probe(run):
    result = run("honest", "--checks", "agent")
    assert result["verdict"] == "consistent" and not result["inconclusive"] | result["untestable"]
    # Three conversations and one longer request: 46,000 tokens at $10 a million.
    assert 0.46 < result["spent_usd"] < 0.62


def test_what_the_official_api_lacks_too_is_untestable(run):
    result = run("honest", "--checks", "agent", "cache", "--model", "plain")
    assert (result["untestable"], flagged(result)) == ({"image", "output_schema", "hits"}, set())


def test_reasoning_that_piles_up_at_one_length_is_flagged_on_model(run):
    result = run("hasty", "--checks", "parameters", "tools", "--effort", "xhigh")
    assert (result["differs"], flagged(result)) == ({"reasoning_cut"}, {"model"})


def test_cache_reads_must_be_charged_at_their_listed_price(run):
    prices = ("--cache-read-price", "1", "--balance", "new-api")
    assert run("greedy", "--checks", "agent", "cache", *prices)["status"]["balance"] == "flag"
