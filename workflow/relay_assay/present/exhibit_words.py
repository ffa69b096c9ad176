"""The headings and number formats that every drawing of an exhibit shares."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from relay_assay.judging.exhibits import Against, Counts, Entry, Exhibit, Pair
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


def account(
    detail: Sequence[Message], exhibits: Sequence[Exhibit]
) -> Iterator[list[Message] | Exhibit]:
    """A finding's paragraphs and exhibits in reading order, with no sentence twice.

    An exhibit whose title is one of the sentences takes that sentence's place. The others follow,
    except counts of what the sentences have told already.
    """
    left: list[Exhibit] = []
    for each in exhibits:
        told = [earlier.expected for earlier in left if isinstance(earlier, Pair)]
        if isinstance(each, Pair) and each.expected in told:
            each = replace(each, expected=None)
        left.append(each)
    paragraph: list[Message] = []
    for sentence in detail:
        if titled := next((each for each in left if each.title == sentence), None):
            yield from [paragraph, titled] if paragraph else [titled]
            left.remove(titled)
            paragraph = []
        else:
            paragraph.append(sentence)
    if paragraph:
        yield paragraph
    for each in left:
        if not (isinstance(each, Counts) and all(row.label in detail for row in each.counts)):
            yield each
