"""Are the text and the calls of a stream, once put together, those that the model wrote?"""

import json
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from relay_assay.checks.replies.sample import ALPHA, WORKLOAD, by_request
from relay_assay.collect.plan import Probe
from relay_assay.collect.responses import Response
from relay_assay.judging.aspects import REPEATED, Aspect, Replies, Show, compare
from relay_assay.judging.exhibits import CALLS, REPLY
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import RELAY_TRIES, request_with_room
from relay_assay.messages import Message, say

# Tokenizers give a space before a digit a token of its own, so it is streamed alone.
COPIED = "total = 12 + 345 * 6 - 78 / 9 + rest"
# Two shorter answers may be nearly alike by chance, as 17 and 7 are.
MIN_CHARACTERS = 20
# Few streams have a text that is known, so the stricter level could not be reached.
TEXT_ALPHA = 0.005


def copy_probe(context: ProbeContext) -> Probe:
    prompt = f"Repeat this text exactly, and write nothing else: {COPIED}"
    request = request_with_room(context, prompt, 48, stream=True)
    probe = Probe(workload=WORKLOAD, item="copied_stream", request=request, trials=REPEATED)
    if context.role == "official":
        return probe
    return probe.model_copy(update={"trials": RELAY_TRIES, "until": (COPIED,)})


def stream_text(replies: Replies) -> Aspect:
    """A text is known if the request says what to copy, or if every official reply has it."""
    streams = replies.only(streamed=True)
    known = {row.request_hash: COPIED for row in streams.relay if row.item == "copied_stream"}
    for _, official in by_request(streams):
        text, *others = (row.text for row in official)
        if set(others) == {text} and len(text) >= MIN_CHARACTERS:
            known[official[0].request_hash] = text

    def damage(row: Response) -> Message | None:
        # Over Responses the whole text follows the deltas, and the parser compares the two.
        if "deltas_differ" in row.notes:
            return say("A stream's deltas do not add up to its final text.")
        return _damage(row.text, known[row.request_hash]) if row.request_hash in known else None

    def is_intact(row: Response) -> bool | None:
        if row.outcome != "answer" or row.finish == "length":
            return None
        if damage(row):
            return False
        return True if row.text == known.get(row.request_hash) else None

    complaints = (damage(row) for row in streams.relay if is_intact(row) is False)
    complaint = next(filter(None, complaints), say("Streamed text is damaged."))
    return compare(
        "stream_text",
        streams,
        is_intact,
        complaint,
        "breaks",
        alpha=TEXT_ALPHA,
        assume_official_passes=False,
        show=Show(settings=["stream"]),
    )


def _damage(text: str, right: str) -> Message | None:
    """None if the text is right, or if no lost or repeated delta can explain the difference."""
    if text == right:
        return None
    alike = takewhile(lambda pair: pair[0] == pair[1], zip(text, right, strict=False))
    start = max(len(list(alike)) - 10, 0)
    parts = {"own": text[start : start + 30], "right": right[start : start + 30]}
    if _is_within(text, right):
        if "".join(text.split()) == "".join(right.split()):
            return say('Streams lose white space: "{own}" stands for "{right}".', **parts)
        return say('Streams lose part of their text: "{own}" stands for "{right}".', **parts)
    if set(text) == set(right) and _is_within(right, text):
        return say('Streams repeat part of their text: "{own}" stands for "{right}".', **parts)
    return None


def _is_within(shorter: str, longer: str) -> bool:
    """Whether leaving characters out of the longer text can give the shorter."""
    rest = iter(longer)
    return all(character in rest for character in shorter)


def repeated_calls(replies: Replies) -> Aspect:
    """A model may repeat a call by itself, so that needs a test. But it never repeats the id."""

    def measure(fields: Sequence[str], alpha: float | None) -> Aspect:
        def calls_once(row: Response) -> bool | None:
            if not (row.delivered and row.n_calls):
                return None
            calls = Counter(tuple(map(call.get, fields)) for call in json.loads(row.calls))
            return all(times == 1 or None in call for call, times in calls.items())

        complaint = say("A tool call is sent twice, so a client runs it twice.")
        return compare(
            "repeated_calls",
            replies,
            calls_once,
            complaint,
            "breaks",
            alpha=alpha,
            assume_official_passes=alpha is None,
            show=Show([CALLS, REPLY], settings=["stream"]),
        )

    with_its_id = measure(("id", "name", "arguments"), None)
    return with_its_id if with_its_id.flagged else measure(("name", "arguments"), ALPHA)
