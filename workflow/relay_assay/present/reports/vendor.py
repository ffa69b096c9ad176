"""The report for a relay's vendor. It holds no decision, and mentions no other relay."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from relay_assay import checks
from relay_assay.analyse.arms import ArmRow
from relay_assay.analyse.standing import FAILURES, OFFERS, OPEN_FLAGS, OUTCOMES
from relay_assay.analyse.standing.outcomes import OutcomeRow
from relay_assay.judging.exhibits import Exhibit, request_ids
from relay_assay.judging.findings import CONCLUSIVE
from relay_assay.messages import Message, say
from relay_assay.present import wording
from relay_assay.present.curl import variables
from relay_assay.present.exchanges import Exchanges, Side
from relay_assay.present.exhibit_words import account
from relay_assay.present.market import Market
from relay_assay.present.reports.document import (
    Block,
    Sentences,
    TableRow,
    block,
    fold,
    table,
    tag,
)
from relay_assay.present.reports.exhibits import exhibit_block
from relay_assay.present.reports.galleries import galleries

SEVERITIES = {
    "high": tag(say("High impact"), "bad"),
    "medium": tag(say("Medium impact"), "warn"),
    "low": tag(say("Low impact"), "info"),
}

_LACKS_ENVELOPE = say(
    "This request was sent inside one of the customer's own requests (an envelope), which is"
    " withheld here. Without it, the command below may not show the difference. The customer can"
    " include it, with `assay report --include-envelope`."
)

# A command with more characters than this is left out of the PDF.
LONGEST_PRINTED = 1200
# For each flag, the ids of this many requests are listed.
IDS_LISTED = 3


@dataclass(frozen=True, kw_only=True)
class Disclosure:
    """What the customer lets the vendor see."""

    # The checks to leave out.
    omit: Collection[str] = ()
    envelope: bool = False
    questions: bool = True
    # By round. A round that is missing gets no commands and no request ids.
    journals: Mapping[str, Exchanges] = field(default_factory=dict)

    def flags(self, relay: str, market: Market) -> list[OutcomeRow]:
        return [flag for flag in market.rows(OPEN_FLAGS, relay) if flag.check not in self.omit]

    def exhibits(self, flag: OutcomeRow) -> list[Exhibit]:
        return [each for each in flag.exhibits if self.questions or not each.has_question]


def vendor_report(relay: str, market: Market, shown: Disclosure) -> Block:
    findings = [row for row in market.rows(OUTCOMES, relay) if row.check not in shown.omit]
    flags = shown.flags(relay, market)
    offers = {offer.target: offer for offer in market.rows(OFFERS, relay)}
    last = market.rounds[next(iter(offers.values())).round]
    summary = Sentences(
        [
            say("Your relay and the official API were sent the same requests in the same round.")
            if last.has_official
            else say("The official API was not asked in the newest round."),
            say(
                "Of {n} results, {flags} show a difference, {passes} show none, and {open} could"
                " not be decided.",
                n=len(findings),
                flags=len(flags),
                passes=sum(f.status == "pass" for f in findings),
                open=sum(f.status not in CONCLUSIVE for f in findings),
            ),
        ]
    )
    if flags:
        summary.append(
            say("A difference says nothing of its cause, which may lie upstream of you.")
        )
    if left_out := [check for check in shown.omit if market.rows(OUTCOMES, relay, check=check)]:
        summary.append(say("Left out of this report: {checks}.", checks=", ".join(left_out)))
    body = [
        block("list", entries=[(say("Model"), _offer(offer)) for offer in offers.values()]),
        *(
            part
            for check in dict.fromkeys(flag.check for flag in flags)
            for part in _fault([flag for flag in flags if flag.check == check], market, shown)
        ),
        *_other_results(offers, [row for row in findings if row.status != "flag"]),
        *([] if "speed" in shown.omit else _delivery(relay, market)),
        *galleries(relay, market, columns=2, omit=shown.omit),
    ]
    return {
        "title": say("Test report: {relay}", relay=relay),
        "subtitle": say(
            "For the vendor. Models: {targets}. Newest round: {time} UTC.",
            targets=", ".join(offers),
            time=last.started,
        ),
        "banner": wording.SIMULATED if market.simulated else "",
        "one_page": False,
        "blocks": [
            block("text", text=summary),
            *([block("note", text=_how_to_run(market))] if flags else []),
            block("contents", text=say("Contents")),
            *body,
        ],
    }


def _how_to_run(market: Market) -> Sentences:
    key = say("The commands below need bash and curl, and a key for your relay in API_KEY.")
    lab = say(
        "For a simulated relay, run `assay lab STUDY --round {round}`, and set LAB_URL to its"
        " address, which ends with the port.",
        round=[*market.rounds][-1],
    )
    return Sentences([key, lab] if market.simulated else [key])


def _fault(flags: Sequence[OutcomeRow], market: Market, shown: Disclosure) -> Iterator[Block]:
    """One check's flags, of which the most severe is the first."""
    worst = flags[0]
    assert worst.severity
    yield block("heading", text=wording.check_name(worst.check), tag=SEVERITIES[worst.severity])
    harms = {str(message): message for flag in flags for message in flag.harm}
    entries = [
        (say("For customers"), Sentences(harms.values())),
        (say("What to fix"), checks.get(worst.check).advice.fix),
    ]
    yield block("list", entries=entries)
    drawn = count()
    for flag in flags:
        when = market.rounds[flag.round].started
        name = say("{target}, in the round of {time} UTC", target=flag.target, time=when)
        if not flag.target:
            name = say("The account, in the round of {time} UTC", time=when)
        yield block("subheading", text=name)
        exhibits = shown.exhibits(flag)
        for part in account(flag.detail, exhibits):
            if isinstance(part, list):
                yield block("text", text=Sentences(part))
            else:
                yield exhibit_block(part, folded=next(drawn) > 0)
        if len(exhibits) < len(flag.exhibits):
            yield block("note", text=say("The customer withholds the test questions."))
        if journal := shown.journals.get(flag.round):
            yield from fold(say("See it yourself"), _commands(exhibits, journal, shown.envelope))
            sides = journal.sides(
                flag.relay, dict.fromkeys([*request_ids(exhibits), *flag.evidence])
            )
            yield from fold(say("Find it in your logs"), _log(sides[:IDS_LISTED]))


def _commands(exhibits: Sequence[Exhibit], journal: Exchanges, envelope: bool) -> Iterator[Block]:
    """The commands that need the same instructions stand together under them."""
    repeats = {str(each.repeat): each.repeat for each in exhibits if each.repeat}
    too_long = say("This command is long: see the HTML report.")
    for how in {str(repeat.how): repeat.how for repeat in repeats.values()}.values():
        alike = [repeat for repeat in repeats.values() if repeat.how == how]
        commands = [journal.commands(repeat, envelope) for repeat in alike]
        lacks_envelope = any(command.lacks_envelope for command in commands)
        yield block("text", text=Sentences([how, _LACKS_ENVELOPE] if lacks_envelope else [how]))
        for repeat, (text, _) in zip(alike, commands, strict=True):
            label = say(
                "Set {variables}, and paste this once (requests sent: {n})",
                variables=", ".join(variables(text)),
                n=len(repeat.requests) * repeat.times,
            )
            if text:
                printed = text if len(text) <= LONGEST_PRINTED else too_long
                yield block("command", label=label, text=text, printed=printed)


def _log(sides: Sequence[Side]) -> Iterator[Block]:
    """What the vendor needs to find these requests in its own logs."""
    rows: list[TableRow] = [
        [
            side.sent["at"].removesuffix("+00:00").replace("T", " "),
            "\n".join(side.own_ids) or wording.UNKNOWN,
            side.outcome,
            side.sent["id"],
        ]
        for side in sides
    ]
    if rows:
        head = [say("Sent, in UTC"), say("Your own ids"), say("Result"), say("Our id")]
        yield table(head, [1.4, 6, 1.2, 1.9], rows)


def _other_results(offers: dict[str, ArmRow], findings: list[OutcomeRow]) -> Iterator[Block]:
    if findings:
        yield block("heading", text=say("The other results"))
    for target in dict.fromkeys([*offers, ""]):
        if not (own := [finding for finding in findings if finding.target == target]):
            continue
        yield block("subheading", text=target or say("The account"))
        entries = [
            (label, say("{checks}", checks=", ".join(names)))
            for status, label in wording.STATUSES.items()
            if (names := [finding.check for finding in own if finding.status == status])
        ]
        yield block("list", entries=entries)
        rows: list[TableRow] = [
            [
                wording.check_name(finding.check),
                tag(wording.STATUSES[finding.status], wording.TONES[finding.status]),
                checks.get(finding.check).advice.claim,
                Sentences(finding.detail),
            ]
            for finding in own
        ]
        head = [say("Check"), say("Result"), say("Expected"), say("Measured")]
        yield from fold(say("What was measured"), [table(head, [1.4, 1.35, 2.4, 5], rows)])


def _delivery(relay: str, market: Market) -> Iterator[Block]:
    month = market.last_month(relay)
    if month.success is None:
        return
    yield block("heading", text=say("Delivery over 30 days"))
    kinds = ", ".join(f"{row.kind} {row.n}" for row in market.rows(FAILURES, relay))
    entries: list[tuple[Message, Message | str]] = [
        (say("Success"), wording.percent(month.success)),
        (say("Median time"), wording.seconds(month.seconds_p50)),
    ]
    if kinds:
        entries.append((say("Errors"), say("{kinds}", kinds=kinds)))
    yield block("list", entries=entries)


def _offer(offer: ArmRow) -> Message:
    if offer.input_price is None or offer.output_price is None:
        return say("{target}, over {protocol}", target=offer.target, protocol=offer.protocol)
    return say(
        "{target}, over {protocol}, listed at ${input:g} in and ${output:g} out a million tokens",
        target=offer.target,
        protocol=offer.protocol,
        input=offer.input_price,
        output=offer.output_price,
    )
