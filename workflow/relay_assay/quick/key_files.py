"""Where a comparison found its keys, so that later rounds can read them there again.

The study stores the paths of the provider files and the host of each key, and never a key. That
is under `data/STUDY/private/`, which Git ignores, and of which nothing enters a bundle or report.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from relay_assay.collect.frozen import freeze, thaw
from relay_assay.collect.keys import origin_of, provide_key, read_keys
from relay_assay.errors import AssayError
from relay_assay.quick.providers import Provider, read_providers
from relay_assay.study.endpoints import Endpoint, official_endpoint
from relay_assay.study.study import Study
from relay_assay.wire.types import Frozen


class KeySource(Frozen):
    """The entry of a provider file that holds one secret."""

    name: str
    origin: str
    # Its place among the entries that have this name and origin.
    place: int
    # The header that the secret is the value of. It is empty for the key itself.
    header: str
    # True if the entry only names an environment variable.
    in_environment: bool


class KeyFiles(Frozen):
    paths: list[str]
    model: str
    # By the variable that stands for the secret in relays.csv.
    sources: dict[str, KeySource]


def _path(study: Study) -> Path:
    return study.data / "private" / "key_files.json"


def _variables(endpoint: Endpoint) -> Iterator[tuple[str, str]]:
    """Each variable of the endpoint, after the header that it fills."""
    if endpoint.key_env:
        yield "", endpoint.key_env
    yield from endpoint.headers.items()


def _secret(provider: Provider, header: str) -> str:
    if header:
        return {k.lower(): v for k, v in provider.headers.items()}.get(header.lower(), "").strip()
    return (provider.key or os.environ.get(provider.key_env, "")).strip()


def _entries(providers: Sequence[Provider], name: str, origin: str) -> list[Provider]:
    return [p for p in providers if p.name == name and origin_of(p.url) == origin]


def remember(study: Study, files: Sequence[Path], model: str) -> KeyFiles:
    """Call it while this process still has the keys that the comparison used."""
    providers = read_providers(files, model)
    sources: dict[str, KeySource] = {}
    for row in study.relays:
        origin, keys = origin_of(row.base_url), read_keys([row.endpoint])
        at_host = [p for p in providers if origin_of(p.url) == origin]
        # Several entries may share a key today, and only the relay's own be given its next one.
        at_host.sort(key=lambda p: (p.name != row.relay, p.url != row.base_url))
        for header, variable in _variables(row.endpoint):
            if found := next((p for p in at_host if _secret(p, header) == keys[variable]), None):
                sources[variable] = KeySource(
                    name=found.name,
                    origin=origin,
                    place=_entries(providers, found.name, origin).index(found),
                    header=header,
                    in_environment=variable in os.environ,
                )
    remembered = KeyFiles(paths=[str(f.absolute()) for f in files], model=model, sources=sources)
    freeze(_path(study), remembered)
    return remembered


def from_environment(study: Study, remembered: KeyFiles) -> list[str]:
    """The variables that a later round needs, as no file has their values."""
    endpoints = [row.endpoint for row in study.relays]
    for name, target in study.config.targets.items():
        models = (name, *target.substitutes) if target.has_official_arm else ()
        endpoints += [official_endpoint(study.config.models[model]) for model in models]
    in_files = {name for name, source in remembered.sources.items() if not source.in_environment}
    return sorted({name for each in endpoints for _, name in _variables(each)} - in_files)


def with_keys(study: Study) -> tuple[Study, list[str]]:
    """Reads the keys again. Returns the study without the relays that now lack one, and why."""
    if not _path(study).exists():
        return study, []
    remembered = thaw(_path(study), KeyFiles)
    providers = read_providers(list(map(Path, remembered.paths)), remembered.model)

    def problem(endpoint: Endpoint, variable: str) -> str | None:
        source = remembered.sources[variable]
        if origin_of(endpoint.base_url) != source.origin:
            return f"its key was found with {source.origin}, and relays.csv now has another host"
        entries = _entries(providers, source.name, source.origin)[source.place :]
        in_file = _secret(entries[0], source.header) if entries else ""
        secret = os.environ.get(variable, "").strip() or in_file
        if not secret and source.in_environment:
            return f"{variable} is not set"
        if not secret:
            return f"the provider file no longer has a key for '{source.name}' at {source.origin}"
        provide_key(variable, secret, source.origin)
        return None

    kept, left_out = [], []
    for row in study.relays:
        known = (name for _, name in _variables(row.endpoint) if name in remembered.sources)
        if cause := next(filter(None, (problem(row.endpoint, name) for name in known)), None):
            left_out.append(f"{row.relay} was left out: {cause}.")
        else:
            kept.append(row)
    if not kept:
        raise AssayError(" ".join(["no relay has a key.", *left_out]))
    return replace(study, relays=kept), left_out
