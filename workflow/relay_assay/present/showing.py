"""What `assay show` prints. All but the commands is a shell comment, so it is safe to paste."""

import gzip
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from relay_assay.analyse import flow
from relay_assay.analyse.standing.loading import read_rounds
from relay_assay.collect.journal import Journal, journals_in
from relay_assay.errors import AssayError
from relay_assay.judging.exhibits import Repeat, request_ids
from relay_assay.judging.findings import FINDINGS, FindingRow
from relay_assay.judging.tables import Tables, distinct
from relay_assay.messages import Message, say
from relay_assay.present import exhibit_text, wording
from relay_assay.present.exchanges import HEAD, TAIL, WHOLE, Exchanges, Side, shortened
from relay_assay.present.language import Language, sentences, translate
from relay_assay.study.study import Study

_LACKS_ENVELOPE = say("The command leaves out the envelope, so it may not show the same.")
_BILLED = say("The provider may bill these requests.")


class Asked(NamedTuple):
    # A relay's name, or a request's id.
    name: str
    check: str | None = None
    round: str | None = None
    only_commands: bool = False
    official: bool = False
    full: bool = False
    language: Language = "en"


def script(study: Study, asked: Asked) -> list[str]:
    """The lines to print. They may hold control codes, which the caller must make harmless."""
    results = _judged(study)
    relays = {name.casefold(): name for name in distinct(results[FINDINGS]["relay"])}
    if relay := relays.get(asked.name.casefold()):
        return list(_of_relay(study, results.rows(FINDINGS, relay=relay), asked))
    for journal in [*reversed(journals_in(study.journals)), *journals_in(study.data / "pilot")]:
        if _mentions(journal, asked.name):
            findings = results.rows(FINDINGS, round=journal.name)
            if lines := list(_of_request(journal, findings, asked)):
                return lines
    hint = (
        f"its relays are: {', '.join(relays.values())}"
        if relays
        else "no round of it has been analysed"
    )
    raise AssayError(f"study {study.name} holds no reply to a request {asked.name!r}; {hint}")


def _judged(study: Study) -> Tables:
    """A study that was never analysed is left so: its replies can be shown without that."""
    paths = {entry.name: flow.path(study, flow.JUDGED, entry.name) for entry in study.rounds}
    if not any(path.exists() for path in paths.values()):
        return Tables()
    flow.renew(study, "judge")
    return read_rounds({round: path for round, path in paths.items() if path.exists()})


def _mentions(journal: Journal, id: str) -> bool:
    """Searching the bytes is many times quicker than reading the records of every round."""
    wanted = id.encode(errors="replace")
    if journal.checksum():
        return wanted in gzip.decompress(journal.sealed_path.read_bytes())
    return journal.open_path.exists() and wanted in journal.open_path.read_bytes()


def _with_evidence(findings: Iterable[FindingRow], check: str | None) -> list[FindingRow]:
    """A finding that is no flag may have evidence too, as when it adds to that of other rounds."""
    return [
        finding
        for finding in findings
        if check in (None, finding.check)
        and (finding.status == "flag" or finding.to_review or (check and finding.stored_exhibits))
    ]


def _of_relay(study: Study, findings: Sequence[FindingRow], asked: Asked) -> Iterator[str]:
    round = asked.round or findings[-1].round
    own = [finding for finding in findings if finding.round == round]
    if not own:
        rounds = ", ".join(dict.fromkeys(finding.round for finding in findings))
        raise AssayError(f"{asked.name} is in no round {round!r}; it is in: {rounds}")
    checks = sorted({finding.check for finding in own})
    if asked.check not in (None, *checks):
        raise AssayError(f"round {round} has no check {asked.check!r}; it has: {', '.join(checks)}")
    if not (shown := _with_evidence(own, asked.check)):
        flagged = dict.fromkeys(each.round for each in _with_evidence(findings, asked.check))
        others = f" Give --round for one that has: {', '.join(flagged)}" if flagged else ""
        yield f"# {own[0].relay} has no such flag in round {round}.{others}"
        return
    ids = request_ids(exhibit for finding in shown for exhibit in finding.exhibits)
    yield from _findings(shown, Exchanges(Journal(study.journals, round), ids), asked)


def _of_request(journal: Journal, findings: Sequence[FindingRow], asked: Asked) -> Iterator[str]:
    """The findings that cite it, and then the exchange itself. Nothing if it has no reply."""
    id = asked.name
    citing = [] if asked.only_commands else _with_evidence(findings, asked.check)
    citing = [finding for finding in citing if id in finding.evidence]
    ids = request_ids(exhibit for finding in citing for exhibit in finding.exhibits)
    exchanges = Exchanges(journal, [id, *ids])
    for side in exchanges.sides(None, [id]):
        yield from _findings(citing, exchanges, asked)
        if not asked.only_commands:
            yield from _comments(_exchange(journal.name, side, exchanges, asked.full))
        # A finding's own commands say how often to send it, so it is not sent once more.
        if id not in ids:
            yield from _commands(Repeat(say("To send it again:"), (id,)), exchanges, asked)


def _findings(findings: Sequence[FindingRow], exchanges: Exchanges, asked: Asked) -> Iterator[str]:
    language = asked.language

    def told(lines: Iterable[str]) -> Iterable[str]:
        return () if asked.only_commands else _comments(lines)

    yield from told([translate(exhibit_text.MARKS, language), ""] if findings else [])
    for finding in findings:
        title = say(
            "{relay}: {title}, round {round}: {status}",
            status=translate(wording.STATUSES[finding.status], language),
            relay=finding.relay,
            title=translate(wording.finding_title(finding), language),
            round=finding.round,
        )
        yield from told([f"== {translate(title, language)}", sentences(finding.detail, language)])
        for exhibit in finding.exhibits:
            yield from told(["", *exhibit_text.draw(exhibit, finding.relay, language)])
            if exhibit.repeat:
                yield from _commands(exhibit.repeat, exchanges, asked)
        yield from told([""])


def _commands(repeat: Repeat, exchanges: Exchanges, asked: Asked) -> Iterator[str]:
    commands = exchanges.commands(repeat, own_names=True, official=asked.official)
    notes: list[Message] = [repeat.how]
    if commands.text:
        notes += [_LACKS_ENVELOPE, _BILLED] if commands.lacks_envelope else [_BILLED]
    elif repeat.requests and asked.official:
        notes.append(say("This round holds no such request to the official API."))
    if not (asked.only_commands and commands.text):
        yield from _comments(["", sentences(notes, asked.language)])
    if commands.text:
        yield from commands.text.split("\n")


def _exchange(round: str, side: Side, exchanges: Exchanges, full: bool) -> Iterator[str]:
    """A request and its raw reply, with the official replies to the same request."""
    head, tail = (WHOLE, 0) if full else (HEAD, TAIL)
    arm, officials = exchanges.arm(side), exchanges.officials(side)
    named = [(arm.name, side), *((f"Official API, over {o.protocol}", o) for o in officials)]
    yield f"== {side.sent['id']} to {arm.label}, round {round}, {side.sent['at']}"
    yield from [
        "Prompt",
        *exhibit_text.quoted(shortened(exchanges.request(side).prompt, head, tail)),
    ]
    for name, each in named:
        facts = " ".join(map(str, [f"{each.outcome}.", each.tokens, *each.chunks]))
        yield from ["", f"{name}: {facts}", *exhibit_text.quoted(shortened(each.said, head, tail))]
    if not officials and arm.role != "official":
        yield from ["", "This round holds no official reply to this request."]
    for name, each in named:
        yield from ["", f"{name}, as it came", *exhibit_text.quoted(each.as_relay(head, tail))]


def _comments(lines: Iterable[str]) -> Iterator[str]:
    return (f"# {line}".rstrip() for line in lines)
