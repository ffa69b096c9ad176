"""A relay's bill as a ledger: what was taken, what the usage costs, and the difference."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from relay_assay.checks.balance.method import Bill, Billed, Logged
from relay_assay.checks.balance.readings import Drop, Readings
from relay_assay.judging.exhibits import Entry, Ledger, Repeat
from relay_assay.messages import Message, say

# A log's largest excesses are listed one by one.
CHARGES_LISTED = 3
# A smaller sum is the noise of floating point.
NOISE_USD = 1e-9


def of_balance(bill: Bill, drop: Drop) -> Ledger:
    """For a drop that was read from the account, or that the replies state."""
    title = say("The account was charged more than the reported usage costs at the listed prices.")
    taken = [entry for readings in drop.readings for entry in _readings(readings)]
    label = say("Taken from the account") if taken else say("The costs that the replies state")
    taken.append(Entry("total", label, drop.usd))
    how = say(
        "No one reply shows it. Read the balance, send some requests, and read it again. Then set"
        " the fall against their tokens at the listed prices."
    )
    if bill.basis == "stated":
        how = say("Send any request, and set the cost that it states against the listed prices.")
    return _ledger(title, taken, bill.covered, bill.usage_usd, how)


def of_log(above: Sequence[Logged], rate: float) -> Ledger:
    """For the charges that are above their listed price, the largest excess first."""
    taken = [
        Entry(
            "item",
            say("Charge for request {id}", id=row.request_id),
            line.match.charge.usd * rate,
            at=_time(row.sent_at),
            requests=1,
            tokens=(row.input_tokens or 0) + (row.output_tokens or 0),
        )
        for (_, row), line in above[:CHARGES_LISTED]
    ]
    if rest := [line.match.charge.usd * rate for _, line in above[CHARGES_LISTED:]]:
        taken.append(Entry("item", say("The other charges"), sum(rest), requests=len(rest)))
    total = sum(entry.usd for entry in taken)
    taken.append(Entry("total", say("Charged in the relay's log"), total, requests=len(above)))
    return _ledger(
        say("These charges in the relay's own log are above the listed prices."),
        taken,
        [billed for billed, line in above if not line.match.repeated],
        sum(line.listed_usd or 0.0 for _, line in above) * rate,
        say("No reply shows it. Look these charges up in the relay's log, by their times."),
    )


def _ledger(
    title: Message, taken: Sequence[Entry], billed: Sequence[Billed], due: float, how: Message
) -> Ledger:
    items = list(_usage(billed))
    if abs(rest := due - sum(item.usd for item in items)) > NOISE_USD:
        items.append(Entry("item", say("Other listed fees, such as for long prompts"), rest))
    entries = (
        *taken,
        *items,
        Entry("total", say("Due at the listed prices"), due, requests=len(billed)),
        Entry("excess", say("Charged too much"), taken[-1].usd - due),
    )
    return Ledger(title=title, entries=entries, repeat=Repeat(how))


def _readings(readings: Readings) -> Iterator[Entry]:
    """In another currency, each label has the figure as the relay showed it."""
    amounts = readings.before, readings.after
    unit = readings.currency[:12]
    before, after = ("" if unit == "USD" else f" ({amount:,.10g} {unit})" for amount in amounts)
    labels = say("Balance before{own}", own=before), say("Balance after{own}", own=after)
    if readings.figure == "spent":
        labels = say("Spent before{own}", own=before), say("Spent after{own}", own=after)
    for label, amount, at in zip(labels, amounts, readings.times, strict=True):
        yield Entry("reading", label, amount * readings.exchange_rate, at=_time(at))


def _usage(billed: Sequence[Billed]) -> Iterator[Entry]:
    """The tokens of each model and kind, at their listed price."""
    counts: dict[tuple[str, str, float], list[int]] = defaultdict(list)
    for cell, row in billed:
        prices, target = cell.arm.endpoint.prices, cell.arm.target
        if row.cost_usd is None:
            continue
        # Cached tokens with no price of their own cost what other input does.
        usual = None, prices.input
        read = (row.cache_read_tokens or 0) if prices.cache_read not in usual else 0
        write = (row.cache_write_tokens or 0) if prices.cache_write not in usual else 0
        for kind, tokens, price in (
            ("input", (row.input_tokens or 0) - read - write, prices.input),
            ("input read", read, prices.cache_read),
            ("input written", write, prices.cache_write),
            ("output", row.output_tokens or 0, prices.output),
        ):
            if tokens > 0 and price:
                counts[target, kind, price].append(tokens)
    for (target, kind, price), each in sorted(counts.items()):
        label = {
            "input": say("{target}: input", target=target),
            "input read": say("{target}: input read from the cache", target=target),
            "input written": say("{target}: input written to the cache", target=target),
            "output": say("{target}: output", target=target),
        }[kind]
        tokens = sum(each)
        yield Entry(
            "item", label, tokens * price / 1e6, requests=len(each), tokens=tokens, price=price
        )


def _time(iso: str) -> str:
    return iso[:19].replace("T", " ")
