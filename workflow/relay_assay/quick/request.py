"""The check request: everything that a quick check will buy, as the config of a small study."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import yaml

from relay_assay import checks
from relay_assay.campaign.reference import Reference
from relay_assay.errors import AssayError
from relay_assay.messages import Message, say
from relay_assay.scaffold import Files, project_files
from relay_assay.study.config import DilutionConfig, Model, StudyConfig
from relay_assay.study.endpoints import host_of
from relay_assay.study.forms import translation
from relay_assay.study.relays import Relay
from relay_assay.wire.types import Protocol

if TYPE_CHECKING:
    from relay_assay.quick.kind import ModelKind

# What the relay is compared with.
Basis = Literal["official", "reference", "peers", "nothing"]

STUDY = "check"
ROUND = "r1"
CONFIG_DIR = f"config/{STUDY}"
# The names under which the user's files are copied into the study's config folder.
REFERENCE_FILE = "reference.json"
ORIGINAL_FILE = "original.mp4"
# The first line of study.yaml. A folder is recognised as a quick check's by this exact text.
HEADER = "# Written by `assay check`. This is an ordinary study: see config/README.md.\n"

# These sizes keep a check under $2 for a model that costs $10 and $50 a million tokens.
LONGEST_PROMPT_TOKENS = 3000
# The `agent` check tests long requests, so beside it the other checks can send shorter ones.
LONGEST_PROMPT_BESIDE_AGENT = 500
FIXED_DILUTION = DilutionConfig(requests=50, official_multiple=2, prompts=8, pilot=6)
SEQUENTIAL_DILUTION = DilutionConfig(sequential=True, requests=100, at_least=52)
PEER_DILUTION = DilutionConfig(requests=100, at_least=52)
# A round a day of six providers then costs under $20 a month, at $5 and $25 a million tokens. The
# checks that are not listed run in every round. A pass expires after 30 days.
MONITOR_REQUESTS = 20
MONITOR_EVERY = {
    **dict.fromkeys(("cache", "replies", "echo", "permissions", "speed"), 7),
    **dict.fromkeys(("agent", "tools", "metering", "parameters", "protocol", "streaming"), 28),
    **dict.fromkeys(("text", "accuracy", "context", "content"), 28),
}
# One flag from any check makes the verdict "inconsistent". A check may be a false alarm 2% of the
# time, and the statistical tests are allowed only this part of that.
CHECK_Q = 0.005
# When relays are compared with one another, they all share this false discovery rate.
PEERS_Q = 0.02

PRICES_ASSUMED = say("The relay's prices were not given, so the cap assumes the official ones.")


@dataclass(frozen=True)
class CheckRequest:
    kind: "ModelKind"
    config: StudyConfig
    relay: Relay
    # The protocols to try at the relay, the likeliest first.
    protocols: Sequence[Protocol]
    # Other files for the study's config folder, by name.
    attached: Files = field(default_factory=dict)
    # Tells the user what was assumed on their behalf.
    notes: Sequence[Message] = ()
    # The relay's prices were not given. The official ones are used, and those can change any day.
    prices_looked_up: bool = False
    # What the user gave: the price columns, `balance` and `checks`. The rest may be taken from the
    # relay's own books. None if nothing may, as when a study's config is the source.
    given: frozenset[str] | None = None
    # The relay's prices are still a guess.
    unpriced: bool = False
    # False if a study's config states the protocols of the official API, which must then be kept.
    may_choose_official_protocol: bool = False
    # Other model ids to try, if the relay does not know the first.
    fallback_ids: Sequence[str] = ()
    # The other relays of a comparison.
    other_relays: Sequence[Relay] = ()

    @property
    def relays(self) -> list[Relay]:
        return [self.relay, *self.other_relays]

    @property
    def basis(self) -> Basis:
        return basis_of(self.config, self.relay.target)

    @property
    def model(self) -> Model:
        """The official model that the relay claims to sell."""
        return self.config.models[self.relay.target]

    def with_config(self, **changes: object) -> Self:
        return replace(self, config=self.config.model_copy(update=changes))

    def with_relay(self, **changes: object) -> Self:
        return replace(self, relay=self.relay.model_copy(update=changes))

    def with_unpriced(self, relays: Sequence[str]) -> Self:
        analysis = self.config.analysis.model_copy(update={"unpriced": list(relays)})
        return self.with_config(analysis=analysis)

    def with_model_settings(self, **changes: object) -> Self:
        """Changes the target model, and each substitute that is served by the same host."""
        models = dict(self.config.models)
        for name, model in models.items():
            if _host_or_vendor(model) == _host_or_vendor(self.model):
                models[name] = model.model_copy(update=changes)
        return self.with_config(models=models)

    def with_protocol(self, protocol: Protocol) -> Self:
        """Changes the relay's protocol, and that of each official model that follows it."""
        models = dict(self.config.models)
        for name, model in models.items():
            if model.protocol and self.may_choose_official_protocol:
                official = _official_protocol(model, protocol)
                models[name] = model.model_copy(update={"protocol": official})
        return self.with_config(models=models).with_relay(protocol=protocol)

    def files(self) -> Files:
        """The study's files, by their path in the workspace."""
        rows = [relay.cells() for relay in self.relays]
        table = io.StringIO()
        writer = csv.DictWriter(table, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        files = {"study.yaml": config_text(self.config), "relays.csv": table.getvalue().encode()}
        return project_files(STUDY, {**files, **self.attached})


def _host_or_vendor(model: Model) -> str | None:
    return host_of(model.base_url) if model.base_url else model.vendor


def _official_protocol(model: Model, relay_protocol: Protocol) -> Protocol:
    """The relay's protocol, unless the relay is probably translating from the vendor's own."""
    if model.base_url:
        return relay_protocol
    at_vendor = model.model_copy(update={"protocol": None, "serves": None})
    return translation(at_vendor, relay_protocol) or relay_protocol


def basis_of(config: StudyConfig, target_name: str) -> Basis:
    target = config.targets[target_name]
    if target.reference:
        return "reference"
    if target.official:
        return "official"
    return "peers" if target.compare == "peers" else "nothing"


def config_text(config: StudyConfig) -> bytes:
    settings = config.model_dump(mode="json", exclude_defaults=True)
    return (HEADER + yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)).encode()


def name_for(model_id: str) -> str:
    """The model's name in the study. It is also used in file names."""
    return re.sub(r"[^\w.-]+", "-", model_id).lstrip(".-")[:64] or "model"


def choose_checks(
    kind: "ModelKind",
    asked: Sequence[str],
    reference: Reference | None = None,
    add_balance: bool = False,
) -> list[str]:
    """The checks that the user asked for, or else the usual ones, in the order of every table."""
    for name in asked:
        if name not in kind.checks:
            raise AssayError(f"'{name}' is not a check; choose from {', '.join(kind.checks)}")
    wanted = set(asked) or {name for name in kind.checks if checks.get(name).quick}
    # A reference's bank costs nothing to build. It may be the only test of the model.
    stored = reference.context if reference and not asked else None
    if stored and stored.bank and not (stored.panel or stored.waves):
        wanted.add("accuracy")
    # Its requests, and those that it changes in other checks, would have nothing to compare with.
    if not asked and reference and "agent" not in reference.checks:
        wanted.discard("agent")
    if add_balance:
        wanted.add("balance")
    return [name for name in kind.checks if name in wanted]


def study_config(
    kind: "ModelKind",
    relay: Relay,
    check_names: Sequence[str],
    settings: Mapping[str, Any],
    reference: Reference | None = None,
    needs: Sequence[str] = (),
) -> StudyConfig:
    """Adds the sizes of a quick check to `settings`, which has at least `models` and `targets`."""
    fixed: dict[str, Any] = {
        "title": f"A quick check of {relay.model} at {relay.relay}",
        "checks": check_names,
        "rounds": [ROUND],
        "control": False,
        "dilution": FIXED_DILUTION,
        "analysis": {"q": CHECK_Q, "suspect_q": CHECK_Q, "needs": list(dict.fromkeys(needs))},
    }
    if "context" not in check_names:
        longest = LONGEST_PROMPT_BESIDE_AGENT if "agent" in check_names else LONGEST_PROMPT_TOKENS
        fixed["context_tokens"] = reference.context_tokens if reference else longest
    if "dilution" in check_names:
        every = {name: turn for name, turn in MONITOR_EVERY.items() if name in check_names}
        fixed["monitor"] = {"every": every, "requests": MONITOR_REQUESTS}
    config = StudyConfig.model_validate({**settings, **fixed})

    # Estimating a named substitute's share needs the fixed design, and a reference has its own.
    target = config.targets[relay.target]
    if "dilution" in kind.checks and target.has_official_arm and not target.substitutes:
        return config.model_copy(update={"dilution": SEQUENTIAL_DILUTION})
    return config
