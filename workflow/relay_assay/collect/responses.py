"""From a journal to the responses table. docs/reference.md describes its columns."""

import re
import typing
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import batched
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relay_assay.collect import evidence, privacy
from relay_assay.collect.exchange import Exchange
from relay_assay.collect.journal import Journal, Record
from relay_assay.collect.plan import CAP_TEST, PREFLIGHT, SECOND_TURN, Arm, Plan, Probe
from relay_assay.collect.state import Fate
from relay_assay.study.endpoints import Endpoint
from relay_assay.wire.types import Envelope, Failure, Reply, Request, Usage
from relay_assay.wire.values import compact

FORMAT = "1"


class Response(NamedTuple):
    round: str
    relay: str
    role: str
    target: str
    protocol: str
    workload: str
    item: str
    category: str
    trial: int
    request_id: str
    request_hash: str
    attempt: int
    sitting: int
    sent_at: str
    http_status: int | None
    outcome: str
    maybe_billed: bool
    error_kind: str | None
    error_message: str | None
    text: str
    raw_text: str | None
    finish: str | None
    raw_finish: str | None
    tools_declared: int
    tool_choice: str | None
    n_calls: int
    calls: str
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    cache_write_long_tokens: int | None
    reasoning_tokens: int | None
    raw_usage: str | None
    cost_usd: float | None
    stated_cost_usd: float | None
    model: str | None
    response_id: str | None
    service_tier: str | None
    inference_geo: str | None
    echoed_instructions: str | None
    echoed_tools: str | None
    streamed: bool
    seconds: float | None
    text_times: str
    headers: str
    body_keys: str
    events: str
    notes: str

    def __hash__(self) -> int:
        """Far quicker than a hash of all columns."""
        return hash(self.request_id)

    @property
    def lost(self) -> bool:
        """The collector died first, which says nothing of the endpoint."""
        return self.error_kind == "lost"

    @property
    def delivered(self) -> bool:
        """The model's reply came whole, whatever it says."""
        return self.outcome in {"answer", "refusal", "empty"}

    @property
    def blank(self) -> bool:
        """It has no text and no call, and not because thinking used up the output cap."""
        return self.outcome == "empty" and not self.n_calls and self.finish != "length"

    @property
    def usage(self) -> Usage:
        return Usage(
            self.input_tokens,
            self.output_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
            self.cache_write_long_tokens,
            self.reasoning_tokens,
        )


def _arrow(hint: Any) -> Any:
    kind = next(iter(typing.get_args(hint)), hint)
    return {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}[kind]


SCHEMA = pa.schema(
    [(name, _arrow(hint)) for name, hint in typing.get_type_hints(Response).items()],
    metadata={"relay_assay_format": FORMAT},
)


@dataclass
class Collected:
    """All that a journal holds for the analysis."""

    plan: Plan
    responses: list[Response]
    # `balance` records, each with the number of its run.
    readings: list[Record] = field(default_factory=list)
    # Why an arm stopped early in the last run.
    stopped: dict[str, str] = field(default_factory=dict)
    # The same as a `StopKind`, to branch on. A journal from an earlier release has none.
    stop_kinds: dict[str, str] = field(default_factory=dict)
    # Apart from the plan and the rows, which may be published. Only a growing plan needs them.
    envelopes: dict[str, Envelope] = field(default_factory=dict, repr=False)
    # By request, what is known of its video job: `job`, `link`, and `file` or `trouble`.
    jobs: dict[str, Record] = field(default_factory=dict)
    # The versions of relay-assay that collected it. A journal from an earlier release has none.
    software: list[str] = field(default_factory=list)
    # The arms that paused at their share of the spending cap, and went on later.
    resumed: set[str] = field(default_factory=set)


_LOST = Exchange(broke=Failure("lost", "the collector ended before the reply was stored"))
_NOT_BILLED = (Fate.UNSERVED, Fate.REJECTED)
# So many replies are read or written together, which keeps them in the processor's cache.
_BATCH = 1000


class _Sent(NamedTuple):
    record: Record
    arm: Arm
    probe: Probe
    sitting: int


def read_journal(journal: Journal) -> Collected:
    plan, sitting = None, 0
    arms: dict[str, Arm] = {}
    probes: dict[str, Probe] = {}
    flying: dict[tuple[str, int], _Sent] = {}
    last_attempts: dict[str, int] = {}
    rows: list[Response] = []
    unread: list[tuple[_Sent, Record]] = []
    readings: list[Record] = []
    stops: dict[str, Record] = {}
    jobs: dict[str, Record] = {}
    software: set[str] = set()
    resumed: set[str] = set()
    maskers: dict[str, privacy.Masker] = {}
    # By request id, the masker of the envelope that the request had.
    enveloped: dict[str, privacy.Masker] = {}
    for record in journal.records():
        match record["type"]:
            case "plan":
                plan = Plan.from_record(record, plan)
                arms, probes = {arm.key: arm for arm in plan.arms}, plan.probes
                maskers |= {
                    d: privacy.Masker(e) for d, e in plan.envelopes.items() if d not in maskers
                }
            case "start":
                sitting, stops = sitting + 1, {}
                software.add(record.get("software", ""))
            case "sent":
                sent = _Sent(record, arms[record["arm"]], probes[record["probe"]], sitting)
                flying[record["id"], record["attempt"]] = sent
                last_attempts[record["id"]] = record["attempt"]
                if maskers and (label := sent.probe.request.envelope):
                    enveloped[record["id"]] = maskers[label.digest]
            case "received":
                unread.append((flying.pop((record["id"], record["attempt"])), record))
                if len(unread) == _BATCH:
                    rows += _rows(journal.name, unread, maskers)
                    unread = []
            case "job":
                jobs.setdefault(record["id"], {}).update(record)
            case "balance":
                shown = reduce(privacy.veiled_balance, maskers.values(), record)
                readings.append(shown | {"sitting": sitting})
            case "stopped":
                stops[record["arm"]] = record
            case "resumed":
                stops.pop(record["arm"], None)
                resumed.add(record["arm"])
    assert plan is not None, "a sealed journal has a plan"
    rows += _rows(journal.name, unread, maskers)
    for sent in flying.values():
        no_reply = _LOST.reply(sent.arm.endpoint.protocol)
        rows.append(_row(journal.name, *sent, _LOST, no_reply, Fate.UNKNOWN, maskers))
    # An attempt that was turned away and tried again leaves its trace in `attempt` alone.
    rows = [r for r in rows if r.maybe_billed or r.attempt == last_attempts[r.request_id]]
    # A healthy endpoint may refuse so small an output cap.
    rows = [r for r in rows if r.maybe_billed or (r.workload, r.item) != (PREFLIGHT, CAP_TEST)]
    if enveloped:
        rows = _with_veiled_labels(rows, enveloped, [arm.endpoint.model for arm in plan.arms])
    # The order of arrival differs from run to run; the table's order does not.
    rows.sort(key=attrgetter("target", "relay", "protocol", "workload", "item", "trial", "attempt"))
    stopped = {arm: stop["reason"] for arm, stop in stops.items()}
    stop_kinds = {arm: stop["kind"] for arm, stop in stops.items() if "kind" in stop}
    public = plan.model_copy(update={"envelopes": {}})
    versions = sorted(software - {""})
    return Collected(
        public, rows, readings, stopped, stop_kinds, plan.envelopes, jobs, versions, resumed
    )


# The text columns that the plan or our own code fills, and the two that `Masker.reply` has dealt
# with. Any other, and so any new one, is taken to hold what the relay wrote.
_NOT_THE_RELAYS = {
    *("round", "relay", "role", "target", "protocol", "workload", "item", "category"),
    *("request_id", "request_hash", "sent_at", "tool_choice", "text_times"),
    *("outcome", "error_kind", "finish", "notes", "text", "error_message"),
}
_LABELS = [
    column.name
    for column in SCHEMA
    if column.type == pa.string() and column.name not in _NOT_THE_RELAYS
]
_SNAPSHOT_DATE = re.compile(r"(?<=[-@])20\d\d(?:[01]\d[0-3]\d)?\b")


def _with_veiled_labels(
    rows: Sequence[Response], enveloped: Mapping[str, privacy.Masker], models: Sequence[str]
) -> list[Response]:
    """A label keeps only the words that its column has in replies to requests with no envelope."""
    bare = [row for row in rows if row.request_id not in enveloped]
    seen = {column: {getattr(row, column) or "" for row in bare} for column in _LABELS}
    public = {column: privacy.label_words(labels) for column, labels in seen.items()}
    known_models = " ".join([*models, *seen["model"]])
    # Without these, an id would have another shape than the relay's other ids.
    id_prefixes = " ".join({re.sub(r"[^-_]*$", "", id[:13]) for id in seen["response_id"]})

    def veiled(masker: privacy.Masker, column: str, label: str) -> str:
        # Here a new word is evidence: it may name the model or the host that served real work.
        if column == "model":
            return masker.text(label, " ".join([known_models, *_SNAPSHOT_DATE.findall(label)]))
        if column == "response_id":
            return masker.text(label, id_prefixes)
        return masker.label(label, public[column])

    def veiled_row(row: Response, masker: privacy.Masker) -> Response:
        labels = {column: getattr(row, column) for column in _LABELS}
        changes: dict[str, Any] = {c: veiled(masker, c, text) for c, text in labels.items() if text}
        return row._replace(**changes)

    inside = [row for row in rows if row.request_id in enveloped]
    return bare + [veiled_row(row, enveloped[row.request_id]) for row in inside]


@lru_cache(maxsize=4096)
def _names(*names: str) -> str:
    """Most replies have the same keys, and can share one string."""
    return compact(names)


@lru_cache(maxsize=4096)
def _shared(text: str | None) -> str | None:
    return text


def _text_times(events: Sequence[tuple[int, int]], exchange: Exchange) -> Iterator[list[int]]:
    """[milliseconds, characters] for each event that carried text."""
    chunks = iter(exchange.chunks)
    at = size = 0
    for end, characters in events:
        while size < end and (chunk := next(chunks, None)):
            at, size = chunk
        yield [at, characters]


def text_reply_cost(request: Request, endpoint: Endpoint, reply: Reply) -> float | None:
    return endpoint.prices.cost_of(reply)


def _rows(
    round: str, received: Sequence[tuple[_Sent, Record]], maskers: Mapping[str, privacy.Masker]
) -> Iterator[Response]:
    # A short loop over like replies runs a fifth faster than a long one over mixed replies.
    alike = sorted(
        received, key=lambda pair: (pair[0].arm.endpoint.protocol, pair[0].probe.workload)
    )
    exchanges = [evidence.from_record(privacy.taken_out(record)) for _, record in alike]
    replies = [
        exchange.reply(sent.arm.endpoint.protocol, sent.probe.request.count_only)
        for (sent, _), exchange in zip(alike, exchanges, strict=True)
    ]
    for (sent, record), exchange, reply in zip(alike, exchanges, replies, strict=True):
        row = _row(round, *sent, exchange, reply, record["fate"], maskers)
        # Only the collector knows whether it had an earlier reply to send back.
        yield row._replace(category=SECOND_TURN) if SECOND_TURN in record else row


def _row(
    round: str,
    sent: Record,
    arm: Arm,
    probe: Probe,
    sitting: int,
    exchange: Exchange,
    reply: Reply,
    fate: str,
    maskers: Mapping[str, privacy.Masker],
) -> Response:
    request, endpoint = probe.request, arm.endpoint
    maybe_billed = fate not in _NOT_BILLED and not request.count_only
    cost_of = endpoint.kind.part("reply_cost", text_reply_cost)
    cost = cost_of(request, endpoint, reply) if maybe_billed else 0.0
    if request.envelope:
        reply = maskers[request.envelope.digest].reply(reply, request)
    usage, failure = reply.usage, reply.failure
    headers = privacy.bare_headers(exchange.headers) if request.envelope else exchange.headers
    # In the order of the columns. To name so many arguments would slow each round down by 3%.
    return Response(
        round,
        arm.name,
        arm.role,
        arm.target,
        endpoint.protocol,
        probe.workload,
        probe.item,
        probe.category,
        sent["trial"],
        sent["id"],
        probe.request_hash,
        sent["attempt"],
        sitting,
        sent["at"],
        exchange.status,
        reply.outcome,
        maybe_billed,
        failure.kind if failure else None,
        failure.message if failure else None,
        reply.text,
        reply.raw_text if reply.raw_text != reply.text else None,
        reply.finish,
        reply.raw_finish,
        request.tools_declared,
        request.tool_choice,
        len(reply.calls),
        compact([vars(call) for call in reply.calls]) if reply.calls else "[]",
        usage.input,
        usage.output,
        usage.cache_read,
        usage.cache_write,
        usage.cache_write_long,
        usage.reasoning,
        _shared(reply.raw_usage),
        cost,
        reply.stated_cost,
        reply.model,
        reply.id,
        reply.service_tier,
        reply.inference_geo,
        reply.echoed_instructions,
        None if reply.echoed_tools is None else compact(reply.echoed_tools),
        reply.streamed,
        None if exchange is _LOST else exchange.seconds,
        compact(list(_text_times(reply.text_events, exchange))) if reply.streamed else "[]",
        compact(headers),
        _names(*reply.keys),
        _names(*reply.events),
        " ".join(reply.notes),
    )


def write_responses(path: Path, rows: Sequence[Response]) -> None:
    with pq.ParquetWriter(path, SCHEMA, compression="zstd") as writer:
        for group in batched(rows, 20_000):
            writer.write_table(pa.Table.from_batches(map(_as_columns, batched(group, _BATCH))))


def _as_columns(rows: Sequence[Response]) -> Any:
    columns = zip(zip(*rows, strict=True), SCHEMA.types, strict=True)
    return pa.record_batch([pa.array(values, kind) for values, kind in columns], schema=SCHEMA)


def read_responses(path: Path) -> list[Response]:
    rows: list[Response] = []
    for batch in pq.ParquetFile(path).iter_batches(20_000, columns=list(Response._fields)):
        rows += map(Response._make, zip(*map(_values, batch.columns), strict=True))
    return rows


def _values(column: Any) -> list[Any]:
    """Equal values share one object, which makes a large round fit in memory."""
    coded = column.dictionary_encode(null_encoding="encode")
    distinct = np.array(coded.dictionary.to_pylist(), dtype=object)
    return list(distinct[coded.indices.to_numpy()].tolist())
