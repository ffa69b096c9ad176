"""Scoring the official models' replies from before the rounds, which selected the bank."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from relay_assay.analyse import flow
from relay_assay.analyse.corrections import numbered_errors
from relay_assay.analyse.marking import labels_of, mark_replies
from relay_assay.checks.accuracy.scores import SCORED, score_trial
from relay_assay.collect.frozen import frozen_bank
from relay_assay.collect.journal import journals_in
from relay_assay.collect.responses import Collected, read_journal
from relay_assay.judging.tables import where
from relay_assay.questions.bank import Bank
from relay_assay.questions.candidates import Candidate, read_candidates
from relay_assay.stats.exact import Rate
from relay_assay.study.corrections import Correction
from relay_assay.study.relays import OFFICIAL
from relay_assay.study.study import Study

STAGES = ("prevalidation", "holdout")


def score(study: Study, selection: Path) -> None:
    journals = [
        journal
        for stage in STAGES
        for journal in journals_in(study.data / "pilot")
        if journal.name.startswith(stage) and journal.checksum()
    ]
    candidates = _answer_keys(study) if journals else {}
    trials = []
    for collected in map(read_journal, journals):
        probes = collected.plan.probes.values()
        prompts = {probe.request_hash: probe.request.prompt for probe in probes}
        for row in (row for row in collected.responses if row.workload in STAGES):
            prompt = prompts[row.request_hash]
            # A journal keeps no answer key, so a deleted candidate cannot be scored.
            candidate = candidates.get(prompt) or Candidate(
                id=row.item, category=row.category, prompt=prompt, answer="", match="review"
            )
            if question := _corrected(study, candidate, row.target):
                trials.append((question, row))
    mark_replies(study, trials, "selection", selection.with_name(flow.UNMARKED))
    labels = labels_of(study)
    scores = (
        score_trial(question, row, labels, relay=OFFICIAL, stage=row.workload)
        for question, row in trials
    )
    SCORED.frame(scores).to_parquet(selection, compression="zstd", index=False)


def _answer_keys(study: Study) -> dict[str, Candidate]:
    """The candidates by prompt. A frozen bank's copy is preferred to the one in today's table."""
    banks = (frozen_bank(study, target) for target in study.config.targets)
    present = [source for source in study.candidate_sources if Path(source.path).exists()]
    listed = read_candidates(present, study.config.seed, study.config.scorers)
    frozen = [question for bank in banks if bank for question in bank.questions]
    return {question.prompt: question for question in (*listed, *frozen)}


def _corrected(study: Study, question: Candidate, model: str) -> Candidate | None:
    """The question with its corrections applied, or None if it is dropped.

    A correction that names certain rounds does not apply to the trials before the rounds.
    """
    targets = [
        name
        for name, target in study.config.targets.items()
        if model in (name, *target.substitutes)
    ]
    for number, correction in enumerate(study.config.corrections, 1):
        if correction.question != question.id or correction.round:
            continue
        if correction.target in (None, *targets):
            if correction.drop:
                return None
            with numbered_errors(number):
                has_key = question.answer or question.has_scorer
                question = correction.rekeyed(question) if has_key else question
    return question


def rates_of(bank: Bank, selection: pd.DataFrame, stage: str, model: str) -> dict[str, Rate]:
    """A model's hits and trials by question id.

    Where the replies themselves are not available, the counts stored in the bank are used.
    """
    trials = where(selection, stage=stage, target=model)
    # A question is asked again when the model's id or settings change, and the last time counts.
    trials = trials[trials["round"] == trials.groupby("prompt")["round"].transform("last")]
    tally = trials.groupby("prompt")["hit"].agg(["sum", "count"])
    counts = dict(zip(tally.index, map(tuple, tally.to_numpy(int)), strict=True))
    frozen = getattr(bank, stage).get(model, {})
    return {q.id: counts.get(q.prompt) or frozen.get(q.id, (0, 0)) for q in bank.questions}


def recount_banks(
    collected: Collected, corrections: Sequence[Correction], selection: pd.DataFrame
) -> Collected:
    """Update each bank's counts from before the rounds, for the questions with a corrected key."""
    rekeyed = {entry.question for entry in corrections if entry.key and not entry.round}
    contexts = dict(collected.plan.context)
    for target, context in collected.plan.context.items():
        if not (rekeyed and context["bank"]):
            continue
        bank = Bank.model_validate(context["bank"])
        ids = [q.id for q in bank.questions if q.id in rekeyed and q.match != "review"]
        counts: dict[str, dict[str, dict[str, Rate]]] = {stage: {} for stage in STAGES}
        for stage in STAGES:
            for model, frozen_rates in getattr(bank, stage).items():
                new_rates = rates_of(bank, selection, stage, model)
                counts[stage][model] = frozen_rates | {id: new_rates[id] for id in ids}
        contexts[target] = context | {"bank": context["bank"] | counts}
    return replace(collected, plan=collected.plan.model_copy(update={"context": contexts}))
