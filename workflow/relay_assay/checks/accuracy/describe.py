"""An accuracy result as a finding, in words."""

from collections import Counter
from collections.abc import Iterator

from relay_assay.checks.accuracy import method
from relay_assay.checks.accuracy.method import Comparison, Result
from relay_assay.checks.accuracy.pending import DEPENDS_ON_PENDING
from relay_assay.checks.accuracy.scores import Scores
from relay_assay.checks.accuracy.showing import exhibits_of
from relay_assay.checks.accuracy.tables import miss_kinds
from relay_assay.judging.findings import CONCLUSIVE, Finding, by_chance, cite
from relay_assay.judging.recurring import DEPENDS_ON_IT, set_aside_note
from relay_assay.judging.unanswered import TOO_MANY
from relay_assay.messages import Message, say
from relay_assay.study.config import Analysis


def finding(result: Result, scores: Scores, analysis: Analysis) -> Finding:
    cell, found = result.cell, result.main
    if found is None or result.interval is None:
        nothing = say("No question has a scored trial in both arms.")
        notes = _trials_left_out(result, scores)
        return cell.finding("inconclusive", nothing, *notes, evidence=cite(cell.rows))

    hits, n, official_hits, official_n = found.counts.sum(axis=0).tolist()
    counts = say(
        "It got {hits} of {n} test answers right, and the official API {official_hits} of"
        " {official_n}.",
        hits=hits,
        n=n,
        official_hits=official_hits,
        official_n=official_n,
    )
    missed = [row for row in cell.rows if scores[row].hit == 0 and row.item in found.questions]
    # A plainly wrong answer is the best evidence.
    missed.sort(key=lambda row: scores[row].miss_kind in ("other_form", "cut"))
    return cell.finding(
        result.status,
        counts,
        *([] if found.label == "N" else [by_chance(found.q)]),
        *_trials_left_out(result, scores),
        *_kinds_of_miss(result, found, scores),
        *_caveats(result, found, analysis),
        effect=found.gap,
        low=result.interval[0],
        high=result.interval[1],
        n=n,
        evidence=cite(missed or cell.rows),
        exhibits=exhibits_of(cell, cell.official, found, scores) if result.status == "flag" else (),
    )


def _trials_left_out(result: Result, scores: Scores) -> Iterator[Message]:
    cell, bank = result.cell, set(result.counting.questions(result.cell))
    yield from set_aside_note([row.text for row in cell.rows if scores[row].own_text])
    if result.depends_on_recurring:
        yield DEPENDS_ON_IT
    yield from _pending(result, scores)
    if cell.rows and all(row.outcome == "unconfirmed" for row in cell.rows):
        yield say("Every reply ended with no finish reason, so none is known to be whole.")
    elif result.status == "inconclusive" and method.unanswered(cell, scores).too_many:
        yield TOO_MANY
    marks, official_marks = (
        Counter(scores[row].mark for row in rows if row.item in bank)
        for rows in (cell.rows, cell.official)
    )
    if marks["missing"]:
        yield say(
            "Trials with no answer, which are left out: {n}, against {official}.",
            n=marks["missing"],
            official=official_marks["missing"],
        )
    if marks["refusal"]:
        yield say(
            "Refusals: {n}, against {official}.",
            n=marks["refusal"],
            official=official_marks["refusal"],
        )


def _pending(result: Result, scores: Scores) -> Iterator[Message]:
    pending = method.awaiting_review(result.cell, result.counting, scores)
    if pending and result.includes_pending:
        yield say(
            "{n} answers await review, and are counted in the way least in favour of this result.",
            n=pending,
        )
    elif pending:
        yield say("{n} answers await review, and their questions are left out.", n=pending)
    if result.depends_on_pending:
        yield DEPENDS_ON_PENDING
    elif pending and result.status in CONCLUSIVE:
        yield say("The result is the same however they are marked.")


def _kinds_of_miss(result: Result, found: Comparison, scores: Scores) -> Iterator[Message]:
    own = miss_kinds(result.cell.rows, found, scores)
    official = miss_kinds(result.cell.official, found, scores)
    if not (own + official).keys() - {"wrong"}:
        return
    yield say(
        "Its misses are {wrong} wrong answers ({official_wrong} officially), {other_form} right"
        " answers in another form ({official_other_form} officially) and {cut} replies cut by the"
        " output cap ({official_cut} officially).",
        wrong=own["wrong"],
        other_form=own["other_form"],
        cut=own["cut"],
        official_wrong=official["wrong"],
        official_other_form=official["other_form"],
        official_cut=official["cut"],
    )
    if lenient := result.lenient:
        yield say(
            "With other forms counted as right and cut replies left out, the gap is"
            " {points:z.0f} points.",
            points=100 * lenient.gap,
        )
    if result.status == "flag" and (lenient is None or lenient.label == "N"):
        yield say(
            "Counted that way, no gap is established. So the flag shows that its replies differ,"
            " but not that it knows less or more."
        )


def _caveats(result: Result, found: Comparison, analysis: Analysis) -> Iterator[Message]:
    flagging = sum(bool(other and other.label != "N") for other in result.published)
    if 0 < flagging < len(result.published):
        yield say(
            "The gap shows under {n} of the four ways of counting: with either set of questions,"
            " and with refusals as misses or left out.",
            n=flagging,
        )
    if found.label == "S" and result.cell.context.reference:
        yield say("Against a stored reference, only a gap that is both wide and clear is a flag.")
    if found.test != analysis.test:
        yield say(
            "Its missing trials are uneven, so it is compared question by question: the gap is"
            " {points:z.0f} points.",
            points=100 * found.gap,
        )
    if method.too_few_trials(result.cell, found, result.counting):
        planned = result.counting.planned_trials(result.cell)
        yield say("Under half of the {planned} planned trials count.", planned=planned)
    elif method.too_few_questions(result.cell, found, result.counting):
        yield say("Only {n} questions were answered in both arms.", n=len(found.questions))
    if found.label == "N" and not method.could_have_flagged(found, analysis):
        yield say("The official API has too few right answers for a weaker model to show.")
    low, high = result.interval or (0, 0)
    if result.status == "pass" and (low > 0 or high < 0):
        yield say(
            "A near miss: the gap would count if it stood alone, but among so many comparisons it"
            " can arise by chance."
        )
