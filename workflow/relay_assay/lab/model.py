"""The simulated vendor: it validates a request, answers it, and counts and caches its tokens."""

import json
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from relay_assay.lab import behaviours, choices
from relay_assay.lab.config import Model, Refusable
from relay_assay.lab.exchange import (
    BYTES_PER_TOKEN,
    Answer,
    Ask,
    Exchange,
    Rejection,
    Tokens,
    count_tokens,
)
from relay_assay.lab.faults.base import Fault
from relay_assay.lab.protocols import PROTOCOLS
from relay_assay.lab.protocols.base import EFFORTS
from relay_assay.lab.tool_use import choose_calls, value_for

LARGEST_CAP = 128_000
CACHE_BLOCK = 128
IMAGE_TOKENS = 85
# A prompt with so many numbered lines is a list of questions.
SHORTEST_LIST = 6
REFUSAL = "I'm sorry, but I can't help with that."


@dataclass
class Vendor:
    models: dict[str, Model]
    answers: dict[str, str]
    options: dict[str, list[str]]
    faults: Sequence[Fault] = ()
    cached: set[int] = field(default_factory=set)

    def count(self, x: Exchange) -> int:
        """The input tokens of a valid request."""
        ask, protocol = x.ask, PROTOCOLS[x.protocol]
        _apply_vendor_rules(self.models[ask.model], x)
        if ask.cap is not None and not 0 < ask.cap <= LARGEST_CAP:
            ask.invalid["cap"] = f"Invalid output limit: expected 1 to {LARGEST_CAP} tokens"
        for param, reason in ask.invalid.items():
            raise Rejection(400, f"{reason} (model {x.name_in_errors}).", param)
        overhead = protocol.template_tokens + (protocol.tool_tokens if ask.tools else 0)
        overhead += IMAGE_TOKENS * len(ask.images)
        return overhead + count_tokens(ask.hidden) + count_tokens(ask.callers_text)

    def answer(self, x: Exchange, caller: str, serial: str) -> Answer:
        ask, model = x.ask, self.models[x.ask.model]
        tokens = Tokens(input=self.count(x))
        if ask.use_cache:
            tokens.cache_read, written = self._cache(f"{caller}/{x.account}", ask)
            tokens.cache_write = 0 if x.protocol == "gemini" else written
        answer = Answer("", None, "stop", tokens, self.models[x.sold].answers_as or x.sold, serial)
        answer.thinking_in_total = model.thinking_in_total
        if x.chance(model.refusal_rate):
            answer.text, answer.finish = REFUSAL, "refusal"
        elif model.lapse_rate and x.chance(model.lapse_rate):
            answer.text = behaviours.write_freely(ask, x.rng)
            _apply_stop(ask, answer)
        elif calls := choose_calls(ask, x.rng):
            answer.call, answer.more_calls, answer.finish = calls[0], calls[1:], "call"
        elif ask.output_schema:
            answer.text = json.dumps(value_for("", ask.output_schema, ask.prompt))
        else:
            answer.text = behaviours.obey_system(ask, self._say(ask, model, x.rng))
            _apply_stop(ask, answer)
        thought = model.reasoning_tokens * EFFORTS.get(ask.effort or "medium", 1)
        cap = ask.cap or LARGEST_CAP
        room = cap if model.thinks_to_cap else cap // 2
        tokens.reasoning = min(round(thought * x.rng.uniform(0.6, 1.4)), room)
        if ask.signs_thinking and tokens.reasoning:
            answer.signature = f"Esig{serial}"
        _apply_cap(cap, answer)
        return answer

    def _say(self, ask: Ask, model: Model, rng: random.Random) -> str:
        prompt = ask.prompt
        if prompt in self.options:
            options = self.options[prompt] or choices.listed_options(prompt)
            return _pick(ask, model, options or choices.open_options(prompt), rng)
        if (right := self.answers.get(prompt)) is not None:
            if rng.random() < choices.chance_of_right(ask.model, model.skill, prompt):
                return right
            return choices.wrong_answer(ask.model, prompt, right, rng)
        if len(listed := re.findall(r"^(\d+)\. (.+)", prompt, re.MULTILINE)) >= SHORTEST_LIST:
            return "\n".join(
                f"{n}. {_pick(replace(ask, prompt=each), model, choices.open_options(each), rng)}"
                for n, each in listed
            )
        for behaviour in behaviours.BEHAVIOURS:
            if (text := behaviour(ask, rng)) is not None:
                return text
        if options := choices.listed_options(prompt):
            return _pick(ask, model, options, rng)
        return behaviours.write_freely(ask, rng)

    def _cache(self, caller: str, ask: Ask) -> tuple[int, int]:
        """Tokens read from and written to the caller's cache, which holds whole blocks."""
        text, size = ask.callers_text.encode(), CACHE_BLOCK * BYTES_PER_TOKEN
        prefix, read, total = hash((caller, ask.model)), 0, 0
        for end in range(size, len(text) + 1, size):
            prefix = hash((prefix, text[end - size : end]))
            if end >= self.models[ask.model].smallest_cached * BYTES_PER_TOKEN:
                total = end // BYTES_PER_TOKEN
                read = total if prefix in self.cached else read
                self.cached.add(prefix)
        return read, total - read


def _apply_vendor_rules(model: Model, x: Exchange) -> None:
    """Ignore or refuse the fields that this model's vendor ignores or refuses."""
    ask = x.ask
    if x.counting and "count" in model.refuses:
        raise Rejection(404, "Unknown path.")
    for name in model.chat_ignores if x.protocol == "chat" else ():
        ask.invalid.pop(name, None)
        if name == "effort":
            ask.effort = None
        elif name == ask.cap_name:
            ask.cap = None
    sent: dict[Refusable, bool] = {
        "temperature": ask.temperature is not None,
        "stop": bool(ask.stop),
        "tools": bool(ask.tools),
        "tool_choice_none": ask.tool_choice == "none",
        "images": bool(ask.images),
        "output_schema": ask.output_schema is not None,
        "tool_turn": ask.bare_call,
        "max_tokens": ask.cap_name == "max_tokens",
        "max_completion_tokens": ask.cap_name == "max_completion_tokens",
    }
    for refused in filter(sent.get, model.refuses):
        ask.invalid[refused] = f"Unsupported parameter: '{refused}'"


def _pick(ask: Ask, model: Model, options: list[str], rng: random.Random) -> str:
    context = ask.instructions + ask.history
    weights = choices.pick_weights(
        ask.model, model, ask.prompt, len(options), context, ask.effort or "medium"
    )
    return rng.choices(options, weights)[0]


def _apply_stop(ask: Ask, answer: Answer) -> None:
    for sequence in ask.stop:
        if sequence and sequence in answer.text:
            answer.text = answer.text.partition(sequence)[0]
            answer.finish, answer.stop_sequence = "stop_sequence", sequence


def _apply_cap(cap: int, answer: Answer) -> None:
    """Cut the reply to the cap, and count what is left."""
    tokens = answer.tokens
    calls = "".join(call.name + json.dumps(call.arguments) for call in answer.calls)
    said = count_tokens(calls or answer.text)
    room = cap - tokens.reasoning
    if said > room:
        answer.text = answer.text.encode()[: room * BYTES_PER_TOKEN].decode(errors="ignore")
        answer.call, answer.finish, answer.stop_sequence = None, "length", None
    tokens.output = tokens.reasoning + min(said, room)
