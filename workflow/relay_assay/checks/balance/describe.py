"""A relay's bill as a finding in words, and as a table row."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated

from relay_assay.checks.balance import ledger, method
from relay_assay.checks.balance.method import Basis, Bill, Decision, Problem
from relay_assay.checks.balance.readings import Drop
from relay_assay.checks.surplus import rounding_note
from relay_assay.judging.findings import Finding, cite
from relay_assay.judging.tables import INTERNAL, USD, CellRow, Row, Table
from relay_assay.messages import Message, say
from relay_assay.study.reconciliation import Cause

CAUSES: dict[Cause, Message] = {
    "duplicate": say("Those requests were charged more than once."),
    "tokens": say("The log bills more tokens than the replies reported."),
    "tier": say("The log says that a price tier was applied."),
    "cache_price": say("Cached tokens were charged above their price."),
    "ratio": say("The log states a higher model or group ratio."),
    "unexplained": say("The ratios and tokens in the log do not explain it."),
}
# A relay chooses these names, so it could make any number of them.
MOST_NAMES = 3


def finding(bill: Bill, decision: Decision) -> Finding:
    drop, notes = bill.drop, list(_notes(bill))
    admitted = list(_admissions(bill))
    if bill.unpriced:
        unpriced = say(
            "Its prices are not known, so its charges were not checked."
            " Give --input-price and --output-price."
        )
        return Finding(bill.relay, "", "skipped", [*admitted, unpriced])
    if decision.status == "skipped":
        nothing = say("It has no balance endpoint, and no balance was typed in.")
        return Finding(bill.relay, "", "skipped", [nothing, *notes])
    if drop is None or decision.problem:
        why = _problem(bill, drop, decision.problem) if drop else bill.no_drop_because
        assert why
        evidence = cite(row for _, row in bill.served)
        return Finding(bill.relay, "", decision.status, [*admitted, why, *notes], evidence=evidence)

    excess = drop.usd - bill.usage_usd
    cited, comparison = bill.covered, _comparison
    shown = []
    if decision.status == "flag" and bill.basis != "log":
        shown = [ledger.of_balance(bill, drop)]
    if bill.basis == "log":
        comparison = _charge_by_charge
        if decision.status == "flag":
            above = [each for each in bill.logged if each.line.cause]
            above.sort(key=lambda each: -each.line.excess_usd)
            cited = [each.billed for each in above]
            excess = sum(each.line.excess_usd for each in above) * drop.exchange_rate
            shown = [ledger.of_log(above, drop.exchange_rate)]
    return Finding(
        relay=bill.relay,
        target="",
        status=decision.status,
        detail=[*admitted, *comparison(bill, drop, decision), *notes],
        effect=excess,
        low=excess - decision.tolerance,
        high=excess + decision.tolerance,
        n=len(bill.covered),
        evidence=cite(row for _, row in cited),
        exhibits=shown,
    )


def _admissions(bill: Bill) -> Iterator[Message]:
    """What the log says of the requests. It is no flag: the other checks test their effect."""
    charges = [line.match.charge for _, line in bill.logged]
    if names := Counter(charge.mapped_to for charge in charges if charge.mapped_to):
        yield say(
            "Its log says that {n} requests were mapped to the model {names}, which may be only"
            " another name.",
            n=names.total(),
            names=", ".join(name[:80] for name, _ in names.most_common(MOST_NAMES)),
        )
    if rewritten := sum(charge.prompt_rewritten for charge in charges):
        yield say("Its log says that it rewrote the system prompt of {n} requests.", n=rewritten)


def _charge_by_charge(bill: Bill, drop: Drop, decision: Decision) -> Iterator[Message]:
    yield say(
        "Its log charges ${drop:.4f} for {k} of the {n} requests, against ${usage:.4f} at the"
        " listed prices.",
        drop=drop.usd,
        usage=bill.usage_usd,
        k=len(bill.covered),
        n=len(bill.served),
    )
    for cause, words in CAUSES.items():
        if lines := [line for _, line in bill.logged if line.cause == cause]:
            yield say(
                "{n} charges are above the listed price, by ${usd:.4f}.",
                n=len(lines),
                usd=sum(line.excess_usd for line in lines) * drop.exchange_rate,
            )
            yield words
    yield from _applied_prices(bill, drop)
    if by_tokens := sum(line.match.by != "id" for _, line in bill.logged):
        yield say("{n} charges had no id, and were matched by time and tokens.", n=by_tokens)
    if bill.log and bill.log.shared:
        yield say("The key's other charges were left out.")


def _applied_prices(bill: Bill, drop: Drop) -> Iterator[Message]:
    """The first example of each cause for which the log states a price."""
    examples = {
        line.cause: (cell, line.match.charge.rates) for (cell, _), line in bill.logged[::-1]
    }
    rate = drop.exchange_rate
    for cause, (cell, applied) in examples.items():
        listed = cell.arm.endpoint.prices
        if cause == "ratio" and applied.input is not None and applied.output is not None:
            yield say(
                "It applied ${input:.4g} and ${output:.4g} a million tokens, where"
                " ${listed_input:.4g} and ${listed_output:.4g} are listed.",
                input=applied.input * rate,
                output=applied.output * rate,
                listed_input=listed.input,
                listed_output=listed.output,
            )
        elif (
            cause == "cache_price"
            and (applied.cache_read or 0) * rate > (listed.cache_read or 0) > 0
        ):
            yield say(
                "It applied ${applied:.4g} a million tokens read from the cache,"
                " not ${listed:.4g}.",
                applied=(applied.cache_read or 0) * rate,
                listed=listed.cache_read or 0,
            )


def _comparison(bill: Bill, drop: Drop, decision: Decision) -> Iterator[Message]:
    yield say(
        "${drop:.4f} deducted against ${usage:.4f} of usage.", drop=drop.usd, usage=bill.usage_usd
    )
    if (step := method.token_step(bill)) > 1:
        yield rounding_note(step)
    if at_most := method.unknown_cost(bill).at_most:
        yield _usage_is_unknown(bill)
        yield say("They cost at most ${usd:.4f}.", usd=at_most)
    if decision.status != "flag":
        if method.is_too_coarse(bill, drop):
            yield say("The balance is shown too coarsely for a bill of this size.")
        if method.states_too_few_costs(bill):
            yield say(
                "It states a cost for {k} of {n} replies.", k=len(bill.covered), n=len(bill.served)
            )
    elif bill.basis != "stated":
        stated = bill.stated_costs
        if len(stated) == len(bill.served) and drop.usd <= sum(stated) + decision.tolerance:
            yield say("The deduction matches the costs that it states, but not its list.")
        else:
            if (
                abs(drop.usd - bill.usage_usd - method.cache_discount_usd(bill))
                <= decision.tolerance
            ):
                yield say("That is what the usage costs if cache reads have the full input price.")
            if bill.log and bill.basis == "endpoint":
                yield say("The balance fell by more than the charges in its log.")
            yield say("Any other use of this account during the round would look the same.")
    if bill.waived_usd:
        yield say("${usd:.4f} of it is for refusals that the vendor waives.", usd=bill.waived_usd)


def _problem(bill: Bill, drop: Drop, problem: Problem | None) -> Message:
    match problem:
        case Problem.DID_NOT_MOVE:
            return say("The balance did not move: it may not be this key's, or be booked late.")
        case Problem.ANOTHER_CURRENCY:
            return say(
                "It fell by {ratio:,.1f} times the usage, as yuan or quota would: set currency.",
                ratio=drop.usd / bill.usage_usd if bill.usage_usd else 0.0,
            )
        case Problem.RATE_UPSIDE_DOWN:
            return say(
                "The rate under currencies looks upside down: give the dollars in one unit, such as"
                " {inverse:.3g}, not {rate:g}.",
                rate=drop.exchange_rate,
                inverse=1 / drop.exchange_rate,
            )
        case Problem.SHARED_WALLET:
            return say(
                "The key spent ${drop:.4f} against ${usage:.4f} of usage, but the remaining balance"
                " fell by ${wallet:.4f}. The wallet may be shared with other keys.",
                drop=drop.usd,
                usage=bill.usage_usd,
                wallet=drop.wallet_usd,
            )
        case Problem.SEVERAL_GROUPS:
            return say(
                "Its log charges ${drop:.4f} against ${usage:.4f} at the listed prices, but in"
                " several price groups. Use a key that has one group.",
                drop=drop.usd,
                usage=bill.usage_usd,
            )
        case Problem.TOO_LITTLE:
            return say(
                "Only ${drop:.4f} was deducted against ${usage:.4f} of usage, so the listed prices"
                " look wrong. They may be in another currency or lack a cache price, or charges"
                " may be late.",
                drop=drop.usd,
                usage=bill.usage_usd,
            )
    return _usage_is_unknown(bill)


def _usage_is_unknown(bill: Bill) -> Message:
    return say("The usage of {n} requests is unknown.", n=_with_unknown_usage(bill))


def _with_unknown_usage(bill: Bill) -> int:
    return sum(row.cost_usd is None for _, row in bill.served)


def _notes(bill: Bill) -> Iterator[Message]:
    if bill.surplus_usd > 0:
        yield say("${usd:.4f} of the reported usage is token surplus.", usd=bill.surplus_usd)
    if bill.drop and bill.basis == "stated":
        yield say("No balance was read: this is the sum of the costs that it states.")


class BalanceRow(Row):
    """Each relay's bill for the round."""

    round: Annotated[str, "The round's name."]
    relay: Annotated[str, "The relay's name."]
    n: Annotated[int, "Requests that may have been billed."]
    unknown_usage: Annotated[int, "Those whose usage is unknown."]
    usage_usd: Annotated[float, "The reported usage at listed prices.", USD]
    surplus_usd: Annotated[float, "The part of it that is token surplus.", USD]
    stated_usd: Annotated[
        float | None, "The sum of the costs that the relay states with its replies.", USD
    ]
    deducted_usd: Annotated[float | None, "What left the account; empty if that is unknown.", USD]
    basis: Annotated[Basis | None, "Where that is from: `log`, `endpoint`, `typed` or `stated`."]
    started: Annotated[str | None, "When its first request left.", INTERNAL]


BALANCE = Table("balance", BalanceRow)


def table_row(bill: Bill, round: str) -> BalanceRow:
    return BalanceRow(
        round=round,
        relay=bill.relay,
        n=len(bill.served),
        unknown_usage=_with_unknown_usage(bill),
        usage_usd=bill.usage_usd,
        surplus_usd=bill.surplus_usd,
        stated_usd=sum(bill.stated_costs) if bill.stated_costs else None,
        deducted_usd=bill.drop.usd if bill.drop else None,
        basis=bill.basis if bill.drop else None,
        started=min((row.sent_at for _, row in bill.served), default=None),
    )


class DeductionRow(CellRow):
    """Each target's part of a relay's deduction, which only a log gives exactly."""

    usage_usd: Annotated[float, "Its reported usage at listed prices.", USD]
    deducted_usd: Annotated[float, "What left the account for that usage.", USD]


DEDUCTIONS = Table("deductions", DeductionRow)


def deduction_rows(bill: Bill, round: str) -> list[DeductionRow]:
    parts = method.parts_by_target(bill, bill.drop) if bill.drop else {}
    return [
        DeductionRow(round=round, relay=bill.relay, target=target, **part._asdict())
        for target, part in parts.items()
    ]
