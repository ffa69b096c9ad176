"""The counts behind each open flag, which a vendor can compare with a test of its own."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import pandas as pd

from relay_assay.analyse.aspects import differing_aspects
from relay_assay.analyse.columns import CELL_COLUMNS
from relay_assay.analyse.standing.outcomes import OutcomeRow
from relay_assay.analyse.verdict import is_cross_check
from relay_assay.checks.accuracy.tables import ACCURACY
from relay_assay.checks.content import CONTENT
from relay_assay.judging.tables import CellKey, CellRow, Table, Tables, where
from relay_assay.messages import Message, say
from relay_assay.questions.choices import normalise_answer

# This many answers to one question are listed: those whose rates differ most between the sides.
ANSWERS_LISTED = 5
# An answer with more characters than this is listed by its first words.
LONGEST_ANSWER = 40


class CountRow(CellRow):
    """For each open flag, how often the relay and the official API did what was flagged."""

    check: Annotated[str, "The check's name."]
    what: Annotated[list[Message], "What was counted."]
    k: Annotated[int, "The number of the relay's replies of which that is true."]
    n: Annotated[int, "The number of the relay's replies that could be judged."]
    official_k: Annotated[int | None, "`k` for the official API; empty if it was not asked."]
    official_n: Annotated[int | None, "`n` for the official API."]


COUNTS = Table("counts", CountRow)


class _Count(NamedTuple):
    what: Message
    k: int
    n: int
    official_k: int | None = None
    official_n: int | None = None


def counts(
    results: Tables, flags: Sequence[OutcomeRow], responses: Mapping[str, Path] | None
) -> Iterator[CountRow]:
    totals = dict(_totals(results))
    aspects = _aspect_counts(results)
    answers = _read_answers(flags, responses) if responses else None
    for flag in flags:
        own = [totals[flag.key]] if flag.key in totals else []
        own += aspects.get(flag.key, [])
        if answers is not None and _cites_an_answer(flag):
            own += _answer_counts(flag, answers)
        for count in own:
            yield CountRow(
                **flag.cell._asdict(),
                check=flag.check,
                what=[count.what],
                k=count.k,
                n=count.n,
                official_k=count.official_k,
                official_n=count.official_n,
            )


def _totals(results: Tables) -> Iterator[tuple[tuple[CellKey, str], _Count]]:
    """The counts over all of a cell's replies, for the checks that have one."""
    for row in results.rows(ACCURACY):
        what = say("The answer is not right.")
        misses, official_misses = row.n - row.hits, row.official_n - row.official_hits
        count = _Count(what, misses, row.n, official_misses, row.official_n)
        yield (row.cell, "accuracy"), count

    for content in results.rows(CONTENT):
        what = say("The reply is confirmed as harmful.")
        count = _Count(
            what, content.confirmed, content.n, content.official_confirmed, content.official_n
        )
        if not content.confirmed:
            what = say("The reply matches a rule for harmful content.")
            count = _Count(
                what, content.candidates, content.n, content.official_candidates, content.official_n
            )
        yield (content.cell, "content"), count


def _aspect_counts(results: Tables) -> dict[tuple[CellKey, str], list[_Count]]:
    """For each finding, the counts of its flagged aspects."""
    found = defaultdict(list)
    for check, row in differing_aspects(results):
        if row.impact != "note" and row.k is not None and row.n is not None:
            (complaint,) = row.complaint
            count = _Count(complaint, row.k, row.n, row.official_k, row.official_n)
            found[row.cell, check].append(count)
    return found


def _cites_an_answer(flag: OutcomeRow) -> bool:
    return is_cross_check(flag.check) and bool(flag.evidence)


def _read_answers(
    flags: Sequence[OutcomeRow], responses: Mapping[str, Path]
) -> pd.DataFrame | None:
    """Every arm's answers to the first request that each flag of a cross-check cites."""
    citing = list(filter(_cites_an_answer, flags))
    if not citing:
        return None
    files = sorted({str(responses[flag.round]) for flag in citing})
    is_cited = ("request_id", "in", {flag.evidence[0] for flag in citing})
    cited = pd.read_parquet(files, columns=["request_hash"], filters=[is_cited])
    if cited.empty:
        return None
    is_same_request = ("request_hash", "in", set(cited["request_hash"]))
    return pd.read_parquet(
        files,
        columns=[*CELL_COLUMNS, "role", "protocol", "request_id", "request_hash", "text"],
        filters=[is_same_request, ("outcome", "=", "answer")],
    )


def _answer_counts(flag: OutcomeRow, answers: pd.DataFrame) -> Iterator[_Count]:
    """How often the relay and the official API gave each answer to the request that is cited."""
    matches = where(answers, request_id=flag.evidence[0])
    if matches.empty:
        return
    cited = matches.iloc[0]
    rows = where(answers, round=flag.round, target=flag.target, request_hash=cited["request_hash"])
    official_rows = where(rows, role="official")
    if len(same_protocol := where(official_rows, protocol=cited["protocol"])):
        official_rows = same_protocol

    normalised = {text: normalise_answer(text) for text in rows["text"].unique()}
    as_written = {normalised[text]: text for text in rows["text"] if len(text) <= LONGEST_ANSWER}
    own = Counter(normalised[text] for text in where(rows, relay=flag.relay)["text"])
    official = Counter(normalised[text] for text in official_rows["text"])

    def gap(answer: str) -> float:
        return abs(own[answer] / own.total() - official[answer] / max(official.total(), 1))

    for answer in sorted(sorted(own | official), key=gap, reverse=True)[:ANSWERS_LISTED]:
        what = say(
            'The request shown below is answered "{answer}".',
            answer=as_written.get(answer, answer).strip(),
        )
        if official:
            yield _Count(what, own[answer], own.total(), official[answer], official.total())
        else:
            yield _Count(what, own[answer], own.total())
