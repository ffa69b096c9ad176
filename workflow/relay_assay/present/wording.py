"""The words and number formats that the screens, the reports and the board share."""

from relay_assay.analyse.standing import decisions
from relay_assay.analyse.standing.explanations import ExplanationRow
from relay_assay.judging.findings import FindingRow
from relay_assay.messages import Message, say
from relay_assay.study.token_mix import TokenMix


def finding_title(finding: FindingRow | ExplanationRow) -> Message:
    if finding.target:
        return say("{check} · {target}", check=finding.check, target=finding.target)
    return check_name(finding.check)


def check_name(check: str) -> Message:
    return say("{check}", check=check)


SIMULATED = say("Simulated data: the lab made up some or all of these results.")
STATUSES = {
    "pass": say("Pass"),
    "flag": say("Flag"),
    "inconclusive": say("Inconclusive"),
    "skipped": say("Skipped"),
}
# The name of each concern, and the question that it asks.
CONCERNS = {
    "model": (say("Model"), say("Is it the model that I pay for?")),
    "money": (say("Money"), say("Is the bill right?")),
    "safety": (say("Safety"), say("Does it add, or call, what I did not ask for?")),
    "compatibility": (
        say("Compatibility"),
        say("Will my client work as it does with the official API?"),
    ),
}
ANSWERS = {
    "pass": say("No difference"),
    "flag": say("Differs"),
    "inconclusive": say("Undecided"),
    "untested": say("Not tested"),
}
UNSEEN = say("What the passes did not see")
# What a buyer should do about a flag, by its concern.
ACTIONS = {
    "model": say("Do not rely on it for {targets} until it passes again.", targets=""),
    "money": say(
        "Judge it by its true cost, not by its price list, and ask the vendor about the excess."
    ),
    "safety": say("Keep it away from agents and scripts that act on its replies."),
    "compatibility": say("Expect failures in clients that use what differs."),
}
# What a buyer should do, by the decision.
NEXT_STEPS = {
    "primary": say("Use it, and check it again from time to time: a relay can change."),
    "backup": say("Keep it as a second choice, for when your first one fails."),
    "fix first": say("Send the vendor its report, and check again before you depend on it."),
    "reject": say("Do not use it. Move your traffic elsewhere, and send the vendor its report."),
}
DECISIONS = {
    "primary": say("Primary"),
    "backup": say("Backup"),
    "fix first": say("Fix first"),
    "reject": say("Reject"),
}
TIERS = {
    "verified": say("Verified"),
    "claimed": say("Claimed"),
    "unverified": say("Unverified"),
}
# The rule of `verdict.identity_grade` in words.
TIER_RULE = {
    "verified": say(
        "For every model, the answer to Model is “No difference”, and accuracy or dilution passed"
        " against the official API in the last 30 days."
    ),
    "claimed": say("It is not verified and no model differs, but a note says what its channel is."),
    "unverified": say("Any other relay."),
}
TOPICS = {
    "channel": say("Channel"),
    "retention": say("Retention"),
    "training": say("Training use"),
    "entity": say("Legal entity"),
    "invoices": say("Invoices"),
}
# The colour of a status or a decision.
TONES = {
    **dict.fromkeys(("pass", "primary"), "good"),
    **dict.fromkeys(("flag", "reject"), "bad"),
    **dict.fromkeys(("inconclusive", "fix first"), "warn"),
    "backup": "info",
    **dict.fromkeys(("skipped", "untested"), "muted"),
}
# The rule of `decisions.decide` in words, in the order in which a reader should apply it.
RULE = {
    "reject": say(
        "The answers differ from the official ones on two checks or in more than one round, a"
        " reply is confirmed as harmful, or 30-day success is under {bar:.0%}.",
        bar=decisions.REJECT_BELOW,
    ),
    "fix first": say(
        "Any flag is open, the rounds together show a difference, no check reached a result, or"
        " 30-day success is under {bar:.0%}.",
        bar=decisions.FIX_BELOW,
    ),
    "primary": say(
        "It is verified, no content screen is undecided, 30-day success is at least {bar:.0%},"
        " and it costs at most {margin:.0%} more than the cheapest such relay.",
        bar=decisions.PRIMARY_FROM,
        margin=decisions.PRICE_MARGIN,
    ),
    "backup": say("Any other relay."),
}
UNKNOWN = "–"


def times(ratio: float | None) -> str:
    return UNKNOWN if ratio is None else f"{ratio:.2f}×"


def added(share: float | None) -> str:
    return UNKNOWN if share is None else f"{share:+z.0%}"


def percent(share: float | None) -> str:
    """For a success rate. A share under 1 is never rounded up to 100%."""
    if share is None:
        return UNKNOWN
    return "100%" if share == 1 else f"{min(share, 0.999):.1%}"


def whole_percent(share: float | None) -> str:
    return UNKNOWN if share is None else f"{share:.0%}"


def seconds(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.2f} s"


def true_cost(mix: TokenMix) -> Message:
    return say(
        "True cost is a multiple of the official cost of a request with {prompt:,.0f} input tokens,"
        " {cached:.0%} of them cached, and {output:,.0f} output tokens. It adds the extra input"
        " tokens, lost caching and excess deductions that were measured.",
        prompt=mix.prompt,
        cached=mix.cache_read / mix.prompt,
        output=mix.output,
    )
