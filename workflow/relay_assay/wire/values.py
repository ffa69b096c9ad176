"""JSON from a relay, in which any value can have any type."""

import json
import math
from codecs import BOM_UTF8
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json

Json = dict[str, Any]

MAX_DEPTH = 64
# Far above any real count, and low enough that a study's sum of counts fits int64.
MAX_COUNT = 10**12
_NESTING = (dict, list)

# NaN and Infinity are not valid JSON. Kept as strings, they can be written out again.
_DECODER = json.JSONDecoder(strict=False, parse_constant=str)
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False)


class TooDeep(Exception):
    pass


def load(data: bytes) -> Any:
    """Raises ValueError if this is not JSON, and TooDeep past MAX_DEPTH."""
    try:
        value = from_json(data, allow_inf_nan=False)
    except ValueError:
        value = _load_leniently(data)
    if data.count(b"{") + data.count(b"[") > MAX_DEPTH:
        level = [value]
        for _ in range(MAX_DEPTH):
            level = [child for parent in level for child in _children(parent)]
        if any(isinstance(child, dict | list) for child in level):
            raise TooDeep
    return value


def _load_leniently(data: bytes) -> Any:
    try:
        return _DECODER.decode(data.removeprefix(BOM_UTF8).decode("utf-8", "replace"))
    except RecursionError:
        raise TooDeep from None


def _children(value: Any) -> Any:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()


def dig(value: Any, *path: str) -> Any:
    for name in path:
        if not isinstance(value, dict):
            return None
        value = value.get(name)
    return value


def obj(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[Json]:
    """The objects in a list. A lone object is taken as a list of one."""
    if value is None:
        return []
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict)]
    return [value] if isinstance(value, dict) else []


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def number(value: Any) -> float | None:
    """A finite number, also from a string."""
    if value is None or isinstance(value, (bool, *_NESTING)):
        return None
    try:
        result = float(value)
    except (ValueError, OverflowError):
        return None
    return result if math.isfinite(result) else None


def count(value: Any) -> int | None:
    if type(value) is int:
        return value if 0 <= value <= MAX_COUNT else None
    result = number(value)
    if result is None or not result.is_integer() or not 0 <= result <= MAX_COUNT:
        return None
    return int(result)


def has_content(value: Any) -> bool:
    """Whether it holds anything: gateways written in Go send unset objects with blank fields."""
    if value and isinstance(value, _NESTING):
        return any(map(has_content, _children(value)))
    return bool(value)


def as_text(value: Any) -> str:
    """A string as it is, and any other value as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    return _ENCODER.encode(value)


def compact(value: Any) -> str:
    """JSON in ASCII, with no spaces."""
    try:
        return to_json(value).decode("ascii")
    except (UnicodeDecodeError, PydanticSerializationError):
        # The quicker writer escapes slowly, and refuses the surrogates that stand for broken bytes.
        return json.dumps(value, separators=(",", ":"))


def storable(text: str) -> str:
    """Joins surrogate halves that came in separate deltas, and replaces lone ones."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
