"""Writes an audit's page, its statement for the vendor, and its tables."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from relay_assay.analyse.audit import Audit
from relay_assay.analyse.audit.days import DAYS
from relay_assay.analyse.audit.findings import EVIDENCE, Finding
from relay_assay.messages import Message, say
from relay_assay.present import wording
from relay_assay.present.audit import words
from relay_assay.present.audit.plots import plots
from relay_assay.present.language import Language, sentences
from relay_assay.present.reports.document import (
    Block,
    Sentences,
    TableRow,
    as_html,
    block,
    table,
    tag,
)
from relay_assay.spreadsheets.writing import visible

# So many of a finding's requests are on the page and in the statement.
ON_PAGE, IN_STATEMENT = 5, 20
REQUESTS = {
    "cache_drop": say("Please say what changed in caching, and whether you will refund the cost."),
    "overcharge": say("Please explain these charges, or refund the excess."),
    "unmatched": say("Please say which address and client made these requests."),
    "model_changed": say("Please say which model served these requests."),
}


class Files(NamedTuple):
    page: Path
    # None if nothing was found.
    statement: Path | None


def write_audit(audit: Audit, folder: Path, language: Language) -> Files:
    folder.mkdir(parents=True, exist_ok=True)
    page, statement = folder / "audit.html", folder / "statement.txt"
    page.write_bytes(as_html(_page(audit), language))
    DAYS.write(DAYS.frame(audit.days), folder / "days.csv")
    rows = [row for finding in audit.findings for row in finding.evidence]
    EVIDENCE.write(EVIDENCE.frame(rows), folder / "evidence.csv")
    # It is written even then, so that no statement of an earlier audit stays in the folder.
    statement.write_text("\n\n".join(_statement(audit, language)) + "\n", encoding="utf-8")
    return Files(page, statement if audit.findings else None)


def _which(finding: Finding, shown: int) -> Message:
    return say(
        "The first {k:,} of {n:,} follow, and evidence.csv has {listed:,}.",
        k=min(shown, len(finding.evidence)),
        n=finding.requests,
        listed=len(finding.evidence),
    )


def _statement(audit: Audit, language: Language) -> Iterator[str]:
    """Plain paragraphs, which can be pasted into a chat or a ticket."""

    def line(*messages: Message) -> str:
        return visible(" ".join(sentences(messages, language).split()))

    yield line(say("Questions about my account")) + "\n" + line(words.period(audit))
    yield line(
        say("This is from my client's own logs of these requests. All times are in UTC."),
        *(audit.parts["charges"].seen if audit.bill and audit.bill.lines else ()),
    )
    if not audit.findings:
        yield line(say("I found nothing to ask about."))
    for number, finding in enumerate(audit.findings, 1):
        yield f"{number}. {line(words.KINDS[finding.kind])}"
        yield line(*finding.detail, REQUESTS[finding.kind], _which(finding, IN_STATEMENT))
        rows = [
            map(line, words.EVIDENCE_HEAD),
            *map(words.evidence_cells, finding.evidence[:IN_STATEMENT]),
        ]
        yield "\n".join(visible(" ".join(" | ".join(cells).split())) for cells in rows)


def _page(audit: Audit) -> Block:
    verdict, reason = audit.decide()
    status = {"consistent": "pass", "inconsistent": "flag"}.get(verdict, verdict)
    answers: list[TableRow] = [
        [
            words.PARTS[name],
            tag(wording.ANSWERS[words.status(part)], wording.TONES[words.status(part)]),
            Sentences(part.seen),
            Sentences(part.unseen),
        ]
        for name, part in audit.parts.items()
    ]
    days = [[row.day, *words.use_cells([row])] for row in reversed(audit.days)]
    widths = [2.2, 1, 1.2, 1.2, 1.5, 1.3, 1.1]
    blocks = [
        block(
            "verdict", text=wording.ANSWERS[status], tone=wording.TONES[status], reasons=[reason]
        ),
        table(["", "", say("What was seen"), say("What was not")], [1, 1.5, 4, 4], answers),
        block("heading", text=say("Over time")),
        *plots(audit),
        *(part for finding in audit.findings for part in _finding_blocks(finding)),
        block("heading", text=say("Tokens and cost")),
        table(words.USE_HEAD, widths, words.use_by_model(audit), numbers=range(1, 7)),
        block("note", text=Sentences(words.footnotes(audit))),
        table([words.DAY, *words.USE_HEAD], [1.3, *widths], days, numbers=range(2, 8)),
    ]
    title, subtitle = say("Audit of client logs"), words.period(audit)
    return {"title": title, "subtitle": subtitle, "banner": "", "one_page": False, "blocks": blocks}


def _finding_blocks(finding: Finding) -> Iterator[Block]:
    yield block("heading", text=words.KINDS[finding.kind])
    yield block("text", text=Sentences([*finding.detail, _which(finding, ON_PAGE)]))
    rows = [words.evidence_cells(row) for row in finding.evidence[:ON_PAGE]]
    yield table(
        words.EVIDENCE_HEAD, [1.3, 2.4, 1.8, 1.1, 1.1, 1.1, 1.3, 1.3], rows, numbers=range(3, 8)
    )
