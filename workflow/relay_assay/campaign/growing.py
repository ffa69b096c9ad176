"""A plan that grows with its replies: the sequential test's batches, and probes that were held.

Most relays pass a first try. So the probes that only confirm a failure, and the official replies
to compare that failure with, are bought only for a relay that fails.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from statistics import fmean

from relay_assay import checks
from relay_assay.checks import dilution
from relay_assay.collect.plan import Arm, Hold, Plan
from relay_assay.collect.quote import expected_usd, worst_usd
from relay_assay.collect.responses import Collected
from relay_assay.collect.state import ObservedOverhead
from relay_assay.judging.aspects import AspectRow, AspectTable
from relay_assay.judging.cells import RoundData
from relay_assay.judging.findings import Judgement

# So many batches come before any held probe. They are cheap, and usually show a full swap.
EARLY_BATCHES = 5
# A batch that the test can do without is sent only if the cap has this multiple of its cost left.
HEADROOM = 1.25


def can_grow(plan: Plan) -> bool:
    return _is_sequential(plan) or any(arm.held for arm in plan.arms)


def _is_sequential(plan: Plan) -> bool:
    return any(context.get("waves") for context in plan.context.values())


def grown(collected: Collected, room: float) -> Plan:
    """The plan with what to send next. A failure comes first, in case the cap is reached.

    `room` is what the spending cap has left, in USD.
    """
    plan = collected.plan.model_copy(update={"envelopes": collected.envelopes})
    with_batch = plan
    if _is_sequential(plan):
        with_batch = dilution.grown(collected, lambda more: _usd_to_end(collected, more) <= room)
    sent, following = (max(p.wave for p in each.probes.values()) for each in (plan, with_batch))
    # A later batch is planned once no held probe is needed, or once its arm had to stop.
    was_resumed = collected.resumed or any(row.sitting > 1 for row in collected.responses)
    if sent < following <= EARLY_BATCHES or (sent > EARLY_BATCHES and not was_resumed):
        return with_batch
    needed = list(_needed(RoundData(collected)))
    if not needed:
        return with_batch
    first = min(hold.stage for _, _, hold in needed)
    arms = [
        arm.releasing(
            {key for owner, key, hold in needed if owner == arm.key and hold.stage == first}
        )
        for arm in plan.arms
    ]
    return plan.model_copy(update={"arms": arms})


def _usd_to_end(collected: Collected, plan: Plan) -> float:
    """What the cap must have left for this plan's new batches, and the timed probes that follow."""
    costs = defaultdict(list)
    for row in collected.responses:
        if row.workload == dilution.WORKLOAD and row.cost_usd:
            costs[f"{row.relay}/{row.target}/{row.protocol}"].append(row.cost_usd)
    expected = reserved = 0.0
    for before, arm in zip(collected.plan.arms, plan.arms, strict=True):
        prices, usual = arm.endpoint.prices, fmean(costs[arm.key] or [0])
        for probe in map(plan.probes.__getitem__, arm.probes):
            if probe.timed or probe.key not in before.probes:
                quoted = expected_usd(probe.request, prices, output=probe.expected_output)
                expected += probe.trials * (max(quoted, usual) if probe.timed else usual or quoted)
                reserved = max(reserved, worst_usd(probe.request, prices, ObservedOverhead()))
    # Even the last request leaves only if the cap has room for its worst case.
    return HEADROOM * (expected + reserved)


def _needed(data: RoundData) -> Iterator[tuple[str, str, Hold]]:
    """The held probes that some relay's replies call for, each with its arm's key and its own."""
    plan = data.collected.plan
    judged = cache(lambda check: checks.get(check).judge(data))
    aspects = cache(lambda check: _aspects_by_cell(judged(check)))
    for arm in plan.arms:
        if arm.role == "official" or arm.key in data.collected.stopped:
            continue
        for owner in (arm, *_official_arms(arm, data)):
            for key in owner.held:
                hold = plan.probes[key].hold
                if not hold or hold.check not in plan.checks:
                    continue
                names = (name for name in (hold.check, hold.also) if name in plan.checks)
                rows = (row for name in names for row in aspects(name)[arm.name, arm.target])
                if hold.aspects and not any(_is_in_doubt(row, hold) for row in rows):
                    continue
                if hold.unless in plan.checks and _is_flagged(arm, judged(hold.unless)):
                    continue
                yield owner.key, key, hold


def _official_arms(arm: Arm, data: RoundData) -> list[Arm]:
    native = data.contexts[arm.target].translations.get(arm.endpoint.protocol)
    return [
        other
        for other in data.collected.plan.arms
        if other.role == "official" and other.peers in (arm.peers, (arm.target, native))
    ]


def _is_flagged(arm: Arm, judgement: Judgement) -> bool:
    flagged = ((each.relay, each.target) for each in judgement.findings if each.status == "flag")
    return (arm.name, arm.target) in flagged


def _aspects_by_cell(judgement: Judgement) -> dict[tuple[str, str], list[AspectRow]]:
    by_cell = defaultdict(list)
    for table in judgement.tables:
        for row in judgement.tables.rows(table) if isinstance(table, AspectTable) else ():
            by_cell[row.relay, row.target].append(row)
    return by_cell


def _is_in_doubt(row: AspectRow, hold: Hold) -> bool:
    if (row.verdict == "differs" and row.impact != "note") or row.aspect not in hold.aspects:
        return False
    if row.verdict == "inconclusive" or row.n == 0:
        return True
    return (row.k or 0) > hold.aspects[row.aspect] * (row.n or 0)
