"""The exhibits of an accuracy flag: a miss beside a hit on one question, and the counts."""

from collections.abc import Sequence

from relay_assay.checks.accuracy.method import Comparison
from relay_assay.checks.accuracy.scores import Score, Scores
from relay_assay.collect.responses import Response
from relay_assay.judging import exhibits
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import REPLY, Count, Exhibit, Reading, Repeat, Text
from relay_assay.messages import Message, say

# A question is sent again this often, or more often if the gap is under `WIDE_GAP`.
TIMES, MORE_TIMES, WIDE_GAP = 10, 50, 0.5


def exhibits_of(
    cell: Cell, others: Sequence[Response], found: Comparison, scores: Scores
) -> list[Exhibit]:
    hits, n, other_hits, other_n = found.counts.sum(axis=0).tolist()
    missed = say("The answer is not right.")
    counts = [Count(missed, n - hits, n, other_n - other_hits, other_n)]
    own, theirs = (
        [
            scores[row].mark
            for row in rows
            if row.item in found.questions and scores[row].hit is not None
        ]
        for rows in (cell.rows, others)
    )
    if "refusal" in own:
        refused = say("The model refuses to answer.")
        counts.append(
            Count(refused, own.count("refusal"), len(own), theirs.count("refusal"), len(theirs))
        )
    return [*_miss_beside_hit(cell, others, found, scores), exhibits.how_often(counts, others)]


def _miss_beside_hit(
    cell: Cell, others: Sequence[Response], found: Comparison, scores: Scores
) -> list[Exhibit]:
    """From the question with the widest gap. The miss is of the side that has more of them."""
    relay_is_worse = found.gap > 0
    worse, better = (cell.rows, others) if relay_is_worse else (others, cell.rows)
    counts = dict(zip(found.questions, found.counts.tolist(), strict=True))
    hits = {row.item: row for row in reversed(better) if scores[row].mark == "hit"}

    def gap(question: str) -> float:
        k, n, other_k, other_n = counts[question]
        return float(other_k / other_n - k / n) * (1 if relay_is_worse else -1)

    misses = [
        row
        for row in worse
        if scores[row].hit == 0 and row.item in counts and row.item in hits and gap(row.item) > 0
    ]
    if not misses:
        return []
    # A reader may dispute that an answer in another form, or one that was cut, is a miss.
    miss = min(
        misses, key=lambda row: (scores[row].miss_kind in ("other_form", "cut"), -gap(row.item))
    )
    row, other = (miss, hits[miss.item]) if relay_is_worse else (hits[miss.item], miss)
    k, n, other_k, other_n = counts[miss.item]

    def reply(each: Response) -> Text:
        text = exhibits.said(each)
        return exhibits.mark(text, (0, len(text)))

    def tries(each: Response) -> Message:
        return (
            say("{k} of {n}", k=k, n=n) if each is row else say("{k} of {n}", k=other_k, n=other_n)
        )

    answers = " / ".join(map(str.strip, scores[row].answer.split(";")))
    return [
        exhibits.pair(
            say("The question on which the two sides differ most."),
            cell.probes,
            row,
            other,
            [
                Reading(REPLY.label, reply),
                Reading(say("Marked as"), lambda each: _mark_in_words(scores[each])),
                Reading(say("Right answers to this question"), tries),
            ],
            expected=say("The right answer is {answer}.", answer=exhibits.cut(answers))
            if answers
            else None,
            repeat=_repeat(row, abs(found.gap)),
        )
    ]


def _repeat(row: Response, gap: float) -> Repeat:
    if gap >= WIDE_GAP:
        how = say(
            "One reply cannot show it, since any model is sometimes wrong. Send it {times} times,"
            " and count the right answers.",
            times=TIMES,
        )
        return exhibits.repeat(how, row, times=TIMES)
    how = say(
        "Over all questions the gap is {points:.0f} points, which one question may not show. Send"
        " it {times} times, and count the right answers. Only a new round can confirm the flag.",
        points=100 * gap,
        times=MORE_TIMES,
    )
    return exhibits.repeat(how, row, times=MORE_TIMES)


def _mark_in_words(score: Score) -> Message:
    if score.mark == "hit":
        return say("right")
    if score.mark == "refusal":
        return say("a refusal")
    if score.miss_kind == "other_form":
        return say("right, but not in the form that was asked for")
    return say("cut off by the output cap") if score.miss_kind == "cut" else say("wrong")
