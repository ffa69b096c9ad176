"""Balance: does the account drop by what the reported usage costs at the listed prices?

Agreement confirms the relay's arithmetic, not its count: see `surplus` for that.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from relay_assay.checks.data import Cell, Finding, Judgement, RoundData, Table, cite
from relay_assay.checks.setting import Setting
from relay_assay.checks.surplus import surplus_usd
from relay_assay.collect.journal import Record
from relay_assay.collect.plan import PREFLIGHT, Arm, Probe
from relay_assay.collect.responses import Response
from relay_assay.messages import Message, say
from relay_assay.wire.balances import READERS, balance_url

# Listed prices are rounded, and exchange rates move.
PRICE_SLACK, EXCHANGE_SLACK = 0.005, 0.02
# The dearest that vendors make a cache write, and US-only inference.
WRITE_FACTOR, GEO_FACTOR = 2.0, 1.1
TOPPED_UP = say("The account was topped up during the round.")


class Unknown(Exception):
    def __init__(self, reason: Message) -> None:
        self.reason = reason


@dataclass(frozen=True)
class Drop:
    usd: float
    # How far rounding and conversion could move it.
    slack: float


def probes(setting: Setting) -> list[Probe]:
    return setting.ordinary_probes()


def judge(data: RoundData) -> Judgement:
    relays = defaultdict(list)
    for cell in data.cells():
        if cell.arm.role == "relay":
            relays[cell.arm.name].append(cell)
    table = Table()
    findings = [_reconcile(relay, cells, data, table) for relay, cells in relays.items()]
    return Judgement(findings, {"balance": table})


def _reconcile(relay: str, cells: Sequence[Cell], data: RoundData, table: Table) -> Finding:
    typed = data.typed_balances.get(relay)
    covered = [cell for cell in cells if typed or cell.arm.account]
    sittings = {r.sitting for cell in cells for r in cell.rows if r.workload != PREFLIGHT}
    # The balance is read anew in each sitting, so an earlier failed preflight is outside it.
    billed = [
        (cell, row)
        for cell in covered or cells
        for row in cell.rows
        if row.maybe_billed and (typed or row.sitting in sittings)
    ]
    rows = [row for _, row in billed]
    usage = sum(row.cost_usd or 0.0 for row in rows)
    surplus = sum(surplus_usd(cell) for cell in covered or cells)
    stated = [row.stated_cost_usd for row in rows if row.stated_cost_usd is not None]
    entry = {
        "relay": relay,
        "n": len(rows),
        "unknown_usage": sum(row.cost_usd is None for row in rows),
        "usage_usd": usage,
        "surplus_usd": surplus,
        "stated_usd": sum(stated) if stated else None,
        "deducted_usd": None,
        "basis": None,
    }
    table.append(entry)
    share = say("${usd:.4f} of the reported usage is token surplus.", usd=surplus)
    notes = [share] if surplus > 0 else []

    try:
        if not rows:
            raise Unknown(say("No request was served."))
        if typed:
            basis = "typed"
            rate = _rate(typed.currency, data)
            drop = _drop(typed.before - typed.after, typed.resolution, rate)
        elif covered:
            basis, drop = "endpoint", _endpoint_drop(covered, sittings, data)
        elif stated:
            # With no balance to read, the relay's own per-response costs stand in for it.
            billed = [
                (c, row) for c, row in billed if None not in (row.stated_cost_usd, row.cost_usd)
            ]
            rows = [row for _, row in billed]
            usage = sum(row.cost_usd or 0.0 for row in rows)
            basis, drop = "stated", Drop(sum(row.stated_cost_usd or 0.0 for row in rows), 1e-9)
            notes.append(say("No balance was read: this is the sum of the costs that it states."))
            entry["usage_usd"] = usage
        else:
            skipped = say("It has no balance endpoint, and no balance was typed in.")
            return Finding(relay, "", "skipped", [skipped, *notes])
        entry |= {"deducted_usd": drop.usd, "basis": basis}
        if unknown := sum(row.cost_usd is None for row in rows):
            raise Unknown(say("The usage of {n} requests is unknown.", n=unknown))
        if not rows or (drop.usd == 0 and usage > drop.slack):
            raise Unknown(say("The balance did not move, so it may not be this key's."))
    except Unknown as why:
        return Finding(relay, "", "inconclusive", [why.reason, *notes], evidence=cite(rows))

    excess = drop.usd - usage
    slack = drop.slack + usage * PRICE_SLACK + sum(_allowance(cell, row) for cell, row in billed)
    summary = say("${drop:.4f} deducted against ${usage:.4f} of usage.", drop=drop.usd, usage=usage)
    flagged = excess > slack
    if (
        flagged
        and len(stated) == len(rows)
        and basis != "stated"
        and drop.usd <= sum(stated) + slack
    ):
        notes.append(say("The deduction matches the costs that it states, but not its list."))
    # A reading in cents cannot check a bill of a cent.
    coarse = not flagged and drop.slack > usage / 2 > 0
    if coarse:
        notes.append(say("The balance is shown too coarsely for a bill of this size."))
    return Finding(
        relay,
        "",
        "flag" if flagged else "inconclusive" if coarse else "pass",
        [summary, *notes],
        effect=excess,
        low=excess - slack,
        high=excess + slack,
        n=len(rows),
        evidence=cite(rows),
    )


def _allowance(cell: Cell, row: Response) -> float:
    """What an honest relay may charge for a request beyond our arithmetic."""
    endpoint, cost = cell.arm.endpoint, row.cost_usd or 0.0
    allowed = READERS[endpoint.balance].rounding_usd if endpoint.balance else 0.0
    if endpoint.prices.cache_write is None:
        allowed += (row.cache_write_tokens or 0) * endpoint.prices.input * (WRITE_FACTOR - 1) / 1e6
    if row.inference_geo == "us":
        allowed += cost * (GEO_FACTOR - 1)
    tier = cell.context.prices and cell.context.prices.long_prompt
    if tier and not endpoint.prices.long_prompt and (row.input_tokens or 0) > tier.above:
        allowed += cost * (max(tier.input_factor, tier.output_factor) - 1)
    return allowed


def _rate(currency: str, data: RoundData) -> float:
    rate = {"USD": 1.0, **data.currencies}.get(currency.upper())
    if rate is None:
        raise Unknown(
            say("The balance is in {unit}: give its rate under currencies.", unit=currency)
        )
    return rate


def _drop(amount: float, resolution: float, rate: float) -> Drop:
    if amount < 0:
        raise Unknown(TOPPED_UP)
    return Drop(amount * rate, (resolution + (rate != 1) * amount * EXCHANGE_SLACK) * rate)


def _endpoint_drop(cells: Sequence[Cell], sittings: set[int], data: RoundData) -> Drop:
    if len(sittings) > 1:
        raise Unknown(say("The collection was interrupted, so other use may lie in between."))
    drops = {}
    for arm in {cell.arm.account: cell.arm for cell in cells}.values():
        before, after = (_reading(arm, when, sittings, data) for when in ("before", "after"))
        _check_unshared(arm, data)
        if before["spent"] is not None and after["spent"] is not None:
            amount = after["spent"] - before["spent"]
        elif before["remaining"] is not None and after["remaining"] is not None:
            amount = before["remaining"] - after["remaining"]
        else:
            raise Unknown(say("The two readings show different figures."))
        if None not in (before["remaining"], after["remaining"]):
            fall = before["remaining"] - after["remaining"]
            # Where both figures are shown, a top-up makes the balance fall by less than was spent.
            if fall < amount - 2 * after["resolution"] - 1e-6:
                raise Unknown(TOPPED_UP)
        rate = _rate(arm.endpoint.currency or after["currency"] or "USD", data)
        # Two keys that draw on one wallet show the same readings, and count once.
        drops[str((before, after))] = _drop(amount, after["resolution"], rate)
    return Drop(sum(d.usd for d in drops.values()), sum(d.slack for d in drops.values()))


def _reading(arm: Arm, when: str, sittings: set[int], data: RoundData) -> Record:
    for record in data.collected.readings:
        if (record["account"], record["when"]) == (arm.account, when) and (
            record["sitting"] in sittings
        ):
            if record["problem"]:
                raise Unknown(say("The balance was not read: {why}", why=record["problem"]))
            reading: Record = record["reading"]
            return reading
    raise Unknown(say("The collection was interrupted before the balance was read."))


def _check_unshared(arm: Arm, data: RoundData) -> None:
    """The drop is this relay's only if no arm outside the account spent from the same wallet."""

    def wallet(other: Arm) -> list[object]:
        found = data.collected.readings
        return [record["reading"] for record in found if record["account"] == other.account]

    def site(other: Arm) -> str:
        return balance_url(arm.endpoint.balance or "", other.endpoint.base_url)

    for other in data.collected.plan.arms:
        if other.account != arm.account and site(other) == site(arm):
            same_key = other.endpoint.key_env == arm.endpoint.key_env
            if same_key or (other.name != arm.name and wallet(other) == wallet(arm)):
                raise Unknown(say("Another arm of this round spends from the same account."))
