"""Hold the rates that relay-assay states to planted truth. docs/validation.md gives the method.

    python benchmarks/validate.py [PART ...] [--runs 0.1] [--file FILE] [--write]

It exits with 1 if a claim fails beyond simulation error.
"""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from validation import report
from validation.engine import Bench, verdicts

# Each is a module of `validation` with a function `run(bench)`.
DEFAULT = (
    *("accuracy", "dilution", "sequential", "peers", "conduct", "changes", "audits"),
    *("markets", "monitoring"),
)
ON_REQUEST = (
    *("probes", "harms", "agent", "verdict", "gateways", "envelope", "video", "open_models"),
    *("pools", "hard_markets", "monitored"),
)
NEED_A_FILE = ("choice_counts", "model_counts", "scoring")
PAGE = Path(__file__).parents[1] / "docs" / "validation.md"


def arguments(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "parts",
        nargs="*",
        choices=[*DEFAULT, *ON_REQUEST, *NEED_A_FILE],
        metavar="PART",
        help=f"by default {', '.join(DEFAULT)}; on request {', '.join(ON_REQUEST)};"
        f" with --file {', '.join(NEED_A_FILE)}",
    )
    parser.add_argument("--runs", type=float, default=1, help="multiplies the number of runs")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2, help="how many processes to use")
    parser.add_argument("--file", type=Path, help="the data of a part that needs some")
    parser.add_argument("--write", action="store_true", help=f"put the figures in {PAGE.name}")
    args = parser.parse_args(words)
    if not 0 < args.runs < float("inf") or args.jobs < 1:
        parser.error("--runs and --jobs must be above 0")
    needing = [part for part in args.parts if part in NEED_A_FILE]
    if needing and not (args.file and args.file.is_file()):
        parser.error(f"{needing[0]} needs --file, with the path of its data")
    if args.file and len(needing) != 1:
        parser.error(f"--file is for exactly one of {', '.join(NEED_A_FILE)}")
    if args.write and args.parts:
        parser.error("--write is for the default parts together, so name no part")
    return args


def main(words: list[str] | None = None) -> int:
    args = arguments(words)
    bench = Bench(args.runs, args.seed, args.jobs, args.file)
    for part in dict.fromkeys(args.parts or DEFAULT):
        print(f"Running {part}", file=sys.stderr)
        import_module(f"validation.{part}").run(bench)
    found = verdicts(bench.observed)
    print(report.table(found))
    if args.write:
        report.write(PAGE, found, f"--runs {args.runs:g} --seed {args.seed}")
    return 0 if all(verdict.ok for verdict in found) else 1


if __name__ == "__main__":
    sys.exit(main())
