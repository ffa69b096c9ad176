"""The spending cap, and the reservations that keep requests in flight within it."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from filelock import FileLock

from relay_assay.collect.journal import write_durably

# What the jobs of one run hand on to each other.
_STORED = ("spent", "spent_by", "unsettled")


@dataclass(frozen=True, eq=False)
class Reservation:
    """USD reserved for a request in flight."""

    # The cost to expect from the arm's replies so far. The sum of these stays within the cap.
    usual: float
    # The cost if the arm does worse than so far. The sum of all but one stays within the cap.
    upper_bound: float

    def covers(self, other: "Reservation") -> bool:
        return self.usual >= other.usual and self.upper_bound >= other.upper_bound


def _all_but_the_largest(sums: list[float]) -> float:
    return sum(sums) - max(sums, default=0.0)


@dataclass
class Budget:
    cap: float
    spent: float = 0.0
    # By the name of the relay or the official arm.
    spent_by: dict[str, float] = field(default_factory=dict)
    # By arm, for each reply of unknown length, the most that it may have cost beyond `spent`.
    unsettled: dict[str, list[float]] = field(default_factory=dict)
    # By relay, what it may spend before it has to let the others finish.
    shares: dict[str, float] = field(default_factory=dict)
    # The relays that have used their share.
    paused: set[str] = field(default_factory=set)
    _reservations: set[Reservation] = field(default_factory=set)
    _queue: asyncio.Lock = field(default_factory=asyncio.Lock)
    _released: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def room(self) -> float:
        """An arm's largest unsettled sum counts against it alone, or a dead arm would stop all."""
        return self.cap - self.spent - sum(map(_all_but_the_largest, self.unsettled.values()))

    def add(self, name: str, usd: float) -> None:
        self.spent += usd
        self.spent_by[name] = self.spent_by.get(name, 0.0) + usd

    def allows(self, usd: float) -> bool:
        return usd <= self.room

    async def reserve(self, reservation: Reservation) -> None:
        """Wait until the reservation fits. If it never does, wait until no other is in flight.

        Requests are served in order, so that all arms advance together under a tight cap.
        """
        async with self._queue:
            while self._reservations and not self._fits([*self._reservations, reservation]):
                self._released.clear()
                await self._released.wait()
            self._reservations.add(reservation)

    def _fits(self, together: list[Reservation]) -> bool:
        usual = sum(each.usual for each in together)
        return self.allows(max(usual, _all_but_the_largest([r.upper_bound for r in together])))

    def release(self, reservation: Reservation) -> None:
        self._reservations.remove(reservation)
        self._released.set()


@contextmanager
def shared(ledger: Path, cap: float) -> Iterator[Budget]:
    """A budget that the jobs of one run share through a file. One job has it at a time."""
    ledger.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(ledger.with_suffix(".lock")):
        budget = Budget(cap, **(json.loads(ledger.read_bytes()) if ledger.exists() else {}))
        # A job that is killed cannot record what it spent, so the whole cap then counts as spent.
        write_durably(ledger, json.dumps({"spent": inf}).encode())
        try:
            yield budget
        finally:
            sums = {name: getattr(budget, name) for name in _STORED}
            with suppress(OSError):
                write_durably(ledger, json.dumps(sums).encode())
