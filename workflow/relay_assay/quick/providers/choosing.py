"""Chooses which of the listed providers to compare, and says why the others are left out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from relay_assay.errors import AssayError
from relay_assay.messages import Message, say
from relay_assay.quick.providers.cc_switch import PROXY_KEY
from relay_assay.quick.providers.provider import Provider
from relay_assay.study.misplaced_keys import without_keys


def named_by(only: Sequence[str], names: Mapping[str, str]) -> list[list[str]]:
    """For each name in `only`, those that it means. `names` gives each one's name in its file."""
    found = []
    for wanted in only:
        typed = wanted.strip().casefold()
        found.append([name for name in names if typed in (name.casefold(), names[name].casefold())])
        if not found[-1]:
            cause = without_keys(f"no provider is named {wanted!r}")
            raise AssayError(f"{cause}; there are {', '.join(names)}")
    return found


def choose(
    providers: Sequence[Provider], model: str, only: Sequence[str]
) -> tuple[list[Provider], list[Message]]:
    """The providers to compare, and notes on those that are no providers of this model."""
    by_name = {provider.name: provider for provider in providers}
    if only:
        chosen: dict[str, Provider] = {}
        for names in named_by(only, {p.name: p.listed_as for p in providers}):
            meant = [by_name[name] for name in names]
            # One that only has another default model may sell this one too, if the user says so.
            if all(provider.other_model and provider.ids for provider in meant):
                meant = [replace(provider, other_model="") for provider in meant]
            chosen |= {provider.name: provider for provider in meant}
        providers = [chosen[name] for name in by_name if name in chosen]

    kept, proxied = [], []
    by_other_model = defaultdict(list)
    for provider in providers:
        if provider.key == PROXY_KEY:
            proxied.append(provider.name)
        elif provider.other_model:
            by_other_model[bool(provider.ids), provider.other_model].append(provider.name)
        else:
            kept.append(provider)
    notes = [_proxy_note(", ".join(proxied))] if proxied else []
    for (is_default, other), names in sorted(by_other_model.items()):
        note = _default_note if is_default else _mapping_note
        notes.append(note(", ".join(names), model, other))
    if any(is_default for is_default, _ in by_other_model):
        notes.append(
            say("If one that is set to another model sells this too, name it with --only.")
        )
    return kept, notes


def _proxy_note(names: str) -> Message:
    return say(
        "Left out, as cc-switch has put its local proxy in the provider's place: {names}. The"
        " providers are in its database, ~/.cc-switch/cc-switch.db.",
        names=names,
    )


def _mapping_note(names: str, model: str, other: str) -> Message:
    return say(
        "Left out, as they give {other} in place of {model}: {names}.",
        names=names,
        model=model,
        other=other,
    )


def _default_note(names: str, model: str, other: str) -> Message:
    return say(
        "Left out, as they are set to {other}, which is not by the maker of {model}: {names}.",
        names=names,
        model=model,
        other=other,
    )
