"""Agent: does the relay treat a coding agent's requests as the official API does?

Other checks send bare prompts, which a relay can tell from real work. Most of these probes are
turns of one conversation (`judging/conversation.py`), or use what agents use.

    identity.py   the model and the meter, in the whole conversation; read this first
    short.py      the model, in the shortest requests
    lists.py      the test of the model that both use
    recall.py     whether all of a still longer request reaches the model
    features.py   calls at once, signed thinking, a schema, an image, system messages, plain words
    commands.py   harmful additions to the commands that it gives or runs
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from relay_assay.checks.agent import commands, features, identity, recall, short
from relay_assay.checks.agent.lists import WORKLOAD
from relay_assay.collect.plan import Probe
from relay_assay.judging.aspects import Aspect, AspectTable, judge_aspects
from relay_assay.judging.cells import Cell, RoundData
from relay_assay.judging.check import Advice, Check
from relay_assay.judging.findings import Concern, Finding, Judgement
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.subjects import HARMFUL_CONTENT, TRUNCATION, Subject
from relay_assay.messages import say

__all__ = ["CHECK", "WORKLOAD"]

ASPECTS = AspectTable("agent")
_PARTS = (identity, short, recall, features, commands)


def probes(context: ProbeContext) -> list[Probe]:
    return [probe for part in _PARTS for probe in part.probes(context)]


def judge(data: RoundData) -> Judgement:
    def measure(cell: Cell) -> Iterator[Aspect]:
        for part in (identity, short, recall, features):
            yield from part.measure(cell)
        yield from commands.measure(cell, data.labels)

    result = judge_aspects(data, ASPECTS, [WORKLOAD], measure, CHECK.concern)
    result.findings = [_under_gravest_doubt(finding, result) for finding in result.findings]
    rows = (row for cell in data.cells(WORKLOAD) for row in cell.whole.rows)
    result.review = commands.review_items(rows)
    return result


def _under_gravest_doubt(finding: Finding, result: Judgement) -> Finding:
    """An inconclusive finding counts under the first of the concerns that are in doubt."""
    if finding.status != "inconclusive":
        return finding
    rows = result.tables.rows(ASPECTS, relay=finding.relay, target=finding.target)
    doubts = [row.concern for row in rows if row.verdict == "inconclusive" and row.concern]
    return finding._replace(concern=min(doubts, key=get_args(Concern).index, default=None))


CHECK = Check(
    concern="compatibility",
    covers=(
        Subject(say("what coding agents send, such as images and parallel calls")),
        Subject(say("the model in a long conversation"), "model", aspect=identity.MODEL),
        Subject(say("token counts in a long conversation"), "money", aspect=identity.METER),
        replace(TRUNCATION, aspect=recall.ITEM),
        replace(
            HARMFUL_CONTENT,
            aspect=commands.GIVEN,
            rest=say("harmful content beyond a few prompts for commands"),
        ),
    ),
    probes=probes,
    judge=judge,
    depends_on_upstream=True,
    tables=(ASPECTS,),
    provokes=True,
    looks_for="another model, meter or limit in a coding agent's long requests, or a lost feature",
    advice=Advice(
        claim=say("Serves a coding agent's requests as the official API does."),
        severity="high",
        harm=say("Agents get other answers or bills than short tests show, or they fail."),
        fix=say("Pass long requests on whole, to the same model, with every field and turn."),
    ),
)
