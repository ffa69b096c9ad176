"""How the aspects of a cell add up to a check's finding."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import get_args

from relay_assay.judging.aspects.method import IMPACTS, Aspect, Verdict
from relay_assay.judging.aspects.showing import exhibits_of
from relay_assay.judging.aspects.table import AspectRow, AspectTable
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.cells.side_by_side import in_same_run
from relay_assay.judging.findings import CITED, Concern, Finding, Judgement, cite
from relay_assay.judging.tables import Tables
from relay_assay.messages import Message, say

Measure = Callable[[Cell], Iterable[Aspect]]


def judge_aspects(
    data: RoundData,
    table: AspectTable,
    workloads: Sequence[str],
    measure: Measure,
    usual_concern: Concern,
) -> Judgement:
    """A finding for each cell, and the check's table with a row for each aspect."""
    findings, rows = [], []
    for matched in data.cells(*workloads):
        # These probes have too few trials to leave any out. So in a resumed round all replies
        # count, and a flag must then be confirmed among those that were collected side by side.
        overlap = matched.overlap if matched.has_official else 1.0
        cell = replace(matched.whole, overlap=overlap)
        aspects = list(measure(cell)) if cell.probes else []
        if matched.before_matching:
            aspects = _confirm_flags(aspects, cell, measure)
        aspects.sort(key=lambda aspect: IMPACTS.index(aspect.impact))
        to_review = cite(row for aspect in aspects for row in aspect.to_review)
        finding = _finding(cell, aspects, usual_concern)._replace(to_review=to_review)
        if finding.status == "flag" or to_review:
            finding = finding._replace(exhibits=exhibits_of(cell, aspects))
        findings.append(finding)
        rows += [_row(cell, aspect) for aspect in aspects]
    return Judgement(findings, Tables({table: table.frame(rows)}))


def _confirm_flags(aspects: list[Aspect], cell: Cell, measure: Measure) -> list[Aspect]:
    """A flag becomes `inconclusive` unless it also holds among replies from the same run."""
    if not any(aspect.flagged for aspect in aspects):
        return aspects
    same_run = replace(
        cell,
        rows=in_same_run(in_same_run(cell.rows, cell.official), cell.translated),
        official=in_same_run(cell.official, cell.rows),
        control=in_same_run(cell.control, cell.rows),
        translated=in_same_run(cell.translated, cell.rows),
    )
    confirmed = {aspect.name for aspect in measure(same_run) if aspect.flagged and cell.comparable}
    return [
        aspect._replace(verdict="inconclusive")
        if aspect.flagged and aspect.name not in confirmed
        else aspect
        for aspect in aspects
    ]


def _finding(cell: Cell, aspects: Sequence[Aspect], usual_concern: Concern) -> Finding:
    """One flagged aspect flags the cell. A pass needs one to be `same`, and none in doubt."""
    if not aspects:
        return cell.finding("skipped", say("This model or protocol does not take these requests."))
    flagged = [aspect for aspect in aspects if aspect.flagged]
    if not flagged and not any(row.delivered or row.text for row in cell.rows):
        nothing = say("No reply was delivered.")
        return cell.finding("inconclusive", nothing, evidence=cite(cell.rows))

    detail, evidence = _describe(aspects), _evidence(aspects)
    n = sum(row.delivered for row in cell.rows)
    if flagged:
        concerns = {aspect.concern or usual_concern for aspect in flagged}
        concern = min(concerns, key=get_args(Concern).index)
        return cell.finding(
            "flag", *detail, effect=len(flagged), n=n, evidence=evidence, concern=concern
        )
    if _names_with("inconclusive", aspects):
        return cell.finding("inconclusive", *detail, n=n, evidence=evidence)
    lacks_essential = any(aspect.essential and aspect.verdict == "untestable" for aspect in aspects)
    if _names_with("same", aspects) and not lacks_essential:
        return cell.finding("pass", *detail, effect=0, n=n, evidence=evidence)
    if not cell.has_official:
        return cell.without_official()
    # With enough replies on both sides, it is the model that keeps the test from working.
    untestable = not (cell.too_few_official or cell.too_little_overlap)
    return cell.finding("inconclusive", *detail, n=n, evidence=evidence, untestable=untestable)


def _names_with(verdict: Verdict, aspects: Sequence[Aspect]) -> str:
    """The names of the aspects with this verdict. Notes are left out, as they decide nothing."""
    return ", ".join(
        aspect.name for aspect in aspects if aspect.verdict == verdict and aspect.impact != "note"
    )


def _describe(aspects: Sequence[Aspect]) -> list[Message]:
    flagged = [aspect for aspect in aspects if aspect.flagged]
    notes = [aspect for aspect in aspects if aspect.verdict == "differs" and not aspect.flagged]
    detail = list(_complaints(flagged))
    doubts = [each for each in aspects if each.verdict == "inconclusive" and each.shows_doubt]
    detail += [message for aspect in doubts for message in aspect.detail]
    detail += [note.detail[0] for note in notes if note.prominent]
    # Beside a flag, a note is often the same fault seen again. The check's table lists them all.
    if flagged:
        return detail
    if same := _names_with("same", aspects):
        detail.append(say("No difference in: {aspects}.", aspects=same))
    if inconclusive := _names_with("inconclusive", aspects):
        detail.append(say("Too few usable replies to judge: {aspects}.", aspects=inconclusive))
    if untestable := _names_with("untestable", aspects):
        detail.append(say("No official result to compare with: {aspects}.", aspects=untestable))
    detail += [note.detail[0] for note in notes if note.detail and not note.prominent]
    return detail


def _complaints(flagged: Sequence[Aspect]) -> Iterator[Message]:
    """Each aspect's complaint, and what follows it. Counts that several share are given once."""
    alike: dict[tuple[str, ...], list[Aspect]] = defaultdict(list)
    for aspect in flagged:
        alike[tuple(map(str, aspect.detail[1:] or aspect.detail))].append(aspect)
    for group in alike.values():
        yield from (message for aspect in group for message in aspect.detail[:1])
        if rest := group[0].detail[1:]:
            if len(group) > 1:
                yield say("What follows holds for each of those {n} faults.", n=len(group))
            yield from rest


def _evidence(aspects: Sequence[Aspect]) -> list[str]:
    """One request from each aspect in turn, so that every complaint has some evidence."""
    flagged = [aspect for aspect in aspects if aspect.flagged]
    inconclusive = [aspect for aspect in aspects if aspect.verdict == "inconclusive"]
    cited = flagged or inconclusive or aspects
    return cite(
        aspect.rows[turn] for turn in range(CITED) for aspect in cited if turn < len(aspect.rows)
    )


def _row(cell: Cell, aspect: Aspect) -> AspectRow:
    return AspectRow(
        **cell.key,
        aspect=aspect.name,
        official=str(aspect.official),
        measured=str(aspect.measured),
        verdict=aspect.verdict,
        impact=aspect.impact,
        evidence=" ".join(cite(aspect.rows)[:3]),
        concern=aspect.concern,
        longest_prompt=cell.longest_prompt(aspect.rows),
        **(aspect.counts._asdict() if aspect.counts else {}),
    )
