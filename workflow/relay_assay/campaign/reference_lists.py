"""The official replies to the sequential test's list, as a reference holds them.

A test that flags early leaves only a few. A whole set is then bought from the official API alone.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from relay_assay.campaign.buying import NeedsCap, Spend, Unfinished, buy, salt_for
from relay_assay.campaign.continuing import fresh_waves
from relay_assay.campaign.simulation import marked
from relay_assay.checks.dilution import batches
from relay_assay.collect.journal import Journal, locked
from relay_assay.collect.plan import Arm, Plan, Probe, make_arm
from relay_assay.collect.quote import quote_for, usual_usd
from relay_assay.collect.responses import Collected, Response, read_journal
from relay_assay.collect.state import ObservedOverhead, State
from relay_assay.errors import AssayError
from relay_assay.questions.sequence import Waves
from relay_assay.stats import sequential
from relay_assay.study.endpoints import official_endpoint
from relay_assay.study.study import Study

# An arm that has this share of its budget is whole. With fewer replies than the second, a reference
# does not test the model.
WHOLE, FEWEST = 0.9, 28


class StoredLists(NamedTuple):
    # None if the replies are too few to test a model.
    design: Waves | None
    rows: list[Response]
    # The spending cap with which a whole set can be bought, if one is lacking.
    cap_needed: int | None


def stored_lists(
    study: Study, collected: Collected, arms: Sequence[Arm], asked: Waves, spend: Spend
) -> StoredLists:
    """`arms` are the official arms of one target, and `asked` is its design in that round."""
    design = fresh_waves(study, asked.request, asked.streams)
    if asked.is_list:
        design = design.model_copy(update={"questions": asked.questions})
    own = {arm.key: _replies(collected, arm) if asked.is_list else [] for arm in arms}
    cap_needed = None
    if short := [arm for arm in arms if len(own[arm.key]) < WHOLE * design.trials]:
        journal = Journal(study.data / "reference", f"{collected.plan.name}-{arms[0].target}")
        with locked(study.data):
            state = State.of(journal.records())
            plan = _plan(study, collected.plan, journal.name, salt_for(study, state), short, design)
            try:
                if not journal.checksum():
                    buy(study, journal, state, plan, spend)
                bought = read_journal(journal)
                own |= {arm.key: _replies(bought, arm) for arm in bought.plan.arms}
            except NeedsCap:
                # The arm for relays that translate is seldom asked, and not worth a warning.
                if not all(arm.form for arm in short) or len(short) == len(arms):
                    cap_needed = _cap_for(plan, [row for rows in own.values() for row in rows])
            except Unfinished as stopped:
                advice = "Nothing bought is lost. Mend the cause, and repeat the command."
                raise AssayError("\n".join([*stopped.lines, advice])) from None

    trials = min(design.trials, max(map(len, own.values())))
    if trials < min(FEWEST, WHOLE * design.trials):
        return StoredLists(None, [], cap_needed)
    item = f"{design.questions[0].id}/0"
    rows = [
        row._replace(item=item, trial=trial)
        for replies in own.values()
        for trial, row in enumerate(replies[:trials], 1)
    ]
    return StoredLists(design.model_copy(update={"budget": 2 * trials}), rows, cap_needed)


def _replies(collected: Collected, arm: Arm) -> list[Response]:
    """In the order of their trials, which does not depend on what they say."""
    place = (arm.name, arm.target, arm.endpoint.protocol, batches.WORKLOAD)
    rows = (r for r in collected.responses if (r.relay, r.target, r.protocol, r.workload) == place)
    return [row for row in batches.settled(rows).values() if row.delivered]


def _plan(
    study: Study, earlier: Plan, name: str, salt: str, arms: Sequence[Arm], design: Waves
) -> Plan:
    question = design.questions[0].id
    wanted = [batches.probe_for(design, question, b, 1) for b in sequential.batches(design.trials)]
    probes, planned = dict[str, Probe](), []
    for arm in arms:
        # From today's config, since a key must go only to the host that is now named for it.
        endpoint = official_endpoint(study.config.models[arm.target], arm.endpoint.protocol)
        if endpoint.model != arm.endpoint.model:
            raise AssayError(
                f"round {earlier.name} asked {arm.endpoint.model}, not {endpoint.model}"
            )
        fields = arm.model_dump(include={"name", "role", "target", "form"})
        preflight = earlier.probes[arm.preflight].request
        planned.append(
            make_arm(probes, preflight, wanted, endpoint=marked(study, endpoint), **fields)
        )
    return Plan(name=name, seed=earlier.seed, salt=salt, checks=[], arms=planned, probes=probes)


def _cap_for(plan: Plan, seen: Sequence[Response]) -> int:
    """Whole dollars, with room for a model that thinks at length and for the last reservation."""
    dearest = max((row.cost_usd or 0 for row in seen), default=0)
    total = 0.0
    for arm in plan.arms:
        jobs = [job for chain in plan.chains(arm) for job in chain]
        total += max(2 * quote_for(plan.name, arm, jobs).expected_usd, dearest * len(jobs))
        total += usual_usd(jobs[0].probe.request, arm.endpoint.prices, ObservedOverhead())
    return max(math.ceil(total), 1)
