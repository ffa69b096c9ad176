"""A check declares here all that the rest of the program needs to know about it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from relay_assay.collect.plan import Probe
from relay_assay.judging.cells import RoundData
from relay_assay.judging.findings import Concern, Judgement
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.subjects import Subject
from relay_assay.judging.tables import CellRow, Table, Tables
from relay_assay.messages import Message, say

Severity = Literal["high", "medium", "low"]


@dataclass(frozen=True, kw_only=True)
class Advice:
    """What a report says about a flag of this check."""

    # What a relay promises when it sells the official API.
    claim: Message
    severity: Severity
    # What the flag means for customers.
    harm: Message
    # What the relay's operator should change.
    fix: Message
    # Replaces `harm` if the effect is negative, for a check that flags in either direction.
    harm_if_negative: Message | None = None


@dataclass(frozen=True, kw_only=True)
class Gallery[R: CellRow]:
    """Pictures that a relay's reports show, from its newest round."""

    heading: Message
    # A table of the standing, and how to select its rows from the results of all rounds.
    table: Table[R]
    select: Callable[[Tables], pd.DataFrame]
    caption: Callable[[R], str]
    # In base64.
    jpeg: Callable[[R], str | None]


# For a researcher's own check that gives none.
GENERAL_ADVICE = Advice(
    claim=say("Behaves as the official API does."),
    severity="medium",
    harm=say("Customers do not get what the official API would give them."),
    fix=say("Pass requests and replies through unchanged."),
)


@dataclass(frozen=True, kw_only=True)
class Check:
    # The buyer's concern that it helps to answer.
    concern: Concern
    # What it looks at. If it reaches no result, the user is told that this was not seen.
    covers: tuple[Subject, ...] = ()
    advice: Advice = GENERAL_ADVICE
    # Returns the requests that it needs from one arm.
    probes: Callable[[ProbeContext], list[Probe]]
    # Returns its findings and tables for one round.
    judge: Callable[[RoundData], Judgement]
    tables: tuple[Table[Any], ...] = ()
    gallery: Gallery[Any] | None = None
    # Returns the further requests that it needs if relays are compared with one another.
    peer_probes: Callable[[ProbeContext], list[Probe]] = lambda context: []
    # Is given the tables of all rounds, and returns the tables that span the rounds.
    across: Callable[[Tables], Tables] = lambda tables: Tables()
    # The questions that must be frozen before a round, for a check that compares model answers.
    needs: Literal["bank", "panel"] | None = None
    # False if a pass does not answer its concern. A correct model label, for example, does not
    # show which model ran.
    settles: bool = True
    # True if it only reports measurements, and never flags.
    describes: bool = False
    # True if its result depends on the protocol that a relay uses with its upstream. Its probes
    # are then also sent to the official API over the model's native protocol.
    depends_on_upstream: bool = False
    # True if a quick check runs it by default.
    quick: bool = True
    # True if its findings depend on the `analysis` settings, so that each variant runs it again.
    varies: bool = False
    # True if it sends requests that even the official API may refuse.
    provokes: bool = False
    # If one flag is enough to reject a relay, the reason to give. Its `k` is the effect.
    rejects: Message | None = None
    # What it looks for, if the paper has no paragraph about it.
    looks_for: str = ""
