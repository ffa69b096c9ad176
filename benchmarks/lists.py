"""The sequential test on real models' lists of "random" numbers. docs/validation.md has the method.

    python benchmarks/lists.py FILE [--json] [--runs 40] [--picks 12]

FILE is a CSV file with a reply in each row: its `model`, and its `numbers` parted by spaces.
A run draws up to 30 replies for each side, without replacement. In a swap the sides are two models,
and in an honest run they are two halves of one model's replies.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path
from random import Random

from relay_assay.questions.pick_lists import PICKS
from relay_assay.stats.sequential import Picks, assess
from validation import claims, files, report
from validation.engine import Bench, Observation, verdicts

TRIALS = 30


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path)
    parser.add_argument("--json", action="store_true", help="print only the two shares flagged")
    parser.add_argument("--runs", type=int, default=40, help="for each ordered pair of models")
    parser.add_argument("--picks", type=int, default=PICKS, help="how many numbers of a reply")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args(words)
    if not args.file.is_file():
        parser.error(f"{args.file} is no file")
    if min(args.runs, args.picks) < 1:
        parser.error("--runs and --picks must be above 0")
    replies = defaultdict(list)
    for row in files.rows(args.file, "model", "numbers"):
        numbers = (row["numbers"] or "").split()
        replies[row["model"]].append((*numbers, *[""] * args.picks)[: args.picks])
    if len(replies) < 2:
        parser.error(f"{args.file} needs the replies of two models or more")

    bench = Bench(seed=args.seed)
    bench.repeat_each(args.runs, swap, [(pair, replies) for pair in permutations(replies, 2)])
    bench.repeat_each(25 * args.runs, honest, [(name, replies) for name in replies])
    found = verdicts(bench.observed)
    print(json.dumps({v.setting: v.measured for v in found}) if args.json else report.table(found))


def swap(
    rng: Random, pair: tuple[str, str], replies: dict[str, list[Picks]]
) -> Iterator[Observation]:
    sides = (rng.sample(replies[name], len(replies[name])) for name in pair)
    yield claims.CAUGHT.observe("swap", is_flagged(*sides))


def honest(rng: Random, name: str, replies: dict[str, list[Picks]]) -> Iterator[Observation]:
    shuffled = rng.sample(replies[name], len(replies[name]))
    yield claims.SEQUENTIAL_ALARM.observe("honest", is_flagged(shuffled[::2], shuffled[1::2]))


def is_flagged(relay: list[Picks], official: list[Picks]) -> bool:
    arms = ({trial: [picks] for trial, picks in enumerate(arm)} for arm in (relay, official))
    return assess(*arms, min(TRIALS, len(relay), len(official))).flagged


if __name__ == "__main__":
    main()
