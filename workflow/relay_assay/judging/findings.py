"""What a check concludes about one cell."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

import pandas as pd

from relay_assay.collect.responses import Response
from relay_assay.judging.exhibits.kinds import Exhibit, loaded, request_ids, stored
from relay_assay.judging.tables import INTERNAL, CellRow, Table, Tables, where
from relay_assay.messages import Message, say
from relay_assay.questions.review import Item

Status = Literal["pass", "flag", "inconclusive", "skipped"]
# The buyer's four concerns. A finding that affects several is filed under the first of them.
Concern = Literal["model", "money", "safety", "compatibility"]
CONCLUSIVE = ("pass", "flag")
# The most requests that a finding cites as evidence.
CITED = 10

_OWN_UNIT = "the check's own"


class FindingRow(CellRow):
    """A row for each round, relay, target and check. `balance` has no target."""

    check: Annotated[str, "The check's name."]
    status: Annotated[Status, "`flag`, `pass`, `inconclusive` or `skipped`."]
    effect: Annotated[int | float | None, "The size of the difference.", _OWN_UNIT]
    low: Annotated[int | float | None, "The lower end of its interval.", _OWN_UNIT]
    high: Annotated[int | float | None, "The upper end.", _OWN_UNIT]
    n: Annotated[int, "The relay's responses that the check could use."]
    detail: Annotated[list[Message], "What was found, in words. The wording may change."]
    evidence: Annotated[list[str], "Up to ten request ids."]
    concern: Annotated[
        Concern, "The buyer's concern: `model`, `money`, `safety` or `compatibility`."
    ]
    brief: Annotated[list[Message], "`detail` without the circumstances.", INTERNAL]
    untestable: Annotated[bool, "The test could not work with this model.", INTERNAL]
    group: Annotated[int | None, "Its group, where relays are compared as peers.", INTERNAL]
    vote: Annotated[float | None, "Its share of its host's one vote among peers.", INTERNAL] = None
    has_official: Annotated[
        bool | None, "Whether there was an official arm or a reference.", INTERNAL
    ] = None
    longest_prompt: Annotated[
        int | None, "The input tokens of the longest request that it used.", INTERNAL
    ] = None
    to_review: Annotated[
        list[str] | None, "The requests whose replies may be harmful, and have no label.", INTERNAL
    ] = None
    stored_exhibits: Annotated[str | None, "The evidence that shows it, as JSON.", INTERNAL] = None

    @property
    def exhibits(self) -> list[Exhibit]:
        """The evidence that its check handed over, the most telling first."""
        return loaded(self.stored_exhibits)


FINDINGS = Table("findings", FindingRow)


class Finding(NamedTuple):
    relay: str
    target: str
    status: Status
    detail: Sequence[Message]
    effect: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0
    # Request ids.
    evidence: Sequence[str] = ()
    # What is true for every check of the arm: why it stopped, or how old its reference is.
    circumstances: Sequence[Message] = ()
    # Set only if it is not the check's usual concern.
    concern: Concern | None = None
    # True if it is inconclusive only because the test does not work with this model, even through
    # the official API.
    untestable: bool = False
    # The relay's group, if relays are compared with one another.
    group: int | None = None
    # `Cell.finding` sets these two.
    has_official: bool | None = None
    longest_prompt: int | None = None
    # The ids of the requests whose replies may be harmful, and await a reviewer's label.
    to_review: Sequence[str] = ()
    # Its share of its host's one vote, if it has a group.
    vote: float | None = None
    # What shows it, the most telling first. Only a finding that a reader must verify has any.
    exhibits: Sequence[Exhibit] = ()

    def row(self, round: str, check: str, concern: Concern) -> FindingRow:
        return FindingRow(
            round=round,
            relay=self.relay,
            target=self.target,
            check=check,
            status=self.status,
            effect=self.effect,
            low=self.low,
            high=self.high,
            n=self.n,
            detail=[*self.detail, *self.circumstances],
            evidence=list(dict.fromkeys([*request_ids(self.exhibits), *self.evidence]))[:CITED],
            concern=self.concern or concern,
            brief=list(self.detail),
            untestable=self.untestable,
            group=self.group,
            vote=self.vote,
            has_official=self.has_official,
            longest_prompt=self.longest_prompt,
            to_review=list(self.to_review),
            stored_exhibits=stored(self.exhibits),
        )


@dataclass
class Judgement:
    """All that one check returns for one round."""

    findings: list[Finding] = field(default_factory=list)
    tables: Tables = field(default_factory=Tables)
    # Replies that need a reviewer's label, whether or not they have one yet.
    review: list[Item] = field(default_factory=list)


def cite(rows: Iterable[Response]) -> list[str]:
    """The ids of the first few requests, without duplicates."""
    ids: dict[str, None] = {}
    for row in rows:
        ids[row.request_id] = None
        if len(ids) == CITED:
            break
    return list(ids)


def by_chance(p: float) -> Message:
    """A p-value in words. They hold for a q-value too, which is never the smaller of the two."""
    if p > 0.2:
        return say("Chance alone can explain that.")
    tests = int(1 / max(p, 1e-6) + 1e-6)
    rounded_down = tests - tests % 10 ** (len(str(tests)) - 1)
    return say("Chance alone gives such a difference at most once in {n:,} tests.", n=rounded_down)


def amended(
    findings: pd.DataFrame, check: str, amend: Callable[[FindingRow], FindingRow]
) -> pd.DataFrame:
    """The findings, with those of one check passed through `amend`."""
    own = where(findings, check=check)
    rows = dict(zip(own.index, FINDINGS.rows(own), strict=True))
    changed = {index: new for index, row in rows.items() if (new := amend(row)) is not row}
    if not changed:
        return findings
    new_rows = FINDINGS.frame(changed.values()).set_axis(list(changed))
    return pd.concat([findings.drop(list(changed)), new_rows]).sort_index()
