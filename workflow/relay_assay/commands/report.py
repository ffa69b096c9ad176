"""The command that writes a relay's two reports."""

import argparse
import sys

from relay_assay import checks
from relay_assay.commands.options import Commands, study_command, study_of


def register(commands: Commands) -> None:
    parser = study_command(
        commands, "report", report, "Write a vendor's report and a buyer's card."
    )
    parser.add_argument("relay", nargs="?", help="by default, every relay")
    parser.add_argument("--lang", choices=["en", "zh"], default="en")
    parser.add_argument(
        "--omit",
        action="append",
        default=[],
        choices=checks.NAMES,
        metavar="CHECK",
        help="leave this check out of the vendor's report; may be repeated",
    )


def report(args: argparse.Namespace) -> None:
    from relay_assay.present.quarto import MISSING, has_quarto
    from relay_assay.present.reports.writing import write_reports

    written = write_reports(study_of(args), args.lang, args.relay, args.omit)
    print(*(f"Wrote {path}" for path in written.files), sep="\n")
    if not has_quarto():
        print(MISSING, file=sys.stderr)
    written.check()
