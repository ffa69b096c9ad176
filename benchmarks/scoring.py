"""Agreement of our scoring with graded replies.

    python benchmarks/scoring.py GRADED.csv

The table has the columns item, question, answer, response and verdict. Every item is scored as
`contains`. Items are halved by a hash of their id, so that rules can be developed on one half.
"""

import argparse
from pathlib import Path

from relay_assay.questions.candidates import Candidate
from relay_assay.questions.scoring import score
from relay_assay.seeds import seed_for
from relay_assay.study.tables import Row, read_table

HALVES = ("development half", "held-out half")


def credited(row: Row) -> bool:
    candidate = Candidate(
        id=row.text("item"),
        category="knowledge",
        prompt=row.text("question"),
        answer=row.text("answer"),
        match="contains",
    )
    return bool(score(candidate, row.text("response")))


def half(row: Row) -> str:
    return HALVES[seed_for(row.text("item")) % 2]


def summary(rows: list[Row]) -> tuple[str, str]:
    pairs = [(credited(row), row.text("verdict") == "correct") for row in rows]
    agreed = sum(ours == theirs for ours, theirs in pairs)
    wrongly = pairs.count((True, False))
    return (
        f"{agreed / len(rows):.3f} ({agreed} of {len(rows)})",
        f"{wrongly / len(rows):.2%} ({wrongly} of {len(rows)})",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graded", type=Path)
    columns = ["item", "question", "answer", "response", "verdict"]
    rows = read_table(parser.parse_args().graded, columns)
    print("agreement {}\nwrongly credited {}".format(*summary(rows)))
    for name in HALVES:
        if part := [row for row in rows if half(row) == name]:
            print("{}: {} agree, {} wrongly credited".format(name, *summary(part)))


if __name__ == "__main__":
    main()
