"""Collecting a round: prepare what it needs, send the requests that are missing, and seal it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from relay_assay.analyse import flow
from relay_assay.analyse.marking import require_scorers
from relay_assay.analyse.registration.registrations import circumstances_of
from relay_assay.campaign.buying import (
    Spend,
    Unfinished,
    buy,
    describe,
    salt_for,
    seal_as_it_stands,
)
from relay_assay.campaign.planning import plan_round
from relay_assay.campaign.preparing import open_rounds, prepare
from relay_assay.campaign.quoting import pending
from relay_assay.campaign.simulation import as_collection_finds_it, discard_outdated_simulation
from relay_assay.campaign.studies import require_libraries
from relay_assay.collect.journal import Journal, journals_in, locked
from relay_assay.collect.keys import read_keys
from relay_assay.collect.state import State
from relay_assay.errors import AssayError
from relay_assay.study.config import Round
from relay_assay.study.study import Study


def _check_before_spending(study: Study, rounds: list[Round], spend: Spend) -> None:
    """Report a missing library or key, or code that does not load, before any stage is paid for."""
    if spend.max_usd is not None:
        require_libraries(study)
        require_scorers(study)
        if study.check_files:
            from relay_assay.analyse.results import declared

            declared()  # loads the checks, and compares the names of their tables
        read_keys(arm.endpoint for _, arm, _ in pending(study, rounds))


def collect_bank(study: Study, spend: Spend, ahead: bool = False) -> None:
    """With `ahead`, prepare for a future round even if no round is open."""
    with locked(study.data):
        discard_outdated_simulation(study)
        rounds = open_rounds(study)
        if ahead and not rounds:
            rounds = [Round(name="another")]
        _check_before_spending(study, rounds, spend)
        prepare(study, rounds, spend)


def collect_round(study: Study, entry: Round, spend: Spend, resend: bool = False) -> str:
    """Returns the checksum of the sealed round."""
    journal = Journal(study.journals, entry.name)
    with locked(study.data):
        discard_outdated_simulation(study)
        if resend and journal.checksum():
            raise AssayError(f"{entry.name} is sealed, so nothing of it can be sent again")
        if not journal.checksum():
            _check_before_spending(study, [entry], spend)
            prepare(study, [entry], spend)
            state = State.of(journal.records())
            plan = plan_round(study, entry, salt_for(study, state), study.checks_of(entry))
            buy(study, journal, state, plan, spend, resend, circumstances_of(study, entry.name))
            _delete_provisional(study)
    return journal.checksum() or ""


@contextmanager
def provisionally(study: Study, round: str) -> Iterator[None]:
    """If the round stays open, write the findings of the relays that have finished."""
    try:
        yield
    except Unfinished as unfinished:
        from relay_assay.campaign import provisional

        _delete_provisional(study)
        try:
            path = provisional.write(study, round)
        except (AssayError, OSError) as error:
            raise AssayError(f"{unfinished}\nThere are no provisional findings: {error}") from None
        if path is None:
            raise
        raise AssayError(
            f"{unfinished}\nThe relays that finished have provisional findings in {path}."
            " These may change when the round is sealed."
        ) from None


def _delete_provisional(study: Study) -> None:
    shutil.rmtree(flow.path(study, flow.PROVISIONAL).parent, ignore_errors=True)


def _journals(study: Study) -> list[Journal]:
    return [
        *(stage for stage in journals_in(study.data / "pilot") if not stage.checksum()),
        *(Journal(study.journals, entry.name) for entry in study.rounds),
    ]


def status(study: Study) -> Iterator[str]:
    for journal in _journals(as_collection_finds_it(study)):
        if journal.checksum():
            yield f"{journal.name}: sealed"
            continue
        state = State.of(journal.records())
        yield f"{journal.name}: {'open' if state.plan else 'not begun'}"
        if state.plan:
            yield from describe(state, state.plan)


def seal(study: Study, name: str) -> None:
    with locked(study.data):
        for journal in _journals(study):
            if journal.name == name:
                seal_as_it_stands(journal)
                return _delete_provisional(study)
    raise AssayError(f"study {study.name} has no round '{name}'")


def collect_and_seal(study: Study, entry: Round, spend: Spend) -> Unfinished | None:
    """Collect a round that nobody will resume, and return what is missing, if anything.

    The round is sealed even if a relay is down, since in monitoring that is a result.
    """
    with locked(study.data):
        # A round that a crash left open would block the analysis. It is sealed and not resumed,
        # because its requests belong to an earlier time.
        for earlier in study.rounds[len(study.config.rounds) :]:
            leftover = Journal(study.journals, earlier.name)
            if leftover.sealed_path.exists():
                continue
            if any(leftover.plans()):
                seal_as_it_stands(leftover)
                _delete_provisional(study)
            else:
                leftover.open_path.unlink()  # nothing is sent before the plan is written
    journal = Journal(study.journals, entry.name)
    try:
        collect_round(study, entry, spend)
    except Unfinished as stopped:
        if not journal.open_path.exists():
            raise  # a pilot stopped, so the round never began
        seal(study, entry.name)
        return stopped
    return None
