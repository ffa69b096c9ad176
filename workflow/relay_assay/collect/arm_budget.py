"""One arm's use of the budget: what to reserve before a request, and what to count after it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from math import inf

from relay_assay.collect import charges, quote
from relay_assay.collect.account import Account
from relay_assay.collect.budget import Reservation
from relay_assay.collect.plan import PREFLIGHT, Arm, Job
from relay_assay.collect.run import Run
from relay_assay.collect.state import Fate, ObservedOverhead, fate_of
from relay_assay.wire.types import Reply


def _kind(job: Job) -> tuple[bool, bool]:
    """A relay may behave well in a preflight, or until a request looks like a real client's."""
    return job.probe.workload == PREFLIGHT, bool(job.probe.request.envelope)


class ArmBudget:
    def __init__(self, run: Run, arm: Arm) -> None:
        self.run, self.budget, self.arm, self.prices = run, run.budget, arm, arm.endpoint.prices
        # Set where the relay's balance is watched. Arms with one key share it.
        self.account: Account | None = None
        # For each kind of request that the arm has answered: whether it ever counted the input.
        self._answered: dict[tuple[bool, bool], bool] = {}
        # Over the replies after the preflight.
        self._replies = self._output_tokens = 0
        self._usd = self._likely_in_flight = 0.0

    @property
    def overhead(self) -> ObservedOverhead:
        return self.run.state.overheads.get(self.arm.key) or ObservedOverhead()

    @property
    def unsettled(self) -> list[float]:
        return self.budget.unsettled.get(self.arm.key, [])

    def _surcharged(self, usd: float) -> float:
        return usd + (self.account.surcharge(usd) if self.account else 0.0)

    def _likely(self, job: Job) -> float:
        mean_output = self._output_tokens // max(self._replies, 1)
        return quote.likely_usd(job.probe.request, self.prices, self.overhead, mean_output)

    def forecast(self, jobs: Iterable[Job]) -> float:
        return sum(self._surcharged(self._likely(job)) for job in jobs)

    def cost_to_finish(self, jobs: list[Job]) -> float:
        """The forecast never counts on the cache, so the cost of the replies so far limits it."""
        mean = self._usd / self._replies if self._replies else self.forecast(jobs)
        return min(self.forecast(jobs), len(jobs) * self._surcharged(mean))

    def worst(self, job: Job) -> float:
        return self._surcharged(quote.worst_usd(job.probe.request, self.prices, self.overhead))

    def reservation_for(self, job: Job) -> Reservation:
        request, overhead, tried = job.probe.request, self.overhead, _kind(job) in self._answered
        usual = quote.usual_usd(request, self.prices, overhead)
        upper_bound = max(usual, quote.upper_bound_usd(request, self.prices, overhead, tried))
        return Reservation(self._surcharged(usual), self._surcharged(upper_bound))

    def within_share(self, jobs: list[Job]) -> bool:
        shares = self.budget.shares
        if self.arm.role == "official" and len(shares) > 1:
            # It would only spend what the relays wait for, on replies with none beside them.
            return not shares.keys() <= self.budget.paused
        share = shares.get(self.arm.name, inf)
        taken = self.budget.spent_by.get(self.arm.name, 0.0) + self._likely_in_flight
        return (
            share == inf or taken + sum(self._unsettled_for(jobs[0])) + self.forecast(jobs) <= share
        )

    def _unsettled_for(self, job: Job) -> list[float]:
        """The test of the output cap can clear the unsettled sums, so they must not block it."""
        return [] if job.probe.workload == PREFLIGHT else self.unsettled

    def within_cap(self, job: Job) -> bool:
        return self.budget.allows(self.worst(job) + max(self._unsettled_for(job), default=0.0))

    def why_short(self) -> str:
        """What took the money, as the end of a sentence, if that was something unusual."""
        if self.unsettled:
            return ", since a reply without a count may have been billed at any length"
        if self.account and (excess := self.account.excess):
            return f"; its balance fell by about ${excess:.4f} more than its replies show"
        for name, usd in self.budget.spent_by.items():
            if usd > self.budget.cap / 2:
                return f", of which {name} has taken ${usd:.4f}"
        return ""

    @contextmanager
    def in_flight(self, job: Job) -> Iterator[None]:
        """A relay may reserve a request's worst case from the balance until it has ended."""
        account, likely = self.account, self.forecast([job])
        worst = quote.worst_usd(job.probe.request, self.prices, self.overhead)
        self._likely_in_flight += likely
        if account:
            account.in_flight_usd += worst
        try:
            yield
        finally:
            self._likely_in_flight -= likely
            if account:
                account.in_flight_usd -= worst

    def charge(self, job: Job, reply: Reply, seconds: float) -> None:
        request, kind = job.probe.request, _kind(job)
        if request.count_only or fate_of(job, reply) in (Fate.UNSERVED, Fate.REJECTED):
            return
        # A preflight asks for a few words, so it is short even if we never saw its end.
        unseen_end = job.probe.workload != PREFLIGHT and charges.broke_off(reply, seconds)
        if charges.is_bare_failure(reply) and not unseen_end:
            return self.count(self._likely(job))

        self._record_overhead(charges.updated_overhead(self.overhead, request, self.prices, reply))
        counts_input = self._answered.get(kind, False) or bool(reply.usage.input)
        if not reply.failure:
            self._answered[kind] = counts_input
        usd = charges.cost(self.overhead, request, self.prices, reply, counts_input)
        self.count(usd)
        if not (reply.failure or job.probe.workload == PREFLIGHT):
            self._replies, self._usd = self._replies + 1, self._usd + usd
            self._output_tokens += charges.output_tokens(request, reply)
        most = charges.most_usd(self.overhead, request, self.prices, reply, unseen_end)
        if not self.overhead.keeps_cap and most > usd:
            self.budget.unsettled.setdefault(self.arm.key, []).append(self._surcharged(most - usd))

    def count(self, usd: float) -> None:
        self.budget.add(self.arm.name, usd)
        if self.account:
            self.account.count(usd)

    def count_excess(self, counted: float, used: float) -> None:
        """For a request that was counted in advance. Later ones reserve more in proportion."""
        if used > counted:
            self.count(used - counted)
            ratio = max(self.overhead.input_ratio, used / counted)
            self._record_overhead(replace(self.overhead, input_ratio=ratio))

    def trust_output_cap(self) -> None:
        if self.overhead.keeps_cap is None:
            self._record_overhead(replace(self.overhead, keeps_cap=True))

    def _record_overhead(self, observed: ObservedOverhead) -> None:
        if observed != self.overhead:
            self.run.write({"type": "appetite", "arm": self.arm.key, "appetite": asdict(observed)})
        if observed.keeps_cap:
            self.budget.unsettled.pop(self.arm.key, None)
