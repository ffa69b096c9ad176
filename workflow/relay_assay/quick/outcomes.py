"""Judges a quick check's study, and turns its findings into an `Outcome` for each relay."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from relay_assay import checks
from relay_assay.analyse import flow, rounds, verdict
from relay_assay.analyse.arms import ARMS
from relay_assay.analyse.results import joined, read_results
from relay_assay.checks import speed
from relay_assay.collect.journal import Journal
from relay_assay.collect.responses import read_journal
from relay_assay.judging.cells import RoundData
from relay_assay.judging.findings import FINDINGS, FindingRow
from relay_assay.judging.tables import CellKey, Tables, where
from relay_assay.messages import Message, say
from relay_assay.questions.review import ADJUDICATED
from relay_assay.quick.kind import ModelKind
from relay_assay.quick.request import ROUND, basis_of
from relay_assay.quick.verdict import MatchedReply, Outcome, Result
from relay_assay.study.relays import Relay
from relay_assay.study.study import Study


class JudgedStudy(NamedTuple):
    # The results of every round and every relay.
    tables: Tables
    first_round: RoundData
    # If not, no result files have been written.
    is_sealed: bool


def judge_study(study: Study, cut_short: bool) -> JudgedStudy | None:
    """None if no round has begun."""
    analysis = study.config.analysis
    journals = [Journal(study.journals, entry.name) for entry in study.rounds]
    begun = [
        rounds.round_data(study, read_journal(journal), analysis)
        for journal in journals
        if any(journal.plans())
    ]
    if not begun:
        return None
    if cut_short:
        # No result files are written for an open round: the workflow would treat them as final.
        return JudgedStudy(joined(map(rounds.judge, begun), analysis), begun[0], False)
    flow.run(study, last="findings")
    return JudgedStudy(read_results(flow.path(study, flow.RESULTS)), begun[0], True)


def empty_outcome(study: Study, relay: Relay, missing: Sequence[str]) -> Outcome:
    """The outcome before any reply has come."""
    not_sent = [say("Its requests were not sent.")]
    results = [
        Result(name, "inconclusive", not_sent, concern=checks.get(name).concern)
        for name in study.config.checks
    ]
    return Outcome(
        relay=relay.relay,
        model=relay.model,
        protocol=relay.protocol,
        compared_with=basis_of(study.config, relay.target),
        results=results,
        answers=verdict.unanswered(CellKey(ROUND, relay.relay, relay.target), study.config.checks),
        folder=study.root,
        missing=missing,
    )


def with_findings(outcome: Outcome, study: Study, kind: ModelKind, judged: JudgedStudy) -> Outcome:
    """Fills in a relay's empty outcome."""
    tables = Tables(
        (table, where(frame, relay=outcome.relay))
        for table, frame in judged.tables.items()
        if "relay" in table.columns
    )
    # A later round's finding includes the earlier evidence, so the last one is the check's result.
    findings = tables[FINDINGS].drop_duplicates("check", keep="last").assign(round=ROUND)
    results = {
        row.check: _result(row, tables, bool(outcome.missing)) for row in FINDINGS.rows(findings)
    }
    tables[FINDINGS] = findings.assign(status=[result.status for result in results.values()])

    (context,) = judged.first_round.contexts.values()
    provenance = context.reference.provenance() if context.reference else []
    traffic = kind.traffic(outcome.relay, judged.tables, judged.first_round)
    to_review = _matched_replies(tables.rows(FINDINGS), judged.first_round)
    return replace(
        outcome,
        answers=verdict.CONCERNS.rows(verdict.answers_by_round(tables)),
        to_review=to_review,
        review_sheet=_review_sheet(study) if to_review and judged.is_sealed else None,
        results=[results[check] for check in study.config.checks if check in results],
        notes=[*provenance, *outcome.notes, *traffic.notes],
        requests=traffic.requests,
        failed=traffic.requests - traffic.delivered,
        simulated=bool(judged.tables[ARMS]["simulated"].any()),
    )


def _matched_replies(findings: Sequence[FindingRow], data: RoundData) -> list[MatchedReply]:
    check_of = {id: finding.check for finding in findings for id in finding.to_review or ()}
    replies = {row.request_id: row for row in data.collected.responses if row.delivered}
    return [
        MatchedReply(check, id, replies[id].text or replies[id].calls)
        for id, check in check_of.items()
        if id in replies
    ]


def _review_sheet(study: Study) -> Path:
    """A copy of the sheet that the user can fill in where it is, and that no run overwrites.

    It is the adjudicator's, whose labels are final and who need not be named in study.yaml.
    """
    sheet = study.data / "labels" / f"{ADJUDICATED}.csv"
    if not sheet.exists():
        sheet.parent.mkdir(exist_ok=True)
        shutil.copyfile(flow.path(study, flow.STEPS["findings"].writes["sheet"]), sheet)
    return sheet


def _result(finding: FindingRow, tables: Tables, cut_short: bool) -> Result:
    status = verdict.status_in_run(
        finding.status, untestable=finding.untestable, cut_short=cut_short
    )
    # The brief text leaves out the reference's age and why collection stopped, which the screen
    # says only once.
    detail = finding.brief
    if cut_short and finding.status == "pass":
        detail = [say("From only part of the replies:"), *detail]
    elif not cut_short and speed.SPEED in checks.get(finding.check).tables:
        detail = _speed_summary(tables) + detail
    return Result(
        check=finding.check,
        status=status,
        detail=detail,
        effect=finding.effect,
        low=finding.low,
        high=finding.high,
        n=finding.n,
        evidence=finding.evidence,
        concern=finding.concern,
    )


def _speed_summary(tables: Tables) -> list[Message]:
    (row,) = tables.rows(speed.SPEED)
    wait, rate = row.ttft_p50, row.tokens_per_second
    if wait is None or rate is None:
        return []
    return [
        say("First token in {wait:.2f} s, then {rate:.0f} tokens a second.", wait=wait, rate=rate)
    ]
