# What all rules share: the studies, the spending cap, and the command that runs a step.

import argparse
import atexit
import functools
import logging
import os
import secrets
import shlex
import shutil
import sys
from pathlib import Path

WORKFLOW = Path(workflow.current_basedir.get_path_or_uri(secret_free=True)).resolve().parent
if (WORKFLOW / "relay_assay").is_dir():
    sys.path.insert(0, str(WORKFLOW))

import relay_assay
from relay_assay import warm
from relay_assay.commands.options import dollars
from relay_assay.errors import AssayError
from relay_assay.campaign import edits, studies
from relay_assay.analyse import flow
from relay_assay.study.study import HOME, study_names

PACKAGE = Path(relay_assay.__file__).parent
RUN = secrets.token_hex(8)
MESSAGES = Path(".snakemake", "assay-messages", RUN)
MESSAGES.parent.mkdir(parents=True, exist_ok=True)

# For `make`. Snakemake's --quiet would hide errors too, and leave them out of its log file.
if os.environ.pop("ASSAY_BRIEF", None):
    for handler in logger.handlers:
        if not isinstance(handler, logging.FileHandler):
            handler.setLevel(logging.WARNING)


def stop(message):
    """Exit with only this message. Snakemake would add a traceback to an exception."""
    print(message, file=sys.stderr, flush=True)
    os._exit(1)


def cached_or_stop(function):
    @functools.cache
    def checked(name):
        try:
            return function(name)
        except (AssayError, OSError) as error:
            stop(error)

    return checked


study = cached_or_stop(lambda name: studies.open_study(Path(), name))
stale_rounds = cached_or_stop(lambda name: studies.stale_rounds(study(name)))


def spending_options():
    if unknown := set(config) - {"max_usd"}:
        stop(f"--config takes only max_usd, not {min(unknown)}")
    if "max_usd" not in config:
        return f"--run {RUN}"
    # A config file or a profile would put it into `config` too.
    if workflow.is_main_process and not any("max_usd=" in word for word in sys.argv):
        stop("max_usd is given on the command line (--config max_usd=20), never in a file")
    try:
        return f"--cap {dollars(str(config['max_usd']))} --run {RUN}"
    except argparse.ArgumentTypeError as error:
        stop(f"max_usd: {error}")


try:
    STUDIES = [study(name).name for name in study_names(Path())]
except AssayError as error:
    stop(error)

# Printed at exit, so that it comes last on the screen, even if the run has nothing to do.
if workflow.is_main_process:
    for notice in map(cached_or_stop(lambda name: edits.notice(study(name))), STUDIES):
        if notice:
            atexit.register(print, f"\n{notice}", file=sys.stderr)


def print_unmarked():
    """What the scorers failed to mark. Snakemake's own output would bury it."""
    for rounds in (
        study(name).results / "rounds" for name in STUDIES if study(name).config.scorers
    ):
        for file in sorted(rounds.rglob(flow.UNMARKED)):
            print(f"\n{file.read_text(encoding='utf-8')}", file=sys.stderr)


# Neither of these is a rule's `params`, so a new cap or a new run makes nothing out of date.
SPEND = spending_options()
STEP_COMMAND = [
    *("env", f"PYTHONPATH={PACKAGE.parent}", "OPENBLAS_NUM_THREADS=1"),
    *(sys.executable, "-P", "-m", "relay_assay.steps"),
]
# With `exec`, a step is Snakemake's own child, and so can tell when Snakemake has been killed.
STEP = shlex.join(["exec", *STEP_COMMAND, str(os.getpid()), str(MESSAGES)])


def alarm(study_name, name, is_set):
    """An input file that is new if its job must run for a reason that Snakemake cannot see."""
    # Snakemake lists a folder only once, and would miss a file that is added to it later.
    file = Path(".snakemake", "assay-alarm-files", study_name, name, "alarm")
    if workflow.is_main_process:
        file.parent.mkdir(parents=True, exist_ok=True)
        if is_set or not file.exists():
            file.write_text(RUN)
        if not is_set:
            os.utime(file, (0, 0))
    return file


# One input that stands for the package's modules and data, which Snakemake does not watch.
CODE = Path(".snakemake", "assay-code", "all")
if workflow.is_main_process:
    code_digest = flow.code_digest(("home", "template", "quick"))
    if not (CODE.exists() and CODE.read_text() == code_digest):
        CODE.parent.mkdir(parents=True, exist_ok=True)
        CODE.write_text(code_digest)


def each_round(pattern):
    return lambda w: [flow.path(study(w.study), pattern, r.name) for r in study(w.study).rounds]


def user_files(*patterns):
    """Labels, typed balances and the like. People write them, so they are never outputs."""
    return lambda w: sorted(f for p in patterns for f in Path().glob(p.format(study=w.study)))


def all_settings(wildcards):
    return study(wildcards.study).config.model_dump_json()


def default_targets(wildcards):
    files = ["findings.csv", "power.csv", "figures", "board.html"]
    if shutil.which("quarto"):
        files += ["paper.html", "paper.pdf"]
    return [f"results/{name}/{file}" for name in STUDIES for file in files]


wildcard_constraints:
    study="[^/]+",
    round="[^/]+",
    variant="[^/]+",


onstart:
    warm.start([*STEP_COMMAND, "warm"])


onsuccess:
    atexit.register(print_unmarked)
    if not shutil.which("quarto"):
        from relay_assay.present.quarto import MISSING

        print(MISSING, file=sys.stderr)


onerror:
    if MESSAGES.exists():
        print(f"\n{MESSAGES.read_text(encoding='utf-8').strip()}\n", file=sys.stderr)
