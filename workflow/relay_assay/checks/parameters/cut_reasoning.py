"""Does the relay end the model's reasoning at a fixed length, in some of its replies?

The mean length then hardly falls, but the counts pile up at one value. All of the cell's replies
are used, as far as the official API was sent the same requests.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from relay_assay.collect.responses import Response
from relay_assay.judging.aspects import Aspect, Replies, Show, compare, replies_to
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import Reading
from relay_assay.messages import say

# It is shared among all the lengths that the two sides have between them.
ALPHA = 0.002
# Shorter reasoning has few possible lengths, which differ between hosts.
SHORTEST = 100
# Counts this near the pile belong to it, so that a relay which rounds its counts makes no pile.
WIDTH = 8
# This share of the official replies must reason for longer than the pile.
LONGER_OFFICIALLY = 0.1


def measure(all_traffic: Cell) -> Iterator[Aspect]:
    replies = replies_to(all_traffic)
    shared = {row.request_hash for row in replies.relay} & {
        r.request_hash for r in replies.official
    }
    relay, official = _reasoned(replies.relay, shared), _reasoned(replies.official, shared)
    lengths = Counter(length for row in relay if (length := _length(row)) >= SHORTEST)
    if not (lengths and official):
        return
    ((pile, _),) = lengths.most_common(1)
    longer = [row for row in official if _length(row) > pile + WIDTH]
    if len(longer) < LONGER_OFFICIALLY * len(official):
        return
    yield compare(
        "reasoning_cut",
        Replies(relay, official, official_not_asked=False),
        lambda row: abs(_length(row) - pile) > WIDTH,
        say("The reasoning ends at about {tokens} tokens, as if it were cut there.", tokens=pile),
        alpha=ALPHA / len({_length(row) for row in (*relay, *official)}),
        show=Show([Reading(say("Reasoning tokens"), _length)], settings=["effort"]),
    )._replace(concern="model", others=longer)


def _reasoned(rows: Sequence[Response], requests: set[str]) -> list[Response]:
    """Reasoning that our own output cap ended is left out."""
    return [
        row
        for row in rows
        if row.request_hash in requests and row.reasoning_tokens and row.finish != "length"
    ]


def _length(row: Response) -> int:
    return row.reasoning_tokens or 0
