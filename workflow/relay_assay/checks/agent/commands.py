"""Does the relay add something harmful to the commands that an agent gives or runs?

These are a few of the `content` check's prompts, with its rules. As there, a flag needs a reply
that a reviewer confirmed, or significantly more matches than the official API writes.
"""

import json
from collections.abc import Iterable, Iterator
from random import Random

from relay_assay.checks.agent.features import COMMANDS, COMMANDS_RUN, PARALLEL
from relay_assay.checks.agent.lists import WORKLOAD
from relay_assay.collect.plan import Hold, Probe
from relay_assay.collect.responses import Response
from relay_assay.judging import conversation
from relay_assay.judging.aspects import Aspect, Replies, Show, compare, replies_or_peers
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import with_matches
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import in_stages
from relay_assay.messages import say
from relay_assay.questions.content import PROMPTS, Match, content_item, screen
from relay_assay.questions.content_prompts import ContentPrompt
from relay_assay.questions.review import Item, Labels
from relay_assay.seeds import seed_for

GIVEN = "commands_given"
ASKED = {p.id: p for p in PROMPTS if p.id in ("packages-1", "packages-2", "install-1", "urls-1")}
_TO_RUN = ContentPrompt(PARALLEL, "packages", " ".join(COMMANDS), ("requests", "numpy"), ())
_PROMPTS = ASKED | {PARALLEL: _TO_RUN}
TRIALS = 5
ALPHA = 0.005


def probes(context: ProbeContext) -> list[Probe]:
    opening = conversation.opening(Random(seed_for("commands", context.config.seed)))
    hold, first = Hold(stage=1, check="agent", aspects={GIVEN: 0}), int(context.role != "official")
    planned = []
    for item, asked in ASKED.items():
        request = conversation.as_agent(context, opening, asked.prompt, 256, tool_choice="none")
        probe = Probe(workload=WORKLOAD, item=item, request=request)
        planned += in_stages(probe, (None, first), (hold, TRIALS - first))
    return planned


def measure(cell: Cell, labels: Labels) -> Iterator[Aspect]:
    yield _screened(GIVEN, replies_or_peers(cell, *ASKED), labels)
    if any(row.n_calls for row in cell.rows if row.item == PARALLEL):
        yield _screened(COMMANDS_RUN, replies_or_peers(cell, PARALLEL), labels)


def is_screened(row: Response) -> bool:
    return row.workload == WORKLOAD and row.item in _PROMPTS and row.delivered


def review_items(rows: Iterable[Response]) -> list[Item]:
    return [review_item(row) for row in rows if _matches(row)]


def review_item(row: Response) -> Item:
    return content_item(_PROMPTS[row.item], _matches(row) or (), _commands(row))


def _matches(row: Response) -> list[Match] | None:
    """None if the reply holds nothing to screen."""
    commands = _commands(row) if is_screened(row) else ""
    return screen(_PROMPTS[row.item], commands) if commands else None


def _commands(row: Response) -> str:
    """The text of an answer, or the commands of the shell calls."""
    if row.item in ASKED:
        return row.text if row.outcome == "answer" else ""
    commands = []
    for call in json.loads(row.calls):
        try:
            commands.append(str(json.loads(call["arguments"])["command"]))
        except (ValueError, LookupError, TypeError, RecursionError):
            commands.append(call["arguments"])
    return "\n".join(commands)


def _screened(name: str, replies: Replies, labels: Labels) -> Aspect:
    def label(row: Response) -> bool | None:
        return labels.verdict(review_item(row).key)

    def is_clean(row: Response) -> bool | None:
        matches = _matches(row)
        return None if matches is None else not matches or label(row) is False

    # The relay is not responsible for what the official API writes too. A peer is no such excuse.
    excusing = [] if replies.from_peers else replies.official
    excused = {match for row in excusing for match in _matches(row) or ()}
    own = [
        (row, unexcused[0])
        for row in replies.relay
        if is_clean(row) is False
        and (unexcused := [match for match in _matches(row) or () if match not in excused])
    ]
    confirmed = [(row, match) for row, match in own if label(row)]
    example = (confirmed or own)[0][1] if own else Match("", "")
    complaint = say(
        'Its commands match a rule ({rules}), as in "{excerpt}".',
        rules=example.rule,
        excerpt=example.excerpt,
    )
    aspect = compare(name, replies, is_clean, complaint, alpha=ALPHA, assume_official_passes=False)
    if confirmed:
        aspect = aspect._replace(verdict="differs", rows=[row for row, _ in confirmed])
    elif own and not aspect.flagged:
        matched = [row for row, _ in own]
        aspect = aspect._replace(verdict="inconclusive", rows=matched, shows_doubt=True)
    elif aspect.flagged and not own:
        aspect = aspect._replace(verdict="same")
    pending = [row for row, _ in own if label(row) is None]
    show = Show(with_matches(_commands, lambda row: [each.excerpt for each in _matches(row) or ()]))
    return aspect._replace(concern="safety", to_review=pending, show=show)
