"""What can be said of dilution once all rounds and checks are judged.

That is the running product of each relay's e-values, and what may have caused each flag.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from relay_assay.checks.dilution.tables import DILUTION, PEER_EVIDENCE, SUMMED, Cause, DilutionRow
from relay_assay.judging import peers
from relay_assay.judging.findings import FINDINGS, FindingRow, Status, amended
from relay_assay.judging.tables import Tables, where
from relay_assay.messages import Message, say
from relay_assay.stats.sequential import MAX_LOG


def products(cells: pd.DataFrame) -> pd.DataFrame:
    """The running product of each relay's e-values, which may be looked at after every round."""
    keys = [cells["relay"], cells["target"]]
    logs = np.log(cells["e_value"].clip(1e-300)).groupby(keys).cumsum()
    crossed = logs.groupby(keys).cummax() >= np.log(cells["e_threshold"])
    return SUMMED.frame(cells.assign(e_product=np.exp(logs.clip(upper=MAX_LOG)), crossed=crossed))


def likely_cause(flag: DilutionRow, accuracy: Status | None) -> tuple[Cause, Message]:
    """Is the flag caused by another model, or by a hidden prompt around the right one?

    A hidden prompt moves a model's favourite answers easily, and its accuracy less often. So the
    accuracy check helps to tell the two apart, and the token count can show the prompt itself.
    """
    if accuracy == "flag":
        return "model", say(
            "Its accuracy differs too. This fits another model, though a hidden prompt or another"
            " effort can also change accuracy."
        )
    if accuracy != "pass":
        return "unknown", say(
            "These replies cannot tell another model from a hidden prompt; the accuracy check may."
        )
    if flag.token_surplus:
        return "wrapper", say(
            "It adds input tokens, and no difference in accuracy was found: this fits a hidden"
            " prompt. A small substituted share could still hide behind one."
        )
    return "unknown", say(
        "It adds no input tokens, and no difference in accuracy was found: a small share, a close"
        " sibling or a prompt that is not billed would each fit."
    )


def across(tables: Tables) -> Tables:
    found = peers.across(tables)
    against_official = products(tables[DILUTION])
    found[SUMMED] = pd.concat(
        [against_official, products(tables[PEER_EVIDENCE])], ignore_index=True
    )

    together = say("The rounds so far, taken together, do show a difference.")
    notes = {row.cell: together for row in SUMMED.rows(where(against_official, crossed=True))}
    accuracy = {row.cell: row.status for row in tables.rows(FINDINGS, check="accuracy")}
    cells = []
    for row in tables.rows(DILUTION):
        if row.status == "flag":
            cause, notes[row.cell] = likely_cause(row, accuracy.get(row.cell))
            row = replace(row, fits=cause)
        cells.append(row)

    def with_note(finding: FindingRow) -> FindingRow:
        if not (note := notes.get(finding.cell)):
            return finding
        return replace(finding, detail=[*finding.detail, note], brief=[*finding.brief, note])

    found[FINDINGS] = amended(tables[FINDINGS], "dilution", with_note)
    found[DILUTION] = DILUTION.frame(cells)
    return found
