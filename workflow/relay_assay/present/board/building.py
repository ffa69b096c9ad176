"""Writing the board. Its size grows with the relays and checks, but hardly with the rounds."""

import base64
import hashlib
import shlex
from pathlib import Path

from markupsafe import Markup

from relay_assay import checks
from relay_assay.analyse import flow
from relay_assay.analyse.standing import (
    CONCERNS,
    MODEL_STANDINGS,
    NOTES,
    OFFERS,
    OPEN_FLAGS,
    OUTCOMES,
    TABLES,
    costs,
)
from relay_assay.analyse.standing.outcomes import OutcomeRow
from relay_assay.analyse.verdict import unseen_by_passes
from relay_assay.judging.tables import Row
from relay_assay.present import exchanges, wording
from relay_assay.present.board.plots import MEASURES, plot
from relay_assay.present.curl import readable
from relay_assay.present.language import phrases, sentences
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
    board = study.results / "board.html"
    write_board(study, flow.path(study, flow.STANDING), board)
    return board


def write_board(study: Study, standing: Path, board: Path) -> None:
    market = Market.read(study, standing)
    relays = [row.relay for row in market.ranked]
    arms = [*relays, CONTROL] if market.rows(OFFERS, CONTROL) else relays
    checks_run = {row.check for row in market.tables.rows(OUTCOMES)}
    offers = [offer for relay in relays for offer in market.rows(OFFERS, relay)]
    # The official prices that are shown come from the newest round that has the target.
    offers.sort(key=lambda offer: market.rounds[offer.round].started)
    journals = exchanges.cited_exchanges(study, market.tables.rows(OPEN_FLAGS))
    script = SCRIPT.read_text("utf-8")

    def rows(table: str, relay: str, **equal: object) -> list[Row]:
        return market.rows(_TABLES_BY_NAME[table], relay, **equal)

    def exchange(flag: OutcomeRow) -> exchanges.Pair | None:
        return journals[flag.round].pair(flag.relay, flag.evidence)

    html = page(
        "board/board.html",
        language="en",
        title=study.config.title,
        banner=wording.SIMULATED if market.simulated else "",
        rounds=market.rounds,
        ranked=market.ranked,
        arms=arms,
        rows=rows,
        notes=[note for relay in relays for note in market.rows(NOTES, relay)],
        checks={name: check for name, check in checks.registry().items() if name in checks_run},
        targets={offer.target: offer for offer in offers},
        models=market.tables.rows(MODEL_STANDINGS),
        exchange=exchange,
        exchanges=exchanges,
        readable=readable,
        show=f"assay show {shlex.quote(study.name)}",
        measures=MEASURES,
        plot=plot,
        # The page's content security policy allows only the script with this hash.
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        symbols=SYMBOLS,
        wording=wording,
        costs=costs,
        true_cost=wording.true_cost(market.token_mix),
        unseen=unseen_by_passes(row for relay in relays for row in market.rows(CONCERNS, relay)),
        listed=lambda messages: phrases(messages, "en"),
        english=lambda messages: sentences(messages, "en"),
    )
    board.write_bytes(html)
