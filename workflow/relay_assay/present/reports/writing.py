"""Writing each relay's two reports. A vendor's report is first searched for confidential text."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from relay_assay.collect.journal import write_durably
from relay_assay.errors import AssayError
from relay_assay.present.exchanges import Exchanges, cited_exchanges
from relay_assay.present.language import Language
from relay_assay.present.market import Market
from relay_assay.present.quarto import has_quarto
from relay_assay.present.reports.card import card
from relay_assay.present.reports.confidential import RelayNames, find_confidential
from relay_assay.present.reports.document import Block, as_html, as_pdf, strings, translated
from relay_assay.present.reports.exhibits import whole_texts
from relay_assay.present.reports.vendor import Disclosure, vendor_report
from relay_assay.spreadsheets.writing import write_csv
from relay_assay.study.study import Study


@dataclass
class Written:
    files: list[Path] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)

    def check(self) -> None:
        if self.refusals:
            remedy = "To leave out the check that shows it: assay report STUDY RELAY --omit CHECK"
            raise AssayError("\n".join([*self.refusals, remedy]))


def file_stem(relay: str) -> str:
    """The name, if it is safe in a path. Otherwise its safe part, and a hash to make it unique."""
    safe = re.sub(r"\W+", "-", relay).strip("-")[:40]
    if safe == relay:
        return safe
    return f"{safe or 'relay'}-{hashlib.sha256(relay.encode()).hexdigest()[:8]}"


def write_reports(
    study: Study,
    standing: Path,
    language: Language,
    relay: str | None = None,
    omit: Collection[str] = (),
    include_envelope: bool = False,
) -> Written:
    market = Market.read(study, standing)
    chosen = [s for s in market.ranked if relay is None or s.relay.casefold() == relay.casefold()]
    if not chosen:
        names = ", ".join(sorted(s.relay for s in market.ranked))
        raise AssayError(f"no round of {study.name} has a relay '{relay}'; there are: {names}")
    questions = not study.config.publish.withhold_questions
    shown = Disclosure(omit=omit, envelope=include_envelope, questions=questions)
    flags = {own.relay: shown.flags(own.relay, market) for own in chosen}
    shown = replace(shown, journals=cited_exchanges(study, chain(*flags.values())))
    relays = _relay_names(study, market, shown.journals.values())

    written = Written()
    for own in chosen:
        stem = study.results / "reports" / language / file_stem(own.relay)
        written.files += _write(card(own, market), stem, "card", language)
        report = vendor_report(own.relay, market, shown)
        exhibits = (each for flag in flags[own.relay] for each in shown.exhibits(flag))
        reply_texts = [text for each in exhibits for text in whole_texts(each)]
        found = find_confidential(
            "\n".join([*strings(report), *reply_texts]),
            "\n".join([*strings(translated(report, language)), *reply_texts]),
            relays[own.relay],
            [other for other in relays.values() if other.name != own.relay],
            study.config.internal_terms,
        )
        if found:
            _remove(stem, "vendor")
            written.refusals.append(
                f"The vendor's report on {own.relay} is refused: it holds {'; '.join(found)}."
            )
        else:
            written.files += _write(report, stem, "vendor", language)
    return written


def write_all(study: Study, language: Language, standing: Path, index: Path) -> None:
    """The workflow's step. Only the index is its output, so a refusal deletes no other report."""
    written = write_reports(study, standing, language)
    written.check()
    write_csv(index, ["file"], ([path.name] for path in sorted(written.files)), bom=True)


def _relay_names(
    study: Study, market: Market, journals: Collection[Exchanges]
) -> dict[str, RelayNames]:
    """Every relay of the config or of any round."""
    urls: dict[str, set[str]] = defaultdict(set)
    models: dict[str, set[str]] = defaultdict(set)
    for row in study.relays:
        urls[row.relay].add(row.base_url)
        models[row.relay] |= {row.model, row.target}
    for journal in journals:
        for arm in journal.arms.values():
            if arm.role == "relay":
                urls[arm.name].add(arm.endpoint.base_url)
                models[arm.name] |= {arm.endpoint.model, arm.target}
    names = {*urls, *(row.relay for row in market.ranked)}
    return {name: RelayNames(name, sorted(urls[name]), sorted(models[name])) for name in names}


def _paths(stem: Path, kind: str) -> Sequence[Path]:
    return [Path(f"{stem}-{kind}.{suffix}") for suffix in ("html", "pdf")]


def _remove(stem: Path, kind: str) -> None:
    for path in _paths(stem, kind):
        path.unlink(missing_ok=True)


def _write(document: Block, stem: Path, kind: str, language: Language) -> Iterator[Path]:
    # Without Quarto no new PDF is written, and an old one must not stay beside the new page.
    _remove(stem, kind)
    html, pdf = _paths(stem, kind)
    write_durably(html, as_html(document, language))
    yield html
    if has_quarto():
        write_durably(pdf, as_pdf(document, language))
        yield pdf
