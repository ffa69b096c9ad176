"""Speed: latency, throughput and failures. This check only describes, and never flags.

Times differ from run to run, so they appear in the tables but not in the finding.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np

from relay_assay.checks import metering, streaming
from relay_assay.collect.plan import Probe
from relay_assay.collect.responses import Response
from relay_assay.judging import illegal
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.check import Advice, Check
from relay_assay.judging.findings import Finding, Judgement, cite
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.tables import SHARE, CellRow, Table, Tables
from relay_assay.messages import say


class SpeedRow(CellRow):
    """Each cell's success rate and times."""

    requests: Annotated[int, "The requests that should have been answered."]
    delivered: Annotated[int, "Those that got a complete reply."]
    success_rate: Annotated[float | None, "`delivered` divided by `requests`.", SHARE]
    retried: Annotated[int, "The requests that took more than one attempt."]
    seconds_p50: Annotated[float | None, "The median time to a complete reply.", "seconds"]
    seconds_p95: Annotated[float | None, "Its 95th percentile.", "seconds"]
    ttft_p50: Annotated[float | None, "The median time to a stream's first text.", "seconds"]
    ttft_p95: Annotated[float | None, "Its 95th percentile.", "seconds"]
    tokens_per_second: Annotated[float | None, "The median speed of a stream.", "tokens a second"]


class ErrorRow(CellRow):
    """Each cell's failed requests."""

    kind: Annotated[str, "The kind of failure."]
    n: Annotated[int, "How many there were."]


SPEED = Table("speed", SpeedRow)
ERRORS = Table("speed_errors", ErrorRow)


def probes(context: ProbeContext) -> list[Probe]:
    return context.ordinary_probes() + streaming.probes(context)


def judge(data: RoundData) -> Judgement:
    findings, speed_rows, error_rows = [], [], []
    for matched in data.cells():
        cell = matched.whole
        rows = expected_to_succeed(cell)
        failures = Counter(row.error_kind or row.outcome for row in rows if not row.delivered)
        speed_rows.append(_measure(cell, rows))
        error_rows += [ErrorRow(**cell.key, kind=kind, n=n) for kind, n in sorted(failures.items())]
        findings.append(_finding(cell, rows, failures))
    tables = Tables({SPEED: SPEED.frame(speed_rows), ERRORS: ERRORS.frame(error_rows)})
    return Judgement(findings, tables)


def expected_to_succeed(cell: Cell) -> list[Response]:
    """The replies, without those whose failure would not be the relay's outage.

    Left out are requests that are meant to fail, that the official API refuses too, or that were
    lost when our collector stopped.
    """
    excused = {(row.workload, row.item) for row in cell.official if row.error_kind == "invalid"}
    # Refusing an optional field is no outage. The `parameters` check reports it.
    optional = {item for item, probe in cell.probes.items() if probe.facts.get("optional")}
    for row in cell.rows:
        if row.item in optional and row.error_kind == "invalid":
            excused.add((row.workload, row.item))
    return [
        row
        for row in cell.rows
        if row.workload not in (illegal.WORKLOAD, metering.COUNT_WORKLOAD)
        and not row.lost
        and (row.delivered or (row.workload, row.item) not in excused)
    ]


def first_tries(cell: Cell) -> list[bool]:
    """For each of those requests, whether its first attempt was answered.

    Retries would hide a relay that turns half of its requests away.
    """
    lost = Counter(row.request_id for row in cell.rows if row.lost)
    answered: dict[str, bool] = {}
    for row in sorted(expected_to_succeed(cell), key=lambda row: row.attempt):
        answered.setdefault(
            row.request_id, row.delivered and row.attempt == 1 + lost[row.request_id]
        )
    return list(answered.values())


def _measure(cell: Cell, rows: Sequence[Response]) -> SpeedRow:
    delivered = [row for row in rows if row.delivered]
    reply_seconds, first_text_seconds, tokens_per_ms = [], [], []
    for row in delivered:
        if row.workload != streaming.WORKLOAD:
            if row.seconds:
                reply_seconds.append(row.seconds)
        elif timing := streaming.timing_of(row):
            first_text_seconds.append(timing.first / 1000)
            if row.output_tokens and timing.last:
                visible_tokens = row.output_tokens - (row.reasoning_tokens or 0)
                tokens_per_ms.append(visible_tokens / _writing_ms(timing))
    tokens_per_second = round(1000 * float(np.median(tokens_per_ms)), 1) if tokens_per_ms else None

    # An attempt that our collector lost is not the relay's failure.
    lost_attempts = Counter(row.request_id for row in cell.rows if row.lost)
    return SpeedRow(
        **cell.key,
        requests=len(rows),
        delivered=len(delivered),
        success_rate=len(delivered) / len(rows) if rows else None,
        retried=sum(row.attempt > 1 + lost_attempts[row.request_id] for row in rows),
        seconds_p50=_percentile(reply_seconds, 50),
        seconds_p95=_percentile(reply_seconds, 95),
        ttft_p50=_percentile(first_text_seconds, 50),
        ttft_p95=_percentile(first_text_seconds, 95),
        tokens_per_second=tokens_per_second,
    )


def _writing_ms(timing: streaming.Timing) -> int:
    """If the text came in one burst, it was written during the wait, so the wait counts too."""
    if timing.duration <= streaming.INSTANT_MS:
        return timing.last
    return timing.last - timing.first


def _percentile(values: Sequence[float], percent: int) -> float | None:
    return float(np.percentile(values, percent).round(4)) if values else None


def _finding(cell: Cell, rows: Sequence[Response], failures: Counter[str]) -> Finding:
    delivered = len(rows) - failures.total()
    detail = [say("{k} of {n} requests were delivered.", k=delivered, n=len(rows))]
    if empty := sum(row.blank for row in rows):
        detail.append(say("{k} of those replies were empty.", k=empty))
    if failures:
        kinds = ", ".join(f"{kind} {n}" for kind, n in sorted(failures.items()))
        detail.append(say("Failures by kind: {kinds}.", kinds=kinds))
    # This check compares nothing, so it does not matter how much the official arm answered.
    return replace(cell, too_few_official=False).finding(
        "pass" if delivered else "inconclusive",
        *detail,
        effect=delivered / len(rows) if rows else None,
        n=len(rows),
        evidence=cite([row for row in rows if not row.delivered] or rows),
    )


CHECK = Check(
    concern="compatibility",
    settles=False,
    describes=True,
    probes=probes,
    judge=judge,
    tables=(SPEED, ERRORS),
    advice=Advice(
        claim=say("Behaves as the official API does."),
        severity="medium",
        harm=say("Customers get something other than the official API gives."),
        fix=say("Compare the exchanges below, and remove the difference."),
    ),
)
