"""From the relays of an existing study to check requests, for the MCP server. It sends nothing."""

from collections.abc import Sequence
from dataclasses import replace

from relay_assay.campaign.reference import read_reference
from relay_assay.collect.keys import read_keys
from relay_assay.errors import AssayError
from relay_assay.messages import say
from relay_assay.quick.choose_kind import kind_for_protocol
from relay_assay.quick.comparison_plan import ComparisonPlan, as_comparison
from relay_assay.quick.providers.choosing import named_by
from relay_assay.quick.request import (
    CONFIG_DIR,
    ORIGINAL_FILE,
    REFERENCE_FILE,
    CheckRequest,
    choose_checks,
    study_config,
)
from relay_assay.quick.text import TEXT
from relay_assay.scaffold import Files
from relay_assay.study.endpoints import lab_name
from relay_assay.study.relays import Relay
from relay_assay.study.study import Study
from relay_assay.user_files import STORED_BYTES, read_limited


def request_from_study(
    study: Study, relay: Relay, asked_checks: Sequence[str], lab_files: Files
) -> CheckRequest:
    """A quick check of one row of a study, with that study's endpoints, keys and limits."""
    config = study.config
    target = config.targets[relay.target]
    reference = read_reference(study, relay.target)

    # A single relay has no peers to be compared with.
    changes = {"compare": "official"}
    attached = dict(lab_files)
    for key, name in (("reference", REFERENCE_FILE), ("original", ORIGINAL_FILE)):
        if path := getattr(target, key):
            attached[name] = read_limited(study.root / path, STORED_BYTES)
            changes[key] = f"{CONFIG_DIR}/{name}"

    settings = {
        "models": {name: config.models[name] for name in (relay.target, *target.substitutes)},
        "targets": {relay.target: target.model_copy(update=changes)},
        "currencies": config.currencies,
        "assumed_prices": config.assumed_prices,
        "token_mix": config.token_mix,
        "limits": config.limits,
    }
    kind = kind_for_protocol(relay.protocol)
    add_balance = bool(relay.balance) and not asked_checks
    check_names = choose_checks(kind, asked_checks, reference, add_balance)
    config = study_config(kind, relay, check_names, settings, reference, config.analysis.needs)
    return CheckRequest(kind, config, relay, [relay.protocol], attached)


def comparison_from_study(
    study: Study,
    target: str,
    asked_checks: Sequence[str],
    lab_files: Files,
    only: Sequence[str] = (),
) -> ComparisonPlan:
    """A comparison of the study's relays that sell this target: all, or `only` these."""
    relays = [relay for relay in study.relays if relay.target == target]
    if only:
        named = named_by(only, {relay.relay: relay.relay for relay in relays})
        relays = [relay for relay in relays if [relay.relay] in named]
    kind = kind_for_protocol(relays[0].protocol)
    if kind is not TEXT:
        raise AssayError(f"{target} is a {kind.name} model: check its relays one by one")

    # All the relays share one config, so its checks must not depend on one relay's balance.
    first = relays[0].model_copy(update={"balance": None})
    template = request_from_study(study, first, asked_checks, lab_files)
    template = as_comparison(template, template.config.assumed_prices)

    requests = []
    skipped = {}
    for relay in relays:
        try:
            if not lab_name(relay.base_url):
                read_keys([relay.endpoint])
        except AssayError:
            skipped[relay.relay] = say("Its key is not in the environment.")
        else:
            requests.append(replace(template, relay=relay, protocols=[relay.protocol]))
    return ComparisonPlan(requests, skipped)
