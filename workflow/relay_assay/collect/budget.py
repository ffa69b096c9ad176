"""The spending cap. docs/collection.md states the largest possible overshoot."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from relay_assay.collect.journal import write_durably


@dataclass
class Budget:
    cap: float
    spent: float = 0.0
    _holds: list[float] = field(default_factory=list)
    _waiting: list[asyncio.Future[None]] = field(default_factory=list)

    async def hold(self, amount: float) -> None:
        """Wait until a request's worst case, with a margin for surprises, can be set aside.

        One whose margin does not fit goes alone, so near the cap there is one surprise at most.
        """
        while self._holds and self.spent + sum(self._holds) + amount > self.cap:
            self._waiting.append(asyncio.get_running_loop().create_future())
            await self._waiting[-1]
        self._holds.append(amount)

    def allows(self, worst: float) -> bool:
        return self.spent + worst <= self.cap

    def settle(self, hold: float, cost: float) -> None:
        self._holds.remove(hold)
        self.spent += cost
        waiting, self._waiting = self._waiting, []
        for future in waiting:
            if not future.done():
                future.set_result(None)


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
            ledger.write_text(repr(budget.spent))
