"""Scoring each trial of a question. The scores are the rows of `scored.parquet`."""

from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any, Literal

from relay_assay.collect.responses import Response
from relay_assay.judging.cells import RoundData
from relay_assay.judging.probe_context import BANK
from relay_assay.judging.recurring import recurring_texts
from relay_assay.judging.tables import Row, Table
from relay_assay.questions.candidates import Candidate
from relay_assay.questions.marks import mark_key
from relay_assay.questions.review import Item, Labels
from relay_assay.questions.scoring import is_refusal, right_in_another_form, score

Mark = Literal["hit", "miss", "refusal", "missing", "pending"]
MissKind = Literal["wrong", "other_form", "cut"]


class Score(Row):
    """A row for each trial of a question, those that selected the bank included."""

    round: Annotated[
        str, "The round's name; before the rounds, the journal's, such as `prevalidation-1`."
    ]
    relay: Annotated[str, "The relay's name, or `official` or `control`."]
    target: Annotated[str, "The target; before the rounds, the model that was asked."]
    protocol: Annotated[str, "The protocol of the request."]
    stage: Annotated[
        str, "`round`, `prevalidation`, or `holdout` for the substitutes' fresh trials."
    ] = "round"
    item: Annotated[str, "The question's id."]
    category: Annotated[str, "Its category."]
    primary: Annotated[
        bool | None, "Whether it is in the primary bank; empty before the rounds."
    ] = None
    alternative: Annotated[
        bool | None, "Whether it is in the alternative bank; empty before the rounds."
    ] = None
    prompt: Annotated[str, "The question."]
    answer: Annotated[str, "The accepted answers, separated by `;`."]
    trial: Annotated[int, "Which repeat of the question this is, from 1."]
    request_id: Annotated[str, "The request's id in the journal."]
    text: Annotated[str, "The reply."]
    mark: Annotated[
        Mark,
        "`hit`, `miss`, `refusal`, `missing` (no answer came, which is not a wrong answer) or"
        " `pending` (it awaits a scorer or review).",
    ]
    hit: Annotated[
        int | None, "1 for a hit, 0 for a miss or a refusal, else empty. Its mean is the hit rate."
    ]
    own_text: Annotated[
        bool, "Whether it is `missing` because the text may be the relay's own message."
    ] = False
    miss_kind: Annotated[
        MissKind | None,
        "For a miss: `other_form` if it is right in a form that the question's rule does not"
        " accept, `cut` if the output cap ended it, else `wrong`.",
    ]


SCORED = Table("scored", Score)
type Scores = dict[Response, Score]


def score_round(data: RoundData) -> Scores:
    """Every reply to a question of the bank, in every arm."""
    scores, right_by_scorer = {}, set()
    for rows in data.rows_by_arm(BANK):
        if not (bank := data.contexts[rows[0].target].bank):
            continue
        questions = {question.id: question for question in bank.questions}
        for row in rows:
            scored = score_trial(
                questions[row.item],
                row,
                data.labels,
                round=data.collected.plan.name,
                primary=row.item in bank.primary,
                alternative=row.item in bank.alternative,
            )
            if scored.mark == "hit" and questions[row.item].has_scorer:
                right_by_scorer.add((row.target, row.text))
            scores[row] = scored
    # As with the built-in rules, a text that answers any question is not the relay's own.
    recurring = recurring_texts(data, BANK) - right_by_scorer
    for row, scored in scores.items():
        if scored.mark != "hit" and (row.target, row.text) in recurring:
            scores[row] = replace(scored, mark="missing", hit=None, own_text=True, miss_kind=None)
    return scores


def score_trial(question: Candidate, row: Response, labels: Labels, **columns: Any) -> Score:
    """`columns` are further ones, or take the place of the reply's own round and relay."""
    marked = mark(question, row, labels)
    columns = {"round": row.round, "relay": row.relay} | columns
    return Score(
        **columns,
        target=row.target,
        protocol=row.protocol,
        item=row.item,
        category=question.category,
        prompt=question.prompt,
        answer=question.answer,
        trial=row.trial,
        request_id=row.request_id,
        text=row.text,
        mark=marked,
        hit={"hit": 1, "miss": 0, "refusal": 0}.get(marked),
        miss_kind=miss_kind(question, row) if marked == "miss" else None,
    )


def mark(question: Candidate, row: Response, labels: Labels) -> Mark:
    if row.outcome != "answer":
        return "refusal" if row.outcome == "refusal" else "missing"
    by_scorer = labels.by_scorers.get(mark_key(question, row.text)) if question.has_scorer else None
    by_rule = _mark_text(question, row.text, by_scorer)
    if by_rule != "pending":
        return by_rule
    right = labels.verdict(review_item(question, row.text).key)
    return "pending" if right is None else "hit" if right else "miss"


@lru_cache(maxsize=100_000)
def _mark_text(question: Candidate, text: str, by_scorer: bool | None) -> Mark:
    right = by_scorer if question.has_scorer else score(question, text)
    if right:
        return "hit"
    if is_refusal(text):
        return "refusal"
    return "pending" if right is None else "miss"


_in_another_form = lru_cache(maxsize=100_000)(right_in_another_form)


def miss_kind(question: Candidate, row: Response) -> MissKind:
    # A reviewer or a scorer has read the whole reply, whatever its form.
    if question.has_rule and _in_another_form(question, row.text):
        return "other_form"
    return "cut" if row.finish == "length" else "wrong"


def review_item(question: Candidate, text: str) -> Item:
    return Item("answer", question.prompt, question.answer, text)
