"""The board's panels: which results have one, and which one each tag and reason opens."""

from collections import Counter
from collections.abc import Collection, Sequence

from relay_assay.analyse.standing import OPEN_FLAGS, OUTCOMES, PAST_FLAGS
from relay_assay.analyse.standing.decisions import Reason
from relay_assay.analyse.standing.outcomes import OutcomeRow
from relay_assay.analyse.standing.periods import PastFlagRow
from relay_assay.analyse.verdict import AnswerRow
from relay_assay.judging.findings import FindingRow
from relay_assay.present.market import Market

# The most past flags whose evidence is in the page. The others give the command that shows theirs.
PAST_FLAGS_DRAWN = 80


class Panels:
    def __init__(self, market: Market, arms: Sequence[str]) -> None:
        self._market, self._arms = market, arms
        outcomes = [row for arm in arms for row in market.rows(OUTCOMES, arm)]
        past = [row for arm in arms for row in market.rows(PAST_FLAGS, arm)]
        self.past = _worth_drawing(past, outcomes)
        self._ids = {_key(row): f"e{n}" for n, row in enumerate([*outcomes, *self.past])}

    def id(self, finding: FindingRow) -> str | None:
        return self._ids.get(_key(finding))

    def link(self, relay: str, reason: Reason) -> str | None:
        """The row that has the reason's figure, or the panel of its most severe result."""
        if reason.figure:
            return f"{reason.figure}-{self._arms.index(relay)}"
        return self._most_severe(relay, reason.outcomes)

    def behind(self, answers: Sequence[AnswerRow]) -> str | None:
        """The panel of the most severe result that gave one of these answers."""
        named = {(t, check) for row in answers for t in (row.target, "") for check in row.checks}
        return self._most_severe(answers[0].relay, named)

    def _most_severe(self, relay: str, named: Collection[tuple[str, str]]) -> str | None:
        rows = self._market.rows(OPEN_FLAGS, relay) + self._market.rows(OUTCOMES, relay)
        return next((self.id(row) for row in rows if (row.target, row.check) in named), None)


def _key(finding: FindingRow) -> tuple[str, ...]:
    return *finding.cell, finding.check


def _worth_drawing(
    past: Sequence[PastFlagRow], outcomes: Sequence[OutcomeRow]
) -> list[PastFlagRow]:
    """A fault that lasts gives much the same evidence in each round. So each check's newest flag
    comes before any check's second newest, and an open flag counts as its check's newest."""
    shown = set(map(_key, outcomes))
    newer = Counter((row.relay, row.target, row.check) for row in outcomes if row.status == "flag")
    ranked = []
    for flag in sorted(past, key=lambda flag: -flag.period):
        if _key(flag) not in shown:
            ranked.append((newer[flag.relay, flag.target, flag.check], flag))
            newer[flag.relay, flag.target, flag.check] += 1
    return [flag for _, flag in sorted(ranked, key=lambda pair: pair[0])[:PAST_FLAGS_DRAWN]]
