"""A collected round with all that the checks need, and its division into cells."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple, cast
from urllib.parse import urlsplit

from relay_assay import kinds
from relay_assay.collect.journal import Record
from relay_assay.collect.plan import PREFLIGHT, Arm, Probe
from relay_assay.collect.responses import Collected, Response
from relay_assay.judging.cells.cell import Cell
from relay_assay.judging.cells.side_by_side import is_answered, matched_cells
from relay_assay.judging.cells.target_context import TargetContext
from relay_assay.questions.review import Labels
from relay_assay.study.config import Analysis
from relay_assay.study.forms import form_name
from relay_assay.study.relays import CONTROL, OFFICIAL
from relay_assay.study.typed_balances import TypedBalance
from relay_assay.wire.types import Protocol

# An official arm that answered less than this share of its requests supports no comparison.
MIN_OFFICIAL_SHARE = 0.5


class _Tally(NamedTuple):
    answered: int
    sent: int


@dataclass
class RoundData:
    collected: Collected
    analysis: Analysis = field(default_factory=Analysis)
    labels: Labels = field(default_factory=Labels)
    # The balances that the user entered by hand for this round, by relay.
    typed_balances: Mapping[str, TypedBalance] = field(default_factory=dict)
    # USD for one unit of each currency, by upper-case name.
    currencies: Mapping[str, float] = field(default_factory=dict)
    # What the official models answered while the bank was selected.
    selection_texts: Collection[str] = ()
    # The study's folder under data/, which holds its video files.
    folder: Path = Path()
    # A cache of results that are slow to compute, as JSON, by a digest of their inputs. The
    # variants of an analysis reuse what the main analysis computed.
    memo: dict[str, str] = field(default_factory=dict)

    def cells(self, *workloads: str) -> Iterator[Cell]:
        """Every relay's cells and the control's, with these workloads, or all if none is named."""
        cells = (
            self._cell(arm, workloads)
            for arm in self.collected.plan.arms
            if arm.role != "official"
            and arm.name not in self.analysis.exclude
            and arm.endpoint.kind is kinds.TEXT
        )
        return matched_cells(list(cells)) if self._was_resumed else cells

    def rows(self, arm_key: str, workloads: Sequence[str] = ()) -> list[Response]:
        """One arm's replies in these workloads, or in all if none is named."""
        by_workload = self._rows.get(arm_key, {})
        chosen = workloads or by_workload
        return list(chain.from_iterable(by_workload.get(workload, []) for workload in chosen))

    def rows_by_arm(self, *workloads: str) -> Iterator[list[Response]]:
        """The replies of each arm that has any, the arms of a stored reference included."""
        return filter(None, (self.rows(key, workloads) for key in self._rows))

    def once[T](self, calculate: "Callable[[RoundData], T]") -> T:
        """The result of a calculation that several steps need."""
        if calculate not in self._results:
            self._results[calculate] = calculate(self)
        return cast(T, self._results[calculate])

    def neighbours(self, arm: Arm) -> list[Arm]:
        """The arms that have the same host or the same API key as this one, itself included."""
        return [other for key in _host_and_key(arm) for other in self._arms_by_host_or_key[key]]

    @cached_property
    def contexts(self) -> dict[str, TargetContext]:
        """By target."""
        stored = self.collected.plan.context
        return {target: TargetContext.model_validate(stored[target]) for target in stored}

    @cached_property
    def readings(self) -> Mapping[str | None, list[Record]]:
        """The journal's `balance` records, by account."""
        by_account = defaultdict(list)
        for record in self.collected.readings:
            by_account[record["account"]].append(record)
        return by_account

    def _cell(self, arm: Arm, workloads: Sequence[str]) -> Cell:
        plan, context = self.collected.plan, self.contexts[arm.target]
        protocol = arm.endpoint.protocol
        rows = self.rows(arm.key, workloads)
        official_key = f"{OFFICIAL}/{arm.target}/{protocol}"
        official = self.rows(official_key, workloads)
        has_official = official_key in self._arm_keys

        native = context.translations.get(protocol) if arm.role == "relay" else None
        native_rows = self._native_rows(arm, native, rows, workloads) if native else []
        only_native = native is not None and not has_official
        if only_native:
            official, native_rows = native_rows, []

        return Cell(
            round=plan.name,
            arm=arm,
            context=context,
            rows=rows,
            official=official,
            control=self.rows(f"{CONTROL}/{arm.target}/{protocol}", workloads),
            probes={
                probe.item: probe
                for probe in self._probes[arm.key]
                if not workloads or probe.workload in workloads
            },
            has_official=has_official or only_native,
            family=arm.batch if self.analysis.family == "batch" else "",
            stopped=self.collected.stopped.get(arm.key),
            too_few_official=self._too_few_official(arm, workloads),
            translated=native_rows,
            native_only=only_native,
            needs=self.analysis.needs,
            others=self._peer_rows(arm, workloads) if context.against_peers else [],
        )

    def _peer_rows(self, arm: Arm, workloads: Sequence[str]) -> list[Response]:
        """The replies of one relay of each other seller of the same target."""

        def fitness(other: Arm) -> tuple[bool, bool, int, list[int]]:
            # A tie must not be broken by name or by order, which publishing changes.
            answered = list(filter(is_answered, self.rows(other.key, workloads)))
            counts = sorted(row.input_tokens or 0 for row in answered)
            return bool(answered), other.peers == arm.peers, len(answered), counts

        own = arm.seller
        chosen = (
            max(arms, key=fitness) if arms[1:] else arms[0]
            for seller, arms in self._arms_by_seller[arm.target].items()
            if seller != own
        )
        return [row for other in chosen for row in self.rows(other.key, workloads)]

    def _native_rows(
        self, arm: Arm, native: Protocol, rows: Sequence[Response], workloads: Sequence[str]
    ) -> list[Response]:
        """The official replies to the relay's requests, over the model's native protocol.

        An extra official arm sends those requests. It leaves out the ones that the ordinary
        official arm sends over that protocol anyway, so the replies come from both arms.
        """
        extra_arm = form_name(arm.endpoint.protocol)
        extra = self.rows(f"{extra_arm}/{arm.target}/{native}", workloads)
        missing = {row.request_hash for row in rows} - {row.request_hash for row in extra}
        ordinary = self.rows(f"{OFFICIAL}/{arm.target}/{native}", workloads)
        return extra + [row for row in ordinary if row.request_hash in missing]

    def _too_few_official(self, arm: Arm, workloads: Sequence[str]) -> bool:
        """Whether an official arm answered under half of its requests, or of the relay's number."""
        for official, its_workloads in self._official_arms.get(arm.peers, []):
            shared = [name for name in its_workloads if not workloads or name in workloads]
            if not shared:
                continue
            tally = self._tally(official.key, shared)
            expected = max(tally.sent, 1)
            # The extra arm over the native protocol, and the official arm of a sequential test,
            # are sent far fewer requests than the relay by design. So is any in a workload whose
            # probes are held back.
            if not (official.form or self.contexts[arm.target].waves):
                in_full = [name for name in shared if name not in self._held_workloads]
                expected = max(expected, self._tally(arm.key, in_full).answered)
            if tally.answered < MIN_OFFICIAL_SHARE * expected:
                return True
        return False

    def _tally(self, arm_key: str, workloads: Sequence[str]) -> _Tally:
        tallies = [self._tallies.get((arm_key, name), _Tally(0, 0)) for name in workloads]
        return _Tally(
            answered=sum(tally.answered for tally in tallies),
            sent=sum(tally.sent for tally in tallies),
        )

    # Indexes, which are built once because a round can have hundreds of cells.

    @cached_property
    def _results(self) -> dict[object, object]:
        return {}

    @cached_property
    def _rows(self) -> dict[str, dict[str, list[Response]]]:
        """The replies, by arm and then by workload."""
        rows = list(self.collected.responses)
        for context in self.contexts.values():
            if context.reference:
                rows += context.reference.responses
        by_arm: dict[str, dict[str, list[Response]]] = defaultdict(lambda: defaultdict(list))
        for row in rows:
            by_arm[f"{row.relay}/{row.target}/{row.protocol}"][row.workload].append(row)
        for by_workload in by_arm.values():
            if PREFLIGHT in by_workload:
                by_workload[PREFLIGHT] = _without_early_rejections(by_workload[PREFLIGHT])
        return dict(by_arm)

    @cached_property
    def _probes(self) -> dict[str, list[Probe]]:
        """By arm."""
        plan = self.collected.plan
        return {arm.key: [plan.probes[key] for key in arm.probes] for arm in plan.arms}

    @cached_property
    def _arm_keys(self) -> set[str]:
        """Of the planned arms, and of those in a stored reference."""
        return {arm.key for arm in self.collected.plan.arms} | self._rows.keys()

    @cached_property
    def _held_workloads(self) -> set[str]:
        return {probe.workload for probe in self.collected.plan.probes.values() if probe.hold}

    @cached_property
    def _was_resumed(self) -> bool:
        return len({row.sitting for row in self.collected.responses}) > 1

    @cached_property
    def _arms_by_host_or_key(self) -> Mapping[tuple[str, str | None], list[Arm]]:
        arms = defaultdict(list)
        for arm in self.collected.plan.arms:
            for key in _host_and_key(arm):
                arms[key].append(arm)
        return arms

    @cached_property
    def _arms_by_seller(self) -> Mapping[str, Mapping[str, list[Arm]]]:
        """By target, and then by seller."""
        arms: dict[str, dict[str, list[Arm]]] = defaultdict(lambda: defaultdict(list))
        for arm in self.collected.plan.arms:
            if arm.name not in self.analysis.exclude:
                arms[arm.target][arm.seller].append(arm)
        return arms

    @cached_property
    def _official_arms(self) -> dict[tuple[str, Protocol], list[tuple[Arm, set[str]]]]:
        """Each live official arm with its workloads, by the target and protocol that it serves."""
        plan = self.collected.plan
        arms = defaultdict(list)
        for arm in plan.arms:
            if arm.role == "official":
                workloads = {plan.probes[key].workload for key in arm.probes}
                arms[arm.peers].append((arm, workloads))
        return dict(arms)

    @cached_property
    def _tallies(self) -> dict[tuple[str, str], _Tally]:
        """By arm and workload."""
        return {
            (arm_key, workload): _Tally(answered=sum(map(is_answered, rows)), sent=len(rows))
            for arm_key, by_workload in self._rows.items()
            for workload, rows in by_workload.items()
        }


def _without_early_rejections(preflights: list[Response]) -> list[Response]:
    """A preflight that was rejected before the last run may show only the user's own typo."""
    last_run = max(row.sitting for row in preflights)
    return [row for row in preflights if row.maybe_billed or row.sitting == last_run]


def _host_and_key(arm: Arm) -> list[tuple[str, str | None]]:
    found = [("host", urlsplit(arm.endpoint.base_url).hostname)]
    if arm.endpoint.key_env:
        found.append(("key", arm.endpoint.key_env))
    return found
