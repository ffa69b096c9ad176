"""Do ids, keys and headers show another host, several backends, or a known relay program?"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from relay_assay.checks.echo.models import MODEL
from relay_assay.checks.echo.sightings import repeated, rows_in, sightings
from relay_assay.collect.responses import Response
from relay_assay.judging import exhibits
from relay_assay.judging.aspects import (
    Aspect,
    Replies,
    Show,
    Verdict,
    format_names,
    names_in,
    note,
    replies_to,
    vendor_of_cell,
)
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import REPLY, Count, Counts, Reading
from relay_assay.messages import Message, say
from relay_assay.study.endpoints import host_of
from relay_assay.study.vendors import known

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
_ID_PREFIX = re.compile(r"(msg_(bdrk|vrtx)|[a-z]{3,12})[-_]")
# A shape counts only with this many ids, since a random id sometimes seems to have a prefix.
MIN_IDS_OF_A_SHAPE = 3
_HOST = Reading(say("Host that it points to"), lambda row: format_names(_hosts_named_by(row)))
_ID = Reading(say("Start of its id"), lambda row: row.response_id and id_shape(row.response_id))


def measure(cell: Cell, replies: Replies) -> Iterator[Aspect]:
    yield from _hosts(cell, replies)
    yield from _id_shapes(cell, replies)
    yield from _relay_program(replies.relay)


def _hosts(cell: Cell, replies: Replies) -> Iterator[Aspect]:
    official = set(sightings(replies.official, _hosts_named_by))
    allowed = official | _declared_hosts(cell)
    seen = sightings(replies.relay, _hosts_named_by)
    wrong = {host: rows for host, rows in repeated(seen).items() if host not in allowed}
    verdict: Verdict
    if wrong:
        verdict = "differs"
    elif any(row.delivered for row in replies.relay):
        verdict = "same"
    else:
        verdict = "inconclusive"
    complaint = say(
        "Ids, model names or errors point to {hosts} in {n} replies.",
        hosts=format_names(wrong),
        n=len(rows_in(wrong)),
    )
    yield Aspect(
        "host",
        verdict,
        official=format_names(official),
        measured=format_names(seen),
        detail=[complaint],
        rows=rows_in(wrong) or replies.relay,
        show=Show(
            [_HOST, _ID, MODEL, REPLY],
            repeat=lambda row: exhibits.until_seen(row, len(rows_in(wrong)), len(replies.relay)),
        ),
    )

    added_keys = _body_keys(replies.relay) - _body_keys(replies.official)
    suggested = {name for name, host in known().hosts.items() if added_keys & set(host.keys)}
    if names := format_names(suggested - allowed):
        message = say("It adds JSON keys that are typical of {hosts}.", hosts=names)
        yield note("host_keys", "", names, message)


def _declared_hosts(cell: Cell) -> set[str]:
    """A relay hides nothing if it is that host, or if it sells the model under that host's name."""
    endpoint = cell.arm.endpoint
    hostname = host_of(endpoint.base_url)
    by_address = {name for name, host in known().hosts.items() if re.search(host.url, hostname)}
    return by_address | set(_matching_hosts(endpoint.model, id_start=""))


def _hosts_named_by(row: Response) -> list[str]:
    text = row.error_message if row.error_kind == "invalid" else row.model
    response_id = row.response_id or ""
    prefix = _ID_PREFIX.match(response_id)
    # The rest of an id is random, and would make the cache useless.
    id_start = response_id[: prefix.end() + 1] if prefix else ""
    return _matching_hosts(text or "", id_start)


@lru_cache(maxsize=4096)
def _matching_hosts(text: str, id_start: str) -> list[str]:
    return [
        name
        for name, host in known().hosts.items()
        if re.search(host.words, text, re.IGNORECASE) or (host.ids and re.match(host.ids, id_start))
    ]


def _body_keys(rows: Sequence[Response]) -> set[str]:
    distinct = {row.body_keys for row in rows}
    return {key for keys in distinct for key in names_in(keys)}


def _id_shapes(cell: Cell, replies: Replies) -> Iterator[Aspect]:
    """More shapes of id than the official API has suggest that several backends answer."""
    rows = _with_own_id(replies.relay)
    each_shape = list(map(_shape, rows))
    shapes, official = _common(each_shape), _common(map(_shape, _with_own_id(replies.official)))
    if not shapes:
        return
    names = format_names(shapes)
    complaint = say("Its ids have several shapes, as from several backends: {x}.", x=names)
    example_of_shape = dict(zip(each_shape, rows, strict=True))
    yield Aspect(
        "backends",
        "differs" if len(shapes) > max(len(official), 1) else "same",
        official=format_names(official),
        measured=names,
        detail=[complaint],
        rows=list(example_of_shape.values()),
        show=Show((), overview=lambda: _counts_of_shapes(complaint, shapes | official, cell)),
    )

    vendor = vendor_of_cell(cell)
    pattern = vendor.ids.get(cell.arm.endpoint.protocol) if vendor else None
    if official:
        expected, is_unlike = format_names(official), official.isdisjoint(shapes)
    elif pattern:
        expected = pattern
        is_unlike = not any(re.match(pattern, row.response_id or "") for row in rows)
    else:
        return
    if is_unlike:
        message = say("Its ids are not shaped like the official ones: {x}.", x=names)
        yield note("id_shape", expected, names, message)


def _counts_of_shapes(title: Message, shapes: set[str], cell: Cell) -> Counts:
    # The aspects are measured on a sample of the official replies, and these are all of them.
    replies = replies_to(cell)
    rows, official = _with_own_id(replies.relay), _with_own_id(replies.official)
    own, usual = Counter(map(_shape, rows)), Counter(map(_shape, official))
    rarest = min(own[shape] for shape in shapes if own[shape])
    example, _ = exhibits.best_example(rows, official, cell.probes)
    return Counts(
        title=title,
        counts=tuple(
            Count(
                say("The id looks like {shape}", shape=shape),
                own[shape],
                len(rows),
                usual[shape],
                len(official),
                marked=not usual[shape],
            )
            for shape in sorted(shapes)[:6]
        ),
        against=exhibits.against(official),
        repeat=exhibits.until_seen(example, rarest, len(rows)),
    )


def _shape(row: Response) -> str:
    return id_shape(row.response_id or "")


def _with_own_id(rows: Sequence[Response]) -> list[Response]:
    """Gateways make up the ids of streams, so those say nothing about the backend."""
    return [row for row in rows if row.response_id and not row.streamed]


def _common(shapes: Iterable[str]) -> set[str]:
    return {shape for shape, count in Counter(shapes).items() if count >= MIN_IDS_OF_A_SHAPE}


def id_shape(response_id: str) -> str:
    """The id without its random part, such as `chatcmpl-…` or `msg_<uuid>`."""
    if _UUID.match(response_id):
        return "<uuid>"
    match = _ID_PREFIX.match(response_id)
    prefix = match[0] if match else ""
    return prefix + ("<uuid>" if _UUID.match(response_id, len(prefix)) else "…")


def _relay_program(rows: Sequence[Response]) -> Iterator[Aspect]:
    # Each reply's headers differ in their request id, so parsing cannot be cached. A few will do.
    sample = [row for row in rows if row.delivered][:3]
    headers = {name for row in sample for name in json.loads(row.headers)}
    for program, prefix in known().programs.items():
        if any(name.startswith(prefix) for name in headers):
            message = say("Its headers are those of {program}.", program=program)
            yield note("program", "", program, message)._replace(rows=sample)
            return
