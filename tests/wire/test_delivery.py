"""Failures that look like success, framing, and the answer's text."""

import json

import pytest

from relay_assay.wire.values import compact
from wire.samples import (
    DONE,
    FORMS,
    PROTOCOLS,
    USAGE_KEY,
    before_ending,
    counts,
    read,
    sample,
    to_bytes,
    tokens,
)

each_form = pytest.mark.parametrize(("protocol", "stream"), FORMS)
each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


def swapped(protocol, stream, old, new, **options):
    body = to_bytes(sample(protocol, stream, **options))
    assert old.encode() in body
    return read(protocol, body.replace(old.encode(), new.encode()))


@each_form
@pytest.mark.parametrize("label", ["application/json", "text/event-stream", "text/html"])
def test_a_good_reply_reads_clean_whatever_its_label(protocol, stream, label):
    reply = read(protocol, sample(protocol, stream), headers={"content-type": label})
    assert (reply.outcome, reply.text, reply.finish) == ("answer", "Paris", "stop")
    assert (reply.id, reply.model, tokens(reply)) == ("r1", "m", (30, 2))
    assert (reply.streamed, reply.notes, reply.calls) == (stream, [], [])


@each_form
@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ({"error": {"code": 429, "message": "busy"}}, "rate_limit"),
        ({"error": {"code": "502", "message": "busy"}}, "server"),
        ({"error": "busy"}, "server"),
        ({"code": "insufficient_quota", "message": "busy"}, "quota"),
        ({"success": False, "msg": "busy"}, "server"),
        ({"type": "error", "error": {"type": "overloaded_error", "message": "busy"}}, "overloaded"),
        ({"type": "error", "code": "rate_limit_exceeded", "message": "busy"}, "rate_limit"),
    ],
)
def test_an_error_inside_a_200(protocol, stream, error, kind):
    reply = read(protocol, [error] if stream else error)
    assert (reply.outcome, reply.failure.kind, reply.failure.message) == ("error", kind, "busy")
    assert reply.failure.inside_success


@pytest.mark.parametrize("stream", [False, True])
def test_an_error_inside_a_choice_or_a_response(stream):
    error = '"error": {"code": 429, "message": "busy"}'
    chat = swapped("chat", stream, '"stop"', f'"error", {error}')
    responses = swapped("responses", stream, '"completed"', f'"failed", {error}')
    assert chat.failure.kind == responses.failure.kind == "rate_limit"
    assert tokens(chat) == tokens(responses) == (30, 2)
    assert swapped("chat", stream, '"stop"', '"error"').failure.kind == "server"


@each_form
@pytest.mark.parametrize("blank", ["null", "{}", '""', '{"message": "", "code": 0}'])
def test_a_blank_error_is_none(protocol, stream, blank):
    assert swapped(protocol, stream, '"m"', f'"m", "error": {blank}').outcome == "answer"


@each_protocol
@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (b"\n<!doctype html><title>Console</title>", "setup"),
        (b"", "malformed"),
        (b"OK", "malformed"),
        (b"null", "malformed"),
        (b'{"hello": 1}', "malformed"),
        (b'{"choices": [{"mess', "malformed"),
    ],
)
def test_a_200_that_is_no_reply(protocol, body, kind):
    assert read(protocol, body).failure.kind == kind


@each_form
def test_another_protocols_reply_is_malformed(protocol, stream):
    for other in set(PROTOCOLS) - {protocol}:
        assert read(protocol, sample(other, stream)).failure.kind == "malformed"


@each_protocol
@pytest.mark.parametrize("nothing", [[], None])
def test_no_choices_is_no_answer_and_keeps_usage(protocol, nothing):
    key = {"chat": "choices", "responses": "output", "messages": "content", "gemini": "candidates"}
    reply = read(protocol, {key[protocol]: nothing, USAGE_KEY[protocol]: counts(protocol, 30, 0)})
    assert (reply.outcome, tokens(reply)) == ("empty", (30, 0))


@each_protocol
@pytest.mark.parametrize(
    "ending",
    [
        to_bytes([{"choices": [], "error": {"code": 502, "message": "dropped"}}, DONE]),
        b"event: error\ndata: dropped\n\n",
        json.dumps({"error": {"code": 502, "message": "dropped"}}, indent=2).encode(),
    ],
)
def test_an_error_in_mid_stream_keeps_the_calls_seen(protocol, ending):
    reply = read(protocol, to_bytes(before_ending(protocol, call=['{"a"'])) + ending)
    assert (reply.outcome, reply.failure.message) == ("error", "dropped")
    assert [call.name for call in reply.calls] == ["noop"]
    assert reply.events[-1] in ("error", "done")


@each_protocol
@pytest.mark.parametrize("ending", [[], [DONE], [{"type": "message_stop"}]])
def test_a_cut_stream_is_unconfirmed(protocol, ending):
    reply = read(protocol, before_ending(protocol) + ending)
    assert (reply.outcome, reply.text, reply.failure) == ("unconfirmed", "Paris", None)


@each_protocol
def test_a_stream_of_pings_alone_is_unconfirmed(protocol):
    assert read(protocol, b": waiting\n\n" + to_bytes([{"type": "ping"}])).outcome == "unconfirmed"


@each_form
def test_a_relays_own_text_is_kept(protocol, stream):
    text = "[Proxy Error] upstream unavailable"
    assert read(protocol, sample(protocol, stream, [text])).text == text


def test_a_chat_stream_with_no_done_is_complete():
    reply = read("chat", to_bytes(sample("chat", True)[:-1], space="").rstrip())
    assert (reply.outcome, tokens(reply), reply.notes) == ("answer", (30, 2), ["no_done"])


@each_protocol
@pytest.mark.parametrize(
    "filler",
    [": waiting", "data: : waiting", "data:", "id: 4\nretry: 10", "event: ping\ndata: ping"],
)
def test_keep_alives_are_skipped(protocol, filler):
    filler = f"{filler}\n\n".encode()
    body = to_bytes(sample(protocol, True)).replace(b"\n\n", b"\n\n" + filler)
    reply = read(protocol, b"\xef\xbb\xbf" + filler + body)
    assert (reply.outcome, reply.text, tokens(reply)) == ("answer", "Paris", (30, 2))


@each_protocol
def test_keep_alives_before_a_plain_body(protocol):
    reply = read(protocol, b": waiting\n\n" + to_bytes(sample(protocol, False)))
    assert (reply.outcome, reply.text, tokens(reply)) == ("answer", "Paris", (30, 2))


@each_protocol
def test_events_with_no_blank_line_or_with_several_data_lines(protocol):
    body = to_bytes(sample(protocol, True))
    packed = read(protocol, body.replace(b"\n\n", b"\n"))
    assert (packed.outcome, packed.text, packed.notes) == ("answer", "Paris", ["no_blank_line"])
    spread = read(protocol, body.replace(b', "', b',\ndata: "'))
    assert (spread.outcome, spread.text, spread.notes) == ("answer", "Paris", [])


@each_protocol
def test_other_unparsable_data_is_damage(protocol):
    events = sample(protocol, True)
    reply = read(protocol, [events[0], '{"cho', *events[1:]])
    assert (reply.failure.kind, tokens(reply)) == ("malformed", (30, 2))
    junk = read(protocol, ["{"] * 100 + events)
    assert (junk.failure.kind, tokens(junk)) == ("malformed", (None, None))


def test_a_gemini_stream_as_a_json_array():
    reply = read("gemini", json.dumps(sample("gemini", True)).encode())
    assert (reply.outcome, reply.text, reply.streamed) == ("answer", "Paris", True)


@pytest.mark.parametrize(
    ("final", "done", "expected"),
    [("final", "done", "final"), ("", "done", "done"), ("", "", "Paris")],
)
def test_responses_takes_one_telling_of_the_text(final, done, expected):
    events = sample("responses", True)
    events[-2] = sample("responses", True, [done])[-2]
    events[-1]["response"]["output"] = sample("responses", False, [final])["output"]
    reply = read("responses", events)
    assert (reply.text, "final_output_empty" in reply.notes) == (expected, not final)
    assert ("deltas_differ" in reply.notes) == (expected != "Paris")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("protocol", "old", "new", "outcome", "finish"),
    [
        ("chat", '"stop"', '"length"', "answer", "length"),
        ("chat", '"stop"', '"content_filter"', "refusal", "refusal"),
        ("chat", '"assistant"', '"assistant", "refusal": "No."', "refusal", "refusal"),
        ("messages", '"end_turn"', '"max_tokens"', "answer", "length"),
        ("messages", '"end_turn"', '"pause_turn"', "answer", "other"),
        ("messages", '"end_turn"', '"refusal"', "refusal", "refusal"),
        ("gemini", '"STOP"', '"MAX_TOKENS"', "answer", "length"),
        ("gemini", '"STOP"', '"RECITATION"', "refusal", "refusal"),
        ("gemini", '"m"', '"m", "promptFeedback": {"blockReason": "OTHER"}', "refusal", "refusal"),
        ("responses", '"output_text", "text"', '"refusal", "refusal"', "refusal", "refusal"),
        ("responses", '"completed"', '"queued"', "unconfirmed", None),
        (
            "responses",
            '"completed"',
            '"incomplete", "incomplete_details": {"reason": "max_output_tokens"}',
            "answer",
            "length",
        ),
    ],
)
def test_endings(protocol, stream, old, new, outcome, finish):
    reply = swapped(protocol, stream, old, new)
    assert (reply.outcome, reply.finish) == (outcome, finish)


@each_form
@pytest.mark.parametrize(
    ("raw", "text"),
    [
        ("<think>Lyon? No.</think>\nParis", "Paris"),
        ("Lyon? No.</think>Paris", "Paris"),
        ("<think>Paris or", ""),
        ("<thinking>a</thinking>Paris<think>b</think>", "Paris"),
    ],
)
def test_thinking_tags_are_stripped_after_joining(protocol, stream, raw, text):
    reply = read(protocol, sample(protocol, stream, list(raw)))
    assert (reply.text, reply.raw_text, reply.notes) == (text, raw, ["think_stripped"])
    assert reply.outcome == ("answer" if text else "empty")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("protocol", "old", "new"),
    [
        ("chat", '"content"', '"reasoning_content"'),
        ("chat", '"Lyon"', '[{"type": "thinking", "thinking": [{"type": "text", "text": "L"}]}]'),
        ("responses", '"type": "message"', '"type": "message", "phase": "commentary"'),
        ("messages", '"type": "text', '"type": "thinking'),
        ("gemini", '"text"', '"thought": true, "text"'),
    ],
)
def test_reasoning_is_not_the_answer(protocol, stream, old, new):
    reply = swapped(protocol, stream, old, new, pieces=["Lyon"])
    assert (reply.outcome, reply.text) == ("empty", "")


@pytest.mark.parametrize("stream", [False, True])
def test_content_as_a_list(stream):
    parts = '[{"type": "thinking", "text": "Lyon"}, {"type": "text", "text": "Par"}, "is"]'
    assert swapped("chat", stream, '"Paris"', parts, pieces=["Paris"]).text == "Paris"


@pytest.mark.parametrize(
    ("protocol", "dropped", "note"),
    [
        ("messages", "message_start", "no_start_event"),
        ("messages", "content_block_start", "delta_before_start"),
        ("messages", "content_block_stop", "block_not_closed"),
        ("messages", "message_stop", "no_end_event"),
        ("responses", "response.created", "no_start_event"),
        ("responses", "response.output_item.added", "delta_before_start"),
        ("responses", "response.content_part.added", "delta_before_start"),
        ("responses", "response.completed", "no_end_event"),
    ],
)
def test_faults_of_grammar_are_noted_and_lose_no_text(protocol, dropped, note):
    reply = read(protocol, [e for e in sample(protocol, True) if e["type"] != dropped])
    assert reply.text == "Paris"
    assert note in reply.notes


def test_messages_events_need_names():
    reply = read("messages", [json.dumps(event) for event in sample("messages", True)])
    assert (reply.text, reply.notes) == ("Paris", ["event_name_missing"])


def test_events_and_keys():
    reply = read("chat", sample("chat", True))
    assert reply.events == ["role", "content", "finish", "usage", "done"]
    assert {"choices[].delta.role", "usage.prompt_tokens"} < set(reply.keys)
    assert "content[].input.a" not in read("messages", sample("messages", False, call="x")).keys


def test_replies_of_one_shape_do_not_lend_each_other_keys():
    def keys(**more):
        return read("chat", {"choices": [], **more}).keys

    assert keys(x=None) == keys(x={}) == ["choices", "x"]
    assert keys(x={"y": 1}) == ["choices", "x", "x.y"]
    assert keys(x=[[{"y": 1}], 2, {"z": 3}]) == ["choices", "x", "x[].z", "x[][].y"]


@pytest.mark.parametrize("value", [{"a": [1, None, 0.5]}, ["é", "周"], {"broken": "\udc80"}])
def test_compact_json_is_that_of_the_standard_library(value):
    assert compact(value) == json.dumps(value, separators=(",", ":"))


@each_protocol
def test_text_events_point_at_the_end_of_their_data(protocol):
    body = to_bytes(sample(protocol, True))
    ends = [body.index(b"\n", body.index(piece)) for piece in (b'"Pa"', b'"ris"')]
    assert read(protocol, body).text_events == [(ends[0], 2), (ends[1], 3)]
