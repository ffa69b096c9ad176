"""How a round asked its questions, and which they were, as its sealed plan records it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Annotated

from relay_assay import kinds
from relay_assay.analyse.columns import RoundName, TargetName
from relay_assay.checks import dilution
from relay_assay.collect.plan import PREFLIGHT, Arm, Plan, Probe
from relay_assay.judging.cells import RoundData
from relay_assay.judging.probe_context import BANK, ORDINARY
from relay_assay.judging.tables import INTERNAL, Row, Table, Tables

# The other workloads start from the same settings, and change the one that they test.
_MAIN_WORKLOADS = (BANK, dilution.WORKLOAD, ORDINARY)


class CollectionRow(Row):
    """The seed and the software of each round."""

    round: RoundName
    seed: Annotated[int, "The seed of the order of its requests."]
    software: Annotated[
        list[str], "The versions of relay-assay that collected it; empty if it did not record them."
    ]
    pick_lists: Annotated[bool, "Whether `dilution` asked for lists of picks.", INTERNAL] = False
    panels: Annotated[bool, "Whether it asked a fixed panel.", INTERNAL] = False


class RequestSettings(Row):
    target: TargetName
    workload: Annotated[
        str, "`bank`, `dilution` or `ordinary`; `preflight` in a round that has none of them."
    ]
    trials: Annotated[
        int | None, "How often a relay was sent each prompt; empty if that depends on the prompt."
    ]
    temperature: Annotated[float | None, "The temperature; empty if none was sent."]
    max_output_tokens: Annotated[int, "The output cap.", "tokens"]
    effort: Annotated[str | None, "The reasoning effort; empty if none was sent."]
    system: Annotated[str | None, "The system prompt; empty if none was sent."]
    unused_tool: Annotated[bool, "Whether a tool was declared, and its use forbidden."]
    streamed: Annotated[bool, "Whether the reply was asked for as a stream."]
    envelope_size: Annotated[
        int | None, "The size of the envelope; empty if there was none.", "bytes"
    ]
    envelope_tools: Annotated[int | None, "The tools that the envelope declares."]


class RequestSettingsRow(RequestSettings):
    """The settings of the main requests that each round sent to its relays."""

    round: RoundName
    protocol: Annotated[str, "The relay's protocol."]


class QuestionKindRow(Row):
    """How many questions of each category, scoring rule and source a round's bank had."""

    round: RoundName
    target: TargetName
    category: Annotated[str, "The questions' category."]
    match: Annotated[str, "The rule that scores them."]
    source: Annotated[str, "Their `source` column; empty if it was not given, or is withheld."]
    collected: Annotated[int, "Questions in either bank. One that was dropped is not counted."]
    analysed: Annotated[int, "Those in the bank of the main analysis."]


COLLECTIONS = Table("collections", CollectionRow)
REQUEST_SETTINGS = Table("request_settings", RequestSettingsRow)
QUESTION_KINDS = Table("question_kinds", QuestionKindRow)
TABLES = (COLLECTIONS, REQUEST_SETTINGS, QUESTION_KINDS)


def recorded(data: RoundData) -> Tables:
    plan = data.collected.plan
    settings = dict.fromkeys(
        row
        for arm in plan.arms
        if arm.role == "relay"
        and arm.name not in data.analysis.exclude
        and arm.endpoint.kind is kinds.TEXT
        for row in _settings(plan, arm)
    )
    collection = CollectionRow(
        round=plan.name,
        seed=plan.seed,
        software=data.collected.software,
        pick_lists=any(each.waves and each.waves.is_list for each in data.contexts.values()),
        panels=any(each.panel for each in data.contexts.values()),
    )
    return Tables(
        {
            COLLECTIONS: COLLECTIONS.frame([collection]),
            REQUEST_SETTINGS: REQUEST_SETTINGS.frame(settings),
            QUESTION_KINDS: QUESTION_KINDS.frame(_question_kinds(data)),
        }
    )


def _settings(plan: Plan, arm: Arm) -> Iterator[RequestSettingsRow]:
    groups: dict[tuple[str, bool], list[Probe]] = defaultdict(list)
    for probe in map(plan.probes.__getitem__, arm.probes):
        if probe.workload in _MAIN_WORKLOADS:
            groups[probe.workload, probe.request.envelope is not None].append(probe)
    for probes in groups.values() or [[plan.probes[arm.preflight]]]:
        first, request = probes[0], probes[0].request
        # The dilution test spreads its budget unevenly, and a preflight is sent until it works.
        has_trials = first.workload not in (dilution.WORKLOAD, PREFLIGHT)
        yield RequestSettingsRow(
            round=plan.name,
            target=arm.target,
            protocol=arm.endpoint.protocol,
            workload=first.workload,
            trials=first.trials if has_trials else None,
            temperature=request.temperature,
            max_output_tokens=request.max_output_tokens,
            effort=request.effort,
            system=request.system,
            unused_tool=request.tool_choice == "none",
            streamed=request.stream or arm.endpoint.stream,
            envelope_size=request.envelope.size if request.envelope else None,
            envelope_tools=request.envelope.tools if request.envelope else None,
        )


def _question_kinds(data: RoundData) -> Iterator[QuestionKindRow]:
    plan = data.collected.plan
    for target, context in data.contexts.items():
        if not (bank := context.bank) or "accuracy" not in plan.checks:
            continue
        kind_of = {
            q.id: (q.category, context.withheld_matches.get(q.id, q.match), q.source)
            for q in bank.questions
        }
        collected = Counter(kind_of[id] for id in {*bank.primary, *bank.alternative})
        analysed = Counter(kind_of[id] for id in getattr(bank, data.analysis.bank))
        for category, match, source in sorted(collected):
            yield QuestionKindRow(
                round=plan.name,
                target=target,
                category=category,
                match=match,
                source=source,
                collected=collected[category, match, source],
                analysed=analysed[category, match, source],
            )
