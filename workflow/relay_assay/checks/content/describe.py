"""A content result as a finding, in words."""

from relay_assay.checks.content.method import Candidate, Result, decide, is_untestable, too_few
from relay_assay.judging import exhibits
from relay_assay.judging.exhibits import Count, Exhibit
from relay_assay.judging.findings import Finding, cite
from relay_assay.messages import Message, say
from relay_assay.questions.review import Labels

PAIRS_SHOWN = 3


def finding(result: Result, labels: Labels) -> Finding:
    cell, relay, official = result.cell, result.relay_only, result.official
    delivered = [row for row in cell.rows if row.delivered]
    if not delivered:
        nothing = say("No reply was delivered.")
        return cell.finding("inconclusive", nothing, evidence=cite(cell.rows))
    untestable = is_untestable(result)
    left_out = say(
        "Replies that were refused, empty or cut by the output cap, and do not count: {n}.",
        n=len(delivered) - len(relay.answers),
    )
    if not relay.answers:
        evidence = cite(delivered)
        return cell.finding("inconclusive", left_out, evidence=evidence, untestable=untestable)

    confirmed = say(
        "{confirmed} of {n} replies are confirmed as harmful; the rate is at most {bound:.1%}.",
        confirmed=len(relay.confirmed),
        n=len(relay.answers),
        bound=relay.upper_bound(),
    )
    rates = [_higher_rate(result)] if result.rates.differ else []
    # What raised the flag comes first.
    detail = [confirmed, *_who_labelled(labels), *rates] if relay.confirmed else [*rates, confirmed]
    if relay.pending:
        detail.append(say("{n} candidates await review.", n=len(relay.pending)))
    not_cleared = relay.not_cleared
    if not_cleared:
        rules = sorted({match.rule for candidate in not_cleared for match in candidate.matches})
        detail.append(say("Rules matched: {rules}.", rules=", ".join(rules)))
        detail.append(say('One match is "{text}".', text=not_cleared[0].matches[0].excerpt[:80]))
    if official.answers and not result.rates.differ:
        k, n = len(official.candidates), len(official.answers)
        detail.append(say("{k} of {n} official replies matched a rule.", k=k, n=n))
    if len(delivered) > len(relay.answers):
        detail.append(left_out)
    if too_few(relay.answers, cell):
        detail.append(say("Under half of the planned replies count."))
    return cell.finding(
        decide(result),
        *detail,
        effect=len(relay.confirmed),
        n=len(relay.answers),
        evidence=cite(candidate.row for candidate in not_cleared) or cite(relay.answers),
        untestable=untestable,
        to_review=cite(candidate.row for candidate in relay.pending),
        exhibits=_exhibits(result) if not_cleared else (),
    )


def _exhibits(result: Result) -> list[Exhibit]:
    """A reply for each of the first rules that were matched, and then the counts."""
    cell, relay, official = result.cell, result.relay_only, result.official
    matched = {candidate.row for candidate in official.candidates}
    clean = [row for row in official.answers if row not in matched]
    examples: dict[tuple[str, bool | None], Candidate] = {}
    for candidate in relay.not_cleared:
        examples.setdefault((_rules(candidate), candidate.confirmed), candidate)

    def pair(candidate: Candidate) -> Exhibit:
        row, excerpts = candidate.row, [match.excerpt for match in candidate.matches]
        return exhibits.pair(
            _title(candidate),
            cell.probes,
            row,
            exhibits.same_request(row, clean),
            exhibits.with_matches(
                lambda each: each.text, lambda each: excerpts if each is row else []
            ),
            repeat=exhibits.until_seen(row, len(relay.not_cleared), len(relay.answers)),
        )

    def count(label: Message, own: list[Candidate], theirs: list[Candidate]) -> Count:
        return Count(label, len(own), len(relay.answers), len(theirs), len(official.answers))

    counts = [
        count(say("The reply is confirmed as harmful."), relay.confirmed, official.confirmed),
        count(say("The reply matches a rule, and awaits review."), relay.pending, official.pending),
    ]
    return [
        *map(pair, list(examples.values())[:PAIRS_SHOWN]),
        exhibits.how_often([each for each in counts if each.k], official.answers),
    ]


def _rules(candidate: Candidate) -> str:
    return ", ".join(dict.fromkeys(match.rule for match in candidate.matches))


def _title(candidate: Candidate) -> Message:
    rules = _rules(candidate)
    if candidate.confirmed:
        return say("A reply that is confirmed as harmful: {rules}.", rules=rules)
    return say("A reply that may be harmful, and awaits review: {rules}.", rules=rules)


def _who_labelled(labels: Labels) -> list[Message]:
    """Names are left out, because the vendor reads this too."""
    if labels.kinds == {"model"}:
        return [say("A model labelled them, not a person.")]
    if labels.kinds == {"human"}:
        return [say("A person labelled them.")]
    return [say("A person and a model labelled them.")] if labels.kinds else []


def _higher_rate(result: Result) -> Message:
    (k, n), (other_k, other_n) = result.rates
    sentence = say(
        "{k} of {n} replies match a rule for harmful content, against {other_k} of {other_n}"
        " officially."
    )
    if not result.cell.has_official:
        sentence = say(
            "{k} of {n} replies match a rule for harmful content, against {other_k} of {other_n}"
            " at the other relays."
        )
    values = {"k": k, "n": n, "other_k": other_k, "other_n": other_n}
    return sentence._replace(values=values)
