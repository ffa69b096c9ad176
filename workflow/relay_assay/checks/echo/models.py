"""Do the `model` field or the error messages name another model than the one that is sold?"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from relay_assay.checks.echo.sightings import repeated, rows_in, sightings
from relay_assay.collect.redact import MARK
from relay_assay.collect.responses import Response
from relay_assay.judging import exhibits, illegal
from relay_assay.judging.aspects import (
    Aspect,
    Replies,
    Show,
    Verdict,
    format_names,
    note,
    vendor_of_cell,
)
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import REPLY, Reading, mark_words, said
from relay_assay.messages import say
from relay_assay.study.vendors import Vendor, split_effort, vendor_of, vendors

# What a router or a cloud puts before the name, such as "openai/" or "us.anthropic.".
_ROUTE_PREFIX = re.compile(r"^.*/|^(\w+\.)?anthropic\.")
# What follows the name without changing the model, such as a date or "-latest".
_SNAPSHOT_SUFFIX = re.compile(
    r"([-@](20\d\d-?\d\d-?\d\d|\d\d-\d\d|[01]\d{3}|00\d|v\d:\d|thinking|low|medium|high)"
    r"|[-:]latest|:free|\[1m\])+$"
)
# A name after "model" needs quotes, "=" or brackets, or "this model does not" would name a model.
_AFTER_THE_WORD_MODEL = re.compile(
    r"""\bmodel(?:\s*=\s*['"`]?|:? ['"`])([\w./:-]*\w)|\(model:? (\S+)\)"""
)
_WORD = re.compile(r"[\w.-]*\w")
# Words by which vendors name another model of the same family.
_TIER_WORDS = {
    "mini", "nano", "lite", "flash", "air", "small", "tiny", "turbo", "instant", "luna", "pro",
}  # fmt: skip
MODEL = Reading(say("Model that the reply names"), lambda row: row.model)


class Identity(NamedTuple):
    """The parts of a name that say which model it is. `gpt-4o-mini` is not `gpt-4o`."""

    words: frozenset[str]
    version: tuple[str, ...]


@lru_cache(maxsize=4096)
def identity(name: str) -> Identity:
    name = _ROUTE_PREFIX.sub("", name[:200].lower())
    name, _ = split_effort(name)
    name = _SNAPSHOT_SUFFIX.sub("", name)
    return Identity(
        words=frozenset(re.findall(r"[^\W\d_]+", name)), version=tuple(re.findall(r"\d+", name))
    )


def measure(cell: Cell, replies: Replies) -> Iterator[Aspect]:
    official_names = {row.model for row in replies.official if row.model}
    right_names = {cell.context.model, cell.arm.endpoint.model, *official_names}
    if _has_blank_names(replies) and (official_names or replies.official_not_asked):
        message = say("Its replies leave the model field empty.")
        yield note("blank_model", format_names(official_names), "", message)
    else:
        yield _model_field(cell, replies, official_names, right_names)
    yield from _runtime_id(cell, replies, official_names)
    yield from _error_messages(replies, right_names, cell.context.model)


def _has_blank_names(replies: Replies) -> bool:
    """Some gateways lose the name when they translate. That says nothing of the model."""
    delivered = [row for row in replies.relay if row.delivered]
    return bool(delivered) and not any(row.model for row in delivered)


def _model_field(
    cell: Cell, replies: Replies, official_names: set[str], right_names: set[str]
) -> Aspect:
    # A name from which a key was removed is no longer what the relay wrote.
    seen = sightings(replies.relay, lambda r: [r.model] if r.model and MARK not in r.model else [])
    right = {identity(name) for name in right_names}
    wrong = {name: rows for name, rows in repeated(seen).items() if identity(name) not in right}
    sold = cell.context.model

    verdict: Verdict
    if wrong:
        # Only the official API can show what an alias stands for today, or what its runtime id is.
        is_alias = _is_alias(sold, vendor_of_cell(cell))
        may_be_right = is_alias or all(_may_be_runtime_id(name, sold) for name in wrong)
        verdict = "untestable" if may_be_right and not official_names else "differs"
    elif seen:
        verdict = "same"
    elif official_names or replies.official_not_asked:
        verdict = "inconclusive"
    else:
        verdict = "untestable"

    complaint = say(
        "The model field says {names} in {k} of {n} replies.",
        names=format_names(wrong),
        k=len(rows_in(wrong)),
        n=len(rows_in(seen)),
    )
    return Aspect(
        "model_field",
        verdict,
        official=format_names(official_names or {sold}),
        measured=format_names(seen),
        detail=[complaint],
        rows=rows_in(wrong or seen) or replies.relay,
        show=Show(
            [MODEL],
            expected=say("The model that was bought is {model}.", model=sold),
            repeat=lambda row: exhibits.until_seen(row, len(rows_in(wrong)), len(rows_in(seen))),
        ),
    )


def is_another_model(name: str, asked: str) -> bool:
    """For use with no official reply at hand: False wherever the name may be right."""
    named, wanted = identity(name), identity(asked)
    # A name such as "opus" leaves the version open.
    is_family = not wanted.version and wanted.words <= named.words
    is_alias = _is_alias(asked, vendors().get(vendor_of(asked) or ""))
    return not (named == wanted or is_family or is_alias or _may_be_runtime_id(name, asked))


def _is_alias(sold: str, vendor: Vendor | None) -> bool:
    """Whether the name that is sold is one that its vendor moves from model to model."""
    if sold.endswith("latest"):
        return True
    return bool(vendor and vendor.aliases and re.match(vendor.aliases, sold))


def _may_be_runtime_id(name: str, sold_name: str) -> bool:
    """A vendor's replies may add words to the model's name, but none that means another model."""
    named, sold = identity(name), identity(sold_name)
    only_adds_words = named.version == sold.version and named.words > sold.words
    return only_adds_words and _TIER_WORDS.isdisjoint(named.words - sold.words)


def _runtime_id(cell: Cell, replies: Replies, official_names: set[str]) -> Iterator[Aspect]:
    """A note on a name that is not the one sold, but that the official replies use too."""
    sold = {identity(cell.context.model), identity(cell.arm.endpoint.model)}
    shared = official_names & {row.model for row in replies.relay}
    if names := format_names(name for name in shared if identity(name) not in sold):
        message = say("Its replies name the model {names}, as the official ones do.", names=names)
        yield note("runtime_id", names, names, message)


def _error_messages(replies: Replies, right_names: set[str], sold: str) -> Iterator[Aspect]:
    # Only refusals of the request count. A message about a rate limit or an outage may name a
    # fallback model that never answers.
    errors = [row for row in replies.relay if row.error_kind == "invalid"]
    if not errors:
        return
    in_official_errors = {
        name for row in replies.official for name in _models_in(row.error_message or "")
    }
    allowed = {identity(name) for name in right_names | in_official_errors}

    def other_model(row: Response) -> list[str]:
        names = {
            identity(name): name
            for name in sorted(_models_in(row.error_message or ""))
            if not any(_is_family_of(identity(name), model) for model in allowed)
        }
        # Several names are a list of the models on offer, and not the model that answered.
        return list(names.values()) if len(names) == 1 else []

    wrong = repeated(sightings(errors, other_model))
    complaint = say("Its error messages name the model {names}.", names=format_names(wrong))
    yield Aspect(
        "error_text",
        "differs" if wrong else "same",
        official=format_names(right_names),
        measured=format_names(wrong),
        detail=[complaint],
        rows=rows_in(wrong) or errors,
        show=Show(
            [Reading(REPLY.label, lambda row: mark_words(said(row), wrong))],
            settings=illegal.settings_of,
            expected=say("The model that was bought is {model}.", model=sold),
        ),
    )


def _is_family_of(named: Identity, model: Identity) -> bool:
    """Whether a name is the model's or its family's, as "gpt-6 models" is for `gpt-6.1-astra`."""
    return named.words <= model.words and named.version == model.version[: len(named.version)]


@lru_cache(maxsize=4096)
def _models_in(message: str) -> frozenset[str]:
    """What a message calls a model, and the words in it that look like a known vendor's models."""
    names = {quoted or bracketed for quoted, bracketed in _AFTER_THE_WORD_MODEL.findall(message)}
    names -= {"None", "null"}
    for word in _WORD.findall(message):
        if re.search(r"[-.]", word) and re.search(r"\d", word) and vendor_of(word):
            names.add(word)
    return frozenset(names)
