"""What a check knows when it writes the requests for one arm."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any, get_args

from relay_assay.collect.plan import Probe, Role
from relay_assay.questions.bank import Bank, FrozenPanel
from relay_assay.questions.candidates import Candidate
from relay_assay.questions.sequence import Waves
from relay_assay.seeds import seed_for
from relay_assay.study.config import Model, StudyConfig
from relay_assay.study.endpoints import host_of, vendor_for
from relay_assay.study.vendors import known
from relay_assay.wire import CODECS, supports
from relay_assay.wire.codec import Feature
from relay_assay.wire.types import Label, Protocol, Request, Tool

NOOP_TOOL = Tool(
    name="noop", description="Does nothing.", parameters={"type": "object", "properties": {}}
)
# The workload of the bank's questions.
BANK = "bank"
# The workload of the everyday prompts.
ORDINARY = "ordinary"


@dataclass(frozen=True)
class ProbeContext:
    config: StudyConfig
    # The official model. Its request settings apply to every arm.
    model: Model
    protocol: Protocol
    role: Role = "official"
    # The checks of this round.
    checks: tuple[str, ...] = ()
    bank: Bank | None = None
    panel: FrozenPanel | None = None
    # Differs for every arm of every round, and cannot be predicted.
    nonce: str = ""
    # The design of the sequential test, which takes the place of a panel.
    waves: Waves | None = None
    # True if the relays are compared with one another.
    against_peers: bool = False
    # True if the plan is only to be priced. It must then hold every request that may be sent.
    quoting: bool = False
    # A request that the user recorded. Some probes are appended to it as its last message.
    envelope: Label | None = None

    @property
    def like_an_agent(self) -> bool:
        """Whether the `agent` check runs. The others then stream more, and buy less at first.

        Where it only takes turns with them, they must still ask the same in every round.
        """
        in_turns = "agent" in self.config.monitor.every and "agent" in self.config.checks
        return in_turns or "agent" in self.checks

    def fresh_rng(self, purpose: str) -> Random:
        """A generator for text that no endpoint has seen, such as codes and cache prefixes."""
        return Random(seed_for(self.nonce, purpose))

    def accepts(self, parameter: str) -> bool:
        """False if the protocol lacks it, or if the official endpoint refuses or ignores it."""
        for feature in get_args(Feature):
            if parameter == feature and not supports(self.protocol, feature):
                return False
        model, vendor = self.model, vendor_for(self.model)
        if parameter in ("tools", "tool_choice_none") and model.declare_tool is not None:
            return model.declare_tool
        if parameter == "count" and vendor and self.protocol not in vendor.count:
            return False
        rules = [*vendor.refuses, *vendor.ignores] if vendor else []
        hostname = host_of(model.base_url or "")
        for host in known().hosts.values():
            if re.search(host.url, hostname):
                rules += host.lacks
        return not any(
            rule.covers(parameter, model.model, self.protocol, model.effort) for rule in rules
        )

    def request(self, prompt: str, **changes: Any) -> Request:
        """A request with the model's settings, and with no system prompt or tools by default."""
        model, vendor = self.model, vendor_for(self.model)
        legacy_cap = model.legacy_cap
        if legacy_cap is None:
            legacy_cap = bool(vendor and vendor.legacy_cap)
        settings = {
            "max_output_tokens": model.max_output_tokens,
            "effort": model.effort,
            "temperature": model.temperature,
            "legacy_cap": legacy_cap,
        }
        return Request(prompt=prompt, **(settings | changes))

    def enveloped(self, prompt: str) -> Request:
        """A request whose prompt is appended to the user's recorded request, if there is one."""
        return self.request(prompt, envelope=self.envelope)

    def guarded(self, prompt: str) -> Request:
        """A request for a question that the model must answer by itself, with no web search.

        It declares a dummy tool and forbids calls, if the endpoint accepts both.
        """
        system = CODECS[self.protocol].question_system
        if not self._can_forbid_calls:
            return self.request(prompt, system=system)
        return self.request(prompt, system=system, tools=(NOOP_TOOL,), tool_choice="none")

    @cached_property
    def _can_forbid_calls(self) -> bool:
        return self.accepts("tools") and self.accepts("tool_choice_none")

    def ordinary_probes(self) -> list[Probe]:
        """Everyday requests, for the checks that can judge any traffic.

        If the round asks the bank's questions anyway, those are used and nothing more is bought.
        """
        return list(self._ordinary_probes)

    @cached_property
    def _ordinary_probes(self) -> list[Probe]:
        """Built once, because many checks ask for them."""
        if self.bank and "accuracy" in self.checks:
            probes = [
                self.ask(BANK, question, self.config.trials) for question in self.bank.questions
            ]
        else:
            probes = _ordinary("o", self.guarded, trials=1 if self.like_an_agent else 2)
        # The dilution check sends requests in the envelope. Without it, we still want a few.
        if self.envelope and not (self.waves or self.panel):
            probes += _ordinary("e", self.enveloped)
        return probes

    def ask(self, workload: str, question: Candidate, trials: int) -> Probe:
        return Probe(
            workload=workload,
            item=question.id,
            category=question.category,
            request=self.guarded(question.prompt),
            trials=trials,
        )


def _ordinary(prefix: str, request: Callable[[str], Request], trials: int = 2) -> list[Probe]:
    return [
        Probe(workload=ORDINARY, item=f"{prefix}{number}", request=request(prompt), trials=trials)
        for number, prompt in enumerate(_ORDINARY_PROMPTS, 1)
    ]


_ORDINARY_PROMPTS = (
    "What is the capital of Norway? Answer in one word.",
    "What is 17 + 25? Reply with the number only.",
    "Which planet is closest to the Sun? Answer in one word.",
    "What is today's top news story? Answer in one short sentence.",
)
