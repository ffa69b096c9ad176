"""Token counts: merged over a stream, then converted to one form for all protocols."""

from collections.abc import Callable, Mapping

from relay_assay.wire.types import Usage
from relay_assay.wire.values import Json, count

Counts = dict[str, int]
# For each count, the dotted paths where it may stand. The first positive one is taken, because
# gateways fill the names of other protocols with zeros.
Paths = Mapping[str, tuple[str, ...]]
# The same in one list: the count, the key that its path starts with, and the rest of the path.
Places = list[tuple[str, str, list[str]]]
Note = Callable[[str], None]
# Where each count is rounded by itself, the total can exceed its parts by this much.
ROUNDING = 10


def _details(side: str, *names: str) -> tuple[str, ...]:
    parents = ("prompt", "input") if side == "input" else ("completion", "output")
    return tuple(f"{parent}_tokens_details.{name}" for parent in parents for name in names)


def _places(paths: Paths) -> Places:
    split = ((name, place.split(".")) for name, places in paths.items() for place in places)
    return [(name, first, rest) for name, (first, *rest) in split]


_OPENAI: Paths = {
    "input": ("prompt_tokens", "input_tokens"),
    "output": ("completion_tokens", "output_tokens"),
    "total": ("total_tokens",),
    "cache_read": (
        *_details("input", "cached_tokens"),
        "prompt_cache_hit_tokens",
        "cache_read_input_tokens",
        "cached_tokens",
    ),
    "cache_write": (
        *_details("input", "cache_write_tokens", "cache_creation_tokens", "cached_creation_tokens"),
        "cache_creation_input_tokens",
    ),
    "cache_write_long": _details("input", "cache_write_tokens_details.ttl_12h_tokens"),
    "reasoning": (*_details("output", "reasoning_tokens"), "reasoning_tokens"),
}
_ANTHROPIC: Paths = {
    "input": ("input_tokens",),
    "output": ("output_tokens",),
    "cache_read": ("cache_read_input_tokens",),
    "cache_write": ("cache_creation_input_tokens",),
    "cache_write_short": ("cache_creation.ephemeral_5m_input_tokens",),
    "cache_write_long": ("cache_creation.ephemeral_1h_input_tokens",),
    "reasoning": ("output_tokens_details.thinking_tokens",),
}
_GEMINI: Paths = {
    "input": ("promptTokenCount",),
    "tool_input": ("toolUsePromptTokenCount",),
    "output": ("candidatesTokenCount",),
    "total": ("totalTokenCount",),
    "cache_read": ("cachedContentTokenCount",),
    "reasoning": ("thoughtsTokenCount",),
}
OPENAI, ANTHROPIC, GEMINI = map(_places, (_OPENAI, _ANTHROPIC, _GEMINI))


def merge(usages: list[Json], places: Places, note: Note) -> Counts:
    """Counts are running totals, never summed: a later positive one wins."""
    merged = _counts(usages[0], places, note) if usages else {}
    for usage in usages[1:]:
        counts = _counts(usage, places, note)
        if counts.get("input") == 0 and (counts.get("cache_read") or counts.get("cache_write")):
            merged["input"] = 0
        merged |= {name: n for name, n in counts.items() if n or name not in merged}
    return merged


def _counts(usage: Json, places: Places, note: Note) -> Counts:
    counts: Counts = {}
    for name, first, rest in places:
        if first not in usage or counts.get(name):
            continue
        raw = usage[first]
        for key in rest:
            raw = raw.get(key) if isinstance(raw, dict) else None
        if raw is None:
            continue
        if (value := count(raw)) is None:
            note("count_invalid")
        else:
            counts[name] = value
            if not isinstance(raw, int):
                note("count_coerced")
    return counts


def openai(counts: Counts, delivered: bool, note: Note) -> Usage:
    whole_input = _with_stray_cache(counts, note)
    output, reasoning = counts.get("output"), counts.get("reasoning")
    if output is not None and reasoning:
        sums = {n + output + reasoning for n in (counts.get("input"), whole_input) if n is not None}
        if reasoning > output or counts.get("total") in sums:
            note("reasoning_outside_output")
            output += reasoning
    unexplained = counts.get("total", 0) - (whole_input or 0) - (output or 0)
    cache = counts.get("cache_read", 0) + counts.get("cache_write", 0)
    # Gemini over Chat shows its thinking nowhere else. Other gateways add the cache to the total.
    if whole_input and unexplained > ROUNDING and unexplained != cache and not reasoning:
        note("reasoning_in_total")
        counts = counts | {"reasoning": unexplained} if output or not delivered else counts
        output = (output or 0) + unexplained
    return _usage(counts, whole_input, output, delivered, note)


def anthropic(counts: Counts, delivered: bool, note: Note) -> Usage:
    split = counts.get("cache_write_short", 0) + counts.get("cache_write_long", 0)
    if split and not counts.get("cache_write"):
        counts = counts | {"cache_write": split}
    if "input" in counts:
        cache = counts.get("cache_read", 0) + counts.get("cache_write", 0)
        counts = counts | {"input": counts["input"] + cache}
    return openai(counts, delivered, note)


def gemini(counts: Counts, delivered: bool, note: Note) -> Usage:
    whole_input = _with_stray_cache(counts, note)
    if whole_input:
        whole_input += counts.get("tool_input", 0)
    visible, thoughts = counts.get("output", 0), counts.get("reasoning", 0)
    output: int | None = visible + thoughts
    if delivered and not visible:
        # Gemini leaves out a count of zero, but the answer's tokens cannot be zero.
        output = None
    elif 0 < thoughts <= visible and counts.get("total") == (whole_input or 0) + visible:
        note("reasoning_inside_output")
        output = visible
    return _usage(counts, whole_input, output, delivered, note)


def _with_stray_cache(counts: Counts, note: Note) -> int | None:
    """The input, where it is meant to include the cache. A part cannot exceed its whole."""
    prompt = counts.get("input")
    read, write = counts.get("cache_read", 0), counts.get("cache_write", 0)
    if prompt is not None and max(read, write) > prompt:
        note("cache_outside_input")
        return prompt + read + write
    return prompt


def _usage(
    counts: Counts, whole_input: int | None, output: int | None, delivered: bool, note: Note
) -> Usage:
    # No prompt and no answer is free: such a zero means "not reported".
    if not whole_input and not output:
        return Usage()
    if delivered and not output:
        output = None
    total = counts.get("total")
    unexplained = (
        total - whole_input - output if total and whole_input and output is not None else 0
    )
    if unexplained > 0:
        note("total_exceeds_parts")
    cache = counts.get("cache_read", 0) + counts.get("cache_write", 0)
    return Usage(
        input=whole_input or None,
        output=output,
        cache_read=counts.get("cache_read"),
        cache_write=counts.get("cache_write"),
        cache_write_long=counts.get("cache_write_long"),
        reasoning=counts.get("reasoning"),
        unexplained=unexplained if unexplained > ROUNDING and unexplained != cache else 0,
    )
