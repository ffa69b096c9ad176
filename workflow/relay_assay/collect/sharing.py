"""Sharing the spending cap among relays, so that none can starve the others.

Each relay has a share, and pauses when that is used up. When the others have finished, what they
left is shared among the paused ones. An official arm pauses only while every relay does.
"""

from collections.abc import Iterator, Sequence
from math import inf
from statistics import median_low

from relay_assay.collect.run import Run
from relay_assay.collect.worker import Worker
from relay_assay.wire.types import Usage

# Shares follow the listed price of such a request, but to no more than twice the median.
TYPICAL_REQUEST, LARGEST_WEIGHT = Usage(input=300, output=60), 2


def turns(run: Run, workers: list[Worker]) -> Iterator[None]:
    """Sets the shares before each turn, until no worker has both requests and money left."""
    # A clip's price is known before it is ordered, and each arm orders its cheapest first.
    paid = [w for w in workers if not (w.arm.endpoint.simulated or w.is_expensive)]
    relays = [worker for worker in paid if worker.arm.role == "relay"]
    budget = run.budget
    budget.paused.clear()
    if len(_names(relays)) < 2:
        yield
        # A relay on its own has a share only in the connection tests of a comparison.
        for worker in relays:
            share = budget.shares.get(worker.arm.name, inf)
            if worker.paused or (worker.stop_kind == "cap" and budget.room > share):
                worker.give_up(f"it costs too much for its share of max_usd={budget.cap:g}")
        return

    weights = _weights(paid)
    budget.shares = _shares(run, relays, weights, sum(weights.values()))
    yield
    waiting = [worker for worker in relays if worker.paused]
    while waiting and not run.halt:
        fair = _shares(run, waiting, weights, sum(weights[name] for name in _names(waiting)))
        # A share at most doubles, so that a relay that cannot finish is noticed early.
        raised = {name: min(usd, 2 * budget.shares[name]) for name, usd in fair.items()}
        if all(usd <= budget.shares[name] * 1.01 for name, usd in raised.items()):
            # Not all of them can finish, so the others get the neediest one's part.
            waiting.remove(max(waiting, key=_still_needs))
            continue
        budget.shares |= raised
        for worker in (*waiting, *(w for w in paid if w.paused and w not in relays)):
            worker.resume()
        yield
        _give_up_on_the_hopeless(run, relays)
        waiting = [worker for worker in waiting if worker.paused]
    _give_up_on_the_hopeless(run, relays)
    if any(worker.stop_kind == "expensive" for worker in relays):
        yield  # peers that are asked in step may have been waiting for it


def _names(workers: Sequence[Worker]) -> set[str]:
    return {worker.arm.name for worker in workers}


def _weights(workers: Sequence[Worker]) -> dict[str, float]:
    prices = [worker.arm.endpoint.prices.cost(TYPICAL_REQUEST) or 0.0 for worker in workers]
    median = median_low([price for price in prices if price] or [1.0])
    weights: dict[str, float] = {}
    for worker, price in zip(workers, prices, strict=True):
        weight = min(price or median, LARGEST_WEIGHT * median)
        weights[worker.arm.name] = weights.get(worker.arm.name, 0.0) + weight
    return weights


def _shares(
    run: Run, relays: Sequence[Worker], weights: dict[str, float], total: float
) -> dict[str, float]:
    """What a relay has already spent in this run is part of its share."""
    names = _names(relays)
    pot = max(run.budget.room, 0) + sum(run.budget.spent_by.get(name, 0.0) for name in names)
    return {name: pot * weights[name] / total for name in names}


def _still_needs(worker: Worker) -> float:
    jobs = [job for chain in worker.missing() for job in chain]
    return max([worker.arm_budget.cost_to_finish(jobs), *map(worker.arm_budget.worst, jobs)])


def _give_up_on_the_hopeless(run: Run, relays: Sequence[Worker]) -> None:
    """If the cap was enough for most, one that a whole cap would not finish is itself the cause."""
    short = [worker for worker in relays if worker.stop_kind == "cap"]
    finished = [worker for worker in relays if not worker.stopped]
    if run.halt or len(_names(finished)) < len(_names(short)):
        return
    cap = run.budget.cap
    for worker in short:
        if sum(worker.arm_budget.unsettled) > max(run.budget.room, 0):
            worker.give_up(f"it could pass max_usd={cap:g}{worker.arm_budget.why_short()}")
        elif (usd := _still_needs(worker)) > cap:
            worker.give_up(
                f"it costs too much: to finish would take about ${usd:,.2f} more,"
                f" and max_usd is {cap:g}"
            )
