"""A round as it is saved once its journal has been read: a table of replies, and all else."""

import json
from pathlib import Path

from relay_assay.collect.journal import Journal, read_json
from relay_assay.collect.plan import Plan
from relay_assay.collect.responses import Collected, read_journal, read_responses, write_responses
from relay_assay.errors import AssayError
from relay_assay.study.study import Study


def save_plan(path: Path, collected: Collected) -> None:
    """Save all of a round except its responses, which go into a Parquet file."""
    saved = {
        "readings": collected.readings,
        "stopped": collected.stopped,
        "jobs": collected.jobs,
        "software": collected.software,
        "plan": collected.plan.model_dump(mode="json"),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(saved))


def load_round(plan: Path, responses: Path | None = None) -> Collected:
    saved = read_json(plan.read_bytes())
    return Collected(
        Plan.model_validate(saved["plan"]),
        read_responses(responses) if responses else [],
        saved["readings"],
        saved["stopped"],
        jobs=saved.get("jobs", {}),
        software=saved.get("software", []),
    )


def parse(study: Study, round: str, responses: Path, plan: Path) -> None:
    journal = Journal(study.journals, round)
    if not journal.checksum():
        raise AssayError(f"round {round} is not sealed; see: assay status {study.name}")
    collected = read_journal(journal)
    save_plan(plan, collected)
    write_responses(responses, collected.responses)
