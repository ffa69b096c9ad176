"""The report for a relay's vendor. It holds no decision, and mentions no other relay."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from relay_assay import checks
from relay_assay.analyse.arms import ArmRow
from relay_assay.analyse.standing import (
    COUNTS,
    DIFFERENCES,
    FAILURES,
    OFFERS,
    OPEN_FLAGS,
    OUTCOMES,
)
from relay_assay.analyse.standing.outcomes import OutcomeRow
from relay_assay.judging.findings import CONCLUSIVE
from relay_assay.messages import Message, say
from relay_assay.present import wording
from relay_assay.present.exchanges import Pair, Side, official_name, shortened
from relay_assay.present.market import Market
from relay_assay.present.reports.document import (
    Block,
    Sentences,
    TableRow,
    Text,
    block,
    cut,
    table,
    tag,
)
from relay_assay.present.reports.galleries import galleries

IMPACTS = {
    "breaks": say("Breaks clients"),
    "changes": say("Clients notice"),
    "note": say("Harmless"),
}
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
LONGEST_PRINTED = 3000
# For each flag, the ids of this many requests are listed.
IDS_LISTED = 3


class Example(NamedTuple):
    """A finding with the exchanges that show it."""

    finding: OutcomeRow
    # The request that is printed in full, with the replies of both sides.
    pair: Pair
    # The relay's replies to all the requests that the finding cites.
    cited: list[Side]


def findings_to_show(relay: str, market: Market, omit: Collection[str]) -> list[OutcomeRow]:
    """The findings whose exchanges are shown: each flag, or else one finding for each target."""
    flags = [flag for flag in market.rows(OPEN_FLAGS, relay) if flag.check not in omit]
    # Another finding's exchange could hold the same text for which a check was omitted.
    if flags or omit:
        return flags
    outcomes = market.rows(OUTCOMES, relay)
    by_target = {row.target: row for row in outcomes if row.evidence and row.target}
    return list(by_target.values())


def vendor_report(relay: str, market: Market, shown: list[Example], omit: Collection[str]) -> Block:
    findings = [row for row in market.rows(OUTCOMES, relay) if row.check not in omit]
    flags = [row for row in market.rows(OPEN_FLAGS, relay) if row.check not in omit]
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
            say("A difference says nothing of its cause, which may lie upstream of you."),
        ]
    )
    if left_out := [check for check in omit if market.rows(OUTCOMES, relay, check=check)]:
        summary.append(say("Left out of this report: {checks}.", checks=", ".join(left_out)))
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
            *_differences(market, flags, shown),
            *_claims(offers, findings),
            *([] if "speed" in omit else _delivery(relay, market)),
            *galleries(relay, market, columns=2, omit=omit),
            *_exchanges(shown),
        ],
    }


def _differences(market: Market, flags: list[OutcomeRow], shown: list[Example]) -> Iterator[Block]:
    yield block("heading", text=say("Differences, by customer impact"))
    if not flags:
        yield block("text", text=say("None."))
    cited = {example.finding.key: example.cited for example in shown}
    for finding in flags:
        assert finding.severity
        yield block(
            "subheading", text=wording.finding_title(finding), tag=SEVERITIES[finding.severity]
        )
        entries = [
            (say("Measured"), Sentences(finding.detail)),
            (say("For customers"), Sentences(finding.harm)),
            (say("What to fix"), checks.get(finding.check).advice.fix),
        ]
        yield block("list", entries=entries)
        if rows := _counts(market, finding):
            yield table(
                [say("Replies"), say("Your relay"), say("Official API")],
                [5, 2, 2],
                rows,
                numbers=[1, 2],
            )
        if rows := _aspects(market, finding):
            head = [say("Aspect"), say("Your relay"), say("Official API"), say("Effect")]
            yield table(head, [2, 3, 3, 1.6], rows)
        if rows := [_log_entry(side) for side in cited.get(finding.key, [])[:IDS_LISTED]]:
            head = [say("Sent, in UTC"), say("Your own ids"), say("Result"), say("Our id")]
            yield table(head, [2.3, 4.4, 1.7, 1.9], rows)
        started = market.rounds[finding.round].started
        yield block("note", text=say("Round of {time} UTC.", time=started))


def _counts(market: Market, finding: OutcomeRow) -> list[TableRow]:
    def of(k: int | None, n: int | None) -> Message | str:
        return wording.UNKNOWN if k is None or not n else say("{k} of {n}", k=k, n=n)

    rows = market.rows(COUNTS, finding.relay, target=finding.target, check=finding.check)
    return [[Sentences(r.what), of(r.k, r.n), of(r.official_k, r.official_n)] for r in rows]


def _aspects(market: Market, finding: OutcomeRow) -> list[TableRow]:
    """Rates are left out, because a share of correct replies could be read as a share of faults."""
    own = {"target": finding.target, "check": finding.check, "is_rate": False}
    return [
        [
            say("{aspect}", aspect=row.aspect),
            *(cut(side, 200) or wording.UNKNOWN for side in (row.measured, row.official)),
            IMPACTS[row.impact],
        ]
        for row in market.rows(DIFFERENCES, finding.relay, **own)
    ]


def _log_entry(side: Side) -> TableRow:
    """What the vendor needs to find a request in its own logs."""
    at = side.sent["at"].removesuffix("+00:00").replace("T", " ")
    return [at, ", ".join(side.own_ids) or wording.UNKNOWN, side.outcome, side.sent["id"]]


def _claims(offers: dict[str, ArmRow], findings: list[OutcomeRow]) -> Iterator[Block]:
    yield block("heading", text=say("Claimed against measured"))
    claim = say("A claim is what selling the model's official API implies.")
    yield block("note", text=claim)
    for target in dict.fromkeys([*offers, ""]):
        rows: list[TableRow] = [
            [
                wording.check_name(finding.check),
                checks.get(finding.check).advice.claim,
                Sentences(finding.detail),
                tag(wording.STATUSES[finding.status], wording.TONES[finding.status]),
            ]
            for finding in findings
            if finding.target == target
        ]
        if rows:
            yield block("subheading", text=_offer(offers.get(target)), tag=None)
            head = [say("Check"), say("Claimed"), say("Measured"), say("Result")]
            yield table(head, [1.15, 2.6, 5, 1.35], rows)


def _delivery(relay: str, market: Market) -> Iterator[Block]:
    month = market.last_month(relay)
    if month.success is None:
        return
    yield block("subheading", text=say("Delivery over 30 days"), tag=None)
    kinds = ", ".join(f"{row.kind} {row.n}" for row in market.rows(FAILURES, relay))
    entries = [
        (say("Success"), wording.percent(month.success)),
        (say("Median time"), wording.seconds(month.seconds_p50)),
        (say("Errors"), say("{kinds}", kinds=kinds or wording.UNKNOWN)),
    ]
    yield block("list", entries=entries)


def _offer(offer: ArmRow | None) -> Message:
    if offer is None:
        return say("The account")
    if offer.input_price is None or offer.output_price is None:
        return say("{target}, over {protocol}", target=offer.target, protocol=offer.protocol)
    return say(
        "{target}, over {protocol}, listed at ${input:g} in and ${output:g} out a million tokens",
        target=offer.target,
        protocol=offer.protocol,
        input=offer.input_price,
        output=offer.output_price,
    )


def _exchanges(shown: list[Example]) -> Iterator[Block]:
    if not shown:
        return
    yield block("heading", text=say("Raw exchanges"))
    how = say(
        "Each command sends one of the requests behind a result; set its variables, such as"
        " API_KEY, first. Models vary their answers, so repeat it and compare the counts above. A"
        " number in brackets counts the characters cut. The official API's headers and ids are"
        " withheld."
    )
    yield block("note", text=how)
    by_id: dict[str, list[Example]] = {}
    for example in shown:
        by_id.setdefault(example.pair.relay.sent["id"], []).append(example)
    for id, examples in by_id.items():
        pair = examples[0].pair
        names = ", ".join(dict.fromkeys(example.finding.check for example in examples))
        title = say("{check} · {target}", check=names, target=pair.arm.target)
        yield block("subheading", text=title, tag=None)
        if pair.lacks_envelope:
            yield block("text", text=_LACKS_ENVELOPE)
        command = pair.request.curl()
        too_long = say("This command is long: see the HTML report.")
        yield block(
            "command",
            label=say("Request {id}, sent at {time}", id=id, time=pair.relay.sent["at"]),
            text=command,
            printed=command if len(command) <= LONGEST_PRINTED else too_long,
        )
        yield block("panes", rows=_replies(pair))


def _replies(pair: Pair) -> list[list[tuple[Text, Text]]]:
    """Two rows of labelled panes: the raw replies, and the text that each one holds."""
    raw: list[tuple[Text, Text]] = [(say("Your relay"), pair.relay.as_relay())]
    raw += [(official_name(side, pair), side.as_official()) for side in pair.officials]
    if not pair.officials:
        absent = say("This round holds no official reply to this request.")
        raw.append((say("Official API"), absent))
    sides = [pair.relay, *pair.officials]
    read = [(Sentences([s.tokens, *s.chunks]), shortened(s.said, 300, 200)) for s in sides]
    return [raw, [*read]]
