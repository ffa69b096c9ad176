"""The `assay` command."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from relay_assay import kinds, libraries
from relay_assay.commands import (
    audit,
    check,
    collection,
    compare,
    draft,
    envelope,
    init,
    mcp,
    publishing,
    questions,
    report,
    round,
    show,
)
from relay_assay.commands.options import Commands
from relay_assay.errors import ERROR, AssayError

# In the order of `assay --help`.
COMMAND_GROUPS = (
    check,
    compare,
    audit,
    envelope,
    mcp,
    round,
    collection,
    report,
    show,
    questions,
    init,
    draft,
    publishing,
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        self.exit(ERROR, f"{self.prog}: {message}\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        from importlib.metadata import version  # slow to import, and --help does not need it

        print(f"assay {version('relay-assay')}")
        parser.exit()


def no_commands(commands: Commands) -> None:
    """For a kind of model that adds no command."""


def tune_process() -> None:
    gc.set_threshold(200_000, 50, 100)  # imports and analysis build many objects and few cycles
    # Our matrices are so small that further threads only use up CPU time while they wait.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main(argv: Sequence[str] | None = None) -> int:
    tune_process()
    parser: argparse.ArgumentParser = _Parser(
        prog="assay", description="Measure what LLM API relays deliver."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands: Commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in COMMAND_GROUPS:
        group.register(commands)
    for kind in kinds.added():
        kind.part("add_commands", no_commands)(commands)
    args = parser.parse_args(argv)
    try:
        return args.handler(args) or 0
    except (AssayError, OSError) as error:
        print(f"assay: {error}", file=sys.stderr)
    except ModuleNotFoundError as error:
        library = (error.name or "").partition(".")[0]
        if library not in libraries.LEFT_OUT:
            raise
        print(f"assay: {libraries.lacking(library)}", file=sys.stderr)
    except KeyboardInterrupt:
        print("assay: interrupted", file=sys.stderr)
    return ERROR
