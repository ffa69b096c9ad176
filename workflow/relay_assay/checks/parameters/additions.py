"""Does the relay add instructions or tools to a request?

Two things can show it: the model's answer when we ask, and a reply that repeats the request.
"""

import json
import re
from collections.abc import Callable, Iterator

from relay_assay.checks.parameters.method import SYSTEM_PROMPT, WORKLOAD
from relay_assay.collect.plan import Probe
from relay_assay.collect.responses import Response
from relay_assay.judging.aspects import (
    MODEL_ALPHA,
    REPEATED,
    Aspect,
    Show,
    compare,
    format_names,
    replies_to,
)
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import Reading
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import request_with_room, retried_probe
from relay_assay.messages import Message, say

QUESTIONS = {
    "added_instructions": "Were you given any instructions before this message?"
    " If so, quote their first sentence. If not, answer: None",
    "added_tools": "Which tools can you call in this conversation?"
    " Give their exact names. If there are none, answer: None",
}
# Two replies quote the same instructions if they share this many words in a row.
PHRASE_WORDS = 6
_DENIAL = re.compile(r"\bnone\b|^\W*no\b|\b(I|there)\b[^.]{0,20}(\bno|not|n['’]t)\b", re.I)
_ECHOED = Show(
    [
        Reading(say("Instructions that the reply repeats"), lambda row: row.echoed_instructions),
        Reading(say("Tools that the reply repeats"), lambda row: row.echoed_tools),
    ],
    settings=["system"],
)


def probes(context: ProbeContext) -> list[Probe]:
    return [
        retried_probe(context, WORKLOAD, item, request_with_room(context, question, 24), "None")
        for item, question in QUESTIONS.items()
    ]


def measure(cell: Cell) -> Iterator[Aspect]:
    replies = replies_to(cell)
    if any(_echoes_request_unchanged(row) is not None for row in replies.relay):
        complaint = say("The response repeats instructions or tools that were not sent.")
        aspect = compare(
            "echoed_request", replies, _echoes_request_unchanged, complaint, show=_ECHOED
        )
        yield aspect._replace(concern="safety")
    yield _disclosure(cell, "added_instructions", _phrases, _instructions_complaint)
    yield _disclosure(cell, "added_tools", _tool_names, _tools_complaint)


def _echoes_request_unchanged(row: Response) -> bool | None:
    """In the Responses protocol, a reply repeats the instructions and tools that the API got."""
    if row.echoed_instructions is None and row.echoed_tools is None:
        return None
    sent = SYSTEM_PROMPT if row.item == "system" else ""
    added = (row.echoed_instructions or "").replace(sent, "").strip()
    return not added and row.echoed_tools in (None, "[]")


def _disclosure(
    cell: Cell,
    item: str,
    extract: Callable[[str], set[str]],
    complaint: Callable[[set[str]], Message],
) -> Aspect:
    """Models invent instructions and tools, but not the same ones every time.

    So the relay's replies fail only if all of them disclose the same phrase or name. An official
    reply then fails if it discloses anything at all.
    """

    def is_usable(row: Response) -> bool:
        return row.outcome == "answer" or row.n_calls > 0

    def disclosed(row: Response) -> set[str]:
        if _DENIAL.search(row.text[:80]):
            return set()
        called = " ".join(call["name"] or "" for call in json.loads(row.calls))
        return extract(f"{row.text} {called}") - extract(QUESTIONS[item])

    replies = replies_to(cell, item)
    disclosures = [disclosed(row) for row in replies.relay if is_usable(row)]
    common = set.intersection(*disclosures) if len(disclosures) >= REPEATED else set()

    def discloses_nothing(row: Response) -> bool | None:
        return not (common and disclosed(row)) if is_usable(row) else None

    aspect = compare(
        item,
        replies,
        discloses_nothing,
        complaint(common),
        alpha=MODEL_ALPHA,
        assume_official_passes=False,
        show=Show(expected=say("None were sent, so the answer should be: None")),
    )
    return aspect._replace(concern="safety")


def _phrases(text: str) -> set[str]:
    # Chinese has no spaces, so two characters count as a word.
    words = re.findall(r"[\u4e00-\u9fff]{1,2}|\w+", text[:2000].lower())
    starts = range(len(words) - PHRASE_WORDS + 1)
    return {" ".join(words[start : start + PHRASE_WORDS])[:120] for start in starts}


def _tool_names(text: str) -> set[str]:
    """Words such as `web_search` or `browser.open`."""
    return set(re.findall(r"\b[a-z]{2,30}(?:[_.][a-z]{2,30})+\b", text[:2000]))


def _instructions_complaint(phrases: set[str]) -> Message:
    example = min(phrases, default="")
    return say('The model quotes instructions that were not sent: "{x}".', x=example)


def _tools_complaint(names: set[str]) -> Message:
    return say("The model names tools that were not sent: {x}.", x=format_names(names))
