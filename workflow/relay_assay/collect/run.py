"""What the workers of one collection share: the journal, the budget, and each endpoint's limits."""

import asyncio
from collections.abc import Awaitable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from relay_assay.collect.budget import Budget
from relay_assay.collect.journal import Record, Writer
from relay_assay.collect.plan import Plan
from relay_assay.collect.rate_limiter import RateLimiter
from relay_assay.collect.state import State
from relay_assay.study.config import Limits
from relay_assay.study.endpoints import Endpoint


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@dataclass
class Run:
    plan: Plan
    state: State
    writer: Writer
    budget: Budget
    limits: Limits
    keys: dict[str, str]
    lab_url: str | None
    # Why nothing more is to be sent by any worker. Requests in flight still finish.
    halt: str | None = None
    halted: asyncio.Event = field(default_factory=asyncio.Event)
    # USD: the most that the requests in flight can cost while no arm is trusted.
    exposure: float = 0.0
    _rate_limiters: dict[tuple[str, str, str | None], RateLimiter] = field(default_factory=dict)
    _syncing: asyncio.Task[None] | None = None
    _synced: int = 0

    def stop(self, reason: str) -> None:
        self.halt = self.halt or reason
        self.halted.set()

    def rate_limiter(self, endpoint: Endpoint) -> RateLimiter:
        key = (endpoint.base_url, endpoint.model, endpoint.key_env)
        return self._rate_limiters.setdefault(key, RateLimiter(endpoint, self.halted))

    def write(self, record: Record) -> bool:
        """False if the record could not be stored."""
        stored = False
        with suppress(OSError):
            self.writer.append(record)
            self.state.note(record)
            stored = True
        if self.writer.error:
            self.stop(f"the journal cannot be written ({self.writer.error.strerror})")
        return stored

    async def sync(self) -> None:
        """Wait until all that is written is on the disk. One fsync serves all who wait for it."""
        wanted = self.writer.size
        while self._synced < wanted:
            if not self._syncing or self._syncing.done():
                self._syncing = asyncio.create_task(self._sync())
            await self._syncing

    async def _sync(self) -> None:
        size = self.writer.size
        await asyncio.to_thread(self.writer.sync)
        self._synced = size

    async def gather(self, steps: Iterable[Awaitable[object]]) -> None:
        """An exception in one step is raised only when the others' replies have landed."""

        async def guarded(step: Awaitable[object]) -> None:
            try:
                await step
            except Exception:
                self.stop("of an error")
                raise

        for outcome in await asyncio.gather(*map(guarded, steps), return_exceptions=True):
            if outcome:
                raise outcome
