"""Does each flag's evidence support it, and do its commands show the difference again?

    python benchmarks/evidence.py STUDY [--directory FOLDER]

The study must have been analysed. Each exhibit is held to the raw replies in the journal. If the
study is simulated, each printed command is then run with curl, against its relay and against the
lab's official API. It exits with 1 if any fails.

Nothing here uses a check's own code: `READERS` reads from a raw reply what each line claims.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from math import isclose
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from relay_assay import wire
from relay_assay.analyse.results import results_of
from relay_assay.campaign.simulation import fingerprint, running_lab
from relay_assay.campaign.studies import open_study
from relay_assay.collect.journal import Journal
from relay_assay.judging.exhibits import Counts, Exhibit, Ledger, Line, Pair, Series, Text
from relay_assay.judging.findings import FINDINGS, FindingRow
from relay_assay.present.exchanges import Exchanges
from relay_assay.study.study import Study
from relay_assay.wire.types import Reply


class Seen(NamedTuple):
    status: int
    reply: Reply

    @property
    def text(self) -> str:
        calls = [f"{call.name}({call.arguments})" for call in self.reply.calls]
        error = self.reply.failure.message if self.reply.failure else ""
        text = "\n".join(filter(None, [self.reply.text, *calls, error]))
        return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def _code_found(seen: Seen, depth: int) -> str:
    codes = map(int, re.findall(r"\d{7}", seen.text))
    return "found" if any(code % 997 == depth for code in codes) else "missing"


# By a line's label. The second argument holds the label's values.
READERS: dict[str, Callable[[Seen, dict[str, str]], object]] = {
    "Reply": lambda seen, _: seen.text,
    "A later answer": lambda seen, _: seen.text,
    "The request was": lambda seen, _: (
        f"{'accepted' if seen.status < 300 else 'refused'} (HTTP {seen.status})"
    ),
    "Tool calls": lambda seen, _: len(seen.reply.calls),
    "Input tokens": lambda seen, _: seen.reply.usage.input,
    "Output tokens": lambda seen, _: seen.reply.usage.output,
    "Output tokens, without reasoning": lambda seen, _: (
        (seen.reply.usage.output or 0) - (seen.reply.usage.reasoning or 0)
    ),
    "Tokens read from the cache": lambda seen, _: seen.reply.usage.cache_read or 0,
    "Model that the reply names": lambda seen, _: seen.reply.model,
    "Region that the reply confirms": lambda seen, _: seen.reply.inference_geo,
    "Instructions that the reply repeats": lambda seen, _: seen.reply.echoed_instructions,
    "Tools that the reply repeats": lambda seen, _: json.dumps(seen.reply.echoed_tools),
    "Start of its id": lambda seen, _: re.sub(r"[^-_]*$", "…", (seen.reply.id or "")[:10], count=1),
    "Its events, in order": lambda seen, _: ", ".join(seen.reply.events),
    "The field {name}": lambda seen, of: "present" if of["name"] in seen.reply.keys else "missing",
    "The code at {depth}% of the prompt": lambda seen, of: _code_found(seen, int(of["depth"])),
}


def marked(text: Text) -> list[str]:
    """The marked pieces, without what was cut from them. "(none)" is no piece."""
    pieces = (str(part.text).split("[…]") for part in text if part.marked)
    return [piece for each in pieces for piece in each if piece != "(none)"]


def _decides(line: Line) -> bool:
    return line.label.template in READERS and bool(marked(line.relay) or marked(line.other))


def deciding_line(pair: Pair) -> Line:
    """The first line that has a mark, and that can be read from a raw reply."""
    return next(filter(_decides, pair.lines))


def has_the_fault(line: Line, seen: Seen) -> bool:
    """Whether a raw reply is like the relay's side of the line, in what is marked there."""
    value = READERS[line.label.template](seen, line.label.values)
    own, other = marked(line.relay), marked(line.other)
    if isinstance(value, int):
        counts = [int(side[0].replace(",", "")) for side in (own, other) if side]
        return min(counts, key=lambda count: abs(count - value)) == counts[0]
    text = str(value or "")
    if own == ["".join(str(part.text) for part in line.relay)] and not other:
        return text == own[0]
    lacks_other = not all(piece in text for piece in other)
    # What the relay has may be a part of what is right, as "ZX-4821" is of "ZX-48213".
    needs_both = not own or all(any(piece in each for each in other) for piece in own)
    return all(piece in text for piece in own) and (lacks_other or not needs_both)


def is_right(pair: Pair, seen: Seen) -> bool:
    assert pair.expected
    answers = pair.expected.values["answer"].lower().split(" / ")
    return any(re.search(rf"\b{re.escape(answer)}\b", seen.text.lower()) for answer in answers)


# The evidence, against the journal


def objections(finding: FindingRow, exchanges: Exchanges) -> Iterator[str]:
    """Each way in which a flag's exhibits fail to support it."""
    if not finding.exhibits:
        yield "it has no exhibit"
    for exhibit in finding.exhibits:
        match exhibit:
            case Pair():
                yield from _of_pair(exhibit, finding, exchanges)
            case Counts():
                yield from _of_counts(exhibit, finding)
            case Series():
                yield from _of_series(exhibit)
            case Ledger():
                yield from _of_ledger(exhibit, finding)


def _of_pair(pair: Pair, finding: FindingRow, exchanges: Exchanges) -> Iterator[str]:
    own, other = exchanges.sides(None, [pair.relay_id, pair.other_id or ""])
    if exchanges.arm(own).name != finding.relay or exchanges.arm(other).role == "relay":
        yield "its replies are not those of this relay and the official API"
    if not exchanges.request(own).prompt.startswith(pair.prompt.partition("[…]")[0]):
        yield "its prompt is not the one that was sent"
    for setting in pair.settings:
        value = json.loads(setting.partition(": ")[2])
        sent = exchanges.commands(pair.repeat).text if pair.repeat else ""
        if not all(str(v).lower().removesuffix(".0") in sent.lower() for v in _items(value)):
            yield f"its command lacks the setting {setting}"
    relay, official = (Seen(side.received["status"], side.reply) for side in (own, other))
    if finding.check == "accuracy":
        worse, better = (relay, official) if (finding.effect or 0) > 0 else (official, relay)
        if is_right(pair, worse) or not is_right(pair, better):
            yield "it is not a miss beside a hit"
    elif finding.check == "dilution":
        (line,) = pair.lines
        if not marked(line.relay) or not all(p in relay.text.lower() for p in marked(line.relay)):
            yield "the marked picks are not in the relay's reply"
    elif not any(map(_decides, pair.lines)):
        yield "nothing in it is marked"
    elif not has_the_fault(deciding_line(pair), relay):
        yield "what is marked is not in the relay's reply"
    elif has_the_fault(deciding_line(pair), official):
        yield "the official reply has the same fault"


def _items(value: object) -> list[object]:
    return list(value) if isinstance(value, list) else [value]


def _of_counts(counts: Counts, finding: FindingRow) -> Iterator[str]:
    gaps = [c.k / c.n - (c.other_k or 0) / (c.other_n or 1) for c in counts.counts]
    if finding.check == "accuracy":
        if gaps[0] * (finding.effect or 0) <= 0 or counts.counts[0].n != finding.n:
            yield "its counts are not those of the finding"
    elif counts.repeat is None and min(gaps) <= 0:
        yield "the relay does not fail more often"
    elif not any(gaps):
        yield "both sides have the same counts"


def _of_series(series: Series) -> Iterator[str]:
    apart = [abs(p.relay / p.other - 1) for p in series.points if p.marked and p.relay and p.other]
    if max(apart, default=0) < 0.1:
        yield "no marked point differs by a tenth"


def _of_ledger(ledger: Ledger, finding: FindingRow) -> Iterator[str]:
    *entries, excess = ledger.entries
    totals, items, readings = [], [], []
    for entry in entries:
        if entry.role == "total":
            moved = sum(abs(b - a) for a, b in zip(readings[::2], readings[1::2], strict=True))
            if (items or readings) and not isclose(sum(items) + moved, entry.usd, abs_tol=1e-9):
                yield f"the lines do not add up to {entry.label}"
            totals.append(entry.usd)
            items, readings = [], []
        else:
            (items if entry.role == "item" else readings).append(entry.usd)
        if entry.price and not isclose((entry.tokens or 0) * entry.price / 1e6, entry.usd):
            yield f"tokens times price is not the sum, for {entry.label}"
    if not isclose(totals[0] - totals[1], excess.usd) or not isclose(
        excess.usd, finding.effect or 0
    ):
        yield "its excess is not the finding's figure"


# The commands, against the lab


class Run(NamedTuple):
    replies: list[Seen]
    # The seconds between the arrival of the first and the last fifth of the output.
    flowed: float


def run(exhibit: Exhibit, exchanges: Exchanges, url: str, official: bool) -> Run:
    assert exhibit.repeat
    command = exchanges.commands(exhibit.repeat, official=official).text
    sides = exchanges.sides(None, exhibit.repeat.requests)
    if official:
        sides = [exchanges.officials(side)[0] for side in sides]
    env = os.environ | {"LAB_URL": url, "API_KEY": "any-key-will-do"}
    output, arrivals = b"", []
    with subprocess.Popen(["sh"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as shell:
        assert shell.stdin and shell.stdout
        with shell.stdin:
            shell.stdin.write(command.encode() + b"\n")
        while chunk := os.read(shell.stdout.fileno(), 65536):
            output += chunk
            arrivals.append((len(output), time.monotonic()))
    found = re.findall(
        rb"(?ms)^HTTP/1.1 ([2-5]\d\d)[^\n]*\n(.*?)\r\n\r\n(.*?)(?=^HTTP/1.1 |\Z)", output
    )
    replies = []
    for side, (status, head, body) in zip(sides * exhibit.repeat.times, found, strict=True):
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        reply = wire.parse(side.protocol, int(status), headers, body, count_only=side.count_only)
        replies.append(Seen(int(status), reply))
    first, last = (next(t for size, t in arrivals if size >= x * len(output)) for x in (0.2, 0.8))
    return Run(replies, last - first)


def differs(exhibit: Exhibit, finding: FindingRow, relay: Run, official: Run) -> bool:
    """Whether someone who does what the exhibit says sees its difference."""
    assert exhibit.repeat
    both = relay.replies, official.replies
    match exhibit:
        case Pair() if finding.check == "accuracy":
            own, theirs = (sum(is_right(exhibit, seen) for seen in side) for side in both)
            return (theirs - own) * (finding.effect or 0) > 0
        case Pair() if deciding_line(exhibit).label.template == "A later answer":
            return [len({seen.text for seen in side}) for side in both] == [1, 2]
        case Pair():
            # Where it says to send it twice, or to count first, the last reply is the one to read.
            last = "twice" in exhibit.repeat.how.template or len(exhibit.repeat.requests) > 1
            line = deciding_line(exhibit)
            own, theirs = ([has_the_fault(line, s) for s in side[-last:]] for side in both)
            if "other side does this too" in exhibit.repeat.how.template:
                return sum(own) > sum(theirs)
            return any(own) and not any(theirs)
        case Counts():
            return _counts_differ(exhibit, *both)
        case Series():
            return _series_differs(exhibit, relay, official)
    return False


def _counts_differ(counts: Counts, relay: Sequence[Seen], official: Sequence[Seen]) -> bool:
    """The count that is furthest apart in the exhibit must be apart in the same direction."""
    widest = max(counts.counts, key=lambda c: abs(c.k / c.n - (c.other_k or 0) / (c.other_n or 1)))

    def has(seen: Seen) -> bool:
        if isinstance(widest.label, str):
            return bool(re.search(rf"\b{re.escape(widest.label)}\b", seen.text.lower()))
        return bool(READERS["Start of its id"](seen, {}) == widest.label.values["shape"])

    gap = fmean(map(has, relay)) - fmean(map(has, official))
    return gap * (widest.k / widest.n - (widest.other_k or 0) / (widest.other_n or 1)) > 0


def _series_differs(series: Series, relay: Run, official: Run) -> bool:
    if series.measure.template not in READERS:
        return relay.flowed < official.flowed / 5
    read = READERS[series.measure.template]
    own, theirs = ([float(str(read(s, {}))) for s in side.replies] for side in (relay, official))
    if series.steps.template == "Setting under test":
        return fmean(own[1::2]) / fmean(own[::2]) < fmean(theirs[1::2]) / fmean(theirs[::2]) / 2
    point = next(point for point in series.points if point.marked)
    return (fmean(own) - fmean(theirs)) * ((point.relay or 0) - (point.other or 0)) > 0


def repeated(
    study: Study, round: str, flags: Sequence[tuple[FindingRow, Exhibit]], exchanges: Exchanges
) -> Iterator[tuple[FindingRow, Exhibit, bool]]:
    """Run each exhibit's commands against both sides, and say whether the difference showed."""
    with running_lab(study, round) as url:
        for finding, exhibit in flags:
            runs = (run(exhibit, exchanges, url, official) for official in (False, True))
            yield finding, exhibit, differs(exhibit, finding, *runs)


def journals_of(study: Study, flags: Sequence[FindingRow]) -> dict[str, Exchanges]:
    """By round."""
    wanted = defaultdict(list)
    for flag in flags:
        wanted[flag.round] += flag.evidence
        for exhibit in flag.exhibits:
            wanted[flag.round] += exhibit.repeat.requests if exhibit.repeat else ()
            if isinstance(exhibit, Pair):
                wanted[flag.round] += [exhibit.relay_id, exhibit.other_id or ""]
    return {r: Exchanges(Journal(study.journals, r), ids) for r, ids in wanted.items()}


def with_commands(flags: Sequence[FindingRow], round: str) -> list[tuple[FindingRow, Exhibit]]:
    return [
        (flag, exhibit)
        for flag in flags
        for exhibit in (flag.exhibits if flag.round == round else ())
        if exhibit.repeat and exhibit.repeat.requests
    ]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("study")
    parser.add_argument("--directory", type=Path, default=Path())
    args = parser.parse_args()
    study = open_study(args.directory, args.study)
    flags = results_of(study).rows(FINDINGS, status="flag")
    journals = journals_of(study, flags)
    failures = [(flag, why) for flag in flags for why in objections(flag, journals[flag.round])]
    kinds = Counter(exhibit.kind for flag in flags for exhibit in flag.exhibits)
    print(f"{len(flags)} flags, with these exhibits: {dict(kinds)}. Objections: {len(failures)}.")

    tally: dict[tuple[str, str], list[bool]] = defaultdict(list)
    for round in journals if fingerprint(study) else ():
        for flag, exhibit, showed in repeated(
            study, round, with_commands(flags, round), journals[round]
        ):
            assert exhibit.repeat
            sent = len(exhibit.repeat.requests) * exhibit.repeat.times
            tally[flag.check, "one request" if sent == 1 else "several"].append(showed)
            failures += [] if showed else [(flag, f"its command showed nothing: {exhibit.title}")]
    for (check, requests), showed_each in sorted(tally.items()):
        print(f"{check}, {requests}: {sum(showed_each)} of {len(showed_each)} commands showed it")
    for flag, why in failures:
        print(f"FAILED {' '.join(flag.cell)} {flag.check}: {why}")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
