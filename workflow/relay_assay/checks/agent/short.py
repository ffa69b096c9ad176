"""In short requests, is it the same model?

A relay can send short prompts to a cheaper model, or choose the model by a hash of the prompt. The
one list of the sequential test shows neither reliably. So these are several lists, all very short.
"""

from collections.abc import Iterator
from functools import partial

from relay_assay.checks.agent import lists
from relay_assay.collect.plan import Probe
from relay_assay.judging.aspects import Aspect
from relay_assay.judging.cells import Cell
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import request_with_room
from relay_assay.messages import say
from relay_assay.questions.pick_lists import OUTPUT_TOKENS, SHORT_LISTS, short_prompts

MODEL = "short_model"


LISTS = lists.Lists(
    MODEL,
    [f"short_{number}" for number in range(1, SHORT_LISTS + 1)],
    say(
        "In short requests, {across:.0%} of its answers are those that it is compared with, where"
        " replies from one side share {within:.0%}."
    ),
    say("In a short request, these items of one list are answered most differently."),
    # These trials are cheap, so a slight doubt buys them, and a near miss means little.
    lowest_ratio=0.9,
    near_miss=0,
)


def probes(context: ProbeContext) -> Iterator[Probe]:
    for item, prompt in zip(LISTS.items, short_prompts(context.config.seed), strict=True):
        request = request_with_room(context, prompt, OUTPUT_TOKENS // 2)
        probe = Probe(workload=lists.WORKLOAD, item=item, request=request)
        yield from lists.staged(context, probe, MODEL)


def measure(cell: Cell) -> Iterator[Aspect]:
    # A round from an earlier release has none of these probes.
    if LISTS.items[0] in cell.probes:
        yield lists.best_match(cell, partial(lists.same_model, LISTS))
