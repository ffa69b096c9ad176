import pytest

from relay_assay.errors import AssayError
from relay_assay.wire import auth_headers, encode, supports
from relay_assay.wire.types import Request, Tool, ToolTurn
from wire.samples import PROTOCOLS

HOST = "http://127.0.0.1:9"
PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "messages": "/v1/messages",
    "gemini": "/v1beta/models/m:generateContent",
}
SCHEMA = {"type": "object", "properties": {}}
TOOL = {"name": "noop", "description": "Nothing."}
USER = {"role": "user", "content": "Q"}
CONTENTS = [{"role": "user", "parts": [{"text": "Q"}]}]


def encoded(protocol, base=HOST, model="m", **fields):
    return encode(protocol, base, model, Request(prompt="Q", max_output_tokens=64, **fields))


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("prefix", ["", "/R01", "/v2/R01"])
def test_base_urls_as_people_paste_them(protocol, prefix):
    for tail in ("", "/", "/v1", "/v1/ ", PATHS["chat"], PATHS[protocol], PATHS[protocol] + "/"):
        assert encoded(protocol, HOST + prefix + tail).url == HOST + prefix + PATHS[protocol]


@pytest.mark.parametrize(
    ("protocol", "base", "path"),
    [
        ("chat", "/api/paas/v4", "/api/paas/v4/chat/completions"),
        ("chat", "/v1beta/openai/", "/v1beta/openai/chat/completions"),
        ("chat", "/openai", "/openai/v1/chat/completions"),
        ("chat", "/chat/completions", "/chat/completions"),
        ("chat", "/v1?api-version=2", "/v1/chat/completions?api-version=2"),
        ("gemini", "/v1beta/openai", PATHS["gemini"]),
        ("gemini", "/v1alpha", "/v1alpha/models/m:generateContent"),
        ("gemini", "/v1beta/models/x:streamGenerateContent?alt=sse&key=k", PATHS["gemini"]),
    ],
)
def test_vendors_own_paths(protocol, base, path):
    assert encoded(protocol, HOST + base).url == HOST + path


def test_a_gemini_model_stays_in_the_path():
    url = encoded("gemini", model="models/a?b#c", stream=True).url
    assert url == HOST + "/v1beta/models/a%3Fb%23c:streamGenerateContent?alt=sse"


def test_plain_bodies_hold_nothing_that_a_model_might_refuse():
    head = {"model": "m", "stream": False}
    assert [encoded(protocol).body for protocol in PROTOCOLS] == [
        head | {"messages": [USER], "max_completion_tokens": 64},
        head | {"input": [USER], "max_output_tokens": 64, "store": False},
        head | {"messages": [USER], "max_tokens": 64},
        {"contents": CONTENTS, "generationConfig": {"maxOutputTokens": 64}},
    ]
    assert encoded("chat", legacy_cap=True).body == encoded("messages").body


FULL = {
    "chat": {
        "messages": [{"role": "system", "content": "S"}, USER],
        "stream_options": {"include_usage": True},
        "tools": [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}],
        "tool_choice": "none",
        "reasoning_effort": "low",
        "temperature": 0,
        "stop": ["X"],
    },
    "responses": {
        "instructions": "S",
        "tools": [TOOL | {"type": "function", "parameters": SCHEMA, "strict": False}],
        "tool_choice": "none",
        "reasoning": {"effort": "low"},
        "temperature": 0,
    },
    "messages": {
        "system": "S",
        "tools": [TOOL | {"input_schema": SCHEMA}],
        "tool_choice": {"type": "none"},
        "output_config": {"effort": "low"},
        "temperature": 0,
        "stop_sequences": ["X"],
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": "S"}]},
        "tools": [{"functionDeclarations": [TOOL | {"parametersJsonSchema": SCHEMA}]}],
        "toolConfig": {"functionCallingConfig": {"mode": "NONE"}},
        "generationConfig": {
            "maxOutputTokens": 64,
            "temperature": 0,
            "stopSequences": ["X"],
            "thinkingConfig": {"thinkingLevel": "low"},
        },
    },
}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_option_has_its_protocols_name(protocol):
    body = encoded(
        protocol,
        system="S",
        tools=[Tool(**TOOL, parameters=SCHEMA)],
        tool_choice="none",
        effort="low",
        temperature=0,
        stop=["X"] if supports(protocol, "stop") else [],
        stream=True,
    ).body
    stream = {} if protocol == "gemini" else {"stream": True}
    assert body == encoded(protocol).body | stream | FULL[protocol]


def test_a_tool_turn_ties_the_result_to_its_call():
    turn = ToolTurn(name="noop", arguments={"a": 1}, output="42")
    chat, responses, messages, gemini = (encoded(p, tool_turn=turn).body for p in PROTOCOLS)
    _, call, result = chat["messages"]
    assert (call["tool_calls"][0]["id"], "42") == (result["tool_call_id"], result["content"])
    _, call, result = responses["input"]
    assert (call["call_id"], call["arguments"]) == (result["call_id"], '{"a": 1}')
    call, result = (message["content"][0] for message in messages["messages"][1:])
    assert (call["id"], call["input"]) == (result["tool_use_id"], {"a": 1})
    call, result = (content["parts"][0] for content in gemini["contents"][1:])
    assert call["functionCall"] == {"name": "noop", "args": {"a": 1}}
    assert result["functionResponse"] == {"name": "noop", "response": {"output": "42"}}


@pytest.mark.parametrize(
    ("protocol", "path", "body"),
    [
        ("responses", "/v1/responses/input_tokens", {"model": "m", "input": [USER]}),
        ("messages", "/v1/messages/count_tokens", {"model": "m", "messages": [USER]}),
        (
            "gemini",
            "/v1beta/models/m:countTokens",
            {"generateContentRequest": {"model": "models/m", "contents": CONTENTS}},
        ),
    ],
)
def test_counting_sends_no_generation_settings(protocol, path, body):
    request = encoded(protocol, count_only=True, stream=True, temperature=1)
    assert (request.url, request.body) == (HOST + path, body)


def test_what_a_protocol_lacks_is_an_error():
    with pytest.raises(AssayError, match="counts tokens"):
        encoded("chat", count_only=True)
    with pytest.raises(AssayError, match="stop sequences"):
        encoded("responses", stop=["X"])


def test_extras_are_merged():
    body = encoded("gemini", extra_body={"generationConfig": {"seed": 7}, "x": None}).body
    assert (body["generationConfig"], body["x"]) == ({"maxOutputTokens": 64, "seed": 7}, None)
    headers = encoded("messages", extra_headers={"Anthropic-Version": "next"}).headers
    assert headers == {"content-type": "application/json", "anthropic-version": "next"}
    assert encoded("messages").headers["anthropic-version"] == "2023-06-01"


def test_auth_headers():
    bearer = {"authorization": "Bearer k"}
    expected = [bearer, bearer, {"x-api-key": "k"}, {"x-goog-api-key": "k"}]
    assert [auth_headers(protocol, "k") for protocol in PROTOCOLS] == expected
