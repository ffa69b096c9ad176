"""From a study's results to each relay's standing: the tables that the board and reports show."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from relay_assay import checks
from relay_assay.analyse.arms import ARMS
from relay_assay.analyse.columns import CELL_COLUMNS
from relay_assay.analyse.over_time.timeline import deliveries as all_deliveries
from relay_assay.analyse.standing import (
    explanations,
    outcomes,
    periods,
    ranking,
    service,
    trends,
)
from relay_assay.analyse.standing.costs import TOKEN_MIX, MixRow
from relay_assay.analyse.standing.explanations import EXPLANATIONS
from relay_assay.analyse.standing.history import OFFERS, ROUNDS, History, RelayName
from relay_assay.analyse.standing.loading import read_rounds
from relay_assay.analyse.standing.outcomes import OPEN_FLAGS, OUTCOMES
from relay_assay.analyse.standing.periods import FLAG_COUNTS, PAST_FLAGS
from relay_assay.analyse.standing.ranking import MODEL_STANDINGS, STANDINGS
from relay_assay.analyse.standing.service import FAILURES, OUTAGES, SERVICE
from relay_assay.analyse.standing.trends import DIRECTIONS, TRENDS
from relay_assay.analyse.verdict import CONCERNS, current_answers
from relay_assay.judging.tables import Row, Table, Tables, distinct, where
from relay_assay.study.config import FALSE_ALERT_ROUNDS
from relay_assay.study.notes import Note, read_notes
from relay_assay.study.study import Study, user_table
from relay_assay.study.token_mix import AGENT_MIX, TokenMix

__all__ = [
    "CONCERNS",
    "DIRECTIONS",
    "EXPLANATIONS",
    "FAILURES",
    "MODEL_STANDINGS",
    "OFFERS",
    "OPEN_FLAGS",
    "OUTAGES",
    "OUTCOMES",
    "PAST_FLAGS",
    "ROUNDS",
    "SERVICE",
    "STANDINGS",
    "TOKEN_MIX",
    "TRENDS",
]


class NoteRow(Row):
    """The user's notes, newest first."""

    relay: RelayName
    day: Annotated[str, "The note's date."]
    topic: Annotated[str, "The note's topic."]
    text: Annotated[str, "The note's text."]
    link: Annotated[str, "The address of its source."]


NOTES = Table("notes", NoteRow)
GALLERIES = {name: check.gallery for name, check in checks.registry().items() if check.gallery}
TABLES: tuple[Table[Any], ...] = (
    *(gallery.table for gallery in GALLERIES.values()),
    STANDINGS,
    CONCERNS,
    OUTCOMES,
    OPEN_FLAGS,
    OFFERS,
    SERVICE,
    FAILURES,
    OUTAGES,
    ROUNDS,
    FLAG_COUNTS,
    PAST_FLAGS,
    NOTES,
    MODEL_STANDINGS,
    EXPLANATIONS,
    TRENDS,
    DIRECTIONS,
    TOKEN_MIX,
)


def stand(
    results: Tables,
    notes: Sequence[Note] = (),
    mix: TokenMix = AGENT_MIX,
    false_alert_rounds: int = FALSE_ALERT_ROUNDS,
) -> Tables:
    """The tables of the standing. There are none if no request has been sent yet."""
    history = History(results, mix=mix, false_alert_rounds=false_alert_rounds)
    if history.starts.empty:
        return Tables()
    findings = outcomes.judged_findings(history)
    current = outcomes.outcomes(history, findings)
    flags = outcomes.open_flags(current)
    answers = current_answers(
        [offer.cell for offer in OFFERS.rows(history.offers)],
        [outcome for outcome in current if not outcome.is_expired],
        results,
    )
    deliveries = history.aged(all_deliveries(results))
    with_channel_note = {note.relay for note in notes if note.topic == "channel"}
    evidence = ranking.Evidence(current, answers, deliveries, with_channel_note)
    standings = ranking.standings(history, evidence)
    by_model = list(ranking.model_standings(history, evidence))
    explained = explanations.explanations(results, flags, standings, by_model)
    tables = Tables(
        {
            STANDINGS: STANDINGS.frame(standings),
            MODEL_STANDINGS: MODEL_STANDINGS.frame(by_model),
            OUTCOMES: OUTCOMES.frame(current),
            CONCERNS: CONCERNS.frame(answers),
            OPEN_FLAGS: OPEN_FLAGS.frame(flags),
            EXPLANATIONS: EXPLANATIONS.frame(explained),
            OFFERS: history.offers,
            SERVICE: SERVICE.frame(service.service(history, deliveries)),
            FAILURES: service.failures(history),
            OUTAGES: service.outages(history, deliveries),
            ROUNDS: ROUNDS.frame(history.rounds),
            FLAG_COUNTS: FLAG_COUNTS.frame(periods.flag_counts(history, findings, deliveries)),
            PAST_FLAGS: PAST_FLAGS.frame(periods.past_flags(history, findings)),
            TOKEN_MIX: TOKEN_MIX.frame([MixRow(**mix.model_dump())]),
            NOTES: NOTES.frame(note._asdict() | {"day": str(note.day)} for note in notes),
        }
    )
    tables.update(trends.trends(history, flags))
    for gallery in GALLERIES.values():
        tables[gallery.table] = gallery.select(results).merge(history.offers[CELL_COLUMNS])
    return tables


def rank(study: Study, judged: list[Path], standing: Path, tables: Path) -> None:
    """The workflow's step. It reads each judged round, and writes the other two paths."""
    analysed = read_rounds({file.parent.name: file for file in judged})
    arms = analysed[ARMS]
    if study.config.assumed_prices:
        # Assumed prices serve only to cap the spending, and must not be shown as the relays' own.
        prices = [name for name in ARMS.columns if name.endswith("_price")]
        analysed[ARMS] = ARMS.frame(arms.assign(**dict.fromkeys(prices)))
    relays = [*distinct(where(arms, role="relay")["relay"]), *(row.relay for row in study.relays)]
    notes = read_notes(user_table(study.config_dir, "notes"), relays)
    config = study.config
    ranked = stand(analysed, notes, config.token_mix, config.monitor.false_alert_rounds)
    ranked.save(standing)
    ranked.write(tables)
