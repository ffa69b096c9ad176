"""The spending cap. docs/collection.md states the largest possible overshoot."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from relay_assay.collect.journal import write_durably


@dataclass
class Budget:
    cap: float
    spent: float = 0.0
    _holds: list[float] = field(default_factory=list)
    _queue: asyncio.Lock = field(default_factory=asyncio.Lock)
    _settled: asyncio.Event = field(default_factory=asyncio.Event)

    async def hold(self, amount: float) -> None:
        """Wait until the amount can be set aside. One that does not fit goes alone.

        First come, first served: under a tight cap the arms must still advance side by side.
        """
        async with self._queue:
            while self._holds and self.spent + sum(self._holds) + amount > self.cap:
                self._settled.clear()
                await self._settled.wait()
            self._holds.append(amount)

    def allows(self, worst: float) -> bool:
        return self.spent + worst <= self.cap

    def settle(self, hold: float, cost: float) -> None:
        self._holds.remove(hold)
        self.spent += cost
        self._settled.set()


@contextmanager
def shared(ledger: Path, cap: float) -> Iterator[Budget]:
    """A budget that the jobs of one run take turns with, through a file."""
    ledger.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(ledger.with_suffix(".lock")):
        budget = Budget(cap, float(ledger.read_text()) if ledger.exists() else 0.0)
        # A job that is killed cannot say what it spent, so it leaves nothing to the others.
        write_durably(ledger, b"inf")
        try:
            yield budget
        finally:
            with suppress(OSError):
                write_durably(ledger, repr(budget.spent).encode())
