"""lab.yaml: the simulated models, and the relays that sell them."""

import re
from math import prod
from pathlib import Path
from typing import Annotated, Literal, Self

import yaml
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    SerializeAsAny,
    ValidationError,
    model_validator,
)

from relay_assay.errors import AssayError
from relay_assay.lab.exchange import Settings
from relay_assay.lab.faults import build_fault
from relay_assay.lab.faults.base import Fault, Share
from relay_assay.lab.faults.request import HiddenPrompt
from relay_assay.lab.faults.routing import Failures, Outage, Substitution
from relay_assay.lab.faults.traits import Repriced
from relay_assay.lab.requirements import Requirements
from relay_assay.lab.video.config import VideoSettings
from relay_assay.user_files import read_limited

OFFICIAL = "official"
Program = Literal["one-api", "new-api", "sub2api", "openrouter", "litellm", "deepseek"]
Refusable = Literal[
    "temperature", "stop", "tools", "tool_choice_none", "tool_turn",
    "max_tokens", "max_completion_tokens", "count", "images", "output_schema",
]  # fmt: skip
Ignorable = Literal["effort", "service_tier", "temperature", "max_completion_tokens"]
Faults = list[Annotated[SerializeAsAny[Fault], BeforeValidator(build_fault)]]


class Prices(Settings):
    """USD per million tokens. A cache price that is not listed is the input price."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None

    def times(self, factor: float) -> "Prices":
        return Prices(**{name: price * factor for name, price in self if price is not None})


class Model(Settings):
    skill: float
    """A question's difficulty lies between 0 and 1. The model is right half of the time where the
    two are equal."""
    prices: Prices = Prices(input=1, output=5)
    """`input`, `output`, `cache_read` and `cache_write`; by default 1 and 5. A cache price that is
    not listed is the input price."""
    reasoning_tokens: NonNegativeInt = 0
    """The mean at medium effort. It never uses over half of the output cap, unless `thinks_to_cap`
    is set."""
    refusal_rate: Share = 0.0
    """The share of requests that it refuses."""
    lapse_rate: Share = 0.0
    """The share of requests that it answers with filler, whatever they ask."""
    like: str | None = None
    """A related model, whose favourite answers it partly shares."""
    likeness: Share = 0.5
    """The correlation of those two models' preferences."""
    latency_seconds: NonNegativeFloat = 0.0
    """A delay before every reply."""
    think_seconds: NonNegativeFloat = 0.0
    """In streams: the delay before the first text, at medium effort."""
    chunk_seconds: NonNegativeFloat = 0.0
    """In streams: the delay for every 8 characters."""
    refuses: tuple[Refusable, ...] = ()
    """What gets HTTP 400, as with some vendors. `tool_turn` is an earlier call without its
    `reasoning_content`. With `count`, the count endpoints give 404."""
    chat_ignores: tuple[Ignorable, ...] = ()
    """What has no effect over Chat Completions, even if it is illegal."""
    answers_as: str | None = None
    """The name in its replies, if that is not its own."""
    thinks_to_cap: bool = False
    """Its reasoning may use the whole output cap, and leave an empty reply."""
    thinking_in_total: bool = False
    """Over Chat Completions, its reasoning shows only in `total_tokens`."""
    smallest_cached: PositiveInt = 1024
    """The shortest prompt that it caches, in tokens."""


class Relay(Settings):
    prices: dict[str, Prices] = Field(default_factory=dict)
    """The models that it sells, each with its prices. By default every model, at that model's own
    prices."""
    faults: Faults = Field(default_factory=list)
    """They are applied in order."""
    upstream: str | None = Field(default=None, pattern=r"^https?://\S+$")
    """The URL of a real API, in place of the simulated models. The caller's key is passed on, so
    requests can cost money. It must then list `prices`."""
    balance: Program | None = None
    """The program whose balance endpoint and rounding it imitates."""
    # Not dumped when false, so that a study from an earlier release keeps its digest.
    books: bool = Field(default=False, exclude_if=lambda books: not books)
    """With `balance: new-api`: it also shows a price list, and each key's log of charges."""
    door: Requirements = Requirements()
    """What it requires of a request. That is no fault: honest relays and clouds do it too."""
    video: VideoSettings = VideoSettings()
    """How it sells video."""
    credit: NonNegativeFloat = 1000.0
    """The opening balance in USD. An empty account gets HTTP 402."""

    def active(self, round: str, model: str) -> list[Fault]:
        """The faults and traits of one cell, in the order in which they act."""
        return [fault for fault in self.faults if fault.applies(round, model)]

    def price_factor(self, round: str, model: str) -> float:
        return prod(f.factor for f in self.active(round, model) if isinstance(f, Repriced))


class LabConfig(Settings):
    models: dict[str, Model] = Field(default_factory=dict)
    relays: dict[str, Relay] = Field(default_factory=dict)
    # Not dumped when empty, so that a study from an earlier release keeps its digest.
    vendor: Faults = Field(default_factory=list, exclude_if=lambda faults: not faults)
    """What happens to the official models, and so to every relay that really uses them."""

    def is_simulated(self, name: str) -> bool:
        """Whether requests to this URL prefix stay inside the lab."""
        if name == OFFICIAL:
            return True
        if name not in self.relays:
            known = ", ".join([OFFICIAL, *self.relays])
            raise AssayError(f"The lab has no endpoint {name!r}. It has: {known}.")
        return self.relays[name].upstream is None

    def is_down(self, name: str, round: str, model: str) -> bool:
        """Whether an outage, of its own or of the vendor, is planted in this endpoint."""
        faults = [*self.relays.get(name, Relay()).faults, *self.vendor]
        return any(isinstance(fault, Outage) and fault.applies(round, model) for fault in faults)

    def price_list(self, relay: Relay) -> dict[str, Prices]:
        """What a relay sells. With no list of its own, every model at its official price."""
        return relay.prices or {name: model.prices for name, model in self.models.items()}

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        for name, model in self.models.items():
            if model.like is not None and model.like not in self.models:
                raise ValueError(f"model {name} is like {model.like}, which is not under models")
        for fault in self.vendor:
            if not isinstance(fault, Substitution | HiddenPrompt | Failures | Outage):
                raise ValueError(
                    "vendor takes only substitution, hidden_prompt, failures and outage"
                )
        if problem := self._problem_with(Relay(faults=self.vendor)):
            raise ValueError(f"vendor {problem}")
        for name, relay in self.relays.items():
            if name == OFFICIAL or not re.fullmatch(r"\w[\w.-]*", name):
                raise ValueError(f"{name!r} cannot name a relay: use letters, digits, - and _")
            if problem := self._problem_with(relay):
                raise ValueError(f"relay {name} {problem}")
        return self

    def _problem_with(self, relay: Relay) -> str | None:
        sold = self.price_list(relay)
        for fault in relay.faults:
            if unsold := [model for model in fault.models or [] if model not in sold]:
                return f"limits {fault.kind} to {unsold[0]}, which it does not sell"
            if relay.upstream and not fault.works_upstream:
                return f"has an upstream, over which {fault.kind} cannot be planted"
        if unsold := [name for name in relay.door.sells_as.values() if name not in sold]:
            return f"renames {unsold[0]}, which it does not sell"
        if relay.upstream:
            return None if relay.prices else "has an upstream, so it must list its prices"
        used = [*sold, *(fault.by for fault in relay.faults if isinstance(fault, Substitution))]
        unknown = [model for model in used if model not in self.models]
        return f"uses {unknown[0]}, which is not under models" if unknown else None


def load(path: Path | str) -> LabConfig:
    try:
        return LabConfig.model_validate(yaml.safe_load(read_limited(Path(path))))
    except OSError as error:
        raise AssayError(f"{path}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise AssayError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            cause = "unknown key"
        parts = [str(path), ".".join(map(str, first["loc"])), cause]
        raise AssayError(f"{': '.join(filter(None, parts))}. See docs/reference.md.") from error
