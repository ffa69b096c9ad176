"""The sequential test, as a function of a round's replies: its evidence, and its next requests.

The test asks in small batches (`wave` in stored plans), and chooses each from the replies so far.
The collector and the analysis both replay it from the start, so they cannot disagree. The
statistics are in `stats.sequential`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from relay_assay.checks.dilution.panel import WORKLOAD as WORKLOAD
from relay_assay.collect.plan import Arm, Plan, Probe
from relay_assay.collect.responses import Collected, Response
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.recurring import ERROR_WORDS
from relay_assay.questions.choices import normalise_answer
from relay_assay.questions.scoring import is_refusal
from relay_assay.questions.sequence import Answer, Waves
from relay_assay.stats.sequential import one_pick as sequential
from relay_assay.study.forms import form_name
from relay_assay.study.relays import OFFICIAL
from relay_assay.wire.types import Request

# A request that failed in one of these ways is sent again when the round resumes.
_UNSERVED = {"unreachable", "rate_limit", "overloaded", "auth", "quota", "not_sold", "client_only"}


# From replies to answers


def answers(rows: Iterable[Response]) -> list[Answer]:
    """A request's first outcome stands, so one that was sent again does not rewrite the plan."""
    found: dict[tuple[str, int], str | None] = {}
    for row in sorted(rows, key=lambda row: row.attempt):
        if row.maybe_billed or row.error_kind not in _UNSERVED:
            found.setdefault(_place(row), _normalised(row.text) if has_answer(row) else None)
    return [(question, trial, answer) for (question, trial), answer in sorted(found.items())]


def _place(row: Response) -> tuple[str, int]:
    """The question, and the trial's number from 0 over all batches."""
    question, _, start = row.item.rpartition("/")
    return question, int(start) + row.trial - 1


def has_answer(row: Response) -> bool:
    return row.outcome == "answer" and _normalised(row.text) is not None


@lru_cache(maxsize=10_000)
def _normalised(text: str) -> str | None:
    """The plan depends on this rule, so a stored journal replays only while it stays the same."""
    return None if is_refusal(text) or ERROR_WORDS.search(text) else normalise_answer(text) or None


def answers_beside(rows: Sequence[Response], official: Sequence[Response]) -> list[Answer]:
    """A relay's answers. A batch counts as missing if its two arms answered in different runs."""
    if len({row.sitting for row in (*rows, *official)}) < 2:
        return answers(rows)

    def counted(arm: Sequence[Response]) -> list[Response]:
        usable = {(question, trial) for question, trial, answer in answers(arm) if answer}
        return [row for row in arm if row.outcome == "answer" and _place(row) in usable]

    official_runs = {_place(row): row.sitting for row in counted(official)}
    # Each of a relay's items is one batch.
    apart = {
        row.item
        for row in counted(rows)
        if official_runs.get(_place(row), row.sitting) != row.sitting
    }
    missing = {_place(row) for row in rows if row.item in apart}
    return [
        (question, trial, None if (question, trial) in missing else answer)
        for question, trial, answer in answers(rows)
    ]


# The evidence so far


@dataclass(frozen=True)
class Progress:
    # The key of the official arm that the relay is compared with.
    official: str
    evidence: sequential.Evidence
    # This round's own factor of the e-value, since the earlier rounds have been counted already.
    e_value: float


def progress(cell: Cell, design: Waves, data: RoundData) -> Progress:
    """A relay that may translate between protocols is flagged only if both official arms differ.

    The second is asked only once the first differs.
    """

    def assess(
        official_key: str, rows: Sequence[Response], official: Sequence[Response]
    ) -> sequential.Evidence:
        relay_answers = [*design.earlier.get(cell.arm.key, []), *answers_beside(rows, official)]
        official_answers = [*design.earlier.get(official_key, []), *answers(official)]
        return sequential.assess(
            [question.id for question in design.questions],
            {(question, trial): answer for question, trial, answer in relay_answers},
            {(question, trial): answer for question, trial, answer in official_answers},
            design.budget,
        )

    rows, keys = data.rows(cell.arm.key, [WORKLOAD]), official_keys(cell)
    now = {key: assess(key, rows, data.rows(key, [WORKLOAD])) for key in keys}
    deciding = next((key for key in keys if not now[key].flagged), keys[-1])
    # Only the smallest e-value is valid whichever official arm the relay follows.
    smallest = min(evidence.e_value for evidence in now.values())
    smallest_before = min(assess(key, [], []).e_value for key in keys)
    return Progress(deciding, now[deciding], smallest / smallest_before)


def official_keys(cell: Cell) -> list[str]:
    """The official arm over the relay's protocol, and the one over the model's own protocol."""
    target, protocol = cell.arm.peers
    keys = [] if cell.native_only else [f"{OFFICIAL}/{target}/{protocol}"]
    if cell.arm.role == "relay" and (upstream := cell.context.translations.get(protocol)):
        keys.append(f"{form_name(protocol)}/{target}/{upstream}")
    return keys


# The next requests


def first_probes(context: ProbeContext, design: Waves) -> list[Probe]:
    """An arm's requests before any reply: the first batch, or for a quote all that may come."""
    first = design.questions[0]
    request = context.enveloped(first.prompt).model_copy(update={"stream": design.streams})
    if context.quoting:
        left = design.budget // 2 - max(map(len, design.earlier.values()), default=0)
        return [_probe(first.id, request, range(max(left, 1)), 1)]
    # In a round that continues another, even the first batch depends on the replies.
    batch = sequential.assess([first.id], {}, {}, design.budget).next_batch
    return [_probe(first.id, request, batch.trials, 1)] if batch and not design.earlier else []


def grown(collected: Collected) -> Plan:
    """The plan with every relay's next batch. One official reply serves all that need it."""
    plan, data = collected.plan, RoundData(collected)
    arms, probes = {arm.key: arm for arm in plan.arms}, dict(plan.probes)
    number = 1 + max(probe.wave for probe in probes.values())
    for key, batch in _next_batches(data):
        design = data.contexts[arms[key].target].waves
        assert design
        planned = _planned_trials(arms[key], probes, design)[batch.probe]
        if planned < batch.trials.stop:
            request = design.request_for(batch.probe)
            probe = _probe(batch.probe, request, range(planned, batch.trials.stop), number)
            probes[probe.key] = probe
            arms[key] = arms[key].model_copy(update={"probes": [*arms[key].probes, probe.key]})
    changes = {"arms": list(arms.values()), "probes": probes, "envelopes": collected.envelopes}
    return plan.model_copy(update=changes)


def _next_batches(data: RoundData) -> Iterator[tuple[str, sequential.Batch]]:
    """Each with the key of an arm that it goes to."""
    for cell in data.cells(WORKLOAD):
        if cell.has_official and (design := cell.context.waves):
            found = progress(cell, design, data)
            if batch := found.evidence.next_batch:
                yield cell.arm.key, batch
                yield found.official, batch


def _planned_trials(arm: Arm, probes: dict[str, Probe], design: Waves) -> Counter[str]:
    """By question, the arm's trials in this round's plan and in the rounds before."""
    counts = Counter[str]()
    for question, trial, _ in design.earlier.get(arm.key, []):
        counts[question] = max(counts[question], trial + 1)
    for probe in (probes[key] for key in arm.probes if probes[key].wave):
        counts[probe.category] += probe.trials
    return counts


def _probe(question: str, request: Request, trials: range, batch: int) -> Probe:
    return Probe(
        workload=WORKLOAD,
        item=f"{question}/{trials.start}",
        category=question,
        request=request,
        trials=len(trials),
        wave=batch,
    )
