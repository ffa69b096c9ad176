"""Server-sent events, including the nonstandard forms that relays send."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from relay_assay.wire.values import load

BOM = b"\xef\xbb\xbf"
MAX_NAME = 200
# Values of Event.data that are not JSON.
DONE = object()
DAMAGED = object()

_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:data|event|id|retry|error)?:")
_FIELD = re.compile(rb"([A-Za-z][\w-]*):")
# No client reads such a field, but gateways write their errors so, as in `error: {...}`.
_ERROR_FIELD = re.compile(
    rb"(?:[\w.-]{0,60}(?:error|exception)|err|fail(?:ed|ure)|fatal|panic):\s*(?!\s|null$|$)", re.I
)
_PINGS = ("ping", "keepalive", "keep-alive", "heartbeat")


class Event(NamedTuple):
    name: str
    data: Any
    # The offset in the body just past the event's last byte of data.
    end: int


class _Line(NamedTuple):
    name: str
    data: bytes
    end: int


def is_stream(body: bytes) -> bool:
    return _START.match(body) is not None


def events(body: bytes, note: Callable[[str], None]) -> Iterator[Event]:
    for name, lines in _blocks(body, note):
        whole = _event(_Line(name, b"\n".join(line.data for line in lines), lines[-1].end))
        if len(lines) > 1 and (whole.data is DAMAGED or isinstance(whole.data, _PlainText)):
            note("no_blank_line")
            yield from map(_event, lines)
        else:
            yield whole


class _PlainText(dict[str, Any]):
    """The data of an error or a ping that was not JSON."""


def _event(line: _Line) -> Event:
    if line.data == b"[DONE]":
        return Event(line.name, DONE, line.end)
    try:
        data = load(line.data)
    except ValueError:
        data = DAMAGED
    if not isinstance(data, dict) and (line.name == "error" or line.name in _PINGS):
        text = line.data.decode(errors="replace")
        data = _PlainText(error=text) if line.name == "error" else _PlainText()
    return Event(line.name, data, line.end)


def _blocks(body: bytes, note: Callable[[str], None]) -> Iterator[tuple[str, list[_Line]]]:
    """The name and the data lines of each event that has data."""
    name = ""
    lines: list[_Line] = []
    offset = len(BOM) if body.startswith(BOM) else 0
    # Splitting bytes, unlike text, leaves U+2028 and similar inside their JSON strings.
    for raw in body[offset:].splitlines(keepends=True):
        end = offset + len(raw.rstrip())
        offset += len(raw)
        line = raw.strip()
        if not line:
            yield from _block(name, lines, end)
            name, lines = "", []
        elif line.startswith(b"data:"):
            data = line[5:].lstrip()
            if data.startswith(b":"):
                note("wrapped_comment")
            elif data:
                lines.append(_Line(name, data, end))
        elif error := _ERROR_FIELD.match(line):
            if lines:
                yield name, lines
            yield "error", [_Line("error", line[error.end() :], end)]
            name, lines = "", []
        elif line.startswith(b"event:"):
            name = line[6:].strip().decode(errors="replace") if len(line) <= MAX_NAME else ""
        elif not line.startswith(b":") and not _FIELD.match(line):
            # A gateway that fails in mid-stream often appends its error as a plain body.
            note("bare_line")
            lines.append(_Line(name, line, end))
    yield from _block(name, lines, offset)


def _block(name: str, lines: list[_Line], end: int) -> Iterator[tuple[str, list[_Line]]]:
    if lines or name == "error":
        yield name, lines or [_Line(name, b"An error event with no data.", end)]
