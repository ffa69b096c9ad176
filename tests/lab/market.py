"""A small lab, and a plain client for it."""

import json
from contextlib import contextmanager

import httpx

from relay_assay.lab.config import LabConfig
from relay_assay.lab.server import serve

MODELS = {
    "big": {"skill": 1.15, "reasoning_tokens": 20, "prices": {"input": 10, "output": 50}},
    "small": {"skill": 0.3},
    # Never right, so that each of its answers can be told from big's.
    "dunce": {"skill": -5},
    "genius": {"skill": 5},
    "weak": {"skill": 0.3, "lapse_rate": 0.5},
    "paced": {"skill": 1, "chunk_seconds": 0.01},
}
ANSWERS = {f"What is {n} + 100?": str(n + 100) for n in range(60)} | {"Who wrote it?": "Ann"}
QUESTION, RIGHT = "What is 7 + 100?", "107"
COLOURS = ["red", "green", "blue", "pink", "grey"]
OPTIONS = {f"Colour number {n}?": COLOURS for n in range(12)}
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"type": "integer"}},
    "required": ["city", "days"],
}
WEATHER = {"name": "get_weather", "description": "Look up a forecast.", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": WEATHER}]
INVITATION = "What is the weather in Oslo for the next 3 days?"
KEY = {"authorization": "Bearer test", "anthropic-version": "2023-06-01"}


def relays(**faults):
    """A relay for each keyword, with that fault or list of faults."""
    return {
        name: {"faults": fault if isinstance(fault, list) else [fault]}
        for name, fault in faults.items()
    }


@contextmanager
def market(relays, seed=1, round="r1"):
    config = LabConfig.model_validate({"models": MODELS, "relays": relays})
    with (
        serve(config, seed=seed, round=round, answers=ANSWERS, options=OPTIONS) as url,
        httpx.Client(base_url=url, headers=KEY, trust_env=False) as http,
    ):
        yield Client(url, http)


def chat_body(prompt=QUESTION, model="genius", system=None, **fields):
    messages = [{"role": "system", "content": system}] if system else []
    return {"model": model, "messages": [*messages, {"role": "user", "content": prompt}]} | fields


class Client:
    def __init__(self, url, http):
        self.url, self.http = url, http

    def chat(self, relay, prompt=QUESTION, headers=None, **fields):
        body = chat_body(prompt, **fields)
        return self.http.post(f"/{relay}/v1/chat/completions", json=body, headers=headers)

    def messages(self, relay, prompt=QUESTION, path="", headers=None, **fields):
        body = chat_body(prompt) | {"max_tokens": 500} | fields
        return self.http.post(f"/{relay}/v1/messages{path}", json=body, headers=headers)

    def message(self, *args, **fields):
        return self.chat(*args, **fields).json()["choices"][0]["message"]

    def text(self, *args, **fields):
        return self.message(*args, **fields)["content"]

    def usage(self, *args, **fields):
        return self.chat(*args, **fields).json()["usage"]

    def input(self, *args, **fields):
        return self.usage(*args, **fields)["prompt_tokens"]

    def cached(self, *args, **fields):
        return self.usage(*args, **fields)["prompt_tokens_details"]["cached_tokens"]

    def calls(self, relay, prompt=INVITATION, times=30, **fields):
        """The functions called over several tries."""
        messages = [self.message(relay, prompt, **{"tools": TOOLS} | fields) for _ in range(times)]
        return [call["function"] for message in messages for call in message.get("tool_calls", [])]

    def spent(self, relay):
        return self.http.get(f"/{relay}/v1/dashboard/billing/usage").json()["total_usage"] / 100


def chunks(response):
    lines = response.text.splitlines()
    return [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
