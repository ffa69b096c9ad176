import json
from dataclasses import asdict, astuple, replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay_assay.wire import parse
from relay_assay.wire.values import MAX_DEPTH
from wire.samples import (
    ARGUMENTS,
    FORMS,
    PROTOCOLS,
    WRONG,
    counts,
    places,
    read,
    sample,
    to_bytes,
    with_value,
)

FRAGMENTS = [b"data:", b"event: error", b"\n", b"\r", b"[DONE]", b"{", b"[", b'"', b"\xff", b":"]


def assert_storable(reply):
    json.dumps(asdict(reply), ensure_ascii=False, allow_nan=False).encode()
    assert all(n is None or (type(n) is int and 0 <= n < 2**63) for n in astuple(reply.usage))
    assert (reply.outcome == "error") == (reply.failure is not None)
    labels = [reply.id, reply.model, *(call.name for call in reply.calls)]
    assert all(label is None or isinstance(label, str) for label in labels)


@given(
    st.lists(st.binary(max_size=8) | st.sampled_from(FRAGMENTS)).map(b"".join),
    st.sampled_from([200, 200, 302, 429, 500, 0]),
    st.dictionaries(st.sampled_from(["retry-after", "date", "x-litellm-response-cost"]), st.text()),
    st.booleans(),
)
def test_no_bytes_crash_a_parser(body, status, headers, count_only):
    for protocol in PROTOCOLS:
        assert_storable(parse(protocol, status, headers, body, count_only=count_only))


@pytest.mark.parametrize(("protocol", "stream"), FORMS)
def test_no_wrong_type_in_any_place_crashes_a_parser(protocol, stream):
    good = sample(protocol, stream, ["Paris"], call=[ARGUMENTS])
    for path in places(good):
        for value in WRONG:
            assert_storable(read(protocol, with_value(good, path, value)))


NAMES = sorted(
    {key for form in FORMS for path in places(sample(*form, call="x")) for key in map(str, path)}
    | {"error", "code", "details", "refusal", "annotations", "tools", "instructions", "cost"}
)
json_values = st.recursive(
    st.sampled_from([*WRONG, "error", "refusal", "response.failed", "message_delta"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner),
    max_leaves=6,
)


@given(st.sampled_from(FORMS), st.data())
def test_no_mutation_crashes_a_parser(form, data):
    reply = sample(*form, call=[ARGUMENTS])
    for _ in range(2):
        path = data.draw(st.sampled_from(list(places(reply))))
        reply = with_value(reply, path, data.draw(json_values))
    assert_storable(read(form[0], reply))


@pytest.mark.parametrize(("protocol", "stream"), FORMS)
def test_a_body_cut_anywhere_never_gives_a_partial_answer(protocol, stream):
    body = to_bytes(sample(protocol, stream))
    for end in range(len(body)):
        reply = read(protocol, body[:end])
        assert reply.outcome in ("error", "unconfirmed") or reply.text == "Paris"


def cut(text, points):
    bounds = sorted({0, len(text), *(point % len(text) for point in points)})
    return [text[start:end] for start, end in pairwise(bounds)]


WORDS = [
    "<think>",
    "</think>",
    "<tool_call>",
    "```",
    "\n\n",
    "\r",
    "\u2028",
    "data: [DONE]",
    "巴😀",
]


@given(
    st.lists(st.sampled_from(WORDS) | st.text(min_size=1, max_size=4), min_size=1).map("".join),
    st.lists(st.integers(0, 99), max_size=8),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", " "]),
    st.booleans(),
)
def test_deltas_and_line_endings_change_nothing(text, points, newline, space, ascii_only):
    for protocol in PROTOCOLS:
        events = sample(protocol, True, cut(text, points), call=cut(ARGUMENTS, points))
        reply = read(protocol, to_bytes(events, newline, space, ascii_only))
        uncut = read(protocol, sample(protocol, True, [text], call=[ARGUMENTS]))
        whole = read(protocol, sample(protocol, False, [text], call=[ARGUMENTS]))
        assert replace(reply, text_events=[]) == replace(uncut, text_events=[])
        assert reply.raw_text == text
        assert sum(length for _, length in reply.text_events) == len(text)
        for name in ("outcome", "text", "calls", "usage", "finish", "notes"):
            assert getattr(reply, name) == getattr(whole, name)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_surrogate_pair_split_over_deltas_is_joined(protocol):
    reply = read(protocol, sample(protocol, True, ["\ud83d", "\ude00", "\ud83d", "!"]))
    assert (reply.text, reply.notes) == ("😀\ufffd!", [])


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("prefix", [b"", b"data: "])
def test_the_limit_on_depth(protocol, prefix):
    def nested(depth):
        inner = b"[" * (depth - 1) + b"]" * (depth - 1)
        return read(protocol, prefix + to_bytes(sample(protocol, False))[:-1] + b',"x":%s}' % inner)

    assert nested(MAX_DEPTH).outcome == "answer"
    assert nested(MAX_DEPTH + 1).failure.kind == nested(100_000).failure.kind == "limit"


def test_brackets_in_the_text_are_not_depth():
    assert read("chat", sample("chat", False, ["[" * 500])).outcome == "answer"


def test_the_list_of_keys_is_bounded():
    usage = counts("chat") | {"k" * 10_000: {"a": 1}} | dict.fromkeys(map(str, range(2000)))
    keys = read("chat", sample("chat", False, usage=usage)).keys
    assert (len(keys), max(map(len, keys)) <= 200) == (500, True)
