"""An aspect, and how the relay's replies and the official ones decide its verdict."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import compress
from typing import Literal, NamedTuple

from relay_assay.collect.responses import Response
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import WORDING, Exhibit, Reading, Repeat
from relay_assay.judging.findings import Concern
from relay_assay.messages import Message, say
from relay_assay.stats.exact import fisher
from relay_assay.study.vendors import Vendor, vendors

# `inconclusive`: the relay's replies do not decide it.
# `untestable`: the test does not work with this model, even through the official API.
Verdict = Literal["same", "differs", "inconclusive", "untestable"]
# A difference `breaks` a client, `changes` what the client gets, or is only a `note`.
Impact = Literal["breaks", "changes", "note"]
IMPACTS = ("breaks", "changes", "note")
# True if a reply is as it should be, False if it is not, and None if it shows neither.
ReplyTest = Callable[[Response], bool | None]

# A failure must be seen this many times before it is flagged.
REPEATED = 2
# The significance level for outcomes that depend on the model's own choices. Six failures in six
# tries, against none in three official tries, just reach it.
MODEL_ALPHA = 0.0125
# With no official rate to compare with, repeated failures pass only beside this share of successes.
MOSTLY = 0.75


class Counts(NamedTuple):
    """`k` of the relay's `n` replies failed a test. The official API's are None if it had none."""

    k: int
    n: int
    official_k: int | None
    official_n: int | None


class Show(NamedTuple):
    """How to show that an aspect differs: a pair of replies, after an overview if it has one."""

    # What to read from the replies. With none, no pair is shown.
    readings: Sequence[Reading] = (WORDING,)
    # The fields of the request that are under test, or a function that gives them for a reply.
    settings: Sequence[str] | Callable[[Response], Sequence[str]] = ()
    # What a correct reply holds.
    expected: Message | None = None
    # Set only if it is not enough to send the request of the reply that is shown.
    repeat: Callable[[Response], Repeat] | None = None
    overview: Callable[[], Exhibit] | None = None


THE_REPLIES = Show()


class Aspect(NamedTuple):
    name: str
    verdict: Verdict
    impact: Impact = "changes"
    # What the official API did and what the relay did, as short texts for the table.
    official: str = ""
    measured: str = ""
    # What the finding says if the verdict is `differs`.
    detail: Sequence[Message] = ()
    # The replies to cite as evidence.
    rows: Sequence[Response] = ()
    # Set only if it is not the check's usual concern.
    concern: Concern | None = None
    # True if the check cannot pass while this aspect is untestable.
    essential: bool = False
    # True for a note that matters to a buyer, which the finding therefore mentions first.
    prominent: bool = False
    counts: Counts | None = None
    # True if the finding gives `detail` also while the verdict is `inconclusive`.
    shows_doubt: bool = False
    # The replies that may be harmful, and await a reviewer's label.
    to_review: Sequence[Response] = ()
    # The other side's replies to set `rows` beside, if not all the official arm's.
    others: Sequence[Response] | None = None
    show: Show = THE_REPLIES

    @property
    def flagged(self) -> bool:
        return self.verdict == "differs" and self.impact != "note"


class Replies(NamedTuple):
    """The relay's replies to some probes, and the official API's replies to the same."""

    relay: list[Response]
    # From the official arm and the control together, unless it is the control that is judged.
    official: list[Response]
    # True if the official API was not asked. That differs from its having failed to answer.
    official_not_asked: bool
    # True if `official` holds the replies of the other relays, for want of an official arm.
    from_peers: bool = False
    # The other relays' replies, as a second comparison that can only find a difference.
    peers: Sequence[Response] = ()

    def or_peers(self) -> "Replies":
        """The same, with the peers in the official arm's place if there are any."""
        return Replies(self.relay, list(self.peers), False, from_peers=True) if self.peers else self

    def only(self, streamed: bool) -> "Replies":
        return self._replace(
            relay=[row for row in self.relay if row.streamed == streamed],
            official=[row for row in self.official if row.streamed == streamed],
        )


def replies_to(cell: Cell, *items: str) -> Replies:
    """The replies to the probes with these items, or to all probes if none is named."""

    def chosen(rows: list[Response]) -> list[Response]:
        return [row for row in rows if not items or row.item in items]

    control = cell.control if cell.arm.role == "relay" else []
    official = chosen(cell.official + control)
    has_live_official = cell.has_official and cell.context.reference is None
    return Replies(chosen(cell.rows), official, not has_live_official and not official)


def replies_and_peers(cell: Cell, *items: str) -> Replies:
    """The same, and with no official arm also those of the other relays on its protocol."""
    protocol = cell.arm.endpoint.protocol
    peers = [row for row in cell.others if row.item in items and row.protocol == protocol]
    return replies_to(cell, *items)._replace(peers=peers)


def replies_or_peers(cell: Cell, *items: str) -> Replies:
    """The same, but the other relays take the place of the official arm."""
    return replies_and_peers(cell, *items).or_peers()


class _Tally(NamedTuple):
    """How one side's replies did in a test. Those that show neither result are not counted."""

    failed: int
    total: int

    @property
    def passed(self) -> int:
        return self.total - self.failed

    @property
    def needs_no_comparison(self) -> bool:
        """Whether so few replies failed that it passes, whatever the official rate may be."""
        return self.passed > 0 and (self.failed < REPEATED or self.passed >= MOSTLY * self.total)


def compare(
    name: str,
    replies: Replies,
    test: ReplyTest,
    complaint: Message,
    impact: Impact = "changes",
    *,
    alpha: float | None = None,
    assume_official_passes: bool = True,
    show: Show = THE_REPLIES,
) -> Aspect:
    """Apply one test to the replies of both sides.

    Give no `alpha` if the server alone decides the outcome: two failures are then a difference,
    provided that the official API had none. Give one if the model's own choices play a part: the
    failure rates must then differ by Fisher's exact test, at that significance level.
    `assume_official_passes` applies only if the official API was not asked. A rate that is worse
    than any peers' is then a difference too, but a fault that they share excuses nothing.
    """

    def measure(part: Replies, share_of_alpha: float) -> Aspect:
        level = alpha and alpha * share_of_alpha
        return _compare(name, part, test, complaint, impact, level, assume_official_passes)

    aspect = in_streams_and_outside(replies, measure)
    if alpha and replies.peers and aspect.verdict != "differs":
        among_peers = in_streams_and_outside(replies.or_peers(), measure)
        aspect = among_peers if among_peers.verdict == "differs" else aspect
    return aspect._replace(show=show)


def in_streams_and_outside(replies: Replies, measure: Callable[[Replies, float], Aspect]) -> Aspect:
    """Measure all the replies, and also the streams and the others apart.

    A gateway handles streams with other code, so a fault is often in one kind alone, where pooling
    would hide it. `measure` is also given the share of its significance level to use: all of it
    for the whole, and a quarter for each kind.
    """
    whole = measure(replies, 1)
    if replies.official_not_asked or len({row.streamed for row in replies.relay}) < 2:
        return whole
    streams, others = (measure(replies.only(streamed), 1 / 4) for streamed in (True, False))
    for part, rest, where in (
        (streams, others, say("It was seen in streams.")),
        (others, streams, say("It was seen in replies that are not streamed.")),
    ):
        # If the other kind fails too, only not significantly, the whole is the truer account.
        is_confined = rest.verdict == "same" and not (rest.counts and rest.counts.k >= REPEATED)
        if part.verdict == "differs" and (is_confined or whole.verdict != "differs"):
            return part._replace(detail=[*part.detail, where])
    return whole


def _compare(
    name: str,
    replies: Replies,
    test: ReplyTest,
    complaint: Message,
    impact: Impact,
    alpha: float | None,
    assume_official_passes: bool,
) -> Aspect:
    results = [test(row) for row in replies.relay]
    failed = [row for row, result in zip(replies.relay, results, strict=True) if result is False]
    relay = _count(results)
    official_results = [test(row) for row in replies.official]
    official = _count(official_results)
    if replies.official_not_asked:
        verdict = _verdict_without_official(relay, alpha, assume_official_passes)
    else:
        verdict = _verdict(relay, official, alpha)
    return Aspect(
        name,
        verdict,
        impact,
        official=format_share(official.passed, official.total),
        measured=format_share(relay.passed, relay.total),
        detail=[complaint, _how_often(relay, official, replies.from_peers)],
        rows=failed if verdict == "differs" else replies.relay,
        counts=Counts(*relay, *official) if official.total else Counts(*relay, None, None),
        others=list(compress(replies.official, official_results)),
    )


def _count(results: list[bool | None]) -> _Tally:
    return _Tally(failed=results.count(False), total=len(results) - results.count(None))


def _verdict(relay: _Tally, official: _Tally, alpha: float | None) -> Verdict:
    if alpha is None:
        worse = official.total > 0 and official.failed == 0
    else:
        worse = fisher(relay, official, "greater") <= alpha
    if worse and relay.failed >= REPEATED:
        return "differs"
    if relay.needs_no_comparison or (relay.passed and official.total):
        return "same"
    # The relay did not pass. If the official API fails too, the test does not work.
    if not official.passed or (official.failed and relay.failed):
        return "untestable"
    return "inconclusive"


def _verdict_without_official(
    relay: _Tally, alpha: float | None, assume_official_passes: bool
) -> Verdict:
    # If the model plays a part, one success shows that the failures may be the model's own.
    worse = assume_official_passes and (alpha is None or not relay.passed)
    if worse and relay.failed >= REPEATED:
        return "differs"
    if relay.passed:
        return "same" if relay.needs_no_comparison else "untestable"
    return "untestable" if relay.failed and not assume_official_passes else "inconclusive"


def _how_often(relay: _Tally, official: _Tally, from_peers: bool) -> Message:
    if from_peers:
        return say(
            "That was so in {k} of {n} replies, against {their_k} of {their_n} at the other"
            " relays.",
            k=relay.failed,
            n=relay.total,
            their_k=official.failed,
            their_n=official.total,
        )
    if not official.total:
        return say("That was so in {k} of {n} replies.", k=relay.failed, n=relay.total)
    return say(
        "That was so in {k} of {n} replies, against {official_k} of {official_n} officially.",
        k=relay.failed,
        n=relay.total,
        official_k=official.failed,
        official_n=official.total,
    )


def note(name: str, official: str, measured: str, message: Message) -> Aspect:
    """A difference that is reported, but raises no flag."""
    return Aspect(name, "differs", "note", official, measured, [message])


def note_unless_needed(aspect: Aspect, field: str, cell: Cell) -> Aspect:
    """For a request field that common gateways drop by default, which breaks no client.

    Its loss is flagged only if the user relies on the field.
    """
    if field in cell.needs:
        return aspect._replace(impact="changes")
    return aspect._replace(impact="note", prominent=True)


def vendor_of_cell(cell: Cell) -> Vendor | None:
    """None for a model whose vendor we do not know, and whose abilities we cannot assume."""
    return vendors().get(cell.context.vendor or "")


def format_share(hits: int, total: int) -> str:
    return f"{hits / total:.0%} (n={total})" if total else ""


def format_names(names: Iterable[str], limit: int = 6) -> str:
    """A relay chooses these names, so both their number and their length are limited."""
    ordered = sorted(names)
    shown = ", ".join(name[:60] for name in ordered[:limit])
    return f"{shown}, …" if len(ordered) > limit else shown


@lru_cache(maxsize=4096)
def names_in(value: str) -> frozenset[str]:
    """The names in a JSON column of a response, such as `body_keys`. Most values recur."""
    return frozenset(json.loads(value))
