"""What a journal says has been done, and so what is still to buy."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from relay_assay.collect.journal import Record
from relay_assay.collect.plan import Arm, Job, Plan, cap_test_of
from relay_assay.errors import AssayError
from relay_assay.wire.types import FailureKind, Reply, Request, Usage

# What an arm takes from today's config even after it has bought something.
_UPDATABLE = {"key_env", "key_header", "headers", "concurrency", "rpm", "simulated"}

# Why an arm stopped: a failure, the spending cap, costs far beyond those of the other relays, a
# figure that cannot be true, or an official arm that it has to wait for.
StopKind = FailureKind | Literal["cap", "expensive", "absurd", "waiting"]
# These say something of the key, so they will meet every other request too.
ACCOUNT_FAILURES = ("auth", "quota", "not_sold", "client_only")


class Fate(StrEnum):
    ANSWERED = "answered"
    # Answered, and the rest of its chain is not needed.
    ENOUGH = "enough"
    # Refused for what it asks; sending it again would change nothing.
    REJECTED = "rejected"
    # Certainly not served, so safe to send again.
    UNSERVED = "unserved"
    # No answer, but it may have been billed. Sent again only if the user asks.
    UNKNOWN = "unknown"
    # A video's job exists. It is polled on, and never submitted again.
    ACCEPTED = "accepted"


def may_be_refused(request: Request) -> bool:
    """A healthy endpoint may refuse it in any words, so a refusal says nothing of the account."""
    unusual = request.extra_body or request.extra_headers or request.optional
    return bool(request.wrong_key or request.count_only or unusual)


def fate_of(job: Job, reply: Reply) -> Fate:
    failure = reply.failure
    if failure is None:
        until = job.probe.until
        return Fate.ENOUGH if until and all(s in reply.text for s in until) else Fate.ANSWERED
    # An empty account is not billed, even where the status says that all went well.
    begun = reply.raw_text or reply.thinking or reply.calls or reply.usage != Usage()
    if failure.inside_success and (begun or failure.kind not in ("quota", "client_only")):
        return Fate.UNKNOWN
    if failure.kind in ACCOUNT_FAILURES and may_be_refused(job.probe.request):
        return Fate.REJECTED
    if failure.kind in ("unreachable", "rate_limit", "overloaded", *ACCOUNT_FAILURES):
        return Fate.UNSERVED
    if failure.kind in ("invalid", "not_found", "setup", "blocked"):
        return Fate.REJECTED
    return Fate.UNKNOWN


@dataclass
class ObservedOverhead:
    """The most that an arm has charged for, beyond what the request itself explains."""

    # True once a reply has stopped at the output cap, and False for good once one has run past it.
    keeps_cap: bool | None = None
    extra_input: int = 0
    input_ratio: float = 1.0
    output: int = 0
    # By how much a cost that the relay stated passed its usage at listed prices.
    extra_usd: float = 0.0


@dataclass
class State:
    plan: Plan | None = None
    fates: dict[str, Fate] = field(default_factory=dict)
    attempts: Counter[str] = field(default_factory=Counter)
    # The arms that have been sent anything.
    asked: set[str] = field(default_factory=set)
    stored_requests: set[str] = field(default_factory=set)
    overheads: dict[str, ObservedOverhead] = field(default_factory=dict)
    stopped: dict[str, str] = field(default_factory=dict)
    # Arms that passed their preflight under the present plan.
    cleared: set[str] = field(default_factory=set)
    # By request, the id that the relay gave its video job.
    jobs: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, records: Iterable[Record]) -> "State":
        state = cls()
        for record in records:
            state.note(record)
        return state

    def note(self, record: Record) -> None:
        match record["type"]:
            case "plan":
                self.plan = Plan.from_record(record, self.plan)
                self.cleared.clear()
            case "cleared":
                self.cleared.add(record["arm"])
            case "request":
                self.stored_requests.add(record["hash"])
            case "sent":
                self.asked.add(record["arm"])
                self.attempts[record["id"]] += 1
                self.fates[record["id"]] = Fate.UNKNOWN
            case "received":
                self.fates[record["id"]] = Fate(record["fate"])
            case "job" if "job" in record:
                self.fates[record["id"]], self.jobs[record["id"]] = Fate.ACCEPTED, record["job"]
            case "appetite":
                # Earlier releases also stored `proven`.
                shown = {name: v for name, v in record["appetite"].items() if name != "proven"}
                self.overheads[record["arm"]] = ObservedOverhead(**shown)
            case "start":
                self.stopped.clear()
            case "stopped":
                self.stopped[record["arm"]] = record["reason"]
            case "resumed":
                self.stopped.pop(record["arm"], None)

    def missing(self, plan: Plan, arm: Arm, resend: bool = False) -> list[list[Job]]:
        """The plan less the journal, as chains."""
        to_send = {None, Fate.UNSERVED, Fate.ACCEPTED} | ({Fate.UNKNOWN} if resend else set())
        chains = []
        for chain in plan.chains(arm):
            fates = [self.fates.get(job.id) for job in chain]
            jobs = [job for job, fate in zip(chain, fates, strict=True) if fate in to_send]
            if jobs and Fate.ENOUGH not in fates:
                chains.append(jobs)
        return chains

    def count(self, plan: Plan, arm: Arm) -> Counter[Fate | None]:
        return Counter(self.fates.get(job.id) for chain in plan.chains(arm) for job in chain)

    def has_bought(self, plan: Plan, arm: Arm) -> bool:
        """Whether anything but the preflight has been settled."""
        return arm.key in self.asked and bool(self.count(plan, arm).keys() - {None, Fate.UNSERVED})

    def next_preflight(self, plan: Plan, arm: Arm, cap_test: bool = False) -> Job:
        jobs = (plan.preflight(arm, trial, cap_test) for trial in itertools.count(1))
        return next(job for job in jobs if job.id not in self.fates)


def continued(state: State, today: Plan, resend: bool = False) -> Plan:
    """The plan for a round that may already be open.

    Once a target has bought anything its requests are fixed, and no relay joins it. An arm that
    has bought something keeps its model and prices, and takes only its key and pace from today's
    config. One that has not may be mended or withdrawn.
    """
    old = state.plan
    bought = {arm.key for arm in old.arms if state.has_bought(old, arm)} if old else set()
    if old is None or not bought:
        return today
    begun = {arm.target for arm in old.arms if arm.key in bought}
    current = {arm.key: arm for arm in today.arms}
    arms = []
    for arm in (arm for arm in old.arms if arm.target in begun):
        endpoint = current[arm.key].endpoint if arm.key in current else None
        if arm.key in bought:
            mended = {}
            if endpoint and endpoint.base_url == arm.endpoint.base_url:
                mended = endpoint.model_dump(include=_UPDATABLE)
            elif state.missing(old, arm, resend):
                # Its variable may hold another host's key by now.
                raise AssayError(
                    f"{old.name} began with {arm.label} at {arm.endpoint.base_url}, which the"
                    " config no longer lists. Put it back, or end the round with `assay seal`."
                )
            endpoint = arm.endpoint.model_copy(update=mended)
        if endpoint:
            arms.append(arm.model_copy(update={"endpoint": endpoint}))
    # These start afresh: the arms of a target not yet begun, a relay whose protocol was mended,
    # and the official arm that such a relay needs.
    vacant = {(arm.name, arm.target) for arm in old.arms} - {(a.name, a.target) for a in arms}
    fresh = [arm for arm in today.arms if (arm.name, arm.target) in vacant]
    unmatched = {a.peers for a in fresh} - {a.peers for a in arms + fresh if a.role == "official"}
    arms += fresh + [arm for arm in today.arms if arm.role == "official" and arm.peers in unmatched]
    known = today.probes | old.probes
    probes = {key: known[key] for arm in arms for key in (arm.preflight, *arm.probes, *arm.held)}
    cap_tests = (cap_test_of(known[arm.preflight]) for arm in arms)
    return old.model_copy(
        update={
            "arms": arms,
            "probes": probes | {probe.key: probe for probe in cap_tests},
            "context": today.context | {t: c for t, c in old.context.items() if t in begun},
        }
    )
