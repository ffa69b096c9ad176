"""All the reads of one account in a round: its balance, and its log where the relay has one."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from relay_assay import kinds
from relay_assay.collect import stored_log
from relay_assay.collect.books import Site
from relay_assay.collect.rate_limiter import sleep_unless
from relay_assay.collect.readings import read_balance, read_balance_once, settle_s
from relay_assay.collect.run import now
from relay_assay.collect.worker import Worker
from relay_assay.study.reconciliation import Match, match_charges
from relay_assay.wire.balances import READERS, Reading, Unreadable
from relay_assay.wire.ledgers import Charge
from relay_assay.wire.urls import service_root

# new-api allows an IP address 20 reads of balances and logs in 20 minutes, and logging in to its
# console counts too. All the accounts at one site share this many in a round.
READS_PER_SITE = 10
# With a log: the balance before and after, and the log itself.
_FEWEST_WITH_BALANCE = 3
# Each read of a log is large, and one charge in it already shows an unlisted fee.
_MOST_WATCHES_OF_LOG = 2


@dataclass
class AccountReader:
    # The arms that spend from it.
    workers: list[Worker]
    # False if it is read only to hold the spending cap.
    for_the_check: bool
    # None if the relay sets no limit.
    reads_left: int | None = None
    # Whether the relay shows a log, and whether that was seen to hold charges.
    has_log: bool = False
    log_in_use: bool = False
    _first: Reading | None = None
    _watches: int = 0
    # The log holds only its newest rows, so each read adds to these. They stay in memory.
    _log: list[Charge] = field(default_factory=list)

    @property
    def worker(self) -> Worker:
        return self.workers[0]

    @property
    def site(self) -> Site:
        worker = self.worker
        return Site(worker.client, worker.base_url, worker.key, worker.further_headers)

    def _take_read(self, keep: int = 0) -> bool:
        """Use up one read, if at least `keep` are then left for later."""
        if self.reads_left is None:
            return True
        if self.reads_left <= keep:
            return False
        self.reads_left -= 1
        return True

    @property
    def _closing_reads(self) -> int:
        """What must be kept for the end of the round."""
        return (2 if self.log_in_use else 2 + self.has_log) if self.for_the_check else 0

    async def open(self) -> Reading | None:
        keep = self._closing_reads
        if not self.for_the_check:
            self._first = await read_balance_once(self.worker) if self._take_read() else None
        elif not self.log_in_use or (self.reads_left or 0) >= _FEWEST_WITH_BALANCE:
            self._first = await read_balance(
                self.worker, "before", lambda: self._take_read(keep), settle=not self.log_in_use
            )
        if self._first is None and self.log_in_use:
            return self._after_spending(0.0)
        return self._first

    async def watch(self) -> Reading | None:
        """For the spending cap. With a log, what others spend on the key is left out."""
        from_log = self.log_in_use and self._watches < _MOST_WATCHES_OF_LOG
        # A log that has shown none of our charges may no longer be written.
        from_balance = self._first and not (self.log_in_use and self._matches())
        if not (from_log or from_balance) or not self._take_read(self._closing_reads):
            return None
        if not from_log:
            return await read_balance_once(self.worker)
        self._watches += 1
        matches = await self._read_log()
        return self._after_spending(sum(m.charge.usd for m in matches)) if matches else None

    def _after_spending(self, usd: float) -> Reading:
        first = self._first or Reading(0.0, None, "USD", self.worker.quota_usd)
        return replace(
            first,
            spent=None if first.spent is None else first.spent + usd,
            remaining=None if first.remaining is None else first.remaining - usd,
        )

    async def close(self) -> None:
        run = self.worker.run
        matches: list[Match] = []
        # The balance comes first, so that the log has every charge that the balance has.
        if self._first or not self.log_in_use:
            await read_balance(
                self.worker,
                "after",
                lambda: self._take_read(keep=self.has_log),
                settle=not self.log_in_use,
            )
        if self.has_log and self._take_read():
            matches = await self._read_log()
            if self._lacks_a_charge(matches) and self._take_read():
                await sleep_unless(run.halted, settle_s(self.worker, None))
                matches = await self._read_log()
        if (matches or self.log_in_use) and not run.halt:
            log = stored_log.StoredLog.of(matches, self._log)
            record = {
                "type": "balance",
                "account": self.worker.arm.account,
                "when": stored_log.WHEN,
                "at": now(),
                "reading": None,
                "problem": None,
                "log": log.model_dump(mode="json", exclude_defaults=True),
            }
            run.write(stored_log.with_names_cleaned(record, self._without_key))

    def _without_key(self, text: str) -> str:
        redact = self.worker.redact
        return "?" if redact.hides_key(clean := redact(text)) else clean

    def _lacks_a_charge(self, matches: Sequence[Match]) -> bool:
        """A relay writes its log just after it has replied."""
        charged = {match.call.key for match in matches}
        calls = (call for worker in self.workers for call in worker.calls)
        return any(call.usage.output and call.key not in charged for call in calls)

    async def _read_log(self) -> list[Match]:
        if not self.worker.run.halt:
            with suppress(Unreadable):
                newest = await self.site.log(self.worker.quota_usd)
                again = {charge.ids or charge for charge in newest}
                self._log = [c for c in self._log if (c.ids or c) not in again] + newest
        return self._matches()

    def _matches(self) -> list[Match]:
        return match_charges([call for worker in self.workers for call in worker.calls], self._log)


def account_readers(workers: Sequence[Worker], for_the_check: bool) -> dict[str, AccountReader]:
    readers: dict[str, AccountReader] = {}
    for worker in workers:
        if account := worker.arm.account:
            readers.setdefault(account, AccountReader([], for_the_check)).workers.append(worker)
    return readers


def sites_with_books(readers: Sequence[AccountReader]) -> list[list[AccountReader]]:
    """The readers at each site whose program keeps a log. Video is read clip by clip instead."""
    by_site = defaultdict(list)
    for reader in readers:
        endpoint = reader.worker.arm.endpoint
        if READERS[endpoint.balance or ""].has_books and endpoint.kind is kinds.TEXT:
            by_site[service_root(reader.worker.base_url)].append(reader)
    return list(by_site.values())


async def open_site(readers: Sequence[AccountReader]) -> None:
    """Find the site's money unit and whether it shows logs, and share out the reads."""
    site, unit_usd, log = readers[0].site, readers[0].worker.quota_usd, None
    if readers[0].worker.run.halt:
        return
    with suppress(Unreadable):
        unit_usd = await site.unit_usd()
    with suppress(Unreadable):
        log = await site.log(unit_usd)
    share, extra = divmod(READS_PER_SITE - 1, len(readers))
    for index, reader in enumerate(readers):
        reader.reads_left = share + (index < extra)
        # An empty log is either a new key's, or that of a site that has turned logging off.
        reader.has_log, reader.log_in_use = log is not None, bool(log)
        for worker in reader.workers:
            worker.quota_usd, worker.keeps_calls = unit_usd, log is not None
