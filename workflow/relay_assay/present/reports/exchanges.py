"""Raw exchanges from a journal: a relay's, beside the official API's for the same request."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from relay_assay.collect import evidence
from relay_assay.collect.journal import Journal, Record
from relay_assay.collect.plan import Plan
from relay_assay.study.relays import OFFICIAL

# Characters kept of the start and of the end of a body. The usage figures come last.
HEAD, TAIL = 900, 500
WITHHELD = "[withheld]"

_ID_FIELD = re.compile(
    r'("(?:id|\w*(?:_id|Id|ID|[sS]ignature|fingerprint|identifier|_key)|user|organization|project'
    r'|encrypted_content)"\s*:\s*)(?:"(?:[^"\\]|\\.)*"?|\d+)'
)
# As they stand in the prose of an error message.
_ID_WORD = re.compile(
    r"\b(?:org|proj|projects|project_number|req|user|acct|wrkspc|msg|resp|chatcmpl)[-_/:]"
    r"(?=[\w-]*[A-Z\d])[\w-]{6,}"
    r"|\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b"
)
_ID_HEADER = re.compile(r"id$|organization|project|account|ray$")


@dataclass(frozen=True)
class Side:
    sent: Record
    received: Record

    @property
    def said(self) -> str:
        """The reply's text and calls. In a stream they lie scattered over many events."""
        reply = evidence.from_record(self.received).reply(self.sent["arm"].rpartition("/")[2])
        calls = [f"{call.name}({call.arguments})" for call in reply.calls]
        return "\n".join(filter(None, [reply.raw_text, *calls]))

    def as_relay(self) -> str:
        headers = [f"{name}: {value}" for name, value in self.received["headers"].items()]
        return self._text(shortened("\n".join(headers), HEAD, 0), self.received["body"])

    def as_official(self) -> str:
        """With no header, and nothing that identifies the account or its requests."""
        body = _ID_WORD.sub(WITHHELD, _ID_FIELD.sub(rf'\1"{WITHHELD}"', self.received["body"]))
        private = [v for name, v in self.received["headers"].items() if _ID_HEADER.search(name)]
        # A cloud deployment's host is named after its owner.
        if self.sent["url"].startswith("http"):
            private.append(urlsplit(self.sent["url"]).hostname)
        for value in private:
            body = body.replace(value, WITHHELD) if len(value) >= 6 else body
        return self._text("", body)

    def _text(self, headers: str, body: str) -> str:
        status, broke = self.received["status"], self.received["broke"]
        outcome = [f"HTTP {status}"] * bool(status) + ([broke["kind"]] if broke else [])
        first = ", ".join([*outcome, f"{self.received['seconds']:.2f} s"])
        return f"{first}\n{headers}".strip() + f"\n\n{shortened(body)}".rstrip()


@dataclass(frozen=True)
class Pair:
    request: str
    relay: Side
    official: Side | None


def shortened(text: str, head: int = HEAD, tail: int = TAIL) -> str:
    text = text.replace("\r\n", "\n").strip()
    # A body of short lines is cut sooner, so that it fits a page.
    start = "\n".join(text[:head].split("\n")[:24])
    end = "\n".join(text[max(len(start), len(text) - tail) :].split("\n")[-12:])
    if len(start) + len(end) == len(text):
        return text
    # A cut inside a word could leave a part of a key or a name that no search would know.
    start, end = re.sub(r"[\w.-]+\Z", "", start, flags=re.A), re.sub(r"(?a)\A[\w.-]+", "", end)
    return f"{start}\n[… {len(text) - len(start) - len(end):,} …]\n{end}".rstrip()


class Exchanges:
    """The wanted requests of one round. A journal can be large, so it is read twice, not held."""

    def __init__(self, journal: Journal, wanted: Iterable[str]) -> None:
        wanted = set(wanted)
        sent: dict[str, Record] = {}
        official: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        for record in journal.records():
            if record["type"] == "plan":
                self.plan = Plan.model_validate(record["plan"])
            elif record["type"] == "sent":
                if record["arm"].rsplit("/", 2)[0] == OFFICIAL:
                    official[self._asked(record)][record["id"]] = None
                    sent[record["id"]] = record
                elif record["id"] in wanted:
                    sent[record["id"]] = record
        self._peers = {
            id: sorted(official[self._asked(sent[id])], key=lambda peer: sent[peer]["trial"])
            for id in wanted & sent.keys()
        }
        kept = wanted.union(*self._peers.values())
        hashes = {sent[id]["request"] for id in self._peers}
        self._sides: dict[str, Side] = {}
        self._requests: dict[str, str] = {}
        for record in journal.records():
            if record["type"] == "received" and record["id"] in kept:
                self._sides[record["id"]] = Side(sent[record["id"]], record)
            elif record["type"] == "request" and record["hash"] in hashes:
                self._requests[record["hash"]] = record["body"]

    def _asked(self, sent: Record) -> tuple[str, str]:
        """The target, protocol and item. Fresh text differs between arms, so no hash would do."""
        probe = self.plan.probes[sent["probe"]]
        return "/".join(sent["arm"].rsplit("/", 2)[1:]), f"{probe.workload}/{probe.item}"

    def pair(self, relay: str, ids: Iterable[str]) -> Pair | None:
        """The first of these requests that went to this relay and has its reply stored."""
        for id in ids:
            side = self._sides.get(id)
            if side and side.sent["arm"].rsplit("/", 2)[0] == relay:
                peers = [self._sides[peer] for peer in self._peers[id] if peer in self._sides]
                peers.sort(key=lambda peer: peer.sent["trial"] != side.sent["trial"])
                # Stored with its Chinese escaped, which nobody can read.
                body = json.loads(self._requests[side.sent["request"]])
                text = shortened(json.dumps(body, ensure_ascii=False))
                return Pair(f"POST {side.sent['url']}\n{text}", side, next(iter(peers), None))
        return None
