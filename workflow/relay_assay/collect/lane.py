"""One arm's traffic: its own connections, pace, retries, and reasons to stop."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

from relay_assay import wire
from relay_assay.collect import evidence, quote
from relay_assay.collect.budget import Budget
from relay_assay.collect.journal import Record, Writer
from relay_assay.collect.keys import NO_KEY, WRONG_KEY
from relay_assay.collect.plan import PREFLIGHT, Arm, Job, Plan, digest
from relay_assay.collect.redact import Redactor
from relay_assay.collect.state import Appetite, Fate, State, fate_of
from relay_assay.collect.transport import client_for, exchange
from relay_assay.study.config import Limits
from relay_assay.study.endpoints import lab_name
from relay_assay.wire.types import Failure, Reply

# An endpoint is dead after this many failures in a row.
DEAD_AFTER = 8
LONGEST_WAIT_S = 120
PREFLIGHT_TRIES = 3
PREFLIGHT_DEADLINE_S = 90
# Until an arm has reported its usage once, allow for the largest hidden prompt seen in the field.
UNPROVEN = Appetite(extra_input=64_000)

_CAUSES = {
    "auth": "the key was refused",
    "quota": "the account is out of money",
    "unreachable": "the host cannot be reached; check base_url",
    "setup": "this is no API; check base_url",
    "not_found": "no such path or model; check base_url, protocol and model",
    "invalid": "a parameter was refused; check model, effort, temperature and declare_tool",
    "blocked": "the request was blocked",
    "rate_limit": "it stays rate-limited; lower concurrency or rpm",
    "overloaded": "it stays overloaded",
}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@dataclass
class Run:
    """What the lanes of one collection share."""

    plan: Plan
    state: State
    writer: Writer
    budget: Budget
    limits: Limits
    keys: dict[str, str]
    redact: Redactor
    lab_url: str | None
    # Why nothing more is to be sent by any lane. Requests in flight still finish.
    halt: str | None = None
    halted: asyncio.Event = field(default_factory=asyncio.Event)

    def stop(self, reason: str) -> None:
        self.halt = self.halt or reason
        self.halted.set()

    def write(self, record: Record) -> bool:
        """False if the record could not be stored."""
        stored = False
        with suppress(OSError):
            self.writer.append(record)
            self.state.note(record)
            stored = True
        if self.writer.trouble:
            self.stop(f"the journal cannot be written ({self.writer.trouble.strerror})")
        return stored

    async def sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.halted.wait(), seconds)


class Lane:
    def __init__(self, run: Run, arm: Arm, chains: list[list[Job]]) -> None:
        self.run, self.arm, self.chains = run, arm, chains
        endpoint = arm.endpoint
        self.base_url = endpoint.base_url
        if lab_name(self.base_url):
            self.base_url = f"{run.lab_url}/{self.base_url.removeprefix('lab://')}"
        self.key = run.keys.get(endpoint.key_env or "", NO_KEY)
        self.client = client_for(self.base_url, endpoint.concurrency)
        self.stopped: str | None = None
        self.done = 0
        self._failures = 0
        self._not_before = 0.0

    @property
    def active(self) -> bool:
        return not (self.stopped or self.run.halt)

    def stop(self, reason: str) -> None:
        if not self.stopped:
            self.stopped = reason
            self.run.write({"type": "stopped", "arm": self.arm.key, "reason": reason})

    def _stop_for(self, failure: Failure, when: str = "") -> None:
        cause = _CAUSES.get(failure.kind, "its requests keep failing")
        said = "".join(c if c.isprintable() else " " for c in failure.message[:300])
        self.stop(f"{when}{cause} ({failure.kind}: {said})")

    async def preflight(self) -> None:
        run = self.run
        if self.arm.key in run.state.cleared or run.state.has_bought(run.plan, self.arm):
            return
        for tries_left in reversed(range(PREFLIGHT_TRIES)):
            reply = await self._buy(run.state.next_preflight(run.plan, self.arm))
            if reply is None:
                return
            if reply.failure is None:
                run.write({"type": "cleared", "arm": self.arm.key})
                return
            if reply.failure.kind in (*_CAUSES, "timeout", "limit") or not tries_left:
                self._stop_for(reply.failure, "preflight: ")
                return

    async def work(self) -> None:
        chains = (chain for chain in self.chains if not chain[0].probe.timed)
        await asyncio.gather(*(self._worker(chains) for _ in range(self.arm.endpoint.concurrency)))

    async def work_timed(self, turn: asyncio.Semaphore) -> None:
        async with turn:
            await self._worker(chain for chain in self.chains if chain[0].probe.timed)

    async def _worker(self, chains: Iterator[list[Job]]) -> None:
        for chain in chains:
            for job in chain:
                reply = await self._buy(job)
                if reply is None:
                    return
                self._watch(job, reply)
                if self.run.state.fates[job.id] == Fate.ENOUGH:
                    break
            self.done += len(chain)

    def _watch(self, job: Job, reply: Reply) -> None:
        failure = reply.failure
        if failure is None:
            self._failures = 0
        elif fate_of(job, reply) == Fate.UNSERVED:
            self._stop_for(failure)
        elif failure.kind != "invalid" and not job.probe.request.wrong_key:
            self._failures += 1
            if self._failures >= DEAD_AFTER:
                self._stop_for(failure)

    async def _buy(self, job: Job) -> Reply | None:
        """Send a job, again only while it is certainly unserved. None if the lane stopped first."""
        loop = asyncio.get_running_loop()
        for retry in range(self.run.limits.retries + 1):
            while self.active and (wait := self._not_before - loop.time()) > 0:
                await self.run.sleep(wait)
            if rpm := self.arm.endpoint.rpm:
                self._not_before = loop.time() + 60 / rpm
            reply = await self._pay(job)
            if reply is None or reply.failure is None or fate_of(job, reply) != Fate.UNSERVED:
                return reply
            asked = reply.failure.retry_after
            wait = 0.5 * 2**retry if asked is None else asked
            if reply.failure.kind in ("auth", "quota") or wait > LONGEST_WAIT_S:
                return reply
            # A rate limit is the endpoint's, so all its workers wait.
            self._not_before = max(self._not_before, loop.time() + wait)
        return reply

    async def _pay(self, job: Job) -> Reply | None:
        run, request, prices = self.run, job.probe.request, self.arm.endpoint.prices
        if not self.active or self.arm.endpoint.simulated:
            return await self._send(job) if self.active else None
        appetite = run.state.appetites.get(self.arm.key, Appetite())
        hold = 2 * quote.worst_usd(request, prices, appetite if appetite.proven else UNPROVEN)
        await run.budget.hold(hold)
        cost = 0.0
        try:
            # The arm may have shown a larger appetite while this request waited.
            appetite = run.state.appetites.get(self.arm.key, appetite)
            worst = quote.worst_usd(request, prices, appetite)
            if self.active and not run.budget.allows(worst):
                run.stop(f"the next request could pass max_usd={run.budget.cap:g}")
            reply = await self._send(job) if self.active else None
            if reply is not None:
                cost = self._charge(job, reply, worst)
            return reply
        finally:
            run.budget.settle(hold, cost)

    def _charge(self, job: Job, reply: Reply, worst: float) -> float:
        request = job.probe.request
        if request.count_only or fate_of(job, reply) in (Fate.UNSERVED, Fate.REJECTED):
            return 0.0
        if reply.usage.input or reply.usage.output:
            before = self.run.state.appetites.get(self.arm.key, Appetite())
            if (after := quote.learn(before, request, reply.usage)) != before:
                self.run.write({"type": "appetite", "arm": self.arm.key, "appetite": asdict(after)})
        listed = self.arm.endpoint.prices.cost(reply.usage)
        if listed is None:
            appetite = self.run.state.appetites.get(self.arm.key, Appetite())
            listed = max(worst, quote.worst_usd(request, self.arm.endpoint.prices, appetite))
        return max(listed, reply.stated_cost or 0.0)

    async def _send(self, job: Job) -> Reply | None:
        run, endpoint, request = self.run, self.arm.endpoint, job.probe.request
        http = wire.encode(endpoint.protocol, self.base_url, endpoint.model, request)
        content = json.dumps(http.body, ensure_ascii=False, separators=(",", ":"))
        attempt = run.state.attempts[job.id] + 1
        url = http.url.replace(f"{run.lab_url}/", "lab://")
        if not await self._announce(job, attempt, url, http.headers, content):
            return None

        headers = {"content-type": "application/json", **http.headers}
        headers |= wire.auth_headers(
            endpoint.protocol, WRONG_KEY if request.wrong_key else self.key
        )
        if lab_name(endpoint.base_url):
            # The lab draws its random numbers from these, so concurrency cannot reorder them.
            headers["x-lab-turn"] = f"{abs(job.position)}.{job.trial * 100 + attempt}"
            headers["x-lab-arm"] = self.arm.name if self.arm.role != "relay" else "relay"
        limits = run.limits
        if job.probe.workload == PREFLIGHT and limits.deadline_s > PREFLIGHT_DEADLINE_S:
            limits = limits.model_copy(update={"deadline_s": PREFLIGHT_DEADLINE_S})
        raw = await exchange(self.client, http.url, headers, content.encode(), limits)

        safe, reply = evidence.read_safely(raw, endpoint.protocol, request.count_only, run.redact)
        outcome = {"type": "received", "id": job.id, "attempt": attempt}
        run.write(outcome | {"fate": fate_of(job, reply)} | evidence.to_record(safe))
        return reply

    async def _announce(
        self, job: Job, attempt: int, url: str, headers: dict[str, str], content: str
    ) -> bool:
        """Put on disk that the request is leaving. If that fails, it must not leave."""
        run = self.run
        # Most requests go to many arms, and some are long, so each is stored once.
        stored = digest([headers, content])[:16]
        if stored not in run.state.stored_requests:
            run.write({"type": "request", "hash": stored, "headers": headers, "body": content})
        if run.halt:
            return False
        announced = run.write(
            {
                "type": "sent",
                "id": job.id,
                "attempt": attempt,
                "at": now(),
                "arm": self.arm.key,
                "probe": job.probe.key,
                "trial": job.trial,
                "url": url,
                "request": stored,
            }
        )
        if announced and not self.arm.endpoint.simulated:
            await asyncio.to_thread(run.writer.sync)
        return announced
