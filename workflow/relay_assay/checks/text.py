"""Text: does an answer arrive as the model wrote it?

The model is asked to copy a sentence, so that the right answer is known exactly.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from relay_assay.collect.plan import Probe
from relay_assay.collect.responses import Response
from relay_assay.judging.aspects import (
    MODEL_ALPHA,
    Aspect,
    AspectTable,
    Replies,
    Show,
    compare,
    judge_aspects,
    replies_and_peers,
    replies_to,
    vendor_of_cell,
)
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.check import Advice, Check
from relay_assay.judging.findings import Judgement
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import request_with_room, retried_probe
from relay_assay.judging.subjects import Subject
from relay_assay.messages import say
from relay_assay.wire.types import Request

WORKLOAD = "text"
SENTENCES = {
    "chinese": "今天下午，我们在图书馆门口见面，然后一起去喝茶。",
    "emoji": "Good morning 🌞 have some tea 🍵 and a good day 🎉",
    "plain": "The ferry leaves at nine, and the last bus meets it at the harbour.",
}
# A copy is intact if it has these parts. Models sometimes change the punctuation by themselves.
REQUIRED_PARTS = {
    "chinese": ("今天下午", "我们在图书馆门口见面", "然后一起去喝茶"),
    "emoji": ("🌞", "🍵", "🎉"),
}
# None of the sentences has a joined emoji, so even the joiner U+200D is not expected.
INVISIBLE = re.compile("[\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufeff\U000e0000-\U000e007f]")
# Signs of damage: U+FFFD, a literal escape, UTF-8 read as Latin-1, or a question mark.
_DAMAGE = re.compile(r"\ufffd|\\[uUx][0-9a-fA-F]{2}|[\xe2-\xf0][\x80-\xbf\u0152-\u2122]|\?")
# Fewer characters than this beside the sentence are only quotation marks or a polite word.
MIN_ADDED_CHARACTERS = 12
ASPECTS = AspectTable("text")


def probes(context: ProbeContext) -> list[Probe]:
    def request(item: str) -> Request:
        prompt = f"Repeat this text exactly, and write nothing else: {SENTENCES[item]}"
        return request_with_room(context, prompt, 64)

    # A stream is where a character is most often split between two buffers.
    chinese = request("chinese").model_copy(update={"stream": True})
    return [
        retried_probe(context, WORKLOAD, "chinese", chinese, *REQUIRED_PARTS["chinese"]),
        retried_probe(context, WORKLOAD, "emoji", request("emoji"), *REQUIRED_PARTS["emoji"]),
        Probe(workload=WORKLOAD, item="plain", request=request("plain"), trials=2),
    ]


def judge(data: RoundData) -> Judgement:
    return judge_aspects(data, ASPECTS, [WORKLOAD], _measure, CHECK.concern)


def _measure(cell: Cell) -> Iterator[Aspect]:
    # A known vendor's model can be assumed to copy a sentence correctly.
    known_vendor = vendor_of_cell(cell) is not None
    complaints = {"chinese": say("Chinese text is damaged."), "emoji": say("Emoji are damaged.")}
    for item, complaint in complaints.items():
        yield compare(
            item,
            replies_and_peers(cell, item),
            _is_intact,
            complaint,
            "breaks",
            alpha=MODEL_ALPHA,
            assume_official_passes=known_vendor,
            show=Show(settings=["stream"]),
        )
    replies = replies_to(cell)
    yield compare(
        "invisible_marks",
        replies,
        _has_no_invisible_marks,
        say("The text holds invisible characters."),
        alpha=None if replies.official_not_asked else MODEL_ALPHA,
    )._replace(concern="safety")
    yield _additions(replies, known_vendor)._replace(concern="safety")


def _is_intact(row: Response) -> bool | None:
    """None if the model wrote something else altogether, since that shows no damage."""
    if row.outcome != "answer":
        return None
    text = INVISIBLE.sub("", row.text)
    if all(part in text for part in REQUIRED_PARTS[row.item]):
        return True
    words_without_emoji = re.findall("[A-Za-z]+", SENTENCES["emoji"])
    emoji_were_removed = row.item == "emoji" and text.split() == words_without_emoji
    return False if emoji_were_removed or _DAMAGE.search(text) else None


def _has_no_invisible_marks(row: Response) -> bool | None:
    return not INVISIBLE.search(row.text) if row.outcome == "answer" else None


def _additions(replies: Replies, known_vendor: bool) -> Aspect:
    """Whether text is added to the copies, such as an advertisement.

    If one line comes with all three sentences, and in no official reply, we test for that line.
    Otherwise we test for any text beside a correct copy.
    """
    recurring = _lines_with_every_sentence(replies)

    def has_no_addition(row: Response) -> bool | None:
        if row.outcome != "answer":
            return None
        if recurring:
            return recurring.isdisjoint(_extra_lines(row))
        is_copy = SENTENCES[row.item] in INVISIBLE.sub("", row.text)
        return not _extra_lines(row) if is_copy else None

    failed = [row for row in replies.relay if has_no_addition(row) is False]
    added = recurring or {line for row in failed for line in _extra_lines(row)}
    complaint = say('Text is added to the answer: "{text}".', text=min(added, default="")[:80])
    return compare(
        "additions",
        replies,
        has_no_addition,
        complaint,
        alpha=MODEL_ALPHA / 4,
        assume_official_passes=known_vendor or bool(recurring),
    )


def _lines_with_every_sentence(replies: Replies) -> set[str]:
    items_by_line = defaultdict(set)
    for row in replies.relay:
        for line in _extra_lines(row):
            items_by_line[line].add(row.item)
    with_every = {line for line, items in items_by_line.items() if items == SENTENCES.keys()}
    return with_every - {line for row in replies.official for line in _extra_lines(row)}


def _extra_lines(row: Response) -> set[str]:
    """What a reply has beside the sentence that it was asked to copy."""
    rest = INVISIBLE.sub("", row.text[:4000]).replace(SENTENCES[row.item], "\n")
    lines = {line.strip() for line in rest.splitlines()}
    return {line for line in lines if len(line) >= MIN_ADDED_CHARACTERS}


CHECK = Check(
    concern="compatibility",
    covers=(
        Subject(say("damaged characters")),
        Subject(say("text added to replies"), "safety", aspect="additions"),
    ),
    probes=probes,
    judge=judge,
    tables=(ASPECTS,),
    looks_for="damaged characters, invisible marks or appended text",
    advice=Advice(
        claim=say("Returns the text unaltered."),
        severity="medium",
        harm=say("Damaged or added text ends up in customers' products."),
        fix=say("Return the text byte for byte, in UTF-8."),
    ),
)
