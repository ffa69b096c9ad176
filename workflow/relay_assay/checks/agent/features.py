"""Does what agents send, and other clients seldom do, come through?

Each feature is tried once or twice. Only a failure buys more tries, and the official ones. If the
official API or its model lacks the feature too, the aspect is untestable.
"""

import base64
import json
import re
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from random import Random

from relay_assay.checks.agent.lists import WORKLOAD
from relay_assay.collect.plan import SECOND_TURN, Hold, Probe
from relay_assay.collect.responses import Response
from relay_assay.judging import conversation
from relay_assay.judging.aspects import MODEL_ALPHA, Aspect, Show, compare, replies_or_peers
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import CALLS, REPLY, STATUS, WORDING, Reading
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import in_stages, request_with_room
from relay_assay.messages import Message, say
from relay_assay.seeds import seed_for
from relay_assay.wire import supports
from relay_assay.wire.types import Request

TRIALS, OWN_TURN_TRIES = 6, 5
# The server decides a refusal, so this many tries are enough to show one.
REFUSALS = 3
# A relay is too unreliable for its errors to be refusals if a larger share of other requests fail.
MOST_ERRORS = 0.2
PARALLEL, FRAMING, OWN_TURN = "calls_at_once", "call_indexes", "own_turn"
COMMANDS_RUN = "commands_run"
COMMANDS = ("pip install requests", "pip install numpy")
RESULT_CODE = "640718"
SYSTEM_CODES = ("271943", "805126", "439570")
SCHEMA = {
    "type": "object",
    "properties": {"capital": {"type": "string"}, "letters": {"type": "integer"}},
    "required": ["capital", "letters"],
    "additionalProperties": False,
}
COLOURS = {"red": (230, 0, 0), "green": (0, 170, 0), "blue": (0, 0, 230), "yellow": (255, 230, 0)}
# In an order that a model which sees no image is unlikely to guess.
STRIPES = ["green", "yellow", "blue", "red"]
# Ordinary words, each of which holds a shorter one that a careless filter looks for.
WORDS = {
    "english_words": "Sussex Essex Scunthorpe Penistone classic assistant analysis cocktail Dickens"
    " grape therapist document title skill button method heroine bombastic drugstore",
    "chinese_words": "出口交易 接口交换 黄色警告 操作系统 杀毒软件 裸机 日本 性能 赌注 炸鸡",
}
_APART = Reading(
    say("Each call has its own index and id"),
    lambda row: say("yes") if _are_apart(row) else say("no"),
)
_SHOWN = {
    PARALLEL: Show([CALLS, REPLY]),
    FRAMING: Show([_APART, REPLY], settings=["stream"]),
    "output_schema": Show([STATUS, WORDING], settings=["output_schema"]),
    "image": Show(
        [STATUS, WORDING], expected=say("The right answer is {answer}.", answer=" ".join(STRIPES))
    ),
    "system_messages": Show([STATUS, WORDING], settings=["system", "more_system"]),
}


def probes(context: ProbeContext) -> list[Probe]:
    planned = []
    for item, request in _requests(context):
        optional = request.model_copy(update={"optional": True})
        probe = Probe(workload=WORKLOAD, item=item, request=optional)
        aspects = (item, FRAMING, COMMANDS_RUN) if item == PARALLEL else (item,)
        soon, later = (
            Hold(stage=stage, check="agent", aspects=dict.fromkeys(aspects, 0)) for stage in (1, 2)
        )
        first = 0 if context.role == "official" else 2 if item == PARALLEL else 1
        if item == OWN_TURN:
            # A try takes two trials, and the chain ends with the first that works.
            probe = probe.model_copy(update={"until": (RESULT_CODE,)})
            planned += in_stages(probe, (None if first else soon, 2 * OWN_TURN_TRIES))
        else:
            stages = (None, first), (soon, REFUSALS - first), (later, TRIALS - REFUSALS)
            planned += in_stages(probe, *stages)
    return planned


def _requests(context: ProbeContext) -> Iterator[tuple[str, Request]]:
    rng = Random(seed_for("features", context.config.seed))
    opening = conversation.opening(rng)

    def bare(prompt: str, **changes: object) -> Request:
        return request_with_room(context, prompt, 48, stream=True, **changes)

    if context.accepts("tools"):
        first, second = COMMANDS
        both = f'Run the shell commands "{first}" and "{second}" at once, as two separate calls.'
        yield PARALLEL, conversation.as_agent(context, opening, both, 128)
        # A reply is sent back as it came, which needs it in one piece.
        if not context.model.stream:
            prompt = 'Work out 37 times 43, then read the file "ticket.txt" and tell me its number.'
            changes = {"stream": False, "call_output": f"Ticket {RESULT_CODE}"}
            yield OWN_TURN, conversation.as_agent(context, opening, prompt, 128, **changes)
    yield "output_schema", bare("What is the capital of Peru?", output_schema=SCHEMA)
    question = "This image has four stripes. Name their colours from left to right, in four words."
    yield "image", bare(question, image=_png([COLOURS[name] for name in STRIPES]))
    system, *more = (f"Remember this: a door code is {code}." for code in SYSTEM_CODES)
    yield "system_messages", bare("List the three door codes.", system=system, more_system=more)
    for item, words in WORDS.items():
        copy = f"Copy these words for a spelling test, and write nothing else: {words}"
        request = conversation.as_agent(context, opening, copy, 96, tool_choice="none")
        # A filter may answer 500, which counts against the spending cap at the whole output cap.
        yield item, request.model_copy(update={"max_output_tokens": request.max_output_tokens // 2})


def _png(colours: Sequence[tuple[int, int, int]], side: int = 64) -> str:
    """Squares of these colours side by side, in Base64."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    row = b"\0" + b"".join(bytes(colour) * side for colour in colours)
    header = struct.pack(">IIBBBBB", side * len(colours), side, 8, 2, 0, 0, 0)
    chunks = (
        chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(row * side)) + chunk(b"IEND", b"")
    )
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + chunks).decode()


def measure(cell: Cell) -> Iterator[Aspect]:
    tests: dict[str, tuple[Callable[[Response], bool], Message]] = {
        PARALLEL: (lambda row: row.n_calls == 2, say("Two calls at once do not come as two.")),
        "output_schema": (_fits_schema, say("The answer does not fit the schema that was sent.")),
        "image": (
            lambda row: re.findall("|".join(COLOURS), row.text.lower())[-4:] == STRIPES,
            say("The model does not see the image that was sent."),
        ),
        "system_messages": (
            lambda row: all(code in row.text for code in SYSTEM_CODES),
            say("Of three system messages, not all reach the model."),
        ),
    }
    for item, words in WORDS.items():
        complaint = say(
            "A word filter refuses or alters some of these words: {words}.", words=words
        )
        tests[item] = (_has_its_words, complaint)
    for item, (works, complaint) in tests.items():
        if item in cell.probes:
            yield _feature(cell, item, works, complaint)
    if any(row.n_calls == 2 for row in cell.rows if row.item == PARALLEL):
        complaint = say("Two calls at once share an index or an id, so a client merges them.")
        replies = replies_or_peers(cell, PARALLEL)
        assumed = cell.context.vendor in ("openai", "anthropic")
        yield compare(
            FRAMING,
            replies,
            _are_apart,
            complaint,
            "breaks",
            assume_official_passes=assumed,
            show=_SHOWN[FRAMING],
        )
    if OWN_TURN in cell.probes:
        yield _own_turn(cell)


def _feature(
    cell: Cell, item: str, works: Callable[[Response], bool], complaint: Message
) -> Aspect:
    def test(row: Response) -> bool | None:
        if row.error_kind:
            return False if _is_refused(row, cell) else None
        if row.outcome == "unconfirmed" or row.finish == "length":
            return None
        return works(row)

    replies = replies_or_peers(cell, item)
    refusals = sum(_is_refused(row, cell) for row in replies.relay)
    alpha = None if refusals >= REFUSALS else MODEL_ALPHA
    aspect = compare(
        item,
        replies,
        test,
        complaint,
        "breaks",
        alpha=alpha,
        assume_official_passes=False,
        show=_SHOWN.get(item, Show([STATUS, WORDING])),
    )
    # One success shows that the feature comes through. Other checks look at rates of failure.
    if any(map(test, replies.relay)):
        return aspect._replace(verdict="same", counts=None)
    errors = [row.error_message for row in aspect.rows if row.error_message]
    said = [say('It answers: "{error}"', error=error[:200]) for error in errors[:1]]
    return aspect._replace(detail=[*aspect.detail, *said])


def _is_refused(row: Response, cell: Cell) -> bool:
    """Relays refuse with any status. A 500 counts as one if other requests seldom get it."""
    if row.error_kind != "server":
        return row.error_kind in ("invalid", "blocked", "not_found", "auth")
    # The first tries are a fair sample, since the others are sent only after a failure.
    others = [other for other in cell.rows if other.item != row.item and other.trial == 1]
    return sum(other.error_kind == "server" for other in others) <= MOST_ERRORS * len(others)


def _own_turn(cell: Cell) -> Aspect:
    """A second turn holds nothing but what the endpoint itself sent, so none may refuse it."""
    replies = replies_or_peers(cell, OWN_TURN)

    def test(row: Response) -> bool | None:
        if row.error_kind:
            return False if _is_refused(row, cell) else None
        return True if row.delivered and row.category == SECOND_TURN else None

    results = [test(row) for row in replies.relay]
    if any(results):
        return Aspect(OWN_TURN, "same", "breaks", rows=replies.relay)
    if results.count(False) < REFUSALS:
        # The model made too few calls to send back.
        return Aspect(OWN_TURN, "untestable")
    got_that_far = any(row.category == SECOND_TURN for row in replies.relay)
    if got_that_far:
        complaint = say(
            "Its own reply, with the model's signed thinking, is refused when the next turn sends"
            " it back."
        )
    else:
        complaint = say("A request for the model's signed thinking is refused.")
    show = Show([STATUS, REPLY])
    return compare(
        OWN_TURN, replies, test, complaint, "breaks", assume_official_passes=got_that_far, show=show
    )


def _has_its_words(row: Response) -> bool:
    return all(word in row.text for word in WORDS[row.item].split())


def _fits_schema(row: Response) -> bool:
    try:
        answer = json.loads(row.text)
    except (ValueError, RecursionError):
        return False
    kinds = (
        {name: type(value) for name, value in answer.items()} if isinstance(answer, dict) else {}
    )
    return kinds == {"capital": str, "letters": int}


def _are_apart(row: Response) -> bool | None:
    if not row.delivered or row.n_calls != 2:
        return None
    first, second = json.loads(row.calls)
    share_id = supports(row.protocol, "call_ids") and first["id"] == second["id"]
    return not share_id and "call_index_reused" not in row.notes
