"""The balance test: set the drop of a relay's account against the usage that it reported."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Literal, NamedTuple

from relay_assay.checks.balance.log import Log, log_of
from relay_assay.checks.balance.readings import (
    EXCHANGE_RATE_ERROR,
    Drop,
    UnknownDrop,
    endpoint_drop,
    in_dollars,
    typed_drop,
)
from relay_assay.checks.surplus import rounding_step, surplus_costs
from relay_assay.collect.plan import PREFLIGHT
from relay_assay.collect.responses import Response
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.findings import Status
from relay_assay.messages import Message, say
from relay_assay.study.reconciliation import PRICE_ROUNDING, Line, compare
from relay_assay.wire.balances import QUOTA_USD, READERS
from relay_assay.wire.types import Usage

# The most that a vendor charges for a cache write, and for US-only inference, over its usual price.
CACHE_WRITE_FACTOR, US_INFERENCE_FACTOR = 2.0, 1.1
# The same for a cache write with the usual, shorter lifetime.
SHORT_CACHE_WRITE_FACTOR = 1.25
# How many times too large an honest drop looks when yuan, or raw quota, is read as dollars.
YUAN_RATIOS, QUOTA_RATIO = (6.0, 8.0), 100_000
# Stated or logged costs can stand in for a balance only if this share of the replies have one.
ENOUGH_STATED = 0.9
# A pass needs the requests with unknown usage to cost under this share of the known usage.
MOST_UNKNOWN = 0.25
# A drop under this share of the usage is not a discount, but a sign that the prices are wrong.
TOO_LITTLE = 0.5

# Where the drop comes from: the relay's log or its balance endpoint, the user, or the costs in its
# replies.
Basis = Literal["log", "endpoint", "typed", "stated"]


# Measure


class Billed(NamedTuple):
    """A request that may have been billed."""

    cell: Cell
    row: Response


class Logged(NamedTuple):
    """A charge in the relay's log, beside the listed cost of its request."""

    billed: Billed
    # In the relay's own dollars, which `Drop.exchange_rate` converts.
    line: Line


@dataclass
class Bill:
    relay: str
    basis: Basis
    served: list[Billed]
    # Those of them that the drop pays for. With stated costs, these are the ones that state one.
    covered: list[Billed]
    surplus_by_target: Mapping[str, float]
    drop: Drop | None = None
    # Why there is no drop. None if there was no balance to read.
    no_drop_because: Message | None = None
    # Its prices are only assumed, so there is nothing to set the drop against.
    unpriced: bool = False
    log: Log | None = None
    logged: list[Logged] = field(default_factory=list)

    @property
    def usage_usd(self) -> float:
        if self.basis == "log" and self.drop:
            listed = sum(line.listed_usd or 0.0 for _, line in self.logged)
            return listed * self.drop.exchange_rate
        return sum(row.cost_usd or 0.0 for _, row in self.covered)

    @property
    def surplus_usd(self) -> float:
        return sum(self.surplus_by_target.values())

    @property
    def stated_costs(self) -> list[float]:
        return [row.stated_cost_usd for _, row in self.served if row.stated_cost_usd is not None]

    @property
    def waived_usd(self) -> float:
        """The vendor waives some refusals. A relay may pass that on, or bill what it reported."""
        waived = (row for _, row in self.covered if "unbilled_refusal" in row.notes)
        return sum(row.cost_usd or 0.0 for row in waived)


def measure(relay: str, cells: Sequence[Cell], data: RoundData) -> Bill:
    """From the relay's log if it shows one, unless the balance proves the log short."""
    bill = _measure_balance(relay, cells, data)
    bill.unpriced, bill.log = relay in data.analysis.unpriced, log_of(cells, data)
    if bill.log is None:
        return bill
    by_log = _measure_log(bill, bill.log, cells, data)
    bill.logged = by_log.logged
    return bill if bill.basis == "typed" or _log_is_short(bill, by_log) else by_log


def _measure_log(by_balance: Bill, log: Log, cells: Sequence[Cell], data: RoundData) -> Bill:
    cells = [cell for cell in cells if cell.arm.account]
    served = [Billed(cell, row) for cell in cells for row in cell.rows if row.maybe_billed]
    bill = replace(by_balance, basis="log", served=served, drop=None, no_drop_because=None)
    try:
        dollar = in_dollars(1, 0, cells[0].arm.endpoint.currency, data)
    except UnknownDrop as unknown:
        return replace(bill, no_drop_because=unknown.reason)
    rate, step = dollar.exchange_rate, rounding_step([row for _, row in served])
    bill.logged = []
    for cell, row in served:
        allowed = _request_allowance(cell, row) + _step_allowance(cell, step)
        allowed += (rate != 1) * (row.cost_usd or 0.0) * EXCHANGE_RATE_ERROR
        # Stock new-api overlooks the usage of such a stream, and bills its own count of the text.
        if (row.protocol, row.streamed, row.finish) == ("responses", True, "length"):
            allowed += row.cost_usd or 0.0
        prices = cell.arm.endpoint.prices.times(1 / rate)
        for match in log.matches(row):
            line = compare(match, prices, allowed / rate)
            if line.listed_usd is not None:
                bill.logged.append(Logged(Billed(cell, row), line))
    bill.covered = [billed for billed, line in bill.logged if not line.match.repeated]
    if not bill.covered:
        return replace(bill, no_drop_because=say("Its log has no charge for these requests."))
    charged = sum(line.match.charge.usd for _, line in bill.logged)
    return replace(bill, drop=replace(dollar, usd=charged * rate, uncertainty=0.0))


def _log_is_short(by_balance: Bill, by_log: Bill) -> bool:
    """Whether the balance fell by more than the log explains, though nobody else used the key."""
    log, drop = by_log.log, by_balance.drop
    if log is None or log.shared or drop is None or by_log.drop is None:
        return False
    explained = by_log.drop.usd + log.earlier_usd * drop.exchange_rate
    unlogged = {row.request_id: row.cost_usd or 0.0 for _, row in by_log.served}
    for _, row in by_log.covered:
        unlogged.pop(row.request_id, None)
    return drop.usd > explained + sum(unlogged.values()) + allowance(by_balance, drop)


def _measure_balance(relay: str, cells: Sequence[Cell], data: RoundData) -> Bill:
    typed = data.typed_balances.get(relay)
    basis: Basis = "typed" if typed else "stated"
    if not typed and any(cell.arm.account for cell in cells):
        basis, cells = "endpoint", [cell for cell in cells if cell.arm.account]

    # An endpoint is read anew in each run, so a preflight that failed in an earlier one is outside.
    runs = {row.sitting for cell in cells for row in cell.rows if row.workload != PREFLIGHT}
    served = [
        Billed(cell, row)
        for cell in cells
        for row in cell.rows
        if row.maybe_billed and (basis != "endpoint" or row.sitting in runs)
    ]
    costs = data.once(surplus_costs)
    surplus = {cell.arm.target: costs[cell.arm.key].usd or 0.0 for cell in cells}
    bill = Bill(relay, basis, served, served, surplus)
    try:
        if not served:
            raise UnknownDrop(say("No request was served."))
        if basis != "stated" and len(runs) > 1:
            raise UnknownDrop(
                say("The collection was interrupted, so other use may lie in between.")
            )
        if typed:
            bill.drop = typed_drop(typed, cells, data)
        elif basis == "endpoint":
            bill.drop = endpoint_drop(cells, runs, data)
        elif bill.stated_costs:
            bill.covered = [
                each for each in served if None not in (each.row.stated_cost_usd, each.row.cost_usd)
            ]
            bill.drop = Drop(sum(row.stated_cost_usd or 0.0 for _, row in bill.covered))
    except UnknownDrop as unknown:
        bill.no_drop_because = unknown.reason
    return bill


# Decide


class Problem(Enum):
    """Why a drop cannot be set against the usage at all."""

    NO_USAGE = auto()
    DID_NOT_MOVE = auto()
    ANOTHER_CURRENCY = auto()
    RATE_UPSIDE_DOWN = auto()
    TOO_LITTLE = auto()
    SHARED_WALLET = auto()
    SEVERAL_GROUPS = auto()


@dataclass(frozen=True)
class Decision:
    status: Status
    problem: Problem | None = None
    # How far an honest drop may exceed the usage, in USD.
    tolerance: float = 0.0


def decide(bill: Bill) -> Decision:
    """The decision rule."""
    if bill.unpriced:
        return Decision("skipped")
    if bill.drop is None:
        return Decision("inconclusive" if bill.no_drop_because else "skipped")
    if problem := find_problem(bill, bill.drop):
        return Decision("inconclusive", problem)
    if bill.basis == "log":
        return _decide_by_charge(bill)

    excess = bill.drop.usd - bill.usage_usd
    allowed, unknown = allowance(bill, bill.drop), unknown_cost(bill)
    tolerance = allowed + unknown.at_most
    if excess > tolerance:
        return Decision("flag", tolerance=tolerance)
    if bill.drop.wallet_usd > max(bill.drop.usd, bill.usage_usd) + tolerance:
        return Decision("inconclusive", Problem.SHARED_WALLET)
    unclear = (
        excess > allowed + unknown.likely
        or unknown.likely > MOST_UNKNOWN * bill.usage_usd
        or is_too_coarse(bill, bill.drop)
        or states_too_few_costs(bill)
    )
    return Decision("inconclusive" if unclear else "pass", tolerance=tolerance)


def _decide_by_charge(bill: Bill) -> Decision:
    """Each charge has its own allowance, so a discount on one cannot hide an excess on another."""
    causes = {line.cause for _, line in bill.logged if line.cause}
    # A key may be set to use whichever group has the model, and each has its own prices.
    if causes == {"ratio"} and bill.log and bill.log.several_groups:
        return Decision("inconclusive", Problem.SEVERAL_GROUPS)
    if causes:
        return Decision("flag")
    return Decision("inconclusive" if states_too_few_costs(bill) else "pass")


def find_problem(bill: Bill, drop: Drop) -> Problem | None:
    if all(row.cost_usd is None for _, row in bill.covered):
        return Problem.NO_USAGE
    usage, due = bill.usage_usd, bill.usage_usd - bill.waived_usd
    ratio = drop.usd / usage if usage else 0.0
    if drop.usd == 0 and due > drop.uncertainty:
        return Problem.DID_NOT_MOVE
    largest_usage = usage + unknown_cost(bill).at_most
    looks_like_yuan = YUAN_RATIOS[0] * usage < drop.usd < YUAN_RATIOS[1] * largest_usage
    if drop.dollars_assumed and (looks_like_yuan or ratio > QUOTA_RATIO):
        return Problem.ANOTHER_CURRENCY
    # No currency in which relays bill is worth two dollars.
    if ratio > drop.exchange_rate > 2:
        return Problem.RATE_UPSIDE_DOWN
    if drop.usd + drop.uncertainty < TOO_LITTLE * due:
        return Problem.TOO_LITTLE
    return None


def is_too_coarse(bill: Bill, drop: Drop) -> bool:
    """A balance in cents cannot check a bill of a cent."""
    return drop.uncertainty > bill.usage_usd / 2 > 0


def states_too_few_costs(bill: Bill) -> bool:
    # A log has no charge for most failures.
    due = [row for _, row in bill.served if row.delivered or bill.basis != "log"]
    return len(bill.covered) < ENOUGH_STATED * len(due)


# What an honest relay may charge beyond our arithmetic


def allowance(bill: Bill, drop: Drop) -> float:
    """For the requests whose usage is known, in USD."""
    allowed = drop.uncertainty + bill.usage_usd * PRICE_ROUNDING
    allowed += sum(_request_allowance(cell, row) for cell, row in bill.covered)
    step = token_step(bill)
    return allowed + sum(_step_allowance(cell, step) for cell, _ in bill.covered)


def _step_allowance(cell: Cell, step: int) -> float:
    prices = cell.arm.endpoint.prices
    return (step - 1) * (prices.input + prices.output) / 1e6


def token_step(bill: Bill) -> int:
    """Above 1 if the relay rounds its token counts to multiples of it."""
    return rounding_step([row for _, row in bill.covered])


def _request_allowance(cell: Cell, row: Response) -> float:
    """The program's rounding, and the vendor's fees that the relay's price list leaves out."""
    endpoint, cost = cell.arm.endpoint, row.cost_usd or 0.0
    allowed = READERS[endpoint.balance].rounding_usd if endpoint.balance else QUOTA_USD
    if endpoint.prices.cache_write is None:
        written = row.cache_write_tokens or 0
        # A relay that translates does not show which lifetime it bought.
        is_long = row.cache_write_long_tokens or row.protocol in cell.context.translations
        factor = CACHE_WRITE_FACTOR if is_long else SHORT_CACHE_WRITE_FACTOR
        allowed += written * endpoint.prices.input * (factor - 1) / 1e6
    if row.inference_geo == "us":
        allowed += cost * (US_INFERENCE_FACTOR - 1)
    tier = cell.context.prices and cell.context.prices.long_prompt
    if tier and not endpoint.prices.long_prompt and (row.input_tokens or 0) > tier.above:
        allowed += cost * (max(tier.input_factor, tier.output_factor) - 1)
    return allowed


def cache_discount_usd(bill: Bill) -> float:
    """What the usage would cost more, if cache reads had the price of fresh input."""
    total = 0.0
    for cell, row in bill.covered:
        prices = cell.arm.endpoint.prices
        if prices.cache_read is not None:
            total += (row.cache_read_tokens or 0) * (prices.input - prices.cache_read) / 1e6
    return total


class UnknownCost(NamedTuple):
    """What the requests that reported no usage may have cost, in USD."""

    # Each as much as the most expensive reply to a request of its kind.
    likely: float
    # Each as much as the arm's most expensive reply, plus a reply that fills the output cap.
    at_most: float


def unknown_cost(bill: Bill) -> UnknownCost:
    unknown = [(cell, row) for cell, row in bill.covered if row.cost_usd is None]
    if not unknown:
        return UnknownCost(0.0, 0.0)
    highest_of_arm: dict[str, float] = defaultdict(float)
    highest_of_kind: dict[tuple[str, str], float] = defaultdict(float)
    for cell, row in bill.covered:
        arm, cost = cell.arm.key, row.cost_usd or 0.0
        highest_of_arm[arm] = max(highest_of_arm[arm], cost)
        highest_of_kind[arm, row.workload] = max(highest_of_kind[arm, row.workload], cost)

    likely = at_most = 0.0
    for cell, row in unknown:
        # The preflight is not among the probes, and has the same output cap as they do.
        request = (cell.probes.get(row.item) or next(iter(cell.probes.values()))).request
        full_reply = Usage(len(request.prompt.encode()) // 2, request.max_output_tokens)
        likely += highest_of_kind[cell.arm.key, row.workload]
        at_most += highest_of_arm[cell.arm.key] + (cell.arm.endpoint.prices.cost(full_reply) or 0.0)
    return UnknownCost(likely, at_most)


# Each target's part of the drop


class Part(NamedTuple):
    usage_usd: float
    deducted_usd: float


def parts_by_target(bill: Bill, drop: Drop) -> dict[str, Part]:
    """A log says what each target was charged. A balance shows only their sum.

    If that is under the usage, the likeliest reason is a token surplus that was reported but not
    charged. So the shortfall goes first to the targets with a surplus, and the rest by usage.
    """
    usage: dict[str, float] = defaultdict(float)
    for cell, row in bill.covered:
        usage[cell.arm.target] += row.cost_usd or 0.0
    due: dict[str, float] = defaultdict(float)
    if bill.basis == "log":
        for (cell, row), line in bill.logged:
            due[cell.arm.target] += line.match.charge.usd * (row.cost_usd is not None)
        return {t: Part(usage[t], due[t] * drop.exchange_rate) for t in usage}

    surplus = {target: max(bill.surplus_by_target.get(target, 0.0), 0.0) for target in usage}
    shortfall = max(bill.usage_usd - drop.usd, 0.0)
    waived = min(shortfall / sum(surplus.values()), 1.0) if any(surplus.values()) else 0.0
    due.update({target: usage[target] - waived * surplus[target] for target in usage})
    factor = drop.usd / sum(due.values()) if sum(due.values()) > 0 else 0.0
    return {target: Part(usage[target], due[target] * factor) for target in usage}
