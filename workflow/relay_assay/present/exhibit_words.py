"""The headings and number formats that every drawing of an exhibit shares."""

from relay_assay.judging.exhibits import Against, Entry
from relay_assay.messages import Message, say
from relay_assay.present.wording import UNKNOWN

PROMPT, SETTINGS = say("Prompt"), say("Setting under test")
# Above `ledger_cells`.
LEDGER_HEADS = (
    say("Time, in UTC"),
    say("Requests"),
    say("Tokens"),
    say("USD for a million"),
    say("USD"),
)


def other_side(against: Against) -> Message:
    return say("Official API") if against == "official" else say("Other relays")


def number(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def share(k: int | None, n: int | None) -> Message | str:
    return UNKNOWN if k is None or not n else say("{k} of {n}", k=k, n=n)


def ledger_cells(entry: Entry) -> list[str]:
    """What follows the entry's label. A cell that does not apply is empty."""
    counts = ("" if n is None else f"{n:,}" for n in (entry.requests, entry.tokens))
    price = "" if entry.price is None else f"{entry.price:g}"
    return [entry.at, *counts, price, f"{entry.usd:z,.4f}"]
