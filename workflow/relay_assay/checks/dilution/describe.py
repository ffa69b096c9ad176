"""A result of the main dilution test, as a finding in words and as a table row."""

from collections.abc import Iterator

from relay_assay.checks.dilution.evidence import exhibits_for
from relay_assay.checks.dilution.panel import Result
from relay_assay.checks.dilution.tables import DilutionRow
from relay_assay.collect.responses import Response
from relay_assay.judging.findings import Finding, by_chance, cite
from relay_assay.judging.recurring import DEPENDS_ON_IT, set_aside_note
from relay_assay.judging.unanswered import TOO_MANY
from relay_assay.messages import Message, say

# Where the level is stricter than this, a q between the two is called a near miss.
NEAR_MISS = 0.05


def finding(result: Result) -> Finding:
    cell, fit = result.measured.cell, result.measured.fit
    notes = set_aside_note(result.recurring)
    if not fit.n:
        nothing = say("No probe was answered in both arms.")
        return cell.finding("inconclusive", nothing, *notes, evidence=cite(cell.rows))
    notes += result.measured.unanswered.note()
    if result.measured.too_few_answers:
        notes.append(say("Under half of the planned replies count."))

    official_answers = {(row.item, row.text) for row in cell.official}

    def is_ordinary(row: Response) -> bool:
        return row.outcome != "answer" or (row.item, row.text) in official_answers

    # The rounds together may come to show what this one alone does not.
    is_shown = result.status == "flag" or fit.e_value > 1
    quoted = result.share_is_confident
    return cell.finding(
        result.status,
        _outcome(result),
        *_share(result),
        *([by_chance(result.q)] if result.status == "flag" else []),
        *notes,
        effect=fit.share if quoted else None,
        low=fit.low if quoted else None,
        high=fit.high if quoted else None,
        n=fit.n,
        evidence=cite(sorted(cell.rows, key=is_ordinary)),
        exhibits=exhibits_for(cell, cell.official) if is_shown else (),
    )


def _outcome(result: Result) -> Message:
    if result.depends_on_recurring:
        return DEPENDS_ON_IT
    if result.status == "flag":
        return say("The answers differ from the official ones.")
    if result.measured.unanswered.too_many:
        return TOO_MANY
    if result.q < NEAR_MISS:
        return say("A near miss: the answers came close to differing.")
    return say("No difference in the answers was found.")


def _share(result: Result) -> Iterator[Message]:
    fit = result.measured.fit
    if result.share_is_confident and result.status == "flag":
        yield say(
            "About {share:.0%} of its answers ({low:.0%} to {high:.0%}) look like those of"
            " {model}, a different model that was tested for comparison.",
            share=fit.share or 0,
            low=fit.low or 0,
            high=fit.high or 0,
            model=fit.substitute or "",
        )
    elif result.share_is_confident:
        # One limit for each substitute, since a close sibling's wide one would hide the others.
        for model, high in fit.limits.items():
            yield say(
                "Up to {high:.0%} of its answers could still come from {model}.",
                high=high,
                model=model,
            )
    elif not fit.substitute:
        yield say("With no substitute in the panel, no share is estimated.")
    elif result.recurring or result.measured.unanswered.too_many:
        yield say("No confident share: the replies that are left out could be part of it.")
    elif result.token_surplus:
        yield say(
            "No confident share: it reports {extra:+g} input tokens, and a hidden prompt"
            " would move these answers too.",
            extra=result.extra_tokens,
        )
    else:
        yield say(
            "No share can be given: it fits none of the models that were tested for comparison."
            " Another model, a hidden prompt or changed settings could each do this."
        )


def table_row(result: Result) -> DilutionRow:
    cell, fit = result.measured.cell, result.measured.fit
    return DilutionRow(
        **cell.key,
        planned=sum(probe.trials for probe in cell.probes.values()),
        official_requests=len(cell.official),
        n=fit.n,
        p=fit.p,
        q=result.q,
        mixture_p=fit.mixture_p,
        general_p=fit.general_p,
        fit_p=fit.fit_p,
        e_value=fit.e_value if cell.comparable else 1.0,
        substitute=fit.substitute,
        share=fit.share,
        low=fit.low,
        high=fit.high,
        share_is_confident=result.share_is_confident,
        token_surplus=result.token_surplus,
        status=result.status,
    )
