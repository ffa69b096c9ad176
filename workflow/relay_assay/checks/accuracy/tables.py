"""The accuracy check's tables."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

from relay_assay.checks.accuracy.method import Comparison, Result
from relay_assay.checks.accuracy.scores import Mark, MissKind, Scores
from relay_assay.collect.responses import Response
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.findings import Status
from relay_assay.judging.tables import SHARE, CellRow, Row, Table
from relay_assay.stats.accuracy import Label, Test
from relay_assay.stats.exact import Rate


class AccuracyRow(CellRow):
    """Each cell's counts, test and label."""

    batch: Annotated[str, "The relay's batch."]
    questions: Annotated[int, "Questions with a scored trial in both arms."]
    trials: Annotated[int, "How often each was asked."]
    hits: Annotated[int, "The relay's right answers."]
    n: Annotated[int, "Its scored trials."]
    official_hits: Annotated[int, "The official arm's right answers."]
    official_n: Annotated[int, "Its scored trials."]
    gap: Annotated[float, "The official hit rate less the relay's.", SHARE]
    low: Annotated[float, "The lower end of its 95% interval.", SHARE]
    high: Annotated[float, "The upper end.", SHARE]
    p: Annotated[float, "The two-sided exact p-value."]
    q: Annotated[float, "The same, adjusted by Benjamini-Hochberg within its family."]
    label: Annotated[Label, "`C` confirmed, `S` suspected or `N` no evidence."]
    variants: Annotated[
        str,
        "A label for each way of counting, or one if they agree: the primary bank with refusals as"
        " misses, then with refusals left out, then the same two for the alternative bank.",
    ]
    status: Annotated[Status, "The finding's status."]
    test: Annotated[
        Test, "`fisher` if trials were pooled, `stratified` if compared within questions."
    ]
    wrong: Annotated[int, "The relay's misses that are wrong answers."]
    other_form: Annotated[int, "Its misses that are right answers in another form."]
    cut: Annotated[int, "Its misses that the output cap cut short."]
    official_wrong: Annotated[int, "The official arm's `wrong`."]
    official_other_form: Annotated[int, "The official arm's `other_form`."]
    official_cut: Annotated[int, "The official arm's `cut`."]
    lenient_gap: Annotated[
        float | None, "The gap with other forms counted as right, and cut replies left out.", SHARE
    ]
    lenient_q: Annotated[float | None, "Its q-value."]
    lenient_label: Annotated[Label | None, "Its label."]


class QuestionRow(CellRow):
    """Each cell's scores by question. Refusals are among the scored trials."""

    question: Annotated[str, "The question's id."]
    hits: Annotated[int, "The relay's right answers."]
    n: Annotated[int, "Its scored trials."]
    official_hits: Annotated[int, "The official arm's right answers."]
    official_n: Annotated[int, "Its scored trials."]
    refusals: Annotated[int, "The relay's refusals."]
    missing: Annotated[int, "Its trials with no answer."]
    official_refusals: Annotated[int, "The official arm's refusals."]
    pending: Annotated[int, "Answers of either arm that await review."]
    primary: Annotated[bool, "Whether the question is in the primary bank."]
    alternative: Annotated[bool, "Whether it is in the alternative bank."]


class BankRow(Row):
    """How each model did on the primary bank, when it was selected and on fresh trials."""

    round: Annotated[str, "The round's name."]
    target: Annotated[str, "The model that the relays sell."]
    model: Annotated[str, "The target, or one of its substitutes."]
    candidates: Annotated[int | None, "Candidate questions."]
    qualified: Annotated[int | None, "Those that qualified."]
    primary: Annotated[int, "Those in the primary bank."]
    collected: Annotated[int, "Those in either bank."]
    selection_hits: Annotated[int | None, "The model's right answers at selection."]
    selection_n: Annotated[int | None, "Its scored trials there."]
    holdout_hits: Annotated[int, "Its right answers on fresh trials."]
    holdout_n: Annotated[int, "Its scored trials there."]
    given: Annotated[
        bool, "Whether the bank was taken as given. The columns of selection are then empty."
    ]


ACCURACY = Table("accuracy", AccuracyRow)
QUESTIONS = Table("questions", QuestionRow)
BANKS = Table("bank", BankRow)


def letters(result: Result) -> str:
    """The labels under the four published ways of counting, or one letter if they agree."""
    labels = [found.label if found else "-" for found in result.published]
    return labels[0] if len(set(labels)) == 1 else "".join(labels)


def miss_kinds(rows: Sequence[Response], found: Comparison, scores: Scores) -> Counter[MissKind]:
    questions = set(found.questions)
    compared = (scores[row] for row in rows if row.item in questions)
    return Counter(score.miss_kind for score in compared if score.miss_kind)


def accuracy_rows(results: Sequence[Result], scores: Scores) -> Iterator[AccuracyRow]:
    for result in results:
        cell, found, lenient = result.cell, result.main, result.lenient
        if found is None or result.interval is None:
            continue
        hits, n, official_hits, official_n = found.counts.sum(axis=0).tolist()
        misses = miss_kinds(cell.rows, found, scores)
        official_misses = miss_kinds(cell.official, found, scores)
        yield AccuracyRow(
            **cell.key,
            batch=cell.arm.batch,
            questions=len(found.questions),
            trials=max(probe.trials for probe in cell.probes.values()),
            hits=hits,
            n=n,
            official_hits=official_hits,
            official_n=official_n,
            gap=found.gap,
            low=result.interval[0],
            high=result.interval[1],
            p=found.p,
            q=found.q,
            label=found.label,
            variants=letters(result),
            status=result.status,
            test=found.test,
            wrong=misses["wrong"],
            other_form=misses["other_form"],
            cut=misses["cut"],
            official_wrong=official_misses["wrong"],
            official_other_form=official_misses["other_form"],
            official_cut=official_misses["cut"],
            lenient_gap=lenient.gap if lenient else None,
            lenient_q=lenient.q if lenient else None,
            lenient_label=lenient.label if lenient else None,
        )


def question_rows(cells: Sequence[Cell], scores: Scores) -> Iterator[QuestionRow]:
    def marks_by_question(rows: Sequence[Response]) -> dict[str, Counter[Mark]]:
        marks: dict[str, Counter[Mark]] = defaultdict(Counter)
        for row in rows:
            marks[row.item][scores[row].mark] += 1
        return marks

    for cell in cells:
        bank = cell.context.bank
        assert bank
        relay_marks, official_marks = marks_by_question(cell.rows), marks_by_question(cell.official)
        for question in bank.questions:
            own, official = relay_marks[question.id], official_marks[question.id]
            yield QuestionRow(
                **cell.key,
                question=question.id,
                hits=own["hit"],
                n=own["hit"] + own["miss"] + own["refusal"],
                official_hits=official["hit"],
                official_n=official["hit"] + official["miss"] + official["refusal"],
                refusals=own["refusal"],
                missing=own["missing"],
                official_refusals=official["refusal"],
                pending=own["pending"] + official["pending"],
                primary=question.id in bank.primary,
                alternative=question.id in bank.alternative,
            )


def bank_rows(data: RoundData) -> Iterator[BankRow]:
    for target, context in data.contexts.items():
        if not (bank := context.bank):
            continue
        for model in (target, *bank.substitutes) if bank.given else bank.prevalidation:
            selection_hits, selection_n = _total(bank.prevalidation.get(model, {}), bank.primary)
            holdout_hits, holdout_n = _total(bank.holdout.get(model, {}), bank.primary)
            yield BankRow(
                round=data.collected.plan.name,
                target=target,
                model=model,
                candidates=None if bank.given else sum(bank.candidates.values()),
                qualified=None if bank.given else sum(bank.qualified.values()),
                primary=len(bank.primary),
                collected=len(bank.questions),
                selection_hits=None if bank.given else selection_hits,
                selection_n=None if bank.given else selection_n,
                holdout_hits=holdout_hits,
                holdout_n=holdout_n,
                given=bank.given,
            )


def _total(rates: Mapping[str, Rate], questions: Sequence[str]) -> Rate:
    own = [rates[question] for question in questions if question in rates]
    return sum(hits for hits, _ in own), sum(n for _, n in own)
