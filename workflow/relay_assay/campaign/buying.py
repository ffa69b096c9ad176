"""Collecting one journal's plan within the spending cap, and sealing the journal."""

import secrets
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from math import inf

from relay_assay.campaign.growing import can_grow, grown
from relay_assay.campaign.simulation import fingerprint, is_down, running_lab
from relay_assay.collect import budget
from relay_assay.collect.journal import Journal, Record, Writer
from relay_assay.collect.keys import read_keys
from relay_assay.collect.plan import Arm, Plan
from relay_assay.collect.responses import read_journal
from relay_assay.collect.runner import collect
from relay_assay.collect.state import Fate, State, continued
from relay_assay.errors import AssayError
from relay_assay.study.endpoints import lab_name
from relay_assay.study.study import Study


@dataclass(frozen=True)
class Spend:
    """The permission to spend. Jobs with the same `run` share one cap."""

    max_usd: float | None = None
    run: str = field(default_factory=lambda: secrets.token_hex(8))
    # The most for one relay, where several are collected one after another.
    share: float | None = None


class NeedsCap(AssayError):
    """There is something to buy, and no `max_usd`."""


class Unfinished(AssayError):
    """The journal is still open. `lines` say what is missing, and why."""

    def __init__(
        self,
        study: str,
        name: str,
        lines: list[str],
        checks: Sequence[str] = (),
        interrupted: bool = False,
    ) -> None:
        self.lines = lines
        # Whether the whole run was stopped, as by Ctrl-C, so that nothing more may be bought.
        self.interrupted = interrupted
        advice = (
            "Nothing bought is lost. Mend the cause and run again to buy only what is missing,"
            f" or keep it as it stands: assay seal {study} {name}"
        )
        if "balance" in checks:
            advice += "\nThe balance of a relay that was interrupted will be inconclusive."
        super().__init__("\n".join([f"{name} of {study} is still open.", *lines, advice]))


def salt_for(study: Study, state: State) -> str:
    if state.plan:
        return state.plan.salt
    return str(study.config.seed) if fingerprint(study) else secrets.token_hex(16)


@contextmanager
def budget_for(study: Study, spend: Spend) -> Iterator[budget.Budget]:
    # Not under results/, which a user may delete while a run goes on.
    ledger = study.root / ".snakemake" / "assay-spend" / spend.run
    with budget.shared(ledger, spend.max_usd or 0.0) as shared:
        yield shared


def missing_arms(state: State, plan: Plan, resend: bool = False) -> dict[str, tuple[Arm, int]]:
    counts = {arm.key: (arm, sum(map(len, state.missing(plan, arm, resend)))) for arm in plan.arms}
    return {key: found for key, found in counts.items() if found[1]}


def buy(
    study: Study,
    journal: Journal,
    state: State,
    today: Plan,
    spend: Spend,
    resend: bool = False,
    under: Record | None = None,
) -> None:
    """The caller holds the study's lock."""
    plan = continued(state, today, resend)
    grows = can_grow(plan)
    arms = plan.arms if grows else [arm for arm, _ in missing_arms(state, plan, resend).values()]
    endpoints = [arm.endpoint for arm in arms]
    paid = not all(endpoint.simulated for endpoint in endpoints)
    if paid and spend.max_usd is None:
        raise NeedsCap
    read_keys(endpoints)

    with ExitStack() as stack:
        funds = stack.enter_context(budget_for(study, spend)) if paid else budget.Budget(0)
        if spend.share:
            funds.shares = {arm.name: spend.share for arm in arms if arm.role == "relay"}

        def grow() -> Plan:
            return grown(read_journal(journal), funds.room if paid else inf)

        uses_lab = any(lab_name(endpoint.base_url) for endpoint in endpoints)
        halt = collect(
            journal,
            plan,
            state,
            funds,
            study.config.limits,
            label=f"{study.name} {plan.name}",
            lab_url=stack.enter_context(running_lab(study, plan.name)) if uses_lab else None,
            resend=resend,
            balances="balance" in plan.checks,
            rates={name.upper(): rate for name, rate in study.config.currencies.items()},
            grow=grow if grows else None,
            under=under,
        )
    plan = state.plan or plan
    missing = (arm.endpoint for arm, _ in missing_arms(state, plan).values())
    # After Ctrl-C nothing more may be bought, even if this journal happens to be complete.
    if halt or not all(is_down(study, endpoint, plan.name) for endpoint in missing):
        why = [f"Collection stopped because {halt}."] if halt else []
        lines = [*why, *describe(state, plan)]
        raise Unfinished(study.name, plan.name, lines, plan.checks, interrupted=bool(halt))
    journal.seal()
    for line in describe(state, plan) if paid else ():
        print(line, file=sys.stderr)


def describe(state: State, plan: Plan) -> Iterator[str]:
    """A line for each arm that stopped early, or has something missing or unanswered."""
    missing = missing_arms(state, plan)
    for arm in plan.arms:
        counts = state.count(plan, arm)
        parts = []
        if arm.key in missing:
            parts.append(f"{missing[arm.key][1]} of {counts.total()} missing")
        if unknown := counts[Fate.UNKNOWN]:
            parts.append(f"{unknown} unanswered but possibly billed")
        if arm.key in state.stopped:
            parts.append(state.stopped[arm.key])
        elif turned_away := counts[Fate.UNSERVED]:
            parts.append(f"{turned_away} turned away as rate-limited or overloaded")
        if parts:
            yield f"  {arm.label}: {'; '.join(parts)}"


def seal_as_it_stands(journal: Journal) -> None:
    if journal.checksum():
        raise AssayError(f"{journal.name} is already sealed")
    if State.of(journal.records()).plan is None:
        raise AssayError(f"{journal.name} has not begun, so there is nothing to seal")
    Writer(journal).close()  # removes an incomplete last line
    journal.seal()
