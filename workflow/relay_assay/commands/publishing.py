"""Commands around a published bundle."""

import argparse
from pathlib import Path

from relay_assay.commands.options import Commands, command


def register(commands: Commands) -> None:
    parser = command(commands, "verify", verify, "Recompute a bundle's tables and compare them.")
    parser.add_argument("bundle", type=Path, help="its folder or its zip file")


def verify(args: argparse.Namespace) -> int:
    from relay_assay.publish import verify

    differing = 0
    for name, difference in verify.verify(args.bundle):
        print(f"{name}: {f'DIFFERS ({difference})' if difference else 'matches'}", flush=True)
        differing += difference is not None
    print(f"{differing} of these differ." if differing else "Everything matches.")
    return 1 if differing else 0
