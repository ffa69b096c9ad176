"""Replies that a response cache served again. They are one answer, counted many times.

Both tests of the answers assume that each is a new draw, so neither is valid with many of these.
"""

from collections.abc import Iterable, Sequence

from relay_assay.collect.responses import Response
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.findings import Finding, cite
from relay_assay.messages import say

# An arm replays if at least so many of its answers, and this share of them, are replays.
FEWEST, SHARE = 3, 0.05


def replayed(rows: Sequence[Response], whole_arm: Iterable[Response]) -> list[Response]:
    """The answers whose id an earlier one had, if they are many.

    Some gateways give every reply one id, or make it from the time. So an id shows a replay only
    in an arm that never gives one id to two different requests or texts.
    """
    first: dict[str, Response] = {}
    own = [row for row in rows if row.outcome == "answer" and row.response_id]
    again = [row for row in own if first.setdefault(row.response_id or "", row) is not row]
    if len(again) < max(FEWEST, SHARE * len(own)):
        return []
    answers = [row for row in whole_arm if row.outcome == "answer" and row.response_id]
    replies = {(row.response_id, row.request_hash, row.text) for row in answers}
    return again if len(replies) == len({row.response_id for row in answers}) else []


def finding(cell: Cell, data: RoundData) -> Finding | None:
    """Why the cell cannot be judged, if either of its arms replays."""

    def replays_in(rows: Sequence[Response]) -> list[Response]:
        arms = {f"{row.relay}/{row.target}/{row.protocol}" for row in rows}
        return replayed(rows, (row for arm in arms for row in data.rows(arm)))

    own = replays_in(cell.rows)
    official = [] if cell.context.reference else replays_in(cell.official)
    detail = []
    if own:
        detail.append(
            say(
                "The relay replays stored answers: {k} of its {n} replies repeat an earlier one,"
                " with the same id. They cannot show which model runs.",
                k=len(own),
                n=len(cell.rows),
            )
        )
    if official:
        detail.append(
            say(
                "The official side replays stored answers: {k} of its {n} replies repeat an earlier"
                " one, with the same id. Turn off the response cache in front of it, and repeat.",
                k=len(official),
                n=len(cell.official),
            )
        )
    if not detail:
        return None
    return cell.finding("inconclusive", *detail, evidence=cite(own or cell.rows))
