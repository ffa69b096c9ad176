"""The main dilution test: ask a fixed panel of prompts, and compare the two arms' answers."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import median

from relay_assay.checks.surplus import pairs_of
from relay_assay.collect.plan import Probe, digest
from relay_assay.collect.responses import Response
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.findings import Status
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.recurring import agreed, recurring_texts
from relay_assay.judging.unanswered import Unanswered, count_unanswered
from relay_assay.questions.candidates import Candidate, accepted_answers
from relay_assay.questions.choices import normalise_answer
from relay_assay.questions.scoring import is_refusal
from relay_assay.seeds import seed_for
from relay_assay.stats import dilution as stats
from relay_assay.stats.exact import benjamini_hochberg
from relay_assay.study.config import Analysis

WORKLOAD = "dilution"
# A pass needs each arm's answers to number this share of the relay's planned requests.
ENOUGH = 0.5

# The (target, text) pairs that do not count as answers.
type SetAside = Collection[tuple[str, str]]


# Measure


@dataclass(frozen=True)
class Measured:
    cell: Cell
    # The p-value, the e-value and the estimated share.
    fit: stats.Result
    too_few_answers: bool
    unanswered: Unanswered


def measure(cell: Cell, panel: stats.Panel, set_aside: SetAside, data: RoundData) -> Measured:
    """A relay that may translate between protocols is compared with both official arms.

    The largest p-value and the smallest e-value are valid whichever of the two it follows.
    """
    each = [_measure_against(one, panel, set_aside, data) for one in cell.by_protocol]
    closest = max(each, key=lambda found: (found.fit.n > 0, found.fit.p))
    e_value = min(found.fit.e_value for found in each)
    return replace(closest, fit=replace(closest.fit, e_value=e_value))


def _measure_against(
    cell: Cell, panel: stats.Panel, set_aside: SetAside, data: RoundData
) -> Measured:
    assert cell.context.panel
    relay = answers(cell.context.panel.questions, cell.rows, set_aside)
    official = answers(cell.context.panel.questions, cell.official, set_aside)
    # The seed may not depend on the relay's name, which a published study changes.
    seed = seed_for(data.collected.plan.seed, cell.round, cell.arm.target)
    may_have_drifted = cell.context.reference is not None

    # The permutations are slow, so variants of the analysis reuse the result.
    key = digest([panel.allocation, relay, official, seed, may_have_drifted])
    if key not in data.memo:
        fit = stats.analyse(panel, relay, official, seed, may_have_drifted)
        data.memo[key] = json.dumps(vars(fit))
    fit = stats.Result(**json.loads(data.memo[key]))

    official_n = sum(len(given) for given in official.values())
    too_few = min(fit.n, official_n) < ENOUGH * panel.requests
    return Measured(cell, fit, too_few, unanswered_beside(cell, cell.official))


def unanswered_beside(cell: Cell, others: Sequence[Response]) -> Unanswered:
    assert cell.context.panel
    options = _options(cell.context.panel.questions)

    def has_answer(row: Response) -> bool:
        return row.outcome == "answer" and bool(_normalised(options[row.item], row.text))

    return count_unanswered(cell.rows, others, has_answer)


def extra_input_tokens(cell: Cell) -> float:
    """The median of the relay's input tokens beyond the official count."""
    return median([pair.extra for pair in pairs_of(cell)] or [0])


def answers(
    questions: Sequence[Candidate], rows: Sequence[Response], set_aside: SetAside = ()
) -> dict[str, list[str]]:
    """Normalised answers by prompt. Refusals and failures are left out."""
    options, found = _options(questions), defaultdict(list)
    for row in rows:
        counts = row.outcome == "answer" and (row.target, row.text) not in set_aside
        if counts and (answer := _normalised(options[row.item], row.text)):
            found[row.item].append(answer)
    return dict(found)


def _options(questions: Sequence[Candidate]) -> dict[str, str]:
    """By question, the options that its prompt lists, if any."""
    return {q.id: q.answer if q.match == "choice" else "" for q in questions}


@lru_cache(maxsize=100_000)
def _normalised(options: str, text: str) -> str | None:
    return None if is_refusal(text) else normalise_answer(text, accepted_answers(options))


def q_values(cells: Sequence[Measured]) -> list[float]:
    """Benjamini-Hochberg, over the cells that had any answers to compare."""
    tested = {index: found for index, found in enumerate(cells) if found.fit.n}
    adjusted = benjamini_hochberg(
        [found.fit.p for found in tested.values()], [found.cell.family for found in tested.values()]
    )
    by_index = dict(zip(tested, adjusted, strict=True))
    return [by_index.get(index, 1.0) for index in range(len(cells))]


# Decide


def decide(found: Measured, q: float, analysis: Analysis) -> Status:
    """The decision rule."""
    if q < analysis.q:
        return "flag"
    return "inconclusive" if found.too_few_answers or found.unanswered.too_many else "pass"


def may_quote_share(fit: stats.Result, status: Status, token_surplus: bool) -> bool:
    """Whether a mixture of the target and a known substitute explains the answers."""
    if token_surplus:  # a hidden prompt can move the answers too
        return False
    if status == "flag" and fit.low == 0:  # the flag came from something other than a mixture
        return False
    return fit.fits


# All cells of a round


@dataclass(frozen=True)
class Result:
    measured: Measured
    q: float
    status: Status
    # The median of the relay's input tokens beyond the official count, and whether that is many.
    extra_tokens: float
    token_surplus: bool
    share_is_confident: bool
    # The relay's replies that were set aside, and whether counting them would change the status.
    recurring: list[str]
    depends_on_recurring: bool


def judge_cells(cells: Sequence[Cell], data: RoundData) -> list[Result]:
    panels, recurring = panels_of(data), recurring_texts(data, WORKLOAD)
    measured = [measure(cell, panels[cell.arm.target], recurring, data) for cell in cells]
    # Setting replies aside must not be what makes a relay pass, nor what flags it.
    counted = measured
    if recurring:
        counted = [measure(cell, panels[cell.arm.target], (), data) for cell in cells]

    results = []
    for found, q, found_counted, q_counted in zip(
        measured, q_values(measured), counted, q_values(counted), strict=True
    ):
        cell = found.cell
        status = final = decide(found, q, data.analysis)
        if set_aside := [row.text for row in cell.rows if (row.target, row.text) in recurring]:
            final = agreed(status, decide(found_counted, q_counted, data.analysis))
        extra_tokens = extra_input_tokens(cell)
        token_surplus = extra_tokens >= data.analysis.surplus_tokens
        # Replies that the test never saw may be part of the share.
        left_out = bool(set_aside) or found.unanswered.too_many
        results.append(
            Result(
                measured=found,
                q=q,
                status=cell.settled(final),
                extra_tokens=extra_tokens,
                token_surplus=token_surplus,
                share_is_confident=may_quote_share(found.fit, status, token_surplus)
                and not left_out,
                recurring=set_aside,
                depends_on_recurring=final != status,
            )
        )
    return results


def panels_of(data: RoundData) -> dict[str, stats.Panel]:
    """By target."""
    frozen = {target: context.panel for target, context in data.contexts.items()}
    return {target: stats.Panel.from_dict(own.design) for target, own in frozen.items() if own}


# The requests


def probes(context: ProbeContext) -> list[Probe]:
    if context.panel is None:
        return []
    allocation = context.panel.design["allocation"]
    times = context.config.dilution.official_multiple if context.role == "official" else 1
    return [
        probe_for(context, WORKLOAD, question, allocation[question.id] * times)
        for question in context.panel.questions
    ]


def probe_for(context: ProbeContext, workload: str, question: Candidate, trials: int) -> Probe:
    """The question alone, or in the envelope. The pilot must ask it in just the same way."""
    request = context.enveloped(question.prompt)
    return Probe(workload=workload, item=question.id, request=request, trials=trials)
