"""Balance: does the account drop by what the reported usage costs at the listed prices?

Agreement confirms the relay's arithmetic, not its token count: `surplus` checks that.

    method.py     the measurement and the decision rule; read this first
    readings.py   how far the account dropped, from the balance before and after
    log.py        the charges that the relay's own log has for the requests
    describe.py   the findings in words, and the result table
    ledger.py     the exhibit of a flag
    rounds.py     charges that are booked in a later round

docs/method.md explains the method.
"""

from collections import defaultdict

from relay_assay.checks.balance import describe, method, rounds
from relay_assay.checks.balance.describe import BALANCE, DEDUCTIONS
from relay_assay.collect.plan import Probe
from relay_assay.judging.cells import RoundData
from relay_assay.judging.check import Advice, Check
from relay_assay.judging.findings import Judgement
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.subjects import CHARGES
from relay_assay.judging.tables import Tables
from relay_assay.messages import say

__all__ = ["BALANCE", "CHECK", "DEDUCTIONS"]


def probes(context: ProbeContext) -> list[Probe]:
    return context.ordinary_probes()


def judge(data: RoundData) -> Judgement:
    # A relay has one account for all the models that it sells.
    cells_by_relay = defaultdict(list)
    for cell in data.cells():
        if cell.arm.role == "relay":
            cells_by_relay[cell.arm.name].append(cell.whole)
    bills = [method.measure(relay, cells, data) for relay, cells in cells_by_relay.items()]
    findings = [describe.finding(bill, method.decide(bill)) for bill in bills]
    round = data.collected.plan.name
    rows = BALANCE.frame(describe.table_row(bill, round) for bill in bills)
    parts = DEDUCTIONS.frame(row for bill in bills for row in describe.deduction_rows(bill, round))
    return Judgement(findings, Tables({BALANCE: rows, DEDUCTIONS: parts}))


CHECK = Check(
    concern="money",
    covers=(CHARGES,),
    settles=False,
    probes=probes,
    judge=judge,
    tables=(BALANCE, DEDUCTIONS),
    across=rounds.across,
    quick=False,  # a quick check adds it where the relay shows a log
    advice=Advice(
        claim=say("Charges its listed prices."),
        severity="high",
        harm=say("Customers pay more than the price list says."),
        fix=say("Deduct the reported usage at the listed prices, or correct the list."),
    ),
)
