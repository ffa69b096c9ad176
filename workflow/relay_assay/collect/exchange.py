"""What came back for one request, as the transport gives it and the journal keeps it."""

from dataclasses import dataclass, field

from relay_assay import wire
from relay_assay.wire.types import Failure, Protocol, Reply

# How much is kept of a body that passed the size limit.
KEPT_BYTES = 64_000


@dataclass(slots=True)
class Exchange:
    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    # (milliseconds since the request left, bytes of body so far)
    chunks: list[tuple[int, int]] = field(default_factory=list)
    seconds: float = 0.0
    # Why the exchange ended early, if it did. The journal stores it under this name.
    broke: Failure | None = None

    def reply(self, protocol: Protocol, count_only: bool = False) -> Reply:
        if self.status is None:
            return Reply("error", self.broke)
        reply = wire.parse(protocol, self.status, self.headers, self.body, count_only=count_only)
        # A connection that breaks after the whole answer has come has still delivered it.
        delivered = reply.outcome in ("answer", "refusal")
        if self.broke and (self.broke.kind == "limit" or not delivered):
            reply.outcome, reply.failure, reply.text = "error", self.broke, ""
        return reply
