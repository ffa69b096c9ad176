"""Raw exchanges from a journal: a relay's reply, and the official reply to the same request."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from relay_assay import kinds, wire
from relay_assay.collect import evidence
from relay_assay.collect.journal import Journal, Record
from relay_assay.collect.plan import Arm, Plan, Probe
from relay_assay.judging.exhibits import Repeat, request_ids
from relay_assay.judging.findings import FindingRow
from relay_assay.messages import Message, say
from relay_assay.present.curl import Sent
from relay_assay.present.wording import UNKNOWN
from relay_assay.study.study import Study
from relay_assay.wire.types import Envelope, Reply, Request

# How many characters of a long body's start and end are shown. The end holds the usage figures.
HEAD, TAIL = 900, 500
# Given as `head`, this shows the whole text.
WHOLE = -1

_REQUEST_ID = re.compile(r"(?:request|trace|correlation)-?id$|^cf-ray$")


@dataclass(frozen=True)
class Side:
    """One request to one endpoint, and its reply, as the journal records them."""

    sent: Record
    received: Record
    count_only: bool = False

    @property
    def protocol(self) -> Any:
        return self.sent["arm"].rpartition("/")[2]

    @cached_property
    def reply(self) -> Reply:
        return evidence.from_record(self.received).reply(self.protocol, self.count_only)

    @property
    def is_text(self) -> bool:
        """Any other kind of model answers with a link to a file."""
        return kinds.of(self.protocol) is kinds.TEXT

    @property
    def said(self) -> str:
        """The reply's text and calls. A stream spreads them over many events."""
        if not self.is_text:
            return ""
        calls = [f"{call.name}({call.arguments})" for call in self.reply.calls]
        return "\n".join(filter(None, [self.reply.raw_text, *calls]))

    @property
    def outcome(self) -> str:
        status, broke = self.received["status"], self.received["broke"]
        parts = [f"HTTP {status}"] if status else []
        if broke:
            parts.append(broke["kind"])
        return ", ".join([*parts, f"{self.received['seconds']:.2f} s"])

    @property
    def tokens(self) -> Message:
        usage = self.reply.usage
        counts = {name: getattr(usage, name) for name in ("input", "cache_read", "output")}
        return say(
            "Tokens: {input} in ({cache_read} from the cache), {output} out.",
            **{name: UNKNOWN if n is None else n for name, n in counts.items()},
        )

    @property
    def chunks(self) -> list[Message]:
        """For a stream: when its first and last chunks arrived."""
        if not self.reply.streamed:
            return []
        times = [at for at, _ in self.received["chunks"]]
        arrival = say(
            "Pieces of the stream: {n}, the first after {first:,.0f} ms and the last after"
            " {last:,.0f} ms.",
            n=len(times),
            first=min(times, default=0),
            last=max(times, default=0),
        )
        return [arrival] if times else []

    @property
    def own_ids(self) -> list[str]:
        """The ids that the endpoint gave this request, with which it can search its logs."""
        headers = self.received["headers"].items()
        ids = [f"{name}: {value}" for name, value in headers if _REQUEST_ID.search(name)][:3]
        if self.reply.id:
            ids.append(f"id: {self.reply.id}")
        return [shortened(id, 120, 0) for id in ids]

    def as_relay(self, head: int = HEAD, tail: int = TAIL) -> str:
        """The raw reply, with its headers."""
        headers = [f"{name}: {value}" for name, value in self.received["headers"].items()]
        body = shortened(self.received["body"], head, tail)
        start = f"{self.outcome}\n{shortened('\n'.join(headers), head, 0)}"
        return start.strip() + f"\n\n{body}".rstrip()


class Commands(NamedTuple):
    """What repeats an exhibit, for a POSIX shell. The text is empty if no request can."""

    text: str
    # A request was sent in an envelope, and the text has a placeholder for that.
    lacks_envelope: bool


def shortened(text: str, head: int = HEAD, tail: int = TAIL) -> str:
    """The start and the end of a long text, with the number of characters cut between them."""
    text = text.replace("\r\n", "\n").strip()
    if head == WHOLE:
        return text
    # A body of short lines is cut sooner, so that it fits a page.
    start = "\n".join(text[:head].split("\n")[:24])
    end = "\n".join(text[max(len(start), len(text) - tail) :].split("\n")[-12:])
    if len(start) + len(end) == len(text):
        return text
    # A cut inside a word could leave part of a key or a name, which the search for them would miss.
    start = re.sub(r"[\w.-]+\Z", "", start, flags=re.ASCII)
    end = re.sub(r"\A[\w.-]+", "", end, flags=re.ASCII)
    return f"{start}\n[… {len(text) - len(start) - len(end):,} …]\n{end}".rstrip()


class Exchanges:
    """Some requests of one round with their replies, and the same requests to the official API.

    A journal can be too large for memory, so it is read twice: first to find the requests, and then
    to keep their replies.
    """

    def __init__(self, journal: Journal, wanted: Iterable[str]) -> None:
        wanted = set(wanted)
        self.arms: dict[str, Arm] = {}
        self._probes: dict[str, Probe] = {}
        self._envelopes: dict[str, Envelope] = {}
        sent: dict[str, Record] = {}
        official: dict[tuple[str, str, str], dict[str, Record]] = defaultdict(dict)
        for record in journal.records():
            if record["type"] == "plan":
                plan = Plan.model_validate(record["plan"])
                self.arms |= {arm.key: arm for arm in plan.arms}
                self._probes |= plan.probes
                self._envelopes |= plan.envelopes
            elif record["type"] == "sent":
                if self.arms[record["arm"]].role == "official":
                    official[self._question_of(record)][record["id"]] = record
                if record["id"] in wanted:
                    sent[record["id"]] = record
        self._twins = {
            id: self._same_request(own, official[self._question_of(own)].values())
            for id, own in sent.items()
        }
        sent |= {twin["id"]: twin for twins in self._twins.values() for twin in twins}
        hashes = {record["request"] for record in sent.values()}
        self._sides: dict[str, Side] = {}
        self._bodies: dict[str, Record] = {}
        for record in journal.records():
            if record["type"] == "received" and (asked := sent.get(record["id"])):
                counting = self._probes[asked["probe"]].request.count_only
                self._sides[record["id"]] = Side(asked, record, counting)
            elif record["type"] == "request" and record["hash"] in hashes:
                self._bodies[record["hash"]] = record

    def _question_of(self, sent: Record) -> tuple[str, str, str]:
        """The target and item. A hash would not do: some probes send each arm its own text."""
        probe = self._probes[sent["probe"]]
        return self.arms[sent["arm"]].target, probe.workload, probe.item

    def _same_request(self, own: Record, asked: Iterable[Record]) -> list[Record]:
        """Those over the relay's protocol come first, and of them the same trial."""
        arm, request = self.arms[own["arm"]], self._probes[own["probe"]].request
        same = (
            sent
            for sent in (asked if arm.role != "official" else ())
            if self.arms[sent["arm"]].peers == arm.peers
            or self._probes[sent["probe"]].request == request
        )

        def order(sent: Record) -> tuple[bool, bool, int]:
            protocol = self.arms[sent["arm"]].endpoint.protocol
            return protocol != arm.endpoint.protocol, sent["trial"] != own["trial"], sent["trial"]

        return sorted(same, key=order)

    def sides(self, relay: str | None, ids: Iterable[str]) -> list[Side]:
        """Those of these requests that went to this relay, or to any, and have a reply stored."""
        found = (self._sides[id] for id in ids if id in self._twins and id in self._sides)
        return [side for side in found if relay in (None, self.arm(side).name)]

    def officials(self, side: Side) -> list[Side]:
        """The official reply to the same request, for each protocol over which it was sent."""
        by_protocol: dict[str, Side] = {}
        for twin in self._twins[side.sent["id"]]:
            if answered := self._sides.get(twin["id"]):
                by_protocol.setdefault(answered.protocol, answered)
        return list(by_protocol.values())

    def arm(self, side: Side) -> Arm:
        return self.arms[side.sent["arm"]]

    def request(self, side: Side) -> Request:
        return self._probes[side.sent["probe"]].request

    def commands(
        self,
        repeat: Repeat,
        include_envelope: bool = False,
        own_names: bool = False,
        official: bool = False,
    ) -> Commands:
        """With `official`, they send the official API what it was sent for the same probes."""
        sides = self.sides(None, repeat.requests)
        if official:
            sides = [twin for side in sides for twin in self.officials(side)[:1]]
        curls = [self._as_sent(side, include_envelope).curl(own_names) for side in sides]
        # A reply may not end its last line, and the next one would then run into it.
        text = "\necho\n".join(curls)
        if curls and repeat.times > 1:
            text = f"for _ in $(seq {repeat.times}); do\n{text}\necho; done"
        has_envelope = any(self.request(side).envelope for side in sides)
        return Commands(text, has_envelope and not include_envelope)

    def _as_sent(self, side: Side, include_envelope: bool) -> Sent:
        stored, asked = self._bodies[side.sent["request"]], self.request(side)
        endpoint = self.arm(side).endpoint
        sent = Sent(side.sent["url"], stored["headers"], stored["body"], endpoint, asked.wrong_key)
        if asked.envelope and include_envelope:
            return _in_envelope(sent, asked, self._envelopes[asked.envelope.digest])
        return sent


def _in_envelope(sent: Sent, request: Request, envelope: Envelope) -> Sent:
    """The journal holds an envelope once, and not in each request, so this is encoded again."""
    endpoint = sent.endpoint
    request = request.model_copy(update={"stream": request.stream or endpoint.stream})
    http = wire.encode(endpoint.protocol, "", endpoint.model, request, envelope)
    return replace(sent, headers=http.headers, body=json.dumps(http.body))


def cited_exchanges(study: Study, findings: Iterable[FindingRow]) -> dict[str, Exchanges]:
    """For each round, the exchanges that these findings cite."""
    cited: dict[str, list[str]] = defaultdict(list)
    for finding in findings:
        cited[finding.round] += [*finding.evidence, *request_ids(finding.exhibits)]
    return {round: Exchanges(Journal(study.journals, round), ids) for round, ids in cited.items()}
