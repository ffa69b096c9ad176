"""A cell: one relay and one target in one round, with the replies to compare it with."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from relay_assay.collect.plan import Arm, Probe
from relay_assay.collect.responses import Response
from relay_assay.judging.cells.target_context import TargetContext
from relay_assay.judging.findings import CONCLUSIVE, Finding, Status
from relay_assay.judging.tables import CellColumns
from relay_assay.messages import Message, say

# A pass needs this share of each arm's replies to have been collected side by side.
ENOUGH_OVERLAP = 1 / 3


@dataclass(frozen=True)
class Cell:
    """The lists of replies hold only the workloads that the check asked for, failures included.

    In a resumed round, `rows`, `official` and `translated` hold only the replies that were
    collected side by side. `Cell.whole` has the rest too.
    """

    round: str
    arm: Arm
    context: TargetContext
    # The relay's replies.
    rows: list[Response]
    # The replies of the official arm that used the same protocol as the relay.
    official: list[Response]
    # The control's replies. Empty unless the control used this protocol.
    control: list[Response]
    # The probes that were planned for the relay, by item.
    probes: dict[str, Probe]
    # False if the study has neither an official arm nor a reference for this cell.
    has_official: bool
    # The p-values of cells with the same family are adjusted together.
    family: str
    # Why the collector stopped sending to the relay, if it did.
    stopped: str | None
    # True if the official arm answered too few requests for any comparison.
    too_few_official: bool = False
    # The official replies to the same requests over the model's native protocol, if the relay
    # offers another protocol.
    translated: list[Response] = field(default_factory=list)
    # True if the official API does not offer the relay's protocol. Then `official` holds the
    # replies over the native protocol.
    native_only: bool = False
    # The optional request fields that the user relies on.
    needs: Collection[str] = ()
    # The replies of one relay of each other seller, if there is no official arm to compare with.
    others: list[Response] = field(default_factory=list)
    # The share of the replies that were collected side by side, in the arm where it is lowest.
    overlap: float = 1.0
    # In a resumed round, the same cell before any reply was left out.
    before_matching: "Cell | None" = None

    @property
    def key(self) -> CellColumns:
        """The first columns of a table row about this cell."""
        return {"round": self.round, "relay": self.arm.name, "target": self.arm.target}

    @property
    def whole(self) -> "Cell":
        """The cell with every reply, for a check that does not compare it with another arm."""
        return self.before_matching or self

    @property
    def comparable(self) -> bool:
        """Whether there is anything to compare the relay's replies with."""
        return not self.too_few_official and self.overlap > 0

    @property
    def too_little_overlap(self) -> bool:
        """Whether too few replies were collected side by side for a pass."""
        return self.overlap < ENOUGH_OVERLAP

    @property
    def by_protocol(self) -> "list[Cell]":
        """A cell for each protocol over which the official API was asked, the relay's own first.

        A relay that translates counts and caches as the native protocol does. So an honest relay
        needs to match only one of these.
        """
        if not self.translated:
            return [self]
        return [self, replace(self, official=self.translated, control=[])]

    def longest_prompt(self, rows: Sequence[Response]) -> int | None:
        """The input tokens of the longest of these requests that the relay answered.

        A relay may inflate its count, so the official one is used where that is lower.
        """
        official = self._official_counts
        counts = {(r.request_hash, r.input_tokens) for r in rows if r.input_tokens and r.delivered}
        return max((min(n, official.get(request, n)) for request, n in counts), default=None)

    @cached_property
    def _official_counts(self) -> dict[str, int]:
        return {row.request_hash: row.input_tokens for row in self.official if row.input_tokens}

    def settled(self, status: Status) -> Status:
        """The status, or `inconclusive` if too few replies can be compared to support it."""
        if status in CONCLUSIVE and not self.comparable:
            return "inconclusive"
        if status == "pass" and self.too_little_overlap:
            return "inconclusive"
        return status

    def finding(self, status: Status, *detail: Message, **figures: Any) -> Finding:
        """A finding about this cell, with what limits the comparison added to its words."""
        if self.too_few_official and status != "skipped":
            detail = (say("The official API answered too few requests to compare with."), *detail)
        status = self.settled(status)
        if status == "inconclusive" and not figures.get("untestable"):
            detail = (*self._resumption_notes(undecided=True), *detail)
        elif status in CONCLUSIVE:
            detail = (*detail, *self._resumption_notes(undecided=False))

        circumstances: Sequence[Message] = ()
        if status == "inconclusive" and self.stopped:
            circumstances = [say("Collection stopped: {reason}.", reason=self.stopped)]
        if status in CONCLUSIVE and self.context.reference:
            circumstances = self.context.reference.provenance()
        return Finding(
            self.arm.name,
            self.arm.target,
            status,
            detail,
            circumstances=circumstances,
            has_official=self.has_official,
            longest_prompt=self.longest_prompt(self.rows),
            **figures,
        )

    def without_official(self) -> Finding:
        """The finding of a check that cannot run without an official arm."""
        return self.finding(
            "skipped", say("There is no official arm or reference to compare with.")
        )

    def _resumption_notes(self, undecided: bool) -> list[Message]:
        """What a finding must say about a round that was interrupted and resumed."""
        if self.overlap == 1:
            return []
        if self.overlap == 0:
            resumed = say(
                "The round was resumed, and these replies were not collected side by side with"
                " those to compare them with. The model may have changed in between."
            )
        else:
            resumed = say(
                "The round was resumed, and {share:.0%} of the replies were collected side by side."
                " Only those can raise a flag.",
                share=self.overlap,
            )
        return [resumed, say("Collect a new round to decide it.")] if undecided else [resumed]
