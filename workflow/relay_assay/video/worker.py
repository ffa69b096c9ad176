"""Sending a video arm's requests: submit a job once, poll it, and fetch its file.

Clips go one at a time, the cheapest first, so that each drop in the balance belongs to one clip.
"""

import asyncio
import json
import re
import time
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from relay_assay.collect import evidence
from relay_assay.collect.exchange import Exchange
from relay_assay.collect.journal import sync_folder
from relay_assay.collect.plan import Arm, Job
from relay_assay.collect.quote import expected_usd
from relay_assay.collect.rate_limiter import sleep_unless
from relay_assay.collect.readings import read_balance, settle_s
from relay_assay.collect.redact import MARK
from relay_assay.collect.run import Run
from relay_assay.collect.state import ACCOUNT_FAILURES, Fate, fate_of
from relay_assay.collect.transport import exchange
from relay_assay.collect.worker import LONGEST_WAIT_S, MAX_FAILURES, Worker
from relay_assay.video import download, protocols, store
from relay_assay.video.cost import reported_usd
from relay_assay.video.vendors import facts_of
from relay_assay.wire.balances import Reading
from relay_assay.wire.types import Reply

FIRST_POLL_S, LONGEST_POLL_S = 0.1, 10
POLL_DEADLINE_S = 60
# Tries in a row that bring no more of the file.
DOWNLOAD_TRIES = 4
# A deposit or a refund can be settled well after its job ends. We allow this multiple of the wait
# between two balance readings for that, but no more than this many seconds.
LATE_WAITS, LONGEST_LATE_S = 5, 30
# The `when` of the balance reading before a run's first clip. Any other is a request's id.
OPENING = "opening"

# A link's query is its signature, with which anyone could fetch the clip.
_SIGNED = re.compile(rb'(https?:[^"?\s]{1,2000}\?)(?:[^"\\\s]|\\[u/])+')


class VideoWorker(Worker):
    is_expensive = True

    def __init__(self, run: Run, arm: Arm, chains: list[list[Job]]) -> None:
        super().__init__(run, arm, chains)
        self.files, self.protocol = run.writer.folder.parent / store.FOLDER, arm.endpoint.protocol
        self.balance: Reading | None = None
        # True until a wait has shown that this relay's charges are final at once.
        self.may_settle_late = True

    async def preflight(self) -> None:
        """No video request is free, so the cheapest clip serves as the preflight."""

    async def work(self, added: list[list[Job]] | None = None) -> None:
        state, prices = self.run.state, self.arm.endpoint.prices
        jobs = [job for chain in (self.chains if added is None else added) for job in chain]
        jobs.sort(key=lambda job: (expected_usd(job.probe.request, prices), job.probe.facts["n"]))
        paid = [job for job in jobs if state.fates.get(job.id) == Fate.ACCEPTED]
        for job in paid:
            await self._follow(job)
        if unpaid := [job for job in jobs if job not in paid]:
            self.balance = await self._read_balance(OPENING)
        for job in unpaid:
            if (reply := await self._send_with_retries(job)) is None:
                return
            if state.fates[job.id] == Fate.ACCEPTED:
                reply = await self._follow(job)
                self._settle(job, reply)
            elif reply.failure and (
                state.fates[job.id] == Fate.UNSERVED or reply.failure.kind == "setup"
            ):
                return self._stop_for(reply.failure)
            else:
                self.done += 1
            await self._read_charge(job, reply)

    async def _read_balance(self, when: str) -> Reading | None:
        return await read_balance(self, when) if self.arm.account and self.active else None

    async def _read_charge(self, job: Job, reply: Reply | None) -> None:
        """Read the balance, and again later if it has not moved as the price list says."""
        before, self.balance = self.balance, await self._read_balance(job.id)
        if not (self.balance and (account := self.arm_budget.account)):
            return
        if before and reply and reply.finish:
            failed, prices = reply.outcome != "answer", self.arm.endpoint.prices
            due = 0 if failed else expected_usd(job.probe.request, prices)
            usd, tolerance = account.drop(before, self.balance) or (0, 0)
            if (usd > due + tolerance or usd == 0 < due) and (failed or self.may_settle_late):
                first, wait = self.balance, LATE_WAITS * settle_s(self, self.balance)
                await sleep_unless(self.run.halted, min(wait, LONGEST_LATE_S))
                self.balance = await self._read_balance(job.id) or first
                self.may_settle_late = self.balance != first
        account.reconcile(self.balance, account.counted)

    def _settle(self, job: Job, reply: Reply | None) -> None:
        """A clip's listed price is counted when it is ordered. Add any excess in its usage."""
        request, endpoint = job.probe.request, self.arm.endpoint
        if reply and not endpoint.simulated:
            ordered = expected_usd(request, endpoint.prices)
            self.arm_budget.count_excess(ordered, reported_usd(request, endpoint, reply))

    def _redacted(self, raw: Exchange) -> Exchange:
        safe = evidence.cleaned(raw, self.redact)
        return replace(safe, body=_SIGNED.sub(rb"\1" + MARK.encode(), safe.body), chunks=[])

    def _record_reply(self, job: Job, fate: Fate, safe: Exchange) -> None:
        attempt = self.run.state.attempts[job.id]
        outcome = {"type": "received", "id": job.id, "attempt": attempt, "fate": fate}
        self.run.write(outcome | evidence.to_record(safe))

    def _record_job(self, job: Job, /, **facts: object) -> None:
        self.run.write({"type": "job", "id": job.id, **facts})

    async def _send(self, job: Job) -> Reply | None:
        run, endpoint, request = self.run, self.arm.endpoint, job.probe.request
        assert request.clip
        vendor = facts_of(*job.probe.facts["model"])
        http = protocols.encode(
            self.protocol, self.base_url, endpoint.model, request.prompt, request.clip, vendor
        )
        content = json.dumps(http.body, ensure_ascii=False, separators=(",", ":"))
        url = http.url.replace(f"{run.lab_url}/", "lab://") if run.lab_url else http.url
        attempt = run.state.attempts[job.id] + 1
        if not await self._record_sending(job, attempt, url, http.headers, content):
            return None
        headers = http.headers | self._secret_headers(False)
        raw = await exchange(self.client, http.url, headers, content.encode(), run.limits)

        safe = self._redacted(raw)
        reply = safe.reply(self.protocol)
        if reply.id:
            fate = Fate.ACCEPTED
            self._record_job(job, job=reply.id, reply=evidence.to_record(safe))
            await run.sync()
        else:
            fate = self._fate(job, reply, raw.status or 0)
            self._record_reply(job, fate, safe)
        if fate in (Fate.ACCEPTED, Fate.UNKNOWN) and not endpoint.simulated:
            self.arm_budget.count(expected_usd(request, endpoint.prices))
        return replace(reply, failure=None) if reply.id else reply

    def _fate(self, job: Job, reply: Reply, status: int) -> Fate:
        """What happened to a submission whose reply has no job id."""
        if reply.failure is None or (reply.failure.kind == "setup" and status < 400):
            return Fate.UNKNOWN
        fate = fate_of(job, reply)
        # Until a job is accepted, a wrong address or model may be a mistake that the user can fix.
        untried = self.done == 0 and len(self.chains) == len(self.arm.probes)
        fixable = reply.failure.kind in ("not_found", "setup") and fate == Fate.REJECTED
        return Fate.UNSERVED if fixable and untried else fate

    async def _follow(self, job: Job) -> Reply | None:
        """Poll an accepted job and download its file. None if it is left for the next run."""
        id, started = self.run.state.jobs[job.id], time.perf_counter()
        if (raw := await self._poll(job, id)) is None:
            return None
        safe = replace(self._redacted(raw), seconds=round(time.perf_counter() - started, 4))
        reply = safe.reply(self.protocol)
        if reply.outcome == "answer":
            self._record_job(job, link=self._link_to_judge(reply.raw_text, raw))
            links = [raw.reply(self.protocol).raw_text]
            links.append(protocols.content_url(self.protocol, self.base_url, id) or "")
            if not await self._keep_file(job, [link for link in links if link]):
                self._settle(job, reply)
                return None
        self._record_reply(job, Fate.ANSWERED, safe)
        self.done += 1
        return reply

    def _link_to_judge(self, link: str, raw: Exchange) -> str:
        """A simulated link leads to the lab, and a header names the host that it stands for."""
        host = raw.headers.get("x-lab-link-host") if self.arm.endpoint.simulated else None
        return urlsplit(link)._replace(netloc=host).geturl() if link and host else link

    async def _poll(self, job: Job, id: str) -> Exchange | None:
        """The reply that says how the job ended."""
        run, url = self.run, protocols.poll_url(self.protocol, self.base_url, id)
        deadline = {"deadline_s": min(run.limits.deadline_s, POLL_DEADLINE_S)}
        limits, end = run.limits.model_copy(update=deadline), time.monotonic() + run.limits.job_s
        wait, failures = FIRST_POLL_S, 0
        while self.active:
            await self.rate_limiter.wait_for_turn()
            raw = await exchange(self.client, url, self._secret_headers(False), None, limits)
            reply = self._redacted(raw).reply(self.protocol)
            failure = reply.failure
            failures = failures + 1 if failure else 0
            dead = failure and failures >= MAX_FAILURES
            if reply.finish or (failure and dead and failure.kind in ("not_found", "invalid")):
                return raw
            if failure and (dead or failure.kind in ACCOUNT_FAILURES):
                self._leave_for_next_run(job, f"its job cannot be polled ({failure.kind})")
            elif time.monotonic() > end:
                self._leave_for_next_run(job, f"its job has not ended after {run.limits.job_s:g} s")
            else:
                asked = (failure and failure.retry_after) or 0
                await sleep_unless(run.halted, max(wait, min(asked, LONGEST_WAIT_S)))
                wait = min(2 * wait, LONGEST_POLL_S)
        return None

    def _leave_for_next_run(self, job: Job, why: str) -> None:
        clip = job.probe.request.clip
        self.stop("waiting", f"{clip} is ordered, but {why}; the next run goes on with it")

    async def _keep_file(self, job: Job, links: list[str]) -> bool:
        """False if it is left for the next run."""
        part = self.files / "partial" / f"{job.id}.part"
        part.parent.mkdir(parents=True, exist_ok=True)
        errors: list[Exception] = []
        for link in links:
            try:
                await self._download(link, part)
            except (download.Refused, download.Interrupted) as error:
                errors.append(error)
                continue
            sha256 = await asyncio.to_thread(store.hash_of, part)
            part.replace(store.path_of(self.files, sha256))
            sync_folder(self.files)
            self._record_job(job, file=sha256)
            break
        else:
            if temporary := [e for e in errors if isinstance(e, download.Interrupted)]:
                self._leave_for_next_run(job, f"its download broke off ({temporary[0]})")
                return False
            self._record_job(job, trouble=str(errors[0]) if errors else "the reply holds no link")
        for leftover in (part, part.with_suffix(".version")):
            leftover.unlink(missing_ok=True)
        return True

    async def _download(self, link: str, part: Path) -> None:
        relay, limits = httpx.URL(self.base_url), self.run.limits

        max_bytes = int(limits.max_file_mb * 1e6)
        downloader = download.Downloader(
            relay, self._secret_headers(False), max_bytes, download.resolve
        )
        end, best, failed_tries = time.monotonic() + limits.job_s, 0, 0
        while True:
            try:
                return await asyncio.wait_for(downloader.fetch(link, part), end - time.monotonic())
            except TimeoutError:
                raise download.Interrupted(f"not finished in {limits.job_s:g} s") from None
            except (download.Interrupted, download.Absent):
                size = part.stat().st_size if part.exists() else 0
                best, failed_tries = max(best, size), 0 if size > best else failed_tries + 1
                if failed_tries == DOWNLOAD_TRIES or not self.active:
                    raise
                await sleep_unless(self.run.halted, FIRST_POLL_S * 3**failed_tries)
