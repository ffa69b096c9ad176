"""Every round that a study is known to have had, and what each was collected under.

Each run of the collector writes a `Circumstances` into its journal. That lists the earlier rounds,
so a round whose journal was deleted is still known from the rounds after it.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from relay_assay.analyse.registration.snapshot import (
    OTHERS_UNKNOWN,
    UNKNOWN,
    Snapshot,
    inferred_from,
    private,
    round_entry,
)
from relay_assay.collect.journal import Journal, journals_in, write_durably
from relay_assay.collect.state import Fate, State
from relay_assay.errors import AssayError
from relay_assay.study.config import Round
from relay_assay.study.study import Study
from relay_assay.wire.types import Frozen

# So that the journals of a long series do not keep growing, each lists only this many of the
# earlier rounds, and gives the relays of only the latest few.
MOST_LISTED = 100
MOST_WITH_RELAYS = 5
# Raise it when `PastRound` changes.
_CACHE_VERSION = 1


class Delivery(Frozen):
    planned: int
    unanswered: int


class RoundFacts(Frozen):
    """What is disclosed of a round that is left out. None means unknown."""

    name: str
    # None also for a round that was never sealed.
    checksum: str | None = None
    started: str | None = None
    ended: str | None = None
    simulated: bool = False
    relays: dict[str, Delivery] | None = None

    def is_earlier_state_of(self, other: "RoundFacts") -> bool:
        if self.checksum:
            return self.checksum == other.checksum
        return self.name == other.name and self.started in (None, other.started)


class Circumstances(Frozen):
    """What a run of the collector or a registration records of its study."""

    snapshot: Snapshot
    earlier: list[RoundFacts]
    # The hashes of the registrations until then.
    registrations: list[str]


class PastRound(Frozen):
    facts: RoundFacts
    # One for each run of the collector that found something changed.
    runs: list[Circumstances] = []
    has_journal: bool = False


def _deliveries(state: State) -> dict[str, Delivery]:
    assert state.plan
    totals: dict[str, tuple[int, int]] = {}
    for arm in (arm for arm in state.plan.arms if arm.role == "relay"):
        counts = state.count(state.plan, arm)
        never_served = counts[None] + counts[Fate.UNSERVED]
        # A chain that ended early has requests which were rightly never sent.
        if counts[Fate.ENOUGH]:
            never_served = sum(map(len, state.missing(state.plan, arm)))
        planned, unanswered = totals.get(arm.name, (0, 0))
        failed = never_served + counts[Fate.UNKNOWN]
        totals[arm.name] = planned + counts.total(), unanswered + failed
    return {
        private("relay", name): Delivery(planned=planned, unanswered=unanswered)
        for name, (planned, unanswered) in totals.items()
    }


def _read(journal: Journal) -> PastRound | None:
    """None if the round never began."""
    state, times, runs = State(), [], []
    for record in journal.records():
        state.note(record)
        if record["type"] in ("start", "sent"):
            times.append(record["at"])
        if record["type"] == "start" and state.plan:
            if "under" in record:
                run = Circumstances.model_validate(record["under"])
            else:
                inferred = inferred_from(state.plan)
                run = Circumstances(snapshot=inferred, earlier=[], registrations=[])
            if run not in runs:
                runs.append(run)
    if not (state.plan and times):
        return None
    facts = RoundFacts(
        name=journal.name,
        checksum=journal.checksum(),
        started=times[0],
        ended=times[-1],
        simulated=all(arm.endpoint.simulated for arm in state.plan.arms),
        relays=_deliveries(state),
    )
    return PastRound(facts=facts, runs=runs, has_journal=True)


def cache_path(study: Study, round: str, checksum: str | None) -> Path:
    return study.root / ".snakemake" / "assay-rounds" / f"{_CACHE_VERSION}-{round}-{checksum}"


def _past_round(study: Study, journal: Journal) -> PastRound | None:
    """A journal is slow to read, and a sealed one never changes, so each is read once."""
    listed = None
    with suppress(OSError, ValueError):
        listed = bytes.fromhex(journal.checksum_path.read_text("ascii")[:64]).hex() or None
    cache = cache_path(study, journal.name, listed)
    if journal.sealed_path.exists():
        with suppress(OSError, ValueError):
            return PastRound.model_validate_json(cache.read_bytes())
    try:
        past = _read(journal)
    except AssayError:
        # What is left of it still shows that it existed. If the study uses it, `parse` objects.
        return PastRound(facts=RoundFacts(name=journal.name, checksum=listed))
    if past and past.facts.checksum:
        with suppress(OSError):
            write_durably(cache, past.model_dump_json().encode())
    return past


def _as_listed(run: Circumstances, entry: Round) -> Circumstances:
    """An old journal cannot show whether it ran only some checks or relays. Its entry can."""
    if run.snapshot.complete:
        return run
    settings, listed = dict(run.snapshot.settings), round_entry(entry)
    if entry.checks:
        listed["checks"], settings["checks"] = settings["checks"], UNKNOWN
    if entry.relays:
        listed["relays"] = sorted(settings["relays"])
        settings["relays"] = OTHERS_UNKNOWN | settings["relays"]
    snapshot = Snapshot(settings=settings, rounds=[listed], complete=False)
    return run.model_copy(update={"snapshot": snapshot})


def past_rounds(study: Study, registered: Iterable[RoundFacts] = ()) -> list[PastRound]:
    """In order of time. `registered` are the rounds that the registrations list."""
    entries = {entry.name: entry for entry in study.rounds}
    rounds, unreadable = [], []
    for journal in journals_in(study.journals):
        past = _past_round(study, journal)
        if past and past.has_journal:
            entry = entries.get(journal.name, Round(name="unlisted"))
            runs = [_as_listed(run, entry) for run in past.runs]
            rounds.append(past.model_copy(update={"runs": runs}))
        elif past:
            unreadable.append(past.facts)
    witnessed = [facts for past in rounds for run in past.runs for facts in run.earlier]
    # A simulated round is collected anew when the config changes, but a registration stays.
    witnessed += [facts for facts in registered if not (facts.simulated and facts.name in entries)]
    # Of several accounts of one round, the fullest is kept.
    witnessed.sort(key=lambda facts: (not facts.checksum, facts.relays is None))
    checksums = {past.facts.checksum for past in rounds} - {None}
    for facts in (facts for facts in (*witnessed, *unreadable) if facts.checksum not in checksums):
        if not any(facts.is_earlier_state_of(past.facts) for past in rounds):
            rounds.append(PastRound(facts=facts))
    return sorted(rounds, key=lambda past: (past.facts.started or "~", past.facts.name))


def to_list(rounds: Sequence[PastRound]) -> list[RoundFacts]:
    """The rounds as a later round lists them."""
    facts = [past.facts for past in rounds[-MOST_LISTED:]]
    older = (round.model_copy(update={"relays": None}) for round in facts[:-MOST_WITH_RELAYS])
    return [*older, *facts[-MOST_WITH_RELAYS:]]
