"""The sequential test, as a function of a round's replies: its evidence, and its next requests.

The test sends one list of picks again and again, in small batches (`wave` in stored plans). The
collector and the analysis both replay it from the start, so they cannot disagree. The statistics
are in `stats.sequential`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from relay_assay.checks.dilution import one_pick
from relay_assay.checks.dilution.panel import ENOUGH
from relay_assay.checks.dilution.panel import WORKLOAD as WORKLOAD
from relay_assay.collect.plan import Arm, Plan, Probe
from relay_assay.collect.responses import Response
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.recurring import ERROR_WORDS
from relay_assay.questions.pick_lists import OUTPUT_TOKENS, read_picks
from relay_assay.questions.scoring import is_refusal
from relay_assay.questions.sequence import Answer, Waves
from relay_assay.stats import sequential
from relay_assay.study.forms import form_name
from relay_assay.study.relays import OFFICIAL

# A request that failed in one of these ways is sent again when the round resumes.
_UNSERVED = {"unreachable", "rate_limit", "overloaded", "auth", "quota", "not_sold", "client_only"}
_NUMBERED_LINE = re.compile(r"^\W{0,4}\d{1,2}[.)、]", re.MULTILINE)


# From replies to answers


def answer_of(row: Response, design: Waves) -> str | None:
    if row.outcome != "answer":
        return None
    return _read_list(row.text) if design.is_list else one_pick.read(row.text)


@lru_cache(maxsize=10_000)
def _read_list(text: str) -> str | None:
    """The plan depends on this rule, so a change to it needs a new `Waves.version`."""
    picks = read_picks(text)
    # A numbered list is an answer, even if one of its picks is "terror".
    is_numbered = 2 * len(_NUMBERED_LINE.findall(text)) >= len(picks)
    if not is_numbered and (is_refusal(text) or ERROR_WORDS.search(text)):
        return None
    return "\n".join(picks)


def picks_of(answer: str) -> sequential.Picks:
    return tuple(answer.split("\n"))


def place(row: Response) -> tuple[str, int]:
    """The question, and the trial's number from 0 over all batches."""
    question, _, start = row.item.rpartition("/")
    return question, int(start) + row.trial - 1


def settled(rows: Iterable[Response]) -> dict[tuple[str, int], Response]:
    """By place. A request's first outcome stands, so sending it again does not rewrite the plan."""
    found: dict[tuple[str, int], Response] = {}
    for row in sorted(rows, key=lambda row: row.attempt):
        if row.maybe_billed or row.error_kind not in _UNSERVED:
            found.setdefault(place(row), row)
    return dict(sorted(found.items()))


def answers(rows: Iterable[Response], design: Waves) -> list[Answer]:
    return [(*at, answer_of(row, design)) for at, row in settled(rows).items()]


def answers_beside(
    rows: Sequence[Response], official: Sequence[Response], design: Waves
) -> list[Answer]:
    """A relay's answers. A batch counts as missing if its two arms answered in different runs."""
    if len({row.sitting for row in (*rows, *official)}) < 2:
        return answers(rows, design)

    def counted(arm: Sequence[Response]) -> list[Response]:
        return [row for row in settled(arm).values() if answer_of(row, design)]

    official_runs = {place(row): row.sitting for row in counted(official)}
    # Each of a relay's items is one batch.
    apart = {
        row.item
        for row in counted(rows)
        if official_runs.get(place(row), row.sitting) != row.sitting
    }
    return [
        (*at, None if row.item in apart else answer_of(row, design))
        for at, row in settled(rows).items()
    ]


# The evidence so far

type Evidence = sequential.Evidence | one_pick.Evidence


@dataclass(frozen=True)
class Progress:
    # The key of the official arm that the relay is compared with.
    official: str
    evidence: Evidence
    # The smallest e-value against any official arm, which is valid whichever the relay follows.
    e_value: float
    # What the two arms answered, in this round and in those that it continues.
    relay_answers: list[Answer]
    official_answers: list[Answer]


def progress(cell: Cell, design: Waves, data: RoundData) -> Progress:
    """A relay that may translate between protocols is flagged only if both official arms differ.

    The second is asked only once the first differs.
    """
    rows, each = data.rows(cell.arm.key, [WORKLOAD]), []
    for key in official_keys(cell, design, data):
        official = data.rows(key, [WORKLOAD])
        theirs = [*design.earlier.get(key, []), *answers(official, design)]
        if cell.context.reference:
            # It is from another day in any case, and what it lacks will never come.
            official = []
            theirs += [(design.questions[0].id, n, None) for n in range(len(theirs), design.trials)]
        ours = [*design.earlier.get(cell.arm.key, []), *answers_beside(rows, official, design)]
        each.append((key, _assess(design, key, ours, theirs), ours, theirs))
    key, evidence, ours, theirs = next((one for one in each if not one[1].flagged), each[-1])
    return Progress(key, evidence, min(one[1].e_value for one in each), ours, theirs)


def earlier_e_value(cell: Cell, design: Waves, data: RoundData) -> float:
    """`Progress.e_value` at the end of the round that this one continues."""
    ours = design.earlier.get(cell.arm.key, [])
    if design.is_list:
        # That round's budget may have ended inside one of this round's batches.
        design = design.model_copy(update={"budget": 2 * len(ours)})
    keys = official_keys(cell, design, data)
    return min(_assess(design, key, ours, design.earlier.get(key, [])).e_value for key in keys)


def _assess(
    design: Waves, official_key: str, relay: Sequence[Answer], official: Sequence[Answer]
) -> Evidence:
    if not design.is_list:
        return one_pick.assess(design, relay, official)
    ours, theirs = (
        {trial: [picks_of(answer)] if answer else [] for _, trial, answer in arm}
        for arm in (relay, official)
    )
    known = [picks_of(answer) for answer in design.known.get(official_key, [])]
    return sequential.assess(ours, theirs, design.trials, known=known)


def official_keys(cell: Cell, design: Waves, data: RoundData) -> list[str]:
    """The official arm over the relay's protocol, and the one over the model's own protocol."""
    target, protocol = cell.arm.peers
    keys = [] if cell.native_only else [f"{OFFICIAL}/{target}/{protocol}"]
    if cell.arm.role == "relay" and (upstream := cell.context.translations.get(protocol)):
        second = f"{form_name(protocol)}/{target}/{upstream}"
        is_whole = len(data.rows(second, [WORKLOAD])) >= ENOUGH * design.trials
        if is_whole or not (keys and cell.context.reference):
            keys.append(second)
    return keys


# The next requests


class Wanted(NamedTuple):
    """Trials of a question that an arm is to have sent."""

    arm: str
    question: str
    trials: range
    # False if the test may end without them.
    is_required: bool


def first_probes(context: ProbeContext, design: Waves) -> list[Probe]:
    """An arm's requests before any reply: the first batch, or for a quote all that may come."""
    question = design.questions[0].id
    if context.quoting:
        left = design.trials - max(map(len, design.earlier.values()), default=0)
        return [probe_for(design, question, range(max(left, 1)), 1)]
    # In a round that continues another, even the first batch depends on the replies. And peers
    # would reach it at different times, after the other checks' requests.
    if design.earlier or (context.against_peers and len(context.checks) > 1):
        return []
    return [probe_for(design, question, next(sequential.batches(design.trials)), 1)]


def wanted(data: RoundData) -> Iterator[Wanted]:
    """Each relay's next batch, for it and for its official arm."""
    for cell in data.cells(WORKLOAD):
        if cell.has_official and (design := cell.context.waves):
            found = progress(cell, design, data)
            if batch := found.evidence.next_batch:
                question, trials = (
                    (design.questions[0].id, batch)
                    if isinstance(batch, range)
                    else (batch.probe, batch.trials)
                )
                is_required = trials.start < design.required
                yield Wanted(cell.arm.key, question, trials, is_required)
                if not cell.context.reference:
                    yield Wanted(found.official, question, trials, is_required)


def grown(data: RoundData, batches: Iterable[Wanted]) -> Plan:
    """The plan with these batches. One official reply serves all that need it."""
    collected, plan = data.collected, data.collected.plan
    arms, probes = {arm.key: arm for arm in plan.arms}, dict(plan.probes)
    number = 1 + max(probe.wave for probe in probes.values())
    for key, question, trials, _ in batches:
        design = data.contexts[arms[key].target].waves
        assert design
        planned = planned_trials(arms[key], probes, design)[question]
        if missing := range(max(planned, trials.start), trials.stop):
            probe = probe_for(design, question, missing, number)
            probes[probe.key] = probe
            arms[key] = arms[key].model_copy(update={"probes": [*arms[key].probes, probe.key]})
    changes = {"arms": list(arms.values()), "probes": probes, "envelopes": collected.envelopes}
    return plan.model_copy(update=changes)


def planned_trials(arm: Arm, probes: dict[str, Probe], design: Waves) -> Counter[str]:
    """By question, where the arm's trials end, in this round's plan or in the rounds before."""
    ends = Counter[str]()
    for question, trial, _ in design.earlier.get(arm.key, []):
        ends[question] = max(ends[question], trial + 1)
    for probe in (probes[key] for key in arm.probes if probes[key].wave):
        question, _, start = probe.item.rpartition("/")
        ends[question] = max(ends[question], int(start) + probe.trials)
    return ends


def probe_for(design: Waves, question: str, trials: range, wave: int) -> Probe:
    """Every other batch is streamed if any is, or with one pick every other question."""
    ((turn, prompt),) = ((n, q.prompt) for n, q in enumerate(design.questions) if q.id == question)
    if design.is_list:
        turn = len(list(sequential.batches(trials.start + 1))) - 1
    changes = {"prompt": prompt, "stream": design.streams and turn % 2 == 0}
    return Probe(
        workload=WORKLOAD,
        item=f"{question}/{trials.start}",
        category=question,
        request=design.request.model_copy(update=changes),
        trials=len(trials),
        wave=wave,
        expected_output=OUTPUT_TOKENS // 2 if design.is_list else None,
    )
