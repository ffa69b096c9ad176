"""`assay show`: prints the evidence of a relay's flags, or of those that cite a request."""

import argparse

from relay_assay.commands.options import Commands, add_study_command, open_named_study


def register(commands: Commands) -> None:
    summary = "Show the evidence of a finding, and the commands that repeat it."
    parser = add_study_command(commands, "show", show, summary)
    parser.add_argument(
        "id", help="a relay's name, or a request id as findings, the board and the reports cite it"
    )
    parser.add_argument("--check", help="show only this check's findings")
    parser.add_argument("--round", help="with a relay's name; by default, its newest round")
    parser.add_argument("--curl", action="store_true", help="print only the curl commands")
    parser.add_argument(
        "--official", action="store_true", help="address the commands to the official API"
    )
    parser.add_argument("--full", action="store_true", help="cut nothing from long raw replies")
    parser.add_argument("--lang", choices=["en", "zh"], default="en")


def show(args: argparse.Namespace) -> None:
    from relay_assay.present.showing import Asked, script
    from relay_assay.quick.screen import inert

    asked = Asked(args.id, args.check, args.round, args.curl, args.official, args.full, args.lang)
    print(*map(inert, script(open_named_study(args), asked)), sep="\n")
