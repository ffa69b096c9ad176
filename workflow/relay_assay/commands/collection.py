"""The commands for collecting: quote, bank, collect, status, seal, reference and lab."""

import argparse
import shlex
import signal
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from relay_assay.commands.options import (
    Commands,
    add_command,
    add_directory,
    add_max_usd,
    add_study_command,
    dollars,
    open_named_study,
)
from relay_assay.errors import AssayError

if TYPE_CHECKING:
    from relay_assay.study.config import Round
    from relay_assay.study.study import Study

HOW_TO_GIVE_CAP = "--max-usd DOLLARS"


def register(commands: Commands) -> None:
    parser = add_study_command(commands, "quote", quote, "Show what a study has yet to buy.")
    parser.add_argument("--share", type=float, default=0.1, help="the share to state power for")

    parser = add_study_command(commands, "bank", bank, "Freeze the questions, and buy no round.")
    add_max_usd(parser)

    parser = add_study_command(
        commands, "collect", collect, "Collect one round, without Snakemake."
    )
    parser.add_argument("round")
    add_max_usd(parser)
    parser.add_argument(
        "--resend", action="store_true", help="also send again what may have been billed unanswered"
    )

    add_study_command(commands, "status", status, "Show what is sealed, and what is missing.")
    parser = add_study_command(commands, "seal", seal, "Seal an open round as it stands.")
    parser.add_argument("round")

    parser = add_study_command(
        commands, "reference", reference, "Export an official arm to a file."
    )
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--target", help="needed if the study has several")
    parser.add_argument("--round", help="by default, the last")
    parser.add_argument(
        "--max-usd", type=dollars, help="the most to spend on replies that the model's test lacks"
    )

    parser = add_command(commands, "lab", lab, "Serve a study's simulated market on loopback.")
    parser.add_argument("study", nargs="?", default="lab")
    add_directory(parser)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--round", default="r1", help="the round whose faults are planted")


def _rounds_to_quote(study: "Study") -> "list[Round]":
    """The open rounds. If every round is sealed, the user wants to know what another would cost."""
    from relay_assay.campaign.monitoring import scheduled
    from relay_assay.campaign.preparing import open_rounds

    return open_rounds(study) or [scheduled(study, "another")]


def quote(args: argparse.Namespace) -> None:
    from relay_assay.campaign.quoting import quote_text
    from relay_assay.campaign.simulation import as_collection_finds_it

    study = as_collection_finds_it(open_named_study(args))
    print(quote_text(study, _rounds_to_quote(study), args.share))


def bank(args: argparse.Namespace) -> None:
    from relay_assay.campaign.buying import Spend
    from relay_assay.campaign.collecting import collect_bank
    from relay_assay.campaign.missing_cap import quote_if_cap_missing

    study = open_named_study(args)
    with quote_if_cap_missing(study, HOW_TO_GIVE_CAP, _rounds_to_quote(study)):
        collect_bank(study, Spend(args.max_usd), ahead=True)
    print(f"The questions are frozen. To see what a round would detect: assay quote {study.name}")


def collect(args: argparse.Namespace) -> None:
    from relay_assay.campaign.buying import Spend
    from relay_assay.campaign.collecting import collect_round, provisionally
    from relay_assay.campaign.missing_cap import quote_if_cap_missing

    study = open_named_study(args)
    entry = study.round(args.round)
    with quote_if_cap_missing(study, HOW_TO_GIVE_CAP, [entry]), provisionally(study, entry.name):
        collect_round(study, entry, Spend(args.max_usd), args.resend)
    print(f"{entry.name}: sealed")


def status(args: argparse.Namespace) -> None:
    from relay_assay.campaign import collecting

    print("\n".join(collecting.status(open_named_study(args))))


def seal(args: argparse.Namespace) -> None:
    from relay_assay.campaign import collecting

    collecting.seal(open_named_study(args), args.round)
    print(f"{args.round}: sealed")


def reference(args: argparse.Namespace) -> None:
    from relay_assay.campaign.buying import Spend
    from relay_assay.campaign.reference import export_reference

    study = open_named_study(args)
    targets = [name for name in study.config.targets if args.target in (None, name)]
    if len(targets) != 1:
        raise AssayError(f"give --target: one of {', '.join(study.config.targets)}")
    if not study.rounds:
        raise AssayError(f"study {study.name} has no round yet")
    entry = study.round(args.round) if args.round else study.rounds[-1]
    cap = export_reference(study, entry.name, targets[0], args.output, Spend(args.max_usd))
    print(f"Wrote {args.output}")
    if cap:
        flags = {"directory": args.directory, "target": targets[0], "round": entry.name}
        flags |= {"output": args.output, "max-usd": cap}
        words = ["assay", "reference", study.name, *(f"--{k}={v}" for k, v in flags.items())]
        print(
            "It has too few official replies for a full test of the model. To buy them from the"
            f" official API alone, run:\n  {shlex.join(words)}"
        )


def lab(args: argparse.Namespace) -> None:
    from relay_assay.campaign.simulation import read_lab, running_lab
    from relay_assay.campaign.studies import open_study
    from relay_assay.study.study import HOME

    # A study that the user does not have is looked for among those that come with the package.
    is_users_own = (args.directory / "config" / args.study).is_dir()
    study = open_study(args.directory if is_users_own else HOME, args.study)
    with running_lab(study, args.round, args.port) as url, suppress(KeyboardInterrupt):
        print(f"The simulated official API is at {url}/official, and takes any key.")
        print(f"Relays are at {url}/NAME: {' '.join(read_lab(study).relays)}", flush=True)
        signal.pause()
