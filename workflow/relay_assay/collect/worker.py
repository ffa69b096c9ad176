"""Sending one arm's requests: its connections, its retries, and the reasons to stop it."""

import asyncio
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from time import time

import httpx

from relay_assay import wire
from relay_assay.collect import charges, evidence, parent, privacy
from relay_assay.collect.arm_budget import ArmBudget
from relay_assay.collect.keys import NO_KEY, WRONG_KEY, further_headers
from relay_assay.collect.plan import PREFLIGHT, SECOND_TURN, Arm, Job, Plan, digest
from relay_assay.collect.redact import redactor_for
from relay_assay.collect.run import Run, now
from relay_assay.collect.state import ACCOUNT_FAILURES, Fate, StopKind, fate_of, may_be_refused
from relay_assay.collect.stored_log import call_key
from relay_assay.collect.transport import client_for, exchange
from relay_assay.study.endpoints import lab_name
from relay_assay.study.reconciliation import Call
from relay_assay.wire.balances import QUOTA_USD
from relay_assay.wire.ledgers import REQUEST_ID_HEADER
from relay_assay.wire.types import Failure, Reply, Request

# An arm is stopped after this many failures in a row.
MAX_FAILURES = 8
FIRST_WAIT_S, LONGEST_WAIT_S = 0.5, 120
PREFLIGHT_TRIES, CAP_TEST_TRIES = 3, 2
PREFLIGHT_DEADLINE_S = 90
# A body above this is read in a thread, so that it does not delay the other arms.
LARGE_BYTES = 200_000
# Generous, since thinking comes encrypted, and a body may repeat the request's tools.
BODY_BYTES_PER_TOKEN = 32

_NAMES_THE_CAP = re.compile(r"max\w*tokens", re.IGNORECASE)
# Both a study and a quick check show these, so they must not name a config key or a flag.
_CAUSES = {
    "auth": "the key was refused",
    "quota": "the account is out of money, or its plan's allowance is used up",
    "not_sold": "the model is not sold to this key",
    "client_only": "this relay serves one client program only, so it cannot be checked",
    "unreachable": "no connection was made",
    "setup": "this is no API; check the URL",
    "not_found": "no such path or model, or no channel for it; check the URL, protocol and model",
    "invalid": "a parameter was refused",
    "blocked": "the request was blocked",
    "rate_limit": "it stays rate-limited; try again later",
    "overloaded": "it stays overloaded, or has no upstream account free; try again later",
    "malformed": "its replies cannot be read; check the URL and protocol",
}
_REFUSES_ENVELOPE = "it refuses the envelope (its whole error is in the journal, as `private`): "


_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


@lru_cache(maxsize=1024)
def _hash_of(headers: tuple[tuple[str, str], ...], content: str) -> str:
    return digest([dict(headers), content])[:16]


def _can_be_sent_back(request: Request, reply: Reply, body: bytes) -> bool:
    # The cap reserves nothing for sending back a reply that ran far past its output cap.
    fits = len(body) <= BODY_BYTES_PER_TOKEN * request.max_output_tokens
    return bool(request.call_output and reply.calls and fits) and not (
        reply.failure or reply.streamed
    )


def _lab_client() -> httpx.AsyncBaseTransport:
    # Imported late, because the small install lacks its parser.
    from relay_assay.collect.lab_transport import LabTransport

    return LabTransport()


class Worker:
    # Whether one request can cost so much that balances are watched however large the cap is.
    is_expensive = False

    def __init__(self, run: Run, arm: Arm, chains: list[list[Job]]) -> None:
        self.run, self.arm, self.chains = run, arm, chains
        endpoint = arm.endpoint
        self.base_url = endpoint.base_url
        if lab_name(self.base_url):
            self.base_url = f"{run.lab_url}/{self.base_url.removeprefix('lab://')}"
        self.key = run.keys.get(endpoint.key_env or "", NO_KEY)
        self.further_headers = further_headers(endpoint, run.keys)
        self.redact = redactor_for(endpoint, run.keys)
        self.client = _lab_client() if endpoint.simulated else client_for(self.base_url)
        self.rate_limiter = run.rate_limiter(endpoint)
        self.arm_budget = ArmBudget(run, arm)
        # The relay's money unit, and if it shows a log, the requests to look for in it.
        self.quota_usd = QUOTA_USD
        self.keeps_calls = False
        self.calls: list[Call] = []
        self.stopped: str | None = None
        self.stop_kind: StopKind | None = None
        # It has used its share of the cap. It ends the chains that it has begun, and may resume.
        self.paused = False
        self.done, self.total = 0, sum(map(len, chains))
        self._failures = 0
        self._last_took_s = 0.0
        # How many requests with an envelope the arm has refused. None once it has answered one.
        self._envelope_refusals: int | None = 0
        self._masker = cache(lambda digest: privacy.Masker(run.plan.envelopes[digest]))
        # With only one request to send, testing the output cap first would double the risk.
        self._cap_tests = CAP_TEST_TRIES if len(chains) > 1 and not endpoint.simulated else 0
        self._testing = asyncio.Lock()
        # By probe, for a request of two turns: the reply with calls that its next trial sends back.
        self._first_turns: dict[str, bytes] = {}
        # By the shortest prefix that a cache could hold: set once its first request has ended.
        self._prefix_sent: dict[bytes, asyncio.Event] = {}

    @property
    def active(self) -> bool:
        return (self.paused or not self.stopped) and not self.run.halt

    def stop(self, kind: StopKind, reason: str) -> None:
        if self.paused or not self.stopped:
            self.stopped, self.stop_kind, self.paused = reason, kind, False
            self.run.write({"type": "stopped", "arm": self.arm.key, "kind": kind, "reason": reason})

    def _pause(self) -> None:
        if not self.stopped:
            cap, why = self.run.budget.cap, self.arm_budget.why_short()
            self.stop("cap", f"its next request could pass its share of max_usd={cap:g}{why}")
            self.paused = True
            self.run.budget.paused.add(self.arm.name)

    def resume(self) -> None:
        self.stopped, self.stop_kind, self.paused = None, None, False
        self.run.budget.paused.discard(self.arm.name)
        self.chains = self.missing()
        self.run.write({"type": "resumed", "arm": self.arm.key})

    def give_up(self, reason: str) -> None:
        self.stopped = None
        self.stop("expensive", reason)

    def missing(self) -> list[list[Job]]:
        return self.run.state.missing(self.run.plan, self.arm)

    def _stop_for(self, failure: Failure, when: str = "") -> None:
        cause = _CAUSES.get(failure.kind, "its requests keep failing")
        message = "".join(c if c.isprintable() else " " for c in failure.message[:300])
        self.stop(failure.kind, f"{when}{cause} ({failure.kind}: {message})")

    async def preflight(self) -> None:
        run = self.run
        if self.arm.key in run.state.cleared or run.state.has_bought(run.plan, self.arm):
            return
        for tries_left in reversed(range(PREFLIGHT_TRIES)):
            reply = await self._send_with_retries(run.state.next_preflight(run.plan, self.arm))
            if reply is None:
                return
            if reply.failure is None:
                run.write({"type": "cleared", "arm": self.arm.key})
                return
            failure = reply.failure
            if failure.kind not in ("server", "network", "malformed") or not tries_left:
                # So slow a failure is no sign of a wrong protocol, so no other need be tried.
                if failure.kind == "server" and self._last_took_s >= charges.LONG_ENOUGH_S:
                    failure = replace(failure, kind="timeout")
                self._stop_for(failure, "preflight: ")
                return

    def add_chains(self, plan: Plan) -> list[list[Job]]:
        """Take on the chains that an extended plan adds to this arm, and return them."""
        known = set(self.arm.probes)
        self.arm = next(arm for arm in plan.arms if arm.key == self.arm.key)
        added = [chain for chain in plan.chains(self.arm) if chain[0].probe.key not in known]
        self.chains += added
        self.total += sum(map(len, added))
        return added

    async def work(self, added: list[list[Job]] | None = None) -> None:
        chains = (
            chain for chain in (self.chains if added is None else added) if not chain[0].probe.timed
        )
        connections = range(self.arm.endpoint.concurrency)
        await self.run.gather(self._send_chains(chains) for _ in connections)

    async def work_timed(self, timing_slots: asyncio.Semaphore) -> None:
        async with timing_slots:
            await self._send_chains(chain for chain in self.chains if chain[0].probe.timed)

    async def _send_chains(self, chains: Iterator[list[Job]]) -> None:
        for chain in chains:
            for job in chain:
                await self._test_output_cap()
                # A pause within a chain could let the cache expire. So a chain is afforded as a
                # whole, unless any one of its replies may be huge.
                rest = [] if self.arm_budget.overhead.keeps_cap else [job]
                reply = await self._send_after_its_prefix(job, chain if job is chain[0] else rest)
                if reply is None:
                    return
                self._stop_if_failing(job, reply)
                # The rest of a chain must not overtake a job that is left for the next run.
                if fate_of(job, reply) in (Fate.ENOUGH, Fate.UNSERVED):
                    break
            self.done += len(chain)

    async def _send_after_its_prefix(self, job: Job, to_afford: list[Job]) -> Reply | None:
        """Requests that begin alike wait for the first, or each would pay to write the cache."""
        prefix = next(iter(job.probe.prefixes), None)
        if prefix is None:
            return await self._send_with_retries(job, to_afford)
        if prefix in self._prefix_sent:
            await self._prefix_sent[prefix].wait()
        sent = self._prefix_sent.setdefault(prefix, asyncio.Event())
        try:
            return await self._send_with_retries(job, to_afford)
        finally:
            sent.set()

    async def _test_output_cap(self) -> None:
        """Under a tight spending cap, find out whether the arm obeys the output cap.

        Until that is known, each request needs a large reservation, and few can run at once.
        """
        run, arm_budget = self.run, self.arm_budget
        async with self._testing:
            while self._cap_tests and arm_budget.overhead.keeps_cap is None:
                if run.budget.room >= run.exposure and not arm_budget.unsettled:
                    return
                self._cap_tests -= 1
                reply = await self._send_with_retries(
                    run.state.next_preflight(run.plan, self.arm, cap_test=True)
                )
                if reply is None:
                    self._cap_tests += 1
                    return
                if (failure := reply.failure) is None:
                    self._cap_tests = 0
                # An endpoint that refuses the output cap as too small does read it.
                elif failure.kind == "invalid" and _NAMES_THE_CAP.search(failure.message):
                    arm_budget.trust_output_cap()

    def _stop_if_failing(self, job: Job, reply: Reply) -> None:
        failure = reply.failure
        if job.probe.request.envelope:
            self._stop_if_refusing_envelopes(failure)
        if failure is None:
            self._failures = 0
        elif (
            failure.kind in ("unreachable", *ACCOUNT_FAILURES)
            and fate_of(job, reply) == Fate.UNSERVED
        ):
            self._stop_for(failure)
        elif failure.kind != "invalid" and not may_be_refused(job.probe.request):
            self._failures += 1
            if self._failures >= MAX_FAILURES:
                self._stop_for(failure)

    def _stop_if_refusing_envelopes(self, failure: Failure | None) -> None:
        """The preflight has no envelope, so it cannot show that an arm refuses envelopes."""
        if failure is None:
            self._envelope_refusals = None
        elif failure.kind == "invalid" and self._envelope_refusals is not None:
            self._envelope_refusals += 1
            if self._envelope_refusals >= MAX_FAILURES:
                self._stop_for(failure, _REFUSES_ENVELOPE)

    async def _send_with_retries(
        self, job: Job, to_afford: list[Job] | None = None
    ) -> Reply | None:
        """Retry only what was certainly not served. Returns None if the arm stopped first.

        The relay's share of the cap must have room for `to_afford`, by default the job alone.
        """
        to_afford = [job] if to_afford is None else to_afford
        for retry in itertools.count():
            async with self.rate_limiter.connections:
                reply = await self._send_within_budget(job, to_afford)
            if reply is None or not self._should_retry(job, reply, retry):
                break
        if self.arm_budget.account:
            await self.arm_budget.account.watch()
        return reply

    def _should_retry(self, job: Job, reply: Reply, retry: int) -> bool:
        """Also pauses the endpoint's requests for as long as the reply requires."""
        failure, retries = reply.failure, self.run.limits.retries
        if failure is None:
            self.rate_limiter.reset_back_off()
            return False
        asked = failure.retry_after
        if asked is not None and asked > LONGEST_WAIT_S:
            self._stop_for(failure, f"it asks for a wait of {asked:.0f} s: ")
            return False
        again = fate_of(job, reply) == Fate.UNSERVED and failure.kind not in ACCOUNT_FAILURES
        # Most rate limits last a minute, which is longer than the ordinary retries take.
        if (
            again
            and failure.kind == "rate_limit"
            and retries
            and (asked is None or retry >= retries)
        ):
            again = self.rate_limiter.back_off(FIRST_WAIT_S)
        elif (again := again and retry < retries) and asked is None:
            self.rate_limiter.pause_for(min(FIRST_WAIT_S * 2**retry, LONGEST_WAIT_S))
        self.rate_limiter.pause_for(asked or 0)
        return again

    async def _send_within_budget(self, job: Job, to_afford: list[Job]) -> Reply | None:
        budget, arm_budget = self.run.budget, self.arm_budget
        if self.active and self.arm.endpoint.simulated:
            await self.rate_limiter.wait_for_turn()
            return await self._send(job) if self.active else None
        while self.active:
            # Wait first: money that is reserved during a long pause would delay the other arms.
            await self.rate_limiter.wait_out_pause()
            reservation = arm_budget.reservation_for(job)
            await budget.reserve(reservation)
            try:
                if self.active and not self.rate_limiter.pause_left_s:
                    await self.rate_limiter.wait_for_turn()
                # If the arm's observed overhead has grown meanwhile, the reservation is too small.
                if (
                    not self.active
                    or self.rate_limiter.pause_left_s
                    or not reservation.covers(arm_budget.reservation_for(job))
                ):
                    continue
                if to_afford and (self.paused or not arm_budget.within_share(to_afford)):
                    self._pause()
                    return None
                if arm_budget.within_cap(job):
                    with arm_budget.in_flight(job):
                        return await self._send(job)
                why = arm_budget.why_short()
                self.stop("cap", f"its next request could pass max_usd={budget.cap:g}{why}")
            finally:
                budget.release(reservation)
        return None

    def _charge(self, job: Job, reply: Reply, seconds: float) -> None:
        request = job.probe.request
        # A count endpoint is free, whatever it answers.
        if not request.count_only and (
            figure := charges.impossible_figure(request, self.arm_budget.prices, reply)
        ):
            reason = f"it reported {figure} for one request, which cannot be true; check its bill"
            self.stop("absurd", reason)
            reply = charges.without_figures(reply)
        self.arm_budget.charge(job, reply, seconds)

    def _secret_headers(self, wrong_key: bool) -> dict[str, str]:
        endpoint, key = self.arm.endpoint, WRONG_KEY if wrong_key else self.key
        auth = wire.auth_headers(endpoint.protocol, key, endpoint.key_header)
        # A configured header may replace the key's header, but not when a wrong key is tested.
        return self.further_headers | auth if wrong_key else auth | self.further_headers

    async def _send(self, job: Job) -> Reply | None:
        run, endpoint, request = self.run, self.arm.endpoint, job.probe.request
        if endpoint.stream and not request.count_only:
            request = request.model_copy(update={"stream": True})
        label = request.envelope
        encode = partial(wire.encode, endpoint.protocol, self.base_url, endpoint.model, request)
        http = encode(run.plan.envelopes[label.digest] if label else None)
        if first_turn := self._first_turns.get(job.probe.key):
            http = wire.second_turn(endpoint.protocol, http, first_turn, request.call_output or "")
        content = _compact(http.body)
        public = encode(privacy.STAND_IN) if label else http
        stored = _compact(public.body) if label else content
        attempt = run.state.attempts[job.id] + 1
        url = http.url.replace(f"{run.lab_url}/", "lab://") if run.lab_url else http.url
        if not await self._record_sending(job, attempt, url, public.headers, stored):
            return None

        headers = http.headers | self._secret_headers(request.wrong_key)
        if lab_name(endpoint.base_url):
            # The lab draws its random numbers from these, so concurrency cannot reorder them.
            headers["x-lab-turn"] = f"{abs(job.position)}.{job.trial * 100 + attempt}"
            headers["x-lab-arm"] = self.arm.name if self.arm.role != "relay" else "relay"
        limits = run.limits
        if job.probe.workload == PREFLIGHT and limits.deadline_s > PREFLIGHT_DEADLINE_S:
            limits = limits.model_copy(update={"deadline_s": PREFLIGHT_DEADLINE_S})
        raw = await exchange(self.client, http.url, headers, content.encode(), limits)

        read = partial(
            evidence.read_safely, raw, endpoint.protocol, request.count_only, self.redact
        )
        safe, reply = await asyncio.to_thread(read) if len(raw.body) > LARGE_BYTES else read()
        outcome = {"type": "received", "id": job.id, "attempt": attempt}
        record, shown = evidence.to_record(safe), reply
        if first_turn:
            outcome[SECOND_TURN] = True
            if fate_of(job, reply) != Fate.UNSERVED:
                del self._first_turns[job.probe.key]
        elif _can_be_sent_back(request, reply, safe.body):
            self._first_turns[job.probe.key] = safe.body
        if label:
            shown = self._masker(label.digest).reply(reply, request)
            said = shown.failure.message if shown.failure else shown.text
            record = privacy.make_private(record, said)
        run.write(outcome | {"fate": fate_of(job, reply)} | record)
        if self.keeps_calls:
            # A relay that buys from another adds its own id to the other's.
            ids = tuple(raw.headers.get(REQUEST_ID_HEADER, "").replace(",", " ").split())
            key, usage = call_key(job.id, attempt), reply.usage
            self.calls.append(Call(key=key, at=time(), model=endpoint.model, usage=usage, ids=ids))
        if not endpoint.simulated:
            self._charge(job, reply, raw.seconds)
        self._last_took_s = raw.seconds
        # A failure's message can become the reason for a stop, which is published.
        return replace(reply, failure=shown.failure) if label else reply

    async def _record_sending(
        self, job: Job, attempt: int, url: str, headers: dict[str, str], content: str
    ) -> bool:
        """Write to the journal that the request is being sent. If that fails, do not send it."""
        run = self.run
        # Most requests go to many arms, and some are long, so each is stored once.
        stored = _hash_of(tuple(headers.items()), content)
        if stored not in run.state.stored_requests:
            run.write({"type": "request", "hash": stored, "headers": headers, "body": content})
        if parent.has_ended():
            run.stop(parent.REASON)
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
            await run.sync()
        return announced
