"""What a pair reads from each of its replies. These are the readings that several checks use."""

import json
from collections.abc import Callable
from typing import NamedTuple

from relay_assay.collect.responses import Response
from relay_assay.judging.exhibits.kinds import Part, Text
from relay_assay.judging.exhibits.text import mark, mark_words, plain
from relay_assay.messages import Message, say


class Reading(NamedTuple):
    """A `Text` is shown with the marks that it has. Any other value is marked where the two sides'
    values differ."""

    label: Message
    read: Callable[[Response], Text | Message | str | float | None]

    def unmarked(self) -> "Reading":
        """For a value that only helps to understand the marked ones."""

        def read(row: Response) -> Text:
            value = self.read(row)
            if isinstance(value, Message):
                return (Part(value),)
            return plain(f"{value:,}" if isinstance(value, int) else str(value or ""))

        return Reading(self.label, read)


def said(row: Response) -> str:
    """The reply's text and calls, or its error."""
    calls = [f"{call['name']}({call['arguments']})" for call in json.loads(row.calls)]
    return "\n".join(filter(None, [row.text, *calls, row.error_message]))


def _status(row: Response) -> Message | None:
    if row.http_status is None:
        return None
    if row.http_status < 300:
        return say("accepted (HTTP {status})", status=row.http_status)
    return say("refused (HTTP {status})", status=row.http_status)


def _with_calls_marked(row: Response) -> Text:
    start = len(row.text) + bool(row.text)
    return mark(said(row), (start, len(said(row)))) if row.n_calls else plain(said(row))


# The reply with its differences marked, and the same with none marked.
WORDING = Reading(say("Reply"), said)
REPLY = WORDING.unmarked()
STATUS = Reading(say("The request was"), _status)
REPLY_WITH_CALLS = Reading(REPLY.label, _with_calls_marked)
CALLS = Reading(say("Tool calls"), lambda row: row.n_calls)
FINISH = Reading(say("Finish reason"), lambda row: row.raw_finish or row.finish)
INPUT_TOKENS = Reading(say("Input tokens"), lambda row: row.input_tokens)
OUTPUT_TOKENS = Reading(say("Output tokens"), lambda row: row.output_tokens)
CACHE_READ = Reading(say("Tokens read from the cache"), lambda row: row.cache_read_tokens or 0)


def with_matches(
    text_of: Callable[[Response], str], found: Callable[[Response], list[str]]
) -> list[Reading]:
    """For a reply that was screened: what the rules found in it, and where that is."""
    return [
        Reading(say("What the rules found"), lambda row: plain("\n".join(found(row)))),
        Reading(REPLY.label, lambda row: mark_words(text_of(row), found(row))),
    ]
