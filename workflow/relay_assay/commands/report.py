"""`assay report`: writes a relay's report for its vendor, and its card for buyers."""

import argparse
import sys
from typing import TYPE_CHECKING

from relay_assay import checks
from relay_assay.commands.options import Commands, add_study_command, open_named_study
from relay_assay.errors import AssayError

if TYPE_CHECKING:
    pass


def register(commands: Commands) -> None:
    parser = add_study_command(
        commands, "report", report, "Write a vendor's report and a buyer's card."
    )
    parser.add_argument("relay", nargs="?", help="by default, every relay")
    parser.add_argument("--lang", choices=["en", "zh"], default="en")
    parser.add_argument(
        "--omit",
        action="append",
        default=[],
        metavar="CHECK",
        help="leave this check out of the vendor's report; may be repeated",
    )
    parser.add_argument(
        "--include-envelope",
        action="store_true",
        help="show the vendor your envelope, in the commands that need it",
    )


def report(args: argparse.Namespace) -> None:
    from relay_assay.analyse import flow
    from relay_assay.collect.journal import Journal
    from relay_assay.present.quarto import MISSING, has_quarto
    from relay_assay.present.reports.writing import write_reports

    study = open_named_study(args)
    if unknown := set(args.omit) - set(checks.every()):
        raise AssayError(f"--omit: '{min(unknown)}' is not one of {', '.join(checks.every())}")
    if not study.rounds:
        raise AssayError(f"study {study.name} has no round yet")
    for entry in study.rounds:
        if not Journal(study.journals, entry.name).sealed_path.exists():
            raise AssayError(
                f"round {entry.name} of {study.name} has not been analysed, as it is not sealed;"
                f" see: assay status {study.name}"
            )
    flow.renew(study)
    written = write_reports(
        study,
        flow.path(study, flow.STANDING),
        args.lang,
        args.relay,
        args.omit,
        args.include_envelope,
    )
    print(*(f"Wrote {path}" for path in written.files), sep="\n")
    if not has_quarto():
        print(MISSING, file=sys.stderr)
    written.check()
