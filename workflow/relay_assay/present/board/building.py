"""Writing the board. Its size grows with the relays and checks, but hardly with the rounds."""

import base64
import hashlib
import shlex
from pathlib import Path

from markupsafe import Markup

from relay_assay import checks
from relay_assay.analyse import flow, verdict
from relay_assay.analyse.standing import (
    CONCERNS,
    MODEL_STANDINGS,
    NOTES,
    OFFERS,
    OUTCOMES,
    TABLES,
    costs,
)
from relay_assay.judging.tables import Row
from relay_assay.present import wording
from relay_assay.present.board import plots
from relay_assay.present.board.panels import Panels
from relay_assay.present.language import Language
from relay_assay.present.market import Market
from relay_assay.present.pages import page
from relay_assay.study.relays import CONTROL
from relay_assay.study.study import Study

SYMBOLS = {"pass": "✓", "flag": "✕", "inconclusive": "?", "skipped": "–"}
SCRIPT = Path(__file__).with_name("board.js")
_TABLES_BY_NAME = {table.name: table for table in TABLES}


def renew_board(study: Study) -> Path:
    """Outside the workflow: judge the rounds that are new, and write the board."""
    flow.renew(study, "standing")
    return write_boards(study)


def write_boards(study: Study, language: Language = "en") -> Path:
    """The English board, and the Chinese one if it has ever been asked for. Returns the last."""
    boards: dict[Language, Path] = {"en": study.results / "board.html"}
    chinese = study.results / "board.zh.html"
    if language == "zh" or chinese.exists():
        boards["zh"] = chinese
    for written_in, board in boards.items():
        write_board(study, flow.path(study, flow.STANDING), board, written_in)
    return board


def write_board(study: Study, standing: Path, board: Path, language: Language = "en") -> None:
    market = Market.read(study, standing)
    relays = [row.relay for row in market.ranked]
    arms = [*relays, CONTROL] if market.rows(OFFERS, CONTROL) else relays
    checks_run = set(market.tables[OUTCOMES]["check"])
    offers = [offer for relay in relays for offer in market.rows(OFFERS, relay)]
    # The official prices that are shown come from the newest round that has the target.
    offers.sort(key=lambda offer: market.rounds[offer.round].started)
    targets = {offer.target: offer for offer in offers}
    script = SCRIPT.read_text("utf-8")

    def rows(table: str, relay: str, **equal: object) -> list[Row]:
        return market.rows(_TABLES_BY_NAME[table], relay, **equal)

    html = page(
        "board/board.html",
        language,
        title=study.config.title,
        banner=wording.SIMULATED if market.simulated else "",
        study=study.name,
        show=lambda words: shlex.join(["assay", "show", study.name, *words]),
        rounds=market.rounds,
        ranked=market.ranked,
        arms=arms,
        rows=rows,
        panels=Panels(market, arms),
        notes=[note for relay in relays for note in market.rows(NOTES, relay)],
        checks={name: check for name, check in checks.registry().items() if name in checks_run},
        targets=targets,
        models={target: market.tables.rows(MODEL_STANDINGS, target=target) for target in targets},
        true_cost=wording.true_cost(market.token_mix),
        unseen=verdict.unseen_by_passes(
            row for relay in relays for row in market.rows(CONCERNS, relay)
        ),
        # The page's content security policy allows only the script with this hash.
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        symbols=SYMBOLS,
        wording=wording,
        plots=plots,
        low_index=costs.LOW_INDEX,
        worst_answer=verdict.worst_answer,
    )
    board.write_bytes(html)
