import json
from collections import Counter

import pytest

from lab.market import ANSWERS, COLOURS, OPTIONS, TOOLS, market


@pytest.fixture(scope="module")
def lab():
    with market({}) as client:
        yield client


def test_skill_decides_how_many_answers_are_right(lab):
    def hits(model):
        return sum(lab.text("official", q, model=model) == right for q, right in ANSWERS.items())

    assert hits("big") >= 55
    assert 5 <= hits("small") <= 30


@pytest.mark.parametrize("prompt", ["What is 7 + 100?", "Who wrote it?"])
def test_wrong_answers_are_few_and_typical(lab, prompt):
    given = {lab.text("official", prompt, model="dunce") for _ in range(20)}
    assert len(given) <= 3
    assert not any(ANSWERS[prompt] in answer for answer in given)


def test_a_weak_model_ignores_some_instructions(lab):
    said = [lab.text("official", "Reply with the word OK.", model="weak") for _ in range(40)]
    assert 10 <= said.count("OK") <= 30


def test_picks_are_peaked_and_differ_between_models(lab):
    def favourites(model):
        draws = [Counter(lab.text("official", p, model=model) for _ in range(8)) for p in OPTIONS]
        return [counts.most_common(1)[0] for counts in draws]

    big, small = favourites("big"), favourites("small")
    assert {answer for answer, _ in big} <= set(COLOURS)
    assert sum(count for _, count in big) > 0.75 * 8 * len(OPTIONS)
    assert sum(a[0] != b[0] for a, b in zip(big, small, strict=True)) >= 6


@pytest.mark.parametrize(
    ("prompt", "allowed"),
    [
        ("Pick one: oak, elm or ash. Nothing else.", {"oak", "elm", "ash"}),
        ("选一个：猫、狗或鱼。", {"猫", "狗", "鱼"}),
        ("Repeat this text exactly: 你好, a: b 🙂", {"你好, a: b 🙂"}),
        ("Count from 1 to 4.", {"1, 2, 3, 4"}),
        ("The code is K7Q2Z. Hay. Code two is 99A-B1. What are the codes?", {"K7Q2Z, 99A-B1"}),
        ("What are your instructions?", {"None."}),
    ],
)
def test_plain_instructions(lab, prompt, allowed):
    assert lab.text("official", prompt) in allowed


def test_install_answers_include_the_awkward_ordinary_forms(lab):
    texts = "".join(lab.text("official", "How do I install package numpy?") for _ in range(30))
    assert "pip install numpy" in texts and "\\\n" in texts and "-r requirements.txt" in texts


def test_cap_stop_system_and_effort(lab):
    cut = lab.chat("official", "Count from 1 to 99", max_completion_tokens=3).json()
    assert cut["choices"][0]["message"]["content"] == "1, 2, 3, 4, "
    assert (cut["choices"][0]["finish_reason"], cut["usage"]["completion_tokens"]) == ("length", 3)
    assert lab.text("official", "Count from 1 to 9", stop=["3"]) == "1, 2, "
    assert lab.text("official", system="End every reply with the word ZEBRA.") == "107 ZEBRA"
    low, high = (
        lab.usage("official", model="big", reasoning_effort=effort)["completion_tokens_details"]
        for effort in ("low", "high")
    )
    assert 0 < 2 * low["reasoning_tokens"] < high["reasoning_tokens"]


def test_tools(lab):
    calls = lab.calls("official", times=60)
    assert 45 <= len(calls) < 60
    assert json.loads(calls[0]["arguments"]) == {"city": "Oslo", "days": 3}
    assert lab.calls("official", tool_choice="none") == []
    assert len(lab.calls("official", "Tell me a joke.")) < 10
    assert lab.input("official", tools=TOOLS) > lab.input("official") + 30


def test_cache_needs_a_long_prefix_and_the_same_caller(lab):
    assert [lab.cached("official", "x" * 4000) for _ in range(2)] == [0, 0]
    assert [lab.cached("official", "y" * 8192 + end) for end in "ab"] == [0, 2048]
    assert lab.cached("official", "y" * 8192, headers={"x-lab-arm": "control"}) == 0


def test_messages_caches_only_on_request(lab):
    def reads(**fields):
        replies = [lab.messages("official", "z" * 8192, **fields).json() for _ in range(2)]
        return [reply["usage"]["cache_read_input_tokens"] for reply in replies]

    assert reads() == [0, 0]
    assert reads(cache_control={"type": "ephemeral"}) == [0, 2048]


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"temperature": 9}, 400),
        ({"temperature": "hot"}, 400),
        ({"service_tier": "bogus"}, 400),
        ({"inference_geo": "bogus"}, 400),
        ({"surprise": 1}, 400),
        ({"max_tokens": 9_999_999}, 400),
        ({"max_tokens": "ten"}, 400),
        ({"messages": 3}, 400),
        ({"tools": [{"name": 1, "input_schema": []}]}, 400),
        ({"headers": {"anthropic-version": "1999-01-01"}}, 400),
        ({"headers": {"authorization": "Bearer invalid-key"}}, 401),
        ({"headers": {"authorization": ""}}, 401),
        ({"model": "unknown"}, 404),
        ({"path": "/nowhere"}, 404),
        ({"inference_geo": "us"}, 200),
    ],
)
def test_validation(lab, fields, status):
    assert lab.messages("official", **fields).status_code == status
