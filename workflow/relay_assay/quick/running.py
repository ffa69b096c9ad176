"""Taking an order through the pipeline: quote, contact, collect, judge."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from relay_assay.checks.data import RoundData
from relay_assay.collect.journal import Journal
from relay_assay.collect.quote import Quote, quote_for
from relay_assay.collect.responses import Collected, Response, read_journal
from relay_assay.collect.state import State
from relay_assay.errors import AssayError
from relay_assay.messages import Message, say
from relay_assay.pipeline import analysing
from relay_assay.pipeline.buying import Spend, Unfinished, budget_for
from relay_assay.pipeline.collecting import collect_round
from relay_assay.pipeline.preparing import open_rounds
from relay_assay.pipeline.quoting import quotes
from relay_assay.pipeline.reference import is_simulated, read_reference
from relay_assay.pipeline.studies import open_study
from relay_assay.present.results import Results
from relay_assay.quick.contact import contact_plan, make_contact
from relay_assay.quick.folder import begun_study, draft_study
from relay_assay.quick.order import ROUND, STUDY, Order
from relay_assay.quick.verdict import Outcome, Result
from relay_assay.study.study import Study


def quote_order(order: Order, folder: Path | None = None) -> list[Quote]:
    """What is still to buy. It sends nothing, and writes nothing to the folder."""
    if folder and (study := begun_study(order, folder)):
        rounds = open_rounds(study)
        return quotes(study, rounds) if rounds else []
    with draft_study(order) as study:
        _, _, plan = contact_plan(study)
        contact = [
            quote_for("contact", arm, [plan.preflight(arm, 1), *plan.chains(arm)[0]])
            for arm in plan.arms
            if not arm.endpoint.simulated
        ]
        return contact + quotes(study, study.rounds)


def spent_by(spend: Spend, folder: Path) -> float:
    """Infinite if the run was killed, since it then could not say."""
    with budget_for(open_study(folder, STUDY), spend) as budget:
        return budget.spent


def run_order(order: Order, folder: Path, spend: Spend) -> Outcome:
    """Buy what the folder lacks, and judge all that it then holds."""
    missing: list[str] = []
    try:
        study = begun_study(order, folder) or make_contact(order, folder, spend)
        collect_round(study, study.round(ROUND), spend)
    except Unfinished as stopped:
        study, missing = open_study(folder, STUDY), [line.strip() for line in stopped.lines]
        if _pilot_failed(study):
            raise AssayError("\n".join(["the pilot failed.", *stopped.lines])) from None

    target = study.config.targets[order.relay.target]
    reference = read_reference(study, order.relay.target)
    unreached = [say("Its requests were not sent.")]
    outcome = Outcome(
        relay=order.relay.relay,
        model=order.relay.model,
        protocol=study.relays[0].protocol,
        compared_with="reference" if reference else "official" if target.official else "nothing",
        results=[Result(name, "inconclusive", unreached) for name in study.config.checks],
        folder=folder,
        spent_usd=spent_by(spend, folder),
        simulated=bool(reference and reference.simulated),
        missing=missing,
        notes=[*order.notes, *(reference.stored("").provenance() if reference else ())],
    )
    journal = Journal(study.journals, ROUND)
    return _judged(study, journal, outcome) if State.of(journal.records()).plan else outcome


def _pilot_failed(study: Study) -> bool:
    """Only official models are piloted, so the relay is not to blame."""
    journals = (Journal(path.parent, path.stem) for path in study.data.glob("pilot/*.jsonl"))
    return any(State.of(journal.records()).stopped for journal in journals)


def _judged(study: Study, journal: Journal, outcome: Outcome) -> Outcome:
    if outcome.missing:
        # An open round gets no result files: the workflow would take them for final.
        collected = read_journal(journal)
        _check_keys(collected, outcome.missing)
        findings = analysing.judge(RoundData(collected, study.config.analysis))["findings"]
    else:
        analysing.parse_round(study, ROUND)
        analysing.judge_round(study, ROUND)
        analysing.combine(study)
        collected = analysing.load_round(analysing.round_folder(study, ROUND))
        findings = Results.read(study.results).findings

    due = _due(collected)
    results = [_result(row, outcome) for row in findings]
    return replace(
        outcome,
        results=sorted(results, key=lambda result: study.config.checks.index(result.check)),
        requests=len(due),
        failed=sum(not row.delivered for row in due),
        simulated=outcome.simulated
        or any(is_simulated(arm, collected.responses) for arm in collected.plan.arms),
    )


def _check_keys(collected: Collected, missing: Sequence[str]) -> None:
    """A resumed round has no first contact, so a wrong key shows only here."""
    for arm in collected.plan.arms:
        rows = [row for row in collected.responses if row.relay == arm.name]
        latest = max((row.sitting for row in rows), default=0)
        if {row.error_kind for row in rows if row.sitting == latest} == {"auth"}:
            raise AssayError("\n  ".join(["the check could not go on.", *missing]))


def _due(collected: Collected) -> list[Response]:
    """The relay's replies, without those to requests that may rightly be refused."""
    (arm,) = (arm for arm in collected.plan.arms if arm.role == "relay")
    probes = map(collected.plan.probes.__getitem__, arm.probes)
    plain = {
        (p.workload, p.item) for p in probes if not (p.request.wrong_key or p.request.count_only)
    }
    return [
        row
        for row in collected.responses
        if row.role == "relay" and (row.workload, row.item) in plain and row.error_kind != "invalid"
    ]


def _result(row: dict[str, Any], outcome: Outcome) -> Result:
    # The screen says once what every finding says of the reference.
    detail = [m for m in (Message(*message) for message in row["detail"]) if m not in outcome.notes]
    status = row["status"]
    if outcome.missing and status == "pass":
        status, detail = "inconclusive", [say("From only part of the replies:"), *detail]
    figures = {name: row[name] for name in ("effect", "low", "high", "n", "evidence")}
    return Result(row["check"], status, detail, **figures)
