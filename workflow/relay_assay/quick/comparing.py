"""Takes a comparison plan through the steps of a quick check, to one ranking."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from relay_assay.analyse import flow, standing
from relay_assay.analyse.standing import costs
from relay_assay.analyse.standing.history import History
from relay_assay.analyse.verdict import (
    AnswerRow,
    Conclusion,
    Run,
    Verdict,
    conclude,
    status_in_run,
    unanswered,
    worst_verdict,
)
from relay_assay.campaign.buying import Spend, Unfinished, missing_arms
from relay_assay.campaign.collecting import collect_round, seal
from relay_assay.campaign.growing import can_grow, grown
from relay_assay.campaign.studies import open_study
from relay_assay.collect.journal import Journal
from relay_assay.collect.responses import read_journal
from relay_assay.collect.state import State
from relay_assay.judging.findings import FINDINGS
from relay_assay.judging.tables import CellKey, Tables
from relay_assay.messages import Message, say
from relay_assay.present.board.building import write_boards
from relay_assay.present.language import Language, translate
from relay_assay.quick.books import notes_on_prices, with_books
from relay_assay.quick.comparison_plan import ComparisonPlan
from relay_assay.quick.connection import ConnectionFailure, connect
from relay_assay.quick.failures import raise_if_user_mistake
from relay_assay.quick.kind import ModelKind
from relay_assay.quick.outcomes import empty_outcome, judge_study, with_findings
from relay_assay.quick.request import ROUND, STUDY, Basis
from relay_assay.quick.running import spent_usd
from relay_assay.quick.verdict import FORMAT, Outcome, unseen_as_json
from relay_assay.quick.workspace import save_config, study_to_resume, write_study
from relay_assay.study.study import Study
from relay_assay.study.token_mix import TokenMix
from relay_assay.wire.types import FailureKind
from relay_assay.wire.urls import service_root

# The reasons for stopping that are the endpoint's own fault, unlike the spending cap or Ctrl-C.
_OWN_FAULTS = (*get_args(FailureKind), "absurd", "expensive")
# Of several keys at one site, only so many have their log read now. The relay limits such reads.
LOG_READS_PER_SITE = 3
# A provider's connection test may cost an equal share of the cap, and in any case this many USD.
LEAST_SHARE_USD = 0.25


@dataclass(frozen=True)
class Entry:
    """One row of the ranking."""

    relay: str
    # None if the provider was skipped.
    outcome: Outcome | None = None
    # Why it gave no replies, or stopped giving them.
    trouble: Message | None = None
    # These have the same meanings as in the `standings` table.
    true_cost: float | None = None
    surplus: float | None = None
    success: float | None = None
    seconds_p50: float | None = None

    @property
    def answers(self) -> Sequence[AnswerRow]:
        return self.outcome.answers if self.outcome else unanswered(CellKey(ROUND, self.relay, ""))

    @property
    def concerns(self) -> Mapping[str, str]:
        return {row.concern: row.status for row in self.answers}

    def conclusion(self) -> Conclusion:
        if self.outcome:
            return self.outcome.conclusion(self.trouble)
        return conclude(self.concerns, {}, Run(why_stopped=self.trouble))

    def as_json(self, language: Language) -> dict[str, Any]:
        conclusion = self.conclusion()
        outcome = self.outcome.as_json(language) if self.outcome else {}
        return {
            "relay": self.relay,
            "verdict": conclusion.verdict,
            "reason": translate(conclusion.reason, language),
            "concerns": self.concerns,
            "unseen": unseen_as_json(self.answers, language),
            "true_cost": self.true_cost,
            "surplus": self.surplus,
            "success": self.success,
            "seconds_p50": self.seconds_p50,
            "model": outcome.get("model"),
            "protocol": outcome.get("protocol"),
            "requests": outcome.get("requests"),
            "failed": outcome.get("failed"),
            "checks": outcome.get("checks", []),
            "review_sheet": outcome.get("review_sheet"),
        }


@dataclass(frozen=True)
class Ranking:
    model: str
    compared_with: Basis
    # The best first.
    entries: Sequence[Entry]
    folder: Path
    board: Path | None
    spent_usd: float
    # Why the collection is unfinished. It is empty if the collection is complete.
    missing: Sequence[str]
    notes: Sequence[Message]
    token_mix: TokenMix

    @property
    def outcomes(self) -> list[Outcome]:
        return [entry.outcome for entry in self.entries if entry.outcome]

    @property
    def simulated(self) -> bool:
        return any(outcome.simulated for outcome in self.outcomes)

    @property
    def verdict(self) -> Verdict:
        """The worst verdict of any provider."""
        return worst_verdict(entry.conclusion().verdict for entry in self.entries)

    def as_json(self, language: Language = "en") -> dict[str, Any]:
        return {
            "format": FORMAT,
            "verdict": self.verdict,
            "model": self.model,
            "compared_with": self.compared_with,
            "relays": [
                {"place": place} | entry.as_json(language)
                for place, entry in enumerate(self.entries, 1)
            ],
            "token_mix": self.token_mix.model_dump(),
            "missing": self.missing,
            "spent_usd": self.spent_usd,
            "simulated": self.simulated,
            "notes": [translate(note, language) for note in self.notes],
            "folder": str(self.folder),
            "board": self.board and str(self.board),
        }


def run_comparison(
    plan: ComparisonPlan,
    folder: Path,
    spend: Spend,
    token_mix: TokenMix | None = None,
    language: Language = "en",
) -> Ranking:
    """Buys what the folder lacks, and ranks the providers by everything that it then holds."""
    request = plan.combined()
    missing: list[str] = []
    unreachable: dict[str, str] = {}
    try:
        study = study_to_resume(request, folder) or _connect_all(plan, folder, spend, unreachable)
        if len(unreachable) < len(plan.requests):
            _collect(study, spend)
    except Unfinished as stopped:
        study = open_study(folder, STUDY)
        missing = [line.strip() for line in stopped.lines]
        raise_if_user_mistake(study, request.kind, include_relays=False)

    if token_mix:
        study = replace(study, config=study.config.model_copy(update={"token_mix": token_mix}))
        save_config(study)
    entries = _ranked_entries(study, request.kind, missing, unreachable)
    entries += [Entry(name, trouble=cause) for name, cause in plan.skipped.items()]

    board = None
    if flow.path(study, flow.STANDING).exists() and not missing:
        board = write_boards(study, language)

    notes = notes_on_prices(request.notes, plan.requests, study)
    if request.basis == "reference" and entries[0].outcome:
        # An outcome's first note says where the reference came from.
        notes = [*entries[0].outcome.notes[:1], *notes]
    return Ranking(
        model=request.model.model,
        compared_with=request.basis,
        entries=entries,
        folder=folder,
        board=board,
        spent_usd=spent_usd(spend, folder),
        missing=missing,
        notes=notes,
        token_mix=study.config.token_mix,
    )


def _connect_all(
    plan: ComparisonPlan, folder: Path, spend: Spend, unreachable: dict[str, str]
) -> Study:
    """Runs each provider's connection test, all in one folder and so under one spending cap.

    A provider that fails is added to `unreachable` at once, since the cap may stop a later test.
    """
    connected = []
    log_reads: Counter[str] = Counter()
    if spend.max_usd and len(plan.requests) > 1:
        spend = replace(spend, share=max(spend.max_usd / len(plan.requests), LEAST_SHARE_USD))
    try:
        for request in plan.requests:
            result = connect(request, folder, spend)
            if not isinstance(result, ConnectionFailure):
                site = service_root(result.relay.base_url)
                log_reads[site] += 1
                connected.append(with_books(result, log_reads[site] <= LOG_READS_PER_SITE))
            elif result.relay_reason:
                unreachable[request.relay.relay] = result.relay_reason
            else:
                raise result.error(folder)
    finally:
        study = write_study(plan.combined(connected), folder)
    return study


def _collect(study: Study, spend: Spend) -> None:
    """A provider's failure is a result, so the round is not kept open for that provider."""
    last_round = study.rounds[-1]
    try:
        collect_round(study, last_round, spend)
    except Unfinished:
        if not _only_providers_failed(Journal(study.journals, last_round.name)):
            raise
        seal(study, last_round.name)


def _only_providers_failed(journal: Journal) -> bool:
    is_open = not journal.checksum() and any(journal.plans())
    return is_open and not _unfinished(journal)


def _unfinished(journal: Journal) -> set[str]:
    """The providers whose results could change if the open round were resumed."""
    collected = read_journal(journal)
    plan = grown(collected, room=0) if can_grow(collected.plan) else collected.plan
    state = State.of(journal.records())
    failed = {key for key, kind in collected.stop_kinds.items() if kind in _OWN_FAULTS}
    waiting = [
        arm
        for arm, _ in missing_arms(state, plan).values()
        if arm.role != "relay" or (arm.key not in failed and state.count(plan, arm)[None])
    ]
    names = {arm.name for arm in waiting}
    providers = {arm.name for arm in plan.arms if arm.role == "relay" and arm.key not in failed}
    # The cheapest providers finish first, and must not become the majority for that reason.
    by_peers = all(arm.role == "relay" for arm in plan.arms)
    if any(arm.role != "relay" for arm in waiting) or (
        by_peers and 2 * len(names) >= len(providers)
    ):
        return {arm.name for arm in plan.arms if names}
    return names


def _ranked_entries(
    study: Study, kind: ModelKind, missing: Sequence[str], unreachable: Mapping[str, str]
) -> list[Entry]:
    judged = judge_study(study, cut_short=bool(missing))
    if judged is None:
        return [
            Entry(
                row.relay, empty_outcome(study, row, missing), _stopped(unreachable.get(row.relay))
            )
            for row in study.relays
        ]

    unfinished = _unfinished(Journal(study.journals, study.rounds[-1].name)) if missing else set()
    empty = {
        row.relay: empty_outcome(study, row, missing if row.relay in unfinished else ())
        for row in study.relays
    }
    ranked = _standing(study, judged.tables, unfinished) if missing else _final_standing(study)
    # If prices are assumed, the standing leaves out the surplus too, though it needs no price.
    surplus = costs.surplus_shares(History(judged.tables))
    collected = judged.first_round.collected
    stop_reasons = {
        arm.name: collected.stopped[arm.key]
        for arm in collected.plan.arms
        if arm.role == "relay" and collected.stop_kinds.get(arm.key) in _OWN_FAULTS
    }
    entries = []
    for row in ranked.rows(standing.STANDINGS):
        outcome = with_findings(empty.pop(row.relay), study, kind, judged)
        entries.append(
            Entry(
                relay=row.relay,
                outcome=outcome,
                trouble=_stopped(stop_reasons.get(row.relay)),
                true_cost=None if study.config.assumed_prices else row.true_cost,
                surplus=surplus.get(row.relay),
                success=row.success,
                seconds_p50=row.seconds_p50,
            )
        )
    unranked = [Entry(name, each, _stopped(stop_reasons.get(name))) for name, each in empty.items()]
    return entries + unranked


def _stopped(reason: str | None) -> Message | None:
    return say("It stopped: {reason}.", reason=reason.rstrip(".")) if reason else None


def _standing(study: Study, tables: Tables, unfinished: Set[str]) -> Tables:
    """For an open round, of which no result files are written."""
    findings = tables[FINDINGS]
    statuses = [
        status_in_run(row.status, untestable=row.untestable, cut_short=row.relay in unfinished)
        for row in FINDINGS.rows(findings)
    ]
    tables = Tables(tables | {FINDINGS: findings.assign(status=statuses)})
    return standing.stand(tables, mix=study.config.token_mix)


def _final_standing(study: Study) -> Tables:
    flow.run(study, first="standing")
    return Tables.load(standing.TABLES, flow.path(study, flow.STANDING))
