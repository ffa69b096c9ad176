"""How long the board of a long-monitored study takes: python benchmarks/board.py [--rounds 120]

One round of the lab's 20 relays is collected and judged. Copies of it, six hours apart, stand for
the earlier rounds. With --keep, a second run in the same folder collects nothing. Each time is that
of a new process, from the sealed journal on.
"""

import argparse
import gzip
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import yaml

from relay_assay.analyse import flow
from relay_assay.analyse.registration import history
from relay_assay.campaign.buying import Spend
from relay_assay.campaign.collecting import collect_round
from relay_assay.campaign.studies import open_study
from relay_assay.collect.journal import Journal
from relay_assay.study.config import Round
from relay_assay.study.study import HOME, TIMESTAMP, Study

REAL, EXTRA = "20261230T060000Z", "20261230T120000Z"
# So many rounds are judged again, and stand for all.
TIMED = 10
TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+\+00:00")
START = """
from relay_assay.cli import tune_process; tune_process()
from pathlib import Path
from relay_assay.analyse import flow
from relay_assay.campaign.studies import open_study
study = open_study(Path(), "lab")
"""
# What `assay round` does once it has sealed the round.
TO_BOARD = f"{START}from relay_assay.present.board.building import renew_board; renew_board(study)"
AGAIN = f"""{START}
import time
spent = dict(parse=0.0, judge=0.0)
for number in range(1 + {TIMED}):
    for step in spent:
        start = time.process_time()
        flow.take(study, step, "{REAL}")
        if number:  # the libraries are imported once, however many rounds there are
            spent[step] += (time.process_time() - start) / {TIMED}
print(*spent.values())
"""


def timed(label: str, root: Path, *arguments: str | Path) -> str:
    before, start = os.times(), time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], cwd=root, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    if label:
        print(f"{label:42} {time.perf_counter() - start:6.1f} s, {cpu:6.1f} s of CPU", flush=True)
    return done.stdout


def with_one_round(root: Path, checks: list[str] | None) -> Study:
    if not (root / "config").exists():
        shutil.copytree(HOME / "config" / "lab", root / "config" / "lab")
        (root / "config" / "config.yaml").write_text("studies: [lab]\n")
        path = root / "config" / "lab" / "study.yaml"
        config = yaml.safe_load(path.read_bytes())
        changes = {"rounds": [], "checks": checks or config["checks"]}
        path.write_text(yaml.safe_dump(config | changes))
    study = open_study(root, "lab")
    for copy in study.journals.glob("*Z.*"):
        if not copy.name.startswith(REAL):
            copy.unlink()
    shutil.rmtree(study.results, ignore_errors=True)
    if not Journal(study.journals, REAL).checksum():
        collect_round(study, Round(name=REAL), Spend())
    flow.renew(study, "judge")
    return study


def add_copies(study: Study, count: int) -> None:
    """Each has all the files that a round which was judged in its day has left."""
    real, rounds = Journal(study.journals, REAL), study.results / "rounds"
    (past,) = history.past_rounds(study)
    text = flow.path(study, flow.JUDGED, REAL).read_text()
    earlier: list[history.PastRound] = []
    for number in range(count, 0, -1):
        started = datetime.strptime(f"{REAL}+0000", f"{TIMESTAMP}%z") - timedelta(hours=6 * number)
        copy = Journal(study.journals, started.strftime(TIMESTAMP))
        copy.sealed_path.hardlink_to(real.sealed_path)
        copy.checksum_path.hardlink_to(real.checksum_path)
        shutil.copytree(rounds / REAL, rounds / copy.name, copy_function=os.link)
        path = flow.path(study, flow.JUDGED, copy.name)
        path.unlink()
        path.write_text(TIME.sub(started.isoformat(), text.replace(REAL, copy.name)))
        for step in ("parse", "judge"):
            stamp = flow._stamp(study, step, copy.name, ())
            flow._stamp_path(study, step, copy.name).write_text(stamp)
        facts = past.facts.model_copy(update={"name": copy.name, "started": started.isoformat()})
        runs = [run.model_copy(update={"earlier": history.to_list(earlier)}) for run in past.runs]
        earlier.append(past.model_copy(update={"facts": facts, "runs": runs}))
        history.cache_path(study, copy.name, facts.checksum).write_text(
            earlier[-1].model_dump_json()
        )


def add_journal(study: Study) -> None:
    journal = Journal(study.journals, EXTRA)
    content = gzip.decompress(Journal(study.journals, REAL).sealed_path.read_bytes())
    journal.open_path.write_bytes(content.replace(REAL.encode(), EXTRA.encode()))
    journal.seal()


def measure(root: Path, rounds: int, checks: list[str] | None) -> None:
    study = with_one_round(root, checks)
    parse, judge = (float(s) * rounds / 60 for s in timed("", root, "-c", AGAIN).split())
    print(f"{f'judge {rounds} rounds again':42} {judge:6.1f} min of CPU")
    print(f"{'the same, from their journals':42} {parse + judge:6.1f} min of CPU")
    add_copies(study, rounds - 1)
    timed(f"the board of {rounds} judged rounds", root, "-c", TO_BOARD)
    add_journal(study)
    timed("one more round, to the board", root, "-c", TO_BOARD)
    print(f"{'the page':42} {(study.results / 'board.html').stat().st_size / 1e6:6.2f} MB")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    print(f"{'peak memory':42} {peak:6.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=120)
    parser.add_argument("--checks", nargs="+", help="by default, all of the lab study's")
    parser.add_argument("--keep", type=Path, help="a folder to work in, which is not removed")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure((args.keep or Path(scratch)).absolute(), args.rounds, args.checks)
