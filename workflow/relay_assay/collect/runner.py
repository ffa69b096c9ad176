"""Sending the requests of a plan that its journal lacks. One process runs all arms at once."""

import asyncio
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from importlib.metadata import version

from relay_assay.collect import parent, sharing
from relay_assay.collect.account import Account
from relay_assay.collect.account_reader import (
    AccountReader,
    account_readers,
    open_site,
    sites_with_books,
)
from relay_assay.collect.budget import Budget
from relay_assay.collect.journal import Journal, Record, Writer
from relay_assay.collect.keys import read_keys
from relay_assay.collect.plan import Plan
from relay_assay.collect.progress import show_progress
from relay_assay.collect.run import Run, now
from relay_assay.collect.state import State
from relay_assay.collect.worker import Worker
from relay_assay.study.config import Limits
from relay_assay.wire.balances import READERS

# With more streams than this at once, the collector's own delays would distort the chunk times.
TIMED_AT_ONCE = 64
# Balances are watched unless the cap has room for an unlisted fee of this size on every request.
HIGHEST_FEE_USD = 1
PARENT_POLL_S = 0.2


def collect(
    journal: Journal,
    plan: Plan,
    state: State,
    budget: Budget,
    limits: Limits,
    *,
    label: str,
    lab_url: str | None = None,
    resend: bool = False,
    balances: bool = False,
    rates: Mapping[str, float] | None = None,
    grow: Callable[[], Plan] | None = None,
    under: Record | None = None,
) -> str | None:
    """Buy what is missing, keeping `state` up to date. Returns the reason for a halt, if any.

    `rates` gives USD for one unit of each currency. `grow` gives the plan that follows from the
    journal so far, and is asked again until it adds nothing. `under` is stored with the start of
    the run, to say what the study was then. The caller holds the study's lock.
    """
    missing = [(arm, state.missing(plan, arm, resend)) for arm in plan.arms]
    todo = [(arm, chains) for arm, chains in missing if chains or grow]
    keys = read_keys(arm.endpoint for arm, _ in todo)
    writer = Writer(journal, reserve=not all(arm.endpoint.simulated for arm, _ in todo))

    async def main() -> str | None:
        run = Run(plan, state, writer, budget, limits, keys, lab_url)
        if plan != state.plan:
            run.write({"type": "plan", "plan": plan.model_dump(mode="json")})
        start = {"type": "start", "at": now(), "software": version("relay-assay")}
        run.write(start | ({"under": under} if under else {}))
        _stop_on_signals(run)
        workers = [
            arm.endpoint.kind.part("worker", Worker)(run, arm, chains) for arm, chains in todo
        ]
        progress = asyncio.create_task(show_progress(label, run, workers))
        watching_parent = asyncio.create_task(_stop_with_parent(run))
        try:
            await _round(run, workers, balances, rates or {}, grow)
        finally:
            watching_parent.cancel()
            progress.cancel()
            with suppress(asyncio.CancelledError, OSError):
                await progress
            await run.gather(worker.client.aclose() for worker in workers)
        return run.halt

    try:
        return asyncio.run(main())
    finally:
        writer.close()


def _stop_on_signals(run: Run) -> None:
    """After a signal, wait for the replies in flight, because they are already paid for."""

    def stop() -> None:
        run.stop("it was interrupted")
        with suppress(OSError):
            print("Stopping when the replies in flight have arrived.", file=sys.stderr)

    if threading.current_thread() is threading.main_thread():
        under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        for number in (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])):
            asyncio.get_running_loop().add_signal_handler(number, stop)


async def _stop_with_parent(run: Run) -> None:
    """Each request checks this before it leaves. This task also ends long waits between them."""
    while not parent.has_ended():
        await asyncio.sleep(PARENT_POLL_S)
    run.stop(parent.REASON)


def _watched_accounts(
    run: Run,
    workers: list[Worker],
    readers: Mapping[str, AccountReader],
    rates: Mapping[str, float],
) -> list[Account]:
    """Give an account to each worker whose unlisted charges could matter to the cap."""
    accounts: dict[str, Account] = {}
    requests = sum(1 + sum(map(len, worker.chains)) for worker in workers)
    expensive = any(worker.is_expensive for worker in workers)
    if expensive or run.budget.room < run.exposure + requests * HIGHEST_FEE_USD:
        for worker in workers:
            endpoint = worker.arm.endpoint
            if worker.arm.account and endpoint.balance and not endpoint.simulated:
                reader, fetch = READERS[endpoint.balance], readers[worker.arm.account].watch
                spend = partial(run.budget.add, worker.arm.name)
                account = Account(reader, fetch, spend, endpoint.currency, rates)
                worker.arm_budget.account = accounts.setdefault(worker.arm.account, account)
    return list(accounts.values())


async def _open_account(reader: AccountReader) -> None:
    first = await reader.open()
    if account := reader.worker.arm_budget.account:
        account.first = first


async def _round(
    run: Run,
    workers: list[Worker],
    balances: bool,
    rates: Mapping[str, float],
    grow: Callable[[], Plan] | None,
) -> None:
    run.exposure = sum(
        worker.arm.endpoint.concurrency
        * worker.arm_budget.reservation_for(worker.chains[0][0]).upper_bound
        for worker in workers
        if worker.chains and not worker.arm.endpoint.simulated
    )
    readers = account_readers(workers, for_the_check=balances)
    watched = _watched_accounts(run, workers, readers, rates)
    accounts = [each for each in readers.values() if balances or each.worker.arm_budget.account]
    await run.gather(map(open_site, sites_with_books(accounts)))
    await run.gather(map(_open_account, accounts))
    for _ in sharing.turns(run, workers):
        await _send_all(run, workers, grow)
    await run.gather(account.watch(last=True) for account in watched)
    if balances:
        await run.gather(reader.close() for reader in accounts)


async def _send_all(run: Run, workers: list[Worker], grow: Callable[[], Plan] | None) -> None:
    await run.gather(worker.preflight() for worker in workers if worker.chains)

    # A relay's replies are useful only with the official arm's replies from the same time.
    failed = {w.arm.peers for w in workers if w.arm.role == "official" and w.stopped and w.chains}
    for worker in workers:
        if worker.arm.role != "official" and worker.arm.peers in failed:
            worker.stop(
                "waiting", "it waits for the official arm, which has not passed its preflight"
            )

    await run.gather(worker.work() for worker in workers)
    while grow and not run.halt and (plan := grow()) != run.plan:
        if run.write(plan.record(run.plan)):
            run.plan = plan
            await run.gather(worker.work(worker.add_chains(plan)) for worker in workers)
    timing_slots = asyncio.Semaphore(TIMED_AT_ONCE)
    await run.gather(worker.work_timed(timing_slots) for worker in workers)
    for worker in workers:
        worker.chains = []
