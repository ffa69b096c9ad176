"""Watching a relay's balance during a round, for charges that its replies do not show."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from relay_assay.wire.balances import QUOTA_USD, Reader, Reading

# A drop that differs from our own count by less than this share is explained by rounding and
# exchange rates.
TOLERANCE = 0.02
# Up to this multiple of our count, the excess may be a higher price for each token. Above it, it
# is treated as a fee on each request.
LARGEST_FACTOR = 5
# A balance with no unit is assumed to be in yuan if it falls by such a multiple of our count.
YUAN = (6, 8.5)


@dataclass
class Account:
    reader: Reader
    # One reading, or None if the balance cannot be read just now.
    fetch: Callable[[], Awaitable[Reading | None]]
    # Adds USD to what the relay has spent.
    spend: Callable[[float], None]
    # The unit that the config gives the balance, and USD for one of each unit.
    currency: str | None
    rates: Mapping[str, float]
    first: Reading | None = None
    # USD: our own count for the requests that have ended, and the worst case for those in flight.
    counted: float = 0.0
    in_flight_usd: float = 0.0
    requests: int = 0
    # What has been added to the budget beyond our own count.
    excess: float = 0.0
    _fee: float = 0.0
    _markup: float = 0.0
    _reads: int = 0
    _read_at: int = 0

    def surcharge(self, usd: float) -> float:
        """What the relay is expected to add to a request that we count at this sum."""
        return max(self._fee, usd * self._markup)

    def count(self, usd: float) -> None:
        self.counted += usd
        self.requests += 1
        self._set_excess(self.excess + self.surcharge(usd))

    async def watch(self, last: bool = False) -> None:
        """Read the balance if a read is due.

        Relays limit these reads, so they are rare while the balance agrees with our count.
        """
        if self.excess:
            due = self._read_at + 1 if last else 2 * self._read_at
        else:
            due = max(1, 8 * self._read_at)
        if self.first is None or self.requests < due or self._reads >= self.reader.spare_reads:
            return
        self._reads, self._read_at, ended = self._reads + 1, self.requests, self.counted
        if reading := await self.fetch():
            self.reconcile(reading, ended)

    def reconcile(self, reading: Reading, ended: float) -> None:
        """`ended` is our count of the requests that had ended when it was read."""
        if self.first and self.requests and (drop := self.drop(self.first, reading)):
            self._update_excess(*drop, ended)

    def drop(self, first: Reading, now: Reading) -> tuple[float, float] | None:
        """USD spent since the first reading, and the margin of error of that figure."""
        if first.spent is not None and now.spent is not None:
            amount = now.spent - first.spent
        elif first.remaining is not None and now.remaining is not None:
            amount = first.remaining - now.remaining
        else:
            return None
        unit = (self.currency or now.currency or "").upper()
        rate = {"USD": 1.0, **self.rates}.get(unit or "USD")
        if not unit and amount >= 1 and abs(amount - round(amount)) < 1e-6:
            rate = QUOTA_USD
        in_yuan = not unit and YUAN[0] * self.counted < amount < YUAN[1] * self.counted
        if rate is None or amount <= 0 or in_yuan:
            return None
        rounding = now.resolution * rate + self.requests * self.reader.rounding_usd
        return amount * rate, rounding + TOLERANCE * self.counted

    def _update_excess(self, drop: float, tolerance: float, ended: float) -> None:
        """The drop includes the requests that had `ended` before the read, and perhaps others."""
        least, most = drop - self.counted - self.in_flight_usd, drop - ended
        if least > tolerance:
            self._set_excess(max(self.excess, least))
        self._set_excess(min(self.excess, most if most > tolerance else 0.0))
        self._fee = self.excess / self.requests
        in_proportion = 0 < self.excess <= (LARGEST_FACTOR - 1) * self.counted
        self._markup = self.excess / self.counted if in_proportion else 0.0

    def _set_excess(self, excess: float) -> None:
        self.spend(excess - self.excess)
        self.excess = excess
