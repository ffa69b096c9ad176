"""Reading an account's balance."""

from collections.abc import Callable
from dataclasses import asdict, replace

from relay_assay.collect.rate_limiter import sleep_unless
from relay_assay.collect.run import now
from relay_assay.collect.transport import exchange
from relay_assay.collect.worker import Worker
from relay_assay.wire.balances import QUOTA_USD, READERS, Reading, Unreadable, balance_url

# The lab updates its balances at once.
LAB_SETTLE_S = 0.02


class _RateLimited(Unreadable):
    """Asking again would only use up more of the reads that the relay allows."""


async def _read(worker: Worker) -> Reading:
    run, name = worker.run, worker.arm.endpoint.balance or ""
    limits = run.limits.model_copy(update={"deadline_s": min(run.limits.deadline_s, 30)})
    headers = {"authorization": f"Bearer {worker.key}"} | worker.further_headers
    got = await exchange(worker.client, balance_url(name, worker.base_url), headers, None, limits)
    if got.broke or got.status != 200:
        error_type = _RateLimited if got.status == 429 else Unreadable
        raise error_type(got.broke.message if got.broke else f"HTTP {got.status}")
    # Only the figures are kept: these bodies describe the key and its owner.
    reading = READERS[name].current(got.body).times(worker.quota_usd / QUOTA_USD)
    return replace(reading, currency=reading.currency and worker.redact(reading.currency)[:20])


async def read_balance_once(worker: Worker) -> Reading | None:
    """One reading, without waiting for the figure to be stable."""
    await worker.rate_limiter.wait_for_turn()
    try:
        return None if worker.run.halt else await _read(worker)
    except Unreadable:
        return None


def settle_s(worker: Worker, last: Reading | None) -> float:
    if worker.run.limits.settle_s is not None:
        return worker.run.limits.settle_s
    if worker.base_url != worker.arm.endpoint.base_url:
        return LAB_SETTLE_S
    return READERS[worker.arm.endpoint.balance or ""].wait_after(last)


async def read_balance(
    worker: Worker, when: str, take_read: Callable[[], bool] = lambda: True, settle: bool = True
) -> Reading | None:
    """Read, with nothing in flight, until the figure is stable, and put it in the journal.

    `take_read` says whether the relay's limit allows another. Without `settle`, one is enough.
    """
    run = worker.run
    last, failures = None, 0
    problem: str | None = "the relay allows too few reads"
    for read in range(READERS[worker.arm.endpoint.balance or ""].max_reads):
        if not take_read():
            break
        if read:
            # With no figure yet, wait only briefly, in case the failure was temporary.
            wait = settle_s(worker, last)
            await sleep_unless(run.halted, wait if last else min(wait, 1))
        await worker.rate_limiter.wait_for_turn()
        if run.halt:
            return None
        try:
            reading = await _read(worker)
        except Unreadable as error:
            problem, failures = worker.redact(str(error))[:200], failures + 1
            if failures == 2 or isinstance(error, _RateLimited):
                break
            continue
        if reading == last or not settle:
            problem = None
        else:
            problem = "the figure kept changing" if last else "one reading cannot show it stable"
        last = reading
        if problem is None:
            break
    run.write(
        {
            "type": "balance",
            "account": worker.arm.account,
            "when": when,
            "at": now(),
            "reading": last and asdict(last),
            "problem": problem,
        }
    )
    return last
