"""The plan of a round, from today's config."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from relay_assay import checks
from relay_assay.campaign.continuing import waves_for
from relay_assay.campaign.envelopes import envelopes_of, label_for, require_whole
from relay_assay.campaign.reference import read_reference
from relay_assay.campaign.simulation import as_listed, marked
from relay_assay.collect.frozen import frozen_bank, frozen_panel
from relay_assay.collect.plan import PREFLIGHT, Arm, Plan, Probe, Role, make_arm
from relay_assay.collect.state import may_be_refused
from relay_assay.errors import AssayError
from relay_assay.judging import illegal
from relay_assay.judging.cells import TargetContext
from relay_assay.judging.probe_context import BANK, ProbeContext
from relay_assay.study.config import Model, Round
from relay_assay.study.endpoints import (
    Endpoint,
    default_protocol,
    official_endpoint,
    official_prices,
)
from relay_assay.study.forms import form_name, is_served, translation
from relay_assay.study.relays import CONTROL, OFFICIAL, Relay
from relay_assay.study.study import Study
from relay_assay.study.vendors import vendor_of
from relay_assay.wire import CODECS
from relay_assay.wire.types import Protocol, Request

PREFLIGHT_PROMPT = "Reply with the word OK."


def _needs(names: Sequence[str]) -> set[str | None]:
    return {checks.get(name).needs for name in names}


def context_of(study: Study, target: str, names: Sequence[str]) -> tuple[Model, TargetContext]:
    model = study.config.models[target]
    if reference := read_reference(study, target):
        context = reference.context_for(target)
        # If the reference never answered the bank or the panel, asking the relays is wasted money.
        built_in = [name for name in reference.checks if name in checks.built_in()]
        drop = dict.fromkeys({"bank", "panel"} - _needs(built_in))
        if "panel" not in _needs(names):
            drop["waves"] = None
        return reference.model(model), context.model_copy(update=drop)
    settings, needs = study.config.targets[target], _needs(names)
    has_official = settings.has_official_arm
    against_peers = settings.compare == "peers" and not has_official
    return model, TargetContext(
        model=model.model,
        vendor=model.vendor or vendor_of(model.model),
        prices=official_prices(model),
        bank=frozen_bank(study, target)
        if (has_official or against_peers) and "bank" in needs
        else None,
        panel=frozen_panel(study, target) if has_official and "panel" in needs else None,
        against_peers=against_peers,
    )


class _ArmSpec(NamedTuple):
    name: str
    role: Role
    endpoint: Endpoint
    batch: str = ""


def _arm_specs(study: Study, target: str, rows: Sequence[Relay]) -> list[_ArmSpec]:
    """The target's relays, an official arm for each protocol that they use, and the control."""
    config, model = study.config, study.config.models[target]
    # All arms must get the same requests, so if the official API only streams, relays stream too.
    streaming = {"stream": True} if model.stream else {}
    specs = [
        _ArmSpec(row.relay, "relay", row.endpoint.model_copy(update=streaming), row.batch)
        for row in rows
    ]
    if not config.targets[target].has_official_arm:
        return specs
    protocols = [row.protocol for row in rows if is_served(model, row.protocol)]
    if config.control and not protocols:
        # The control needs an official arm with the same protocol.
        protocols = [default_protocol(model)]
    for protocol in dict.fromkeys(protocols):
        specs.append(_ArmSpec(OFFICIAL, "official", official_endpoint(model, protocol)))
    if config.control:
        most_common = max(protocols, key=protocols.count)
        specs.append(_ArmSpec(CONTROL, "control", official_endpoint(model, most_common)))
    return specs


def _check_workloads(by_check: Mapping[str, Sequence[Probe]]) -> None:
    """A researcher's own check must not put its requests among those that another check judges."""
    for own in by_check.keys() - checks.built_in():
        others = [probe for name, asked in by_check.items() if name != own for probe in asked]
        taken = {PREFLIGHT, BANK, *checks.built_in(), *(probe.workload for probe in others)}
        for probe in by_check[own]:
            if probe.workload in taken and probe not in others:
                raise AssayError(
                    f"{own}.py: the workload '{probe.workload}' belongs to another check, so give"
                    " your probes another"
                )


def _probes(probe_context: ProbeContext, names: Sequence[str]) -> tuple[Request, list[Probe]]:
    """An arm's preflight request, and its probes."""
    by_check = {name: checks.get(name).probes(probe_context) for name in names}
    _check_workloads(by_check)
    probes = [probe for asked in by_check.values() for probe in asked]
    forbids_calls = any(probe.request.tool_choice == "none" for probe in probes)
    return (probe_context.guarded if forbids_calls else probe_context.request)(
        PREFLIGHT_PROMPT
    ), probes


def _translated_probes(
    probe_context: ProbeContext, upstream: Protocol, already_asked: set[str]
) -> tuple[Request, list[Probe]]:
    """A relay's preflight and probes, as far as the upstream protocol can carry them.

    `already_asked` holds the hashes of the requests that the ordinary official arm sends over that
    protocol. They are not paid for twice.
    """
    served = is_served(probe_context.model, probe_context.protocol)
    names = [
        name for name in probe_context.checks if checks.get(name).depends_on_upstream or not served
    ]
    preflight, probes = _probes(probe_context, names)
    upstream_context = replace(probe_context, protocol=upstream)
    translated = []
    for probe in probes:
        request = probe.request
        cache_marker = CODECS[probe_context.protocol].cache_mark(request.prompt)
        if cache_marker and request.extra_body == cache_marker:
            upstream_marker = CODECS[upstream].cache_mark(request.prompt)
            request = request.model_copy(update={"extra_body": upstream_marker})
        elif may_be_refused(request) or probe.workload == illegal.WORKLOAD:
            continue
        is_accepted = not request.stop or upstream_context.accepts("stop")
        if is_accepted and probe.request_hash not in already_asked:
            translated.append(Probe.model_validate(probe.model_dump() | {"request": request}))
    return preflight, translated


def _ordinary_arms(
    study: Study,
    target: str,
    rows: Sequence[Relay],
    common: ProbeContext,
    round_probes: dict[str, Probe],
) -> tuple[list[Arm], dict[Protocol, set[str]]]:
    """The target's arms, and by protocol the hashes of what its official arms are asked."""
    arms = []
    asked_officially = {}
    for spec in _arm_specs(study, target, rows):
        protocol = spec.endpoint.protocol
        nonce = f"{common.nonce}/{spec.name}/{target}/{protocol}"
        probe_context = replace(common, protocol=protocol, role=spec.role, nonce=nonce)
        preflight, probes = _probes(probe_context, probe_context.checks)
        if common.against_peers:
            for name in probe_context.checks:
                probes += checks.get(name).peer_probes(probe_context)
        arms.append(
            make_arm(
                round_probes,
                preflight,
                probes,
                name=spec.name,
                role=spec.role,
                target=target,
                batch=spec.batch,
                endpoint=marked(study, spec.endpoint),
            )
        )
        if spec.role == "official":
            asked_officially[protocol] = {probe.request_hash for probe in probes if not probe.wave}
    return arms, asked_officially


def _translated_arms(
    study: Study,
    target: str,
    upstreams: Mapping[Protocol, Protocol],
    common: ProbeContext,
    asked_officially: Mapping[Protocol, set[str]],
    round_probes: dict[str, Probe],
) -> Iterator[Arm]:
    """Official arms that get a relay protocol's requests over the protocol it may translate to."""
    for protocol, upstream in upstreams.items():
        name = form_name(protocol)
        endpoint = marked(study, official_endpoint(common.model, upstream))
        nonce = f"{common.nonce}/{name}/{target}"
        probe_context = replace(common, protocol=protocol, role="official", nonce=nonce)
        preflight, probes = _translated_probes(
            probe_context, upstream, asked_officially.get(upstream, set())
        )
        if probes or common.waves:
            yield make_arm(
                round_probes,
                preflight,
                probes,
                name=name,
                role="official",
                target=target,
                form=protocol,
                endpoint=endpoint,
            )


def _upstreams(model: Model, rows: Sequence[Relay]) -> dict[Protocol, Protocol]:
    """For each protocol of these relays that may be translated, the protocol it becomes."""
    return {
        row.protocol: upstream for row in rows if (upstream := translation(model, row.protocol))
    }


class TargetRound(NamedTuple):
    """One target in one round, with its relays and the arguments of `plan_round`."""

    study: Study
    entry: Round
    target: str
    rows: Sequence[Relay]
    checks: Sequence[str]
    salt: str
    placeholders: Mapping[str, Mapping[str, object]] | None


class TargetPlan(NamedTuple):
    context: dict[str, Any]
    arms: list[Arm]


def plan_text_target(wanted: TargetRound, probes: dict[str, Probe]) -> TargetPlan | None:
    """Adds the arms' probes to `probes`. None would leave the target out of the round."""
    study, entry, target, rows, names, salt, placeholders = wanted
    model, context = context_of(study, target, names)
    context = context.model_copy(update=(placeholders or {}).get(target))
    # What all the target's arms share. Each sets its protocol and role, and extends the nonce.
    common = ProbeContext(study.config, model, "chat", "relay", tuple(names), context.bank)
    common = replace(common, envelope=label_for(study, target), nonce=f"{salt}/{entry.name}")
    has_official = study.config.targets[target].has_official_arm
    is_sequential = context.against_peers or (has_official and study.config.dilution.sequential)
    if is_sequential and "panel" in _needs(names):
        design = waves_for(study, entry, target, common.enveloped(""), common.like_an_agent)
        context = context.model_copy(update={"waves": design, "panel": None})
    common = replace(
        common,
        waves=context.waves,
        panel=context.panel,
        against_peers=context.against_peers,
        quoting=placeholders is not None,
    )

    upstreams = _upstreams(model, rows) if has_official else {}
    stored = context.model_dump(mode="json")
    stored["translations"] |= upstreams
    ordinary, asked = _ordinary_arms(study, target, rows, common, probes)
    translated = _translated_arms(study, target, upstreams, common, asked, probes)
    arms = [*ordinary, *translated]
    require_whole(study, target, (arm.endpoint.protocol for arm in arms))
    return TargetPlan(stored, arms)


def _with_sizes_of(study: Study, entry: Round) -> Study:
    """A round that the config does not list is one of `assay round`, which may ask for less."""
    config = study.config
    if not config.monitor.requests or any(entry.name == other.name for other in config.rounds):
        return study
    dilution = config.dilution.model_copy(update={"requests": config.monitor.requests})
    return replace(study, config=config.model_copy(update={"dilution": dilution}))


def plan_round(
    study: Study,
    entry: Round,
    salt: str,
    names: Sequence[str],
    placeholders: Mapping[str, Mapping[str, object]] | None = None,
) -> Plan:
    """Plan a round that runs the checks with these names.

    For a quote, `placeholders` gives each target a bank or panel in place of one not yet frozen.
    """
    study = _with_sizes_of(study, entry)
    if unknown := set(entry.relays or []) - {row.relay for row in study.relays}:
        raise AssayError(
            f"round {entry.name} names {min(unknown)}, which is not in the relay table"
        )
    probes: dict[str, Probe] = {}
    arms: list[Arm] = []
    contexts = {}
    for target in study.config.targets:
        selling = (row for row in study.relays_of(entry) if row.target == target)
        rows = [as_listed(study, row, entry.name) for row in selling]
        if not rows:
            continue
        plan_target = study.config.models[target].kind.part("plan_target", plan_text_target)
        wanted = TargetRound(study, entry, target, rows, names, salt, placeholders)
        if planned := plan_target(wanted, probes):
            contexts[target] = planned.context
            arms += planned.arms
    return Plan(
        name=entry.name,
        seed=study.config.seed,
        salt=salt,
        checks=list(names),
        arms=arms,
        probes=probes,
        context=contexts,
        envelopes=envelopes_of(study),
    )
