"""Loading a researcher's own check from its file.

The check's mistakes become errors that name the file, at the point where they are made. Otherwise
they would surface in a later step, as a traceback through our code.
"""

import json
import math
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import get_args

from relay_assay.collect.plan import Probe
from relay_assay.errors import AssayError
from relay_assay.judging import exhibits
from relay_assay.judging.cells import RoundData
from relay_assay.judging.check import Advice, Check, Severity
from relay_assay.judging.findings import Concern, Finding, Judgement, Status
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.tables import Table, Tables
from relay_assay.messages import Message, say
from relay_assay.spreadsheets.writing import visible
from relay_assay.study.own_code import code_files

# The fields of `Check` that a researcher may set. A bundle can store what these say.
FIELDS = ("concern", "looks_for", "probes", "judge", "tables", "advice", "settles", "describes")


class _Mistake(Exception):
    """The check broke a rule of the interface. The message says which."""


def _require(condition: object, rule: str) -> None:
    if not condition:
        raise _Mistake(rule)


@contextmanager
def _errors_name(path: Path, doing: str, then: str = "") -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        place = f"{path}, line {lines[-1]}" if lines else str(path)
        cause = str(error) if isinstance(error, _Mistake) else f"{type(error).__name__}: {error}"
        raise AssayError(f"{place}: your check {doing}. {visible(cause[:500])}{then}") from None


def load(path: Path) -> Check:
    with _errors_name(path, "did not load"):
        check = _declared(_run(path))

    def probes(context: ProbeContext) -> list[Probe]:
        with _errors_name(path, "could not write its requests"):
            return _probes(check.probes(context))

    def judge(data: RoundData) -> Judgement:
        then = "\nThe replies are stored. Correct the check and run again, which buys nothing."
        with _errors_name(path, f"could not judge round {data.collected.plan.name}", then):
            return _judgement(check.judge(data), check, data)

    return replace(check, probes=probes, judge=judge)


def _run(path: Path) -> object:
    """Run the file, and return its `CHECK`. It can import the modules that are beside it."""
    files = {file.resolve() for file in code_files(path)}
    module = ModuleType(f"own_check_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses and type hints look for it there
    before, wrote_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.append(str(path.parent.resolve()))
    sys.dont_write_bytecode = True
    try:
        exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    finally:
        sys.path.remove(str(path.parent.resolve()))
        sys.dont_write_bytecode = wrote_bytecode
        # Another study may have other modules with the same names.
        for name in set(sys.modules) - before:
            if Path(getattr(sys.modules[name], "__file__", None) or "") in files:
                del sys.modules[name]
    return vars(module).get("CHECK")


def _declared(check: object) -> Check:
    _require(isinstance(check, Check), "The file must end in `CHECK = Check(...)`.")
    assert isinstance(check, Check)
    for name, value in vars(check).items():
        is_unset = name in FIELDS or value is getattr(Check, name)
        _require(is_unset, f"Only a built-in check can set `{name}`.")
    _require(check.concern in get_args(Concern), f"`concern` is one of {get_args(Concern)}.")
    _require(
        isinstance(check.looks_for, str) and check.looks_for.strip(),
        "Say in `looks_for` what it looks for. The paper prints that.",
    )
    _require(
        isinstance(check.tables, tuple | list) and all(isinstance(t, Table) for t in check.tables),
        "`tables` is a list of `Table`.",
    )
    for table in check.tables:
        _require(
            table.name.isidentifier() and table.name.islower(),
            f"The table {table.name!r} becomes a file, so use lower-case letters, digits and '_'.",
        )
    advice = check.advice
    _require(advice.severity in get_args(Severity), f"`severity` is one of {get_args(Severity)}.")
    advice = Advice(
        claim=_message(advice.claim),
        severity=advice.severity,
        harm=_message(advice.harm),
        fix=_message(advice.fix),
        harm_if_negative=_message(advice.harm_if_negative) if advice.harm_if_negative else None,
    )
    looks_for = " ".join(check.looks_for.split()).rstrip(".")
    return replace(check, tables=tuple(check.tables), advice=advice, looks_for=looks_for)


def _probes(given: list[Probe]) -> list[Probe]:
    probes = list(given)
    _require(all(isinstance(probe, Probe) for probe in probes), "Return a list of `Probe`.")
    _require(all(probe.trials >= 1 for probe in probes), "`trials` is at least 1.")
    items = [probe.item for probe in probes]
    _require(len(set(items)) == len(items), "Each probe needs an `item` of its own.")
    return probes


def _judgement(given: Judgement, check: Check, data: RoundData) -> Judgement:
    _require(isinstance(given, Judgement), "Return a `Judgement`.")
    findings = list(map(_finding, given.findings))
    cells = [(finding.relay, finding.target) for finding in findings]
    _require(len(set(cells)) == len(cells), "Give each cell only one finding.")
    _require(
        set(cells) <= {(arm.name, arm.target) for arm in data.collected.plan.arms},
        "Make each finding with `cell.finding(...)`.",
    )
    findings = [finding._replace(exhibits=_first_cited(finding, data)) for finding in findings]
    tables = Tables()
    for table, frame in given.tables.items():
        _require(table in check.tables, f"List the table {table.name} under `tables` of the Check.")
        tables[table] = table.frame(frame)
        json.dumps(tables[table].to_numpy(object, na_value=None).tolist())  # as it will be saved
    return Judgement(findings, tables)


def _first_cited(finding: Finding, data: RoundData) -> list[exhibits.Pair]:
    """A flag's exhibit. It marks nothing, since only the check knows what matters in a reply."""
    title = say("The first request that the check cites.")
    how = say("Send it several times, and compare the replies with what the check found.")
    return [
        exhibits.pair(
            title,
            cell.probes,
            row,
            exhibits.same_request(row, cell.whole.official),
            repeat=exhibits.repeat(how, row),
        )
        for cell in (data.cells() if finding.status == "flag" else ())
        if (cell.arm.name, cell.arm.target) == (finding.relay, finding.target)
        for row in cell.whole.rows
        if row.request_id in finding.evidence[:1]
    ][-1:]


def _finding(given: Finding) -> Finding:
    _require(isinstance(given, Finding), "Make each finding with `cell.finding(...)`.")
    _require(given.status in get_args(Status), f"A status is one of {get_args(Status)}.")
    _require(given.detail, "Give each finding a sentence that says what was found.")
    evidence = list(given.evidence)
    _require(all(isinstance(id, str) for id in evidence), "Give `evidence` as `cite(rows)`.")
    return given._replace(
        detail=list(map(_message, given.detail)),
        effect=_figure(given.effect),
        low=_figure(given.low),
        high=_figure(given.high),
        n=int(given.n),
        evidence=evidence,
    )


def _figure(value: float | None) -> float | None:
    return None if value is None or not math.isfinite(value) else float(value)


def _message(given: Message | str) -> Message:
    """Text with no values is never a template, since it may quote a relay's braces."""
    if isinstance(given, Message) and given.values:
        str(given)  # raises an error if a value is missing
        values = {k: v.item() if hasattr(v, "item") else v for k, v in given.values.items()}
        json.dumps(values)  # as it will be saved
        return Message(given.template, values)
    text = given.template if isinstance(given, Message) else given
    _require(isinstance(text, str), "A finding's sentences are text.")
    return Message(text.replace("{", "{{").replace("}", "}}"), {})
