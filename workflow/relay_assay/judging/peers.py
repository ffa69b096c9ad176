"""With no official arm, each relay is compared with the others that sell the same model.

A check supplies two functions: one takes a sample from a relay's replies, and one measures how far
that sample is from some others. The groups, the majority and the findings are then worked out
here, in the same way for every check. Each host has one vote, which its relays share.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Annotated, NamedTuple

from relay_assay.collect.responses import Response
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import Exhibit
from relay_assay.judging.findings import FINDINGS, Finding, Status, cite
from relay_assay.judging.tables import CellRow, Table, Tables
from relay_assay.messages import Message, say
from relay_assay.stats.peers import is_majority, split, without

NOT_THE_VENDOR = say("A majority is not the vendor: relays can share an upstream, and its faults.")

# Relays that cannot be told apart, each as its index in the list of a target's relays.
type Group = tuple[int, ...]


class Gap(NamedTuple):
    """How far one relay is from some others, taken together."""

    # In units of the check's threshold: at 1 or more, the relay differs from the others.
    size: float
    detail: Sequence[Message]
    # The relay's status if it differs from a majority in this direction.
    status: Status = "flag"
    effect: float | None = None
    # The replies that were compared, the best evidence first.
    rows: Sequence[Response] = ()
    # Called only for a flag, since most gaps serve only to form the groups.
    exhibits: Callable[[], Sequence[Exhibit]] = tuple


def judge[Sample](
    cells: Iterable[Cell],
    sample_of: Callable[[Cell], Sample | None],
    gap: Callable[[Sample, Sequence[Sample], int], Gap],
) -> Iterator[Finding]:
    """A finding for each cell that has only other relays to be compared with.

    A relay with no sample has no vote. The last argument of `gap` is the number that have one.
    """
    among_peers = [cell for cell in cells if cell.context.against_peers]
    voters_by_target: dict[str, list[tuple[Cell, Sample]]] = defaultdict(list)
    # Ties must not be broken by name or by the relay table's order: publishing changes both.
    for cell in sorted(among_peers, key=_token_counts):
        sample = sample_of(cell)
        if sample is None:
            too_few = say("It has too few usable replies to compare with the other relays.")
            yield cell.finding("inconclusive", too_few, NOT_THE_VENDOR, evidence=cite(cell.rows))
        else:
            voters_by_target[cell.arm.target].append((cell, sample))
    for voters in voters_by_target.values():
        yield from _judge_target(voters, gap)


def _token_counts(cell: Cell) -> list[tuple[int, int]]:
    return sorted((row.input_tokens or 0, row.output_tokens or 0) for row in cell.rows)


def _judge_target[Sample](
    voters: Sequence[tuple[Cell, Sample]], gap: Callable[[Sample, Sequence[Sample], int], Gap]
) -> Iterator[Finding]:
    cells = [cell for cell, _ in voters]
    samples = [sample for _, sample in voters]

    @cache
    def gap_between(relay: int, others: Group) -> Gap:
        return gap(samples[relay], [samples[other] for other in others], len(voters))

    relays_of = Counter(cell.arm.seller for cell in cells)
    shares = [1 / relays_of[cell.arm.seller] for cell in cells]

    def votes_of(group: Group) -> float:
        return round(sum(shares[relay] for relay in group), 12)

    groups = split(len(voters), lambda relay, others: gap_between(relay, others).size)
    groups.sort(key=votes_of, reverse=True)
    votes = [votes_of(group) for group in groups]
    largest = groups[0]
    second_largest = groups[1] if len(groups) > 1 else ()
    protocols_of_largest = {cells[relay].arm.endpoint.protocol for relay in largest}
    for number, group in enumerate(groups, 1):
        for relay in group:
            cell = cells[relay]
            others = without(largest, relay) or second_largest
            found = gap_between(relay, others) if others else Gap(0, [], rows=cell.rows)
            status, reason = _decide(number == 1, votes, found)
            # No other relay is named, since the finding may be sent to this relay's operator.
            detail = [reason, NOT_THE_VENDOR]
            if len(relays_of) < len(cells):
                detail.append(say("The relays on one host count as one."))
            if status == "flag" and cell.arm.endpoint.protocol not in protocols_of_largest:
                detail.append(say("None of them uses its protocol, which could be the cause."))
            yield cell.finding(
                status,
                *detail,
                *found.detail,
                effect=found.effect,
                n=len(found.rows),
                evidence=cite(found.rows),
                group=number,
                exhibits=found.exhibits() if status == "flag" else (),
                vote=shares[relay],
            )


def _decide(in_largest: bool, votes: Sequence[float], gap: Gap) -> tuple[Status, Message]:
    """A relay's status, and the reason. `votes` has each group's, the most first."""
    shown = [int(n) if n.is_integer() else round(n, 2) for n in votes]
    largest, voters = shown[0], round(sum(votes))
    if voters == 1:
        return "inconclusive", say("No other relay answered enough to compare with.")
    if not is_majority(votes[0], voters):
        sizes = " + ".join(map(str, shown))
        return "inconclusive", say(
            "The relays differ, in groups of {sizes}, and none is a majority.", sizes=sizes
        )
    if in_largest:
        return "pass", say(
            "It is one of {k} relays of {n} that cannot be told apart.", k=largest, n=voters
        )
    if gap.size < 1:
        return "inconclusive", say("It is not clearly in the majority, nor clearly outside it.")
    return gap.status, say("It differs from a majority of {k} relays of {n}.", k=largest, n=voters)


class PeerGroupRow(CellRow):
    """With no official arm: the relays that each check could not tell apart."""

    check: Annotated[str, "The check's name."]
    group: Annotated[
        int, "The relay's group, from 1 for the most votes. A relay with too few replies has none."
    ]
    size: Annotated[int, "The number of relays in that group."]
    voters: Annotated[int, "The number of relays in all groups."]
    majority: Annotated[bool, "Whether that group has more than one vote, and over half of all."]
    votes: Annotated[float, "That group's votes. Each host has one, which its relays share."]


PEER_GROUPS = Table("peer_groups", PeerGroupRow)


def across(tables: Tables) -> Tables:
    """The table of groups, from the findings of every check that formed any."""
    findings = tables[FINDINGS].dropna(subset="group")
    comparison = ["round", "target", "check"]
    in_group = findings.groupby([*comparison, "group"])["vote"]
    in_all = findings.groupby(comparison)["vote"]
    votes = in_group.transform("sum")
    groups = findings.assign(
        size=in_group.transform("size"),
        voters=in_all.transform("size"),
        majority=list(map(is_majority, votes, in_all.transform("sum"))),
        votes=votes,
    )
    return Tables({PEER_GROUPS: PEER_GROUPS.frame(groups)})
