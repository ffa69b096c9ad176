"""The plan of a collection: which arm is sent which requests, and in what order."""

import hashlib
import json
import random
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from relay_assay.collect.prefixes import prefixes_of
from relay_assay.seeds import seed_for
from relay_assay.study.endpoints import Endpoint, seller_of
from relay_assay.wire.types import Envelope, Frozen, Protocol, Request

PREFLIGHT = "preflight"
# An item of that workload: a request for far more text than its output cap allows.
CAP_TEST = "output_cap"
CAP_TEST_PROMPT = "Count from 1 to 100, separated by commas. Write nothing else."
CAP_TEST_TOKENS = 32
# The category of a trial that sent the reply to the one before it back.
SECOND_TURN = "second_turn"

Role = Literal["relay", "official", "control"]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


class Hold(Frozen):
    """Keeps a probe back until a relay's first replies show that it is needed."""

    # Probes that are needed are sent one stage at a time, the lowest first.
    stage: int
    check: str
    # It is needed if one of these aspects of that check is undecided, or if more than the given
    # share of the relay's replies fail it. With no aspect, it only waits for the earlier stages.
    aspects: dict[str, float] = {}
    # A second check in which to look for those aspects.
    also: str | None = None
    # It is not needed if this other check has flagged the relay.
    unless: str | None = None


class Probe(Frozen):
    """One request, and how often to send it."""

    workload: str
    # Unique within an arm's workload, except where a held probe adds trials to an earlier one.
    item: str
    request: Request
    trials: int = 1
    first_trial: int = 1
    hold: Hold | None = None
    category: str = ""
    # Probes that name the same chain are sent one after another, in the order of the plan.
    chain: str = ""
    # Send each trial only when the one before it has ended.
    serial: bool = False
    # Send no further trial once a reply holds all of these. Implies `serial`.
    until: tuple[str, ...] = ()
    # Its chunk times matter, so it is sent after all others, when the collector is not busy.
    timed: bool = False
    # Which wave added it, where a plan grows with its replies. Waves go in their order.
    wave: int = 0
    # The tokens of a usual reply, for the quote, if it is longer than a short answer.
    expected_output: int | None = None
    # What the check wants to have at hand when it judges the replies.
    facts: dict[str, Any] = {}

    @cached_property
    def key(self) -> str:
        return digest(self.model_dump(mode="json", exclude_defaults=True))[:16]

    @cached_property
    def request_hash(self) -> str:
        """Equal for the same request, whichever arm it goes to."""
        return digest(self.request.model_dump(mode="json", exclude_defaults=True))[:16]

    @cached_property
    def prefixes(self) -> dict[bytes, int]:
        return prefixes_of(self.request)


def cap_test_of(preflight: Probe) -> Probe:
    changes = {"prompt": CAP_TEST_PROMPT, "max_output_tokens": CAP_TEST_TOKENS}
    request = preflight.request.model_copy(update=changes)
    return Probe(workload=PREFLIGHT, item=CAP_TEST, request=request)


class Arm(Frozen):
    name: str
    role: Role
    target: str
    endpoint: Endpoint
    batch: str = ""
    # For an official arm that is sent another protocol's requests: that protocol.
    form: Protocol | None = None
    # Keys into `Plan.probes`.
    preflight: str
    probes: list[str]
    held: list[str] = []

    def releasing(self, keys: Collection[str]) -> "Arm":
        """The arm, with those of these probes that it held now among those to send."""
        probes = [*self.probes, *(key for key in self.held if key in keys)]
        held = [key for key in self.held if key not in keys]
        return self.model_copy(update={"probes": probes, "held": held})

    @property
    def seller(self) -> str:
        """Arms of one seller are not independent. A local server with no key is nobody else's."""
        return seller_of(self.endpoint.base_url) if self.endpoint.key_env else self.key

    @property
    def key(self) -> str:
        return f"{self.name}/{self.target}/{self.endpoint.protocol}"

    @property
    def peers(self) -> tuple[str, Protocol]:
        """Equal for the arms that are compared with one another."""
        return self.target, self.form or self.endpoint.protocol

    @property
    def label(self) -> str:
        return f"{self.name} ({self.target}, {self.endpoint.protocol})"

    @property
    def account(self) -> str | None:
        """Arms with the same account read the same balance."""
        endpoint = self.endpoint
        return endpoint.balance and f"{self.name}/{endpoint.balance}/{endpoint.key_env or ''}"


@dataclass(frozen=True)
class Job:
    id: str
    probe: Probe
    trial: int
    position: int


class Plan(Frozen):
    name: str
    seed: int
    # Random for a real study, so that fresh text is fresh and ids give away no relay's name.
    salt: str
    checks: list[str]
    arms: list[Arm]
    probes: dict[str, Probe]
    # By target, whatever the analysis needs from the day of the round, such as the bank.
    context: dict[str, dict[str, Any]] = {}
    # By digest, those that the requests name. The analysis gets a plan without them.
    envelopes: dict[str, Envelope] = {}

    def record(self, earlier: "Plan") -> dict[str, Any]:
        """The journal's record of a grown plan. Probes can be long, so none is repeated."""
        added = {key: probe for key, probe in self.probes.items() if key not in earlier.probes}
        plan = self.model_copy(update={"probes": added}).model_dump(mode="json")
        return {"type": "plan", "plan": plan, "grown": True}

    @classmethod
    def from_record(cls, record: dict[str, Any], earlier: "Plan | None") -> "Plan":
        plan = cls.model_validate(record["plan"])
        if earlier and record.get("grown"):
            return plan.model_copy(update={"probes": earlier.probes | plan.probes})
        return plan

    def job(self, arm: Arm, probe: Probe, trial: int, position: int) -> Job:
        name = "\x1f".join((self.salt, self.name, arm.key, probe.workload, probe.item, str(trial)))
        # The letter keeps spreadsheets from reading an id as a number.
        return Job("q" + hashlib.sha256(name.encode()).hexdigest()[:15], probe, trial, position)

    def preflight(self, arm: Arm, trial: int, cap_test: bool = False) -> Job:
        probe = self.probes[arm.preflight]
        return self.job(arm, cap_test_of(probe) if cap_test else probe, trial, -trial)

    def chains(self, arm: Arm) -> list[list[Job]]:
        """The arm's jobs in seeded random order. Those of one chain go one after another."""
        groups: list[list[tuple[Probe, int]]] = []
        named: dict[tuple[str, int], list[tuple[Probe, int]]] = {}
        for probe in map(self.probes.__getitem__, arm.probes):
            trials = [(probe, probe.first_trial + n) for n in range(probe.trials)]
            if probe.chain:
                stage = probe.hold.stage if probe.hold else 0
                named.setdefault((probe.chain, stage), []).extend(trials)
            else:
                groups += [trials] if probe.serial or probe.until else [[each] for each in trials]
        groups += named.values()
        random.Random(seed_for(self.seed, self.name, arm.key)).shuffle(groups)
        groups.sort(key=lambda group: (group[0][0].wave, group[0][0].timed))
        return [
            [self.job(arm, probe, trial, position) for probe, trial in group]
            for position, group in enumerate(groups)
        ]


def make_arm(
    probes: dict[str, Probe], preflight: Request, wanted: Iterable[Probe], **fields: Any
) -> Arm:
    """An arm for these probes, which are added to `probes`. Checks may ask for the same one."""
    first = Probe(workload=PREFLIGHT, item=PREFLIGHT, request=preflight)
    unique = {(probe.workload, probe.item, probe.first_trial): probe for probe in wanted}
    probes.update({probe.key: probe for probe in (first, cap_test_of(first), *unique.values())})
    held = [probe.key for probe in unique.values() if probe.hold]
    sent = [probe.key for probe in unique.values() if not probe.hold]
    return Arm(preflight=first.key, probes=sent, held=held, **fields)
