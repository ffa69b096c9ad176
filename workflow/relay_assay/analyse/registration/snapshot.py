"""All that decides a study's results at one moment, as a tree of plain values.

The tree has every key of the config that is not listed here, so a new key needs no code. The
Snakefile imports this module, so it must not import anything slow.
"""

import hashlib
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from relay_assay import kinds
from relay_assay.collect.frozen import frozen_bank, frozen_panel
from relay_assay.collect.journal import journals_in
from relay_assay.collect.plan import Plan, digest
from relay_assay.errors import AssayError
from relay_assay.questions.bank import Bank, FrozenPanel
from relay_assay.questions.candidates import Candidate
from relay_assay.study.config import Round, StudyConfig
from relay_assay.study.corrections import KEY, Correction, listed
from relay_assay.study.endpoints import Endpoint
from relay_assay.study.own_code import check_name, split_scorer
from relay_assay.study.study import Study
from relay_assay.user_files import STORED_BYTES, read_limited
from relay_assay.wire.types import Frozen

type Tree = dict[str, Any]
# A relay's name; other text that could identify a relay; the digest of something secret.
type PrivateKind = Literal["relay", "text", "digest"]

PRIVATE = "private/"
UNKNOWN = "[unknown]"
# Merged into a branch, this says that nothing is known of the keys which the branch lacks.
OTHERS_UNKNOWN = {"*": UNKNOWN}
REGISTRATIONS = "registration"
SOFTWARE = "relay-assay"

# They change how the study is shown, and no finding.
_COSMETIC = {
    *("format", "title", "paper", "publish", "internal_terms", "assumed_prices"),
    *("price_changes", "token_mix"),
}
# They say only how a key reaches its host.
_ACCESS = {"key_env", "key_header", "headers", "allow_http"}
_PRIVATE_KEYS: dict[str, PrivateKind] = {
    **dict.fromkeys(("relay", "relays", "exclude"), "relay"),
    **dict.fromkeys(("base_url", "batch"), "text"),
    **dict.fromkeys(("wording_seed", "answer"), "digest"),
}


class Snapshot(Frozen):
    settings: Tree
    # The entries of `rounds`, in order.
    rounds: list[Tree]
    # False if it was inferred from a journal of an earlier release, which recorded no snapshot.
    complete: bool = True


def private(kind: PrivateKind, value: object) -> str:
    """Mark a value, so that it is hidden wherever a snapshot is published."""
    return f"{PRIVATE}{kind}:{digest(value) if kind == 'digest' else value}"


def unmarked(text: str) -> tuple[str, str]:
    """The kind and the value of a marked text."""
    kind, _, value = text.removeprefix(PRIVATE).partition(":")
    return kind, value


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Change every key and text. Keys and lists of texts are sorted, to keep no private order."""
    if isinstance(value, dict):
        tree = {change(key): map_texts(item, change) for key, item in value.items()}
        return {key: tree[key] for key in sorted(tree)}
    if isinstance(value, list):
        items = [map_texts(item, change) for item in value]
        return sorted(items) if all(isinstance(item, str) for item in items) else items
    return change(value) if isinstance(value, str) else value


def _tree(value: Any, key: str = "") -> Any:
    """Plain values, with the private ones marked. A list of names counts as a set."""
    if isinstance(value, BaseModel):
        return {name: _tree(item, name) for name, item in value if name not in _ACCESS}
    if isinstance(value, dict):
        return {name: _tree(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        items = [check_name(item) if key == "checks" else _tree(item, key) for item in value]
        return sorted(set(items)) if all(isinstance(item, str) for item in items) else items
    if key in _PRIVATE_KEYS and value not in (None, ""):
        return private(_PRIVATE_KEYS[key], value)
    return value


def _as_written(section: BaseModel) -> Tree:
    return {key: value for key, value in _tree(section).items() if key in section.model_fields_set}


def defaults(value: object) -> Tree:
    """The default of each key, which stands in where a snapshot is older than the key."""
    if isinstance(value, dict):
        return {name: defaults(item) for name, item in value.items() if isinstance(item, BaseModel)}
    if not isinstance(value, BaseModel):
        return {}
    tree = {}
    for name, field in type(value).model_fields.items():
        if isinstance(item := getattr(value, name), BaseModel | dict):
            tree[name] = defaults(item)
        elif not field.is_required():
            tree[name] = _tree(field.get_default(call_default_factory=True), name)
    # The keys of a variant have no default: it takes them from `analysis`.
    return {key: item for key, item in tree.items() if key != "variants"}


def _correction(correction: Correction) -> Tree:
    tree = {k: v for k, v in _as_written(correction).items() if k not in ("reason", *KEY)}
    return tree | ({"answer": private("digest", correction.key)} if correction.key else {})


def settings_of(config: StudyConfig) -> Tree:
    """The part of the tree that study.yaml alone decides."""
    left_out = {*_COSMETIC, "rounds", "candidates"}
    return {key: value for key, value in _tree(config).items() if key not in left_out} | {
        # Authors name a variant after the relay that it leaves out.
        "variants": {private("text", name): _as_written(v) for name, v in config.variants.items()},
        # The file's path does not count. Its code does, under `code`.
        "scorers": {name: split_scorer(entry)[1] for name, entry in config.scorers.items()},
        "corrections": {str(n): _correction(c) for n, c in enumerate(config.corrections, 1)},
    }


def declared_price_changes(config: StudyConfig) -> list[Tree]:
    """They are no part of the plan, but they say which differences from it the authors declared."""
    return list(map(_tree, config.price_changes))


def round_entry(entry: Round) -> Tree:
    tree: Tree = _tree(entry)
    return tree


def _route(endpoint: Endpoint) -> Tree:
    return {
        "base_url": private("text", endpoint.base_url),
        "protocol": endpoint.protocol,
        "model": private("text", endpoint.model),
        **listed(endpoint.prices),
    }


def _questions(questions: list[Candidate], design: object = None) -> Tree:
    """One digest for all of them. Where they were stored, and in what order, does not count."""
    rows = {q.id: q.model_dump(exclude={"source"}, exclude_defaults=True) for q in questions}
    return {"count": len(rows), "content": private("digest", [rows, design])}


def _frozen_questions(
    banks: dict[str, Bank | None], panels: dict[str, FrozenPanel | None]
) -> dict[str, Tree]:
    """A plan may be made before they are selected, so one that is absent is unknown."""
    return {
        "bank": OTHERS_UNKNOWN
        | {
            target: _questions(bank.questions, [sorted(bank.primary), sorted(bank.alternative)])
            for target, bank in banks.items()
            if bank
        },
        "panel": OTHERS_UNKNOWN
        | {
            target: _questions(panel.questions, panel.design["allocation"])
            for target, panel in panels.items()
            if panel
        },
    }


def uses_candidates(study: Study) -> bool:
    from relay_assay import checks

    names = {*study.config.checks, *(n for entry in study.rounds for n in study.checks_of(entry))}
    return any(checks.get(name).needs == "bank" for name in names.intersection(checks.NAMES))


def _candidates(study: Study) -> Tree | str:
    if not uses_candidates(study):
        return UNKNOWN
    try:
        return _questions(study.read_candidates())
    except (AssayError, OSError):
        return UNKNOWN  # once the bank is frozen, a copy of the study need not have the table


def _file_digest(path: Path) -> str | None:
    """Line ends do not count, since Git changes them on some systems."""
    if not path.is_file():
        return None
    return hashlib.sha256(read_limited(path, STORED_BYTES).replace(b"\r\n", b"\n")).hexdigest()


def _named_files(study: Study) -> dict[tuple[str, str, str], Path]:
    """The files that the config names, by the place of the name in the tree."""
    files = {}
    for name, model in study.config.models.items():
        if model.envelope:
            files["models", name, "envelope"] = study.config_dir / model.envelope
    for name, target in study.config.targets.items():
        for key, file in (("reference", target.reference), ("original", target.original)):
            if file:
                files["targets", name, key] = study.root / file
    return files


def snapshot_of(study: Study) -> Snapshot:
    settings, targets = settings_of(study.config), study.config.targets
    for (section, name, key), path in _named_files(study).items():
        content = _file_digest(path)
        settings[section][name][key] = private("digest", content) if content else UNKNOWN
    relays: dict[str, Tree] = {}
    for row in study.relays:
        columns = {k: v for k, v in _tree(row).items() if k not in ("relay", "target")}
        by_target = relays.setdefault(private("relay", row.relay), {})
        by_target[row.target] = columns | _route(row.endpoint)
    frozen = _frozen_questions(
        {target: frozen_bank(study, target) for target in targets},
        {target: frozen_panel(study, target) for target in targets},
    )
    settings |= {
        "relays": relays,
        "questions": {"candidates": _candidates(study), **frozen},
        "code": study.code_hashes(),
        SOFTWARE: version("relay-assay"),
    }
    return Snapshot(settings=settings, rounds=list(map(round_entry, study.config.rounds)))


def inferred_from(plan: Plan) -> Snapshot:
    """As much of a snapshot as the requests of a round show."""
    from relay_assay.judging.probe_context import BANK

    relays: dict[str, Tree] = {}
    models: Tree = dict(OTHERS_UNKNOWN)
    own = {name: context for name, context in plan.context.items() if not context["reference"]}
    for arm in (arm for arm in plan.arms if arm.role == "relay"):
        by_target = relays.setdefault(private("relay", arm.name), {})
        by_target[arm.target] = OTHERS_UNKNOWN | _route(arm.endpoint)
        if arm.target in own and arm.endpoint.kind is kinds.TEXT:
            request = plan.probes[arm.preflight].request
            sent = request.model_dump(include={"effort", "temperature", "max_output_tokens"})
            models[arm.target] = OTHERS_UNKNOWN | sent | {"model": own[arm.target]["model"]}
    # With no official arm, a panel is drawn up for each round and is never frozen.
    designed = {name: context for name, context in own.items() if not context.get("against_peers")}
    frozen = _frozen_questions(
        {name: c["bank"] and Bank.model_validate(c["bank"]) for name, c in own.items()},
        {n: c["panel"] and FrozenPanel.model_validate(c["panel"]) for n, c in designed.items()},
    )
    trials = (probe.trials for probe in plan.probes.values() if probe.workload == BANK)
    settings = {
        "seed": plan.seed,
        "checks": sorted(plan.checks),
        "trials": next(trials, UNKNOWN),
        "models": models,
        "relays": relays,
        "questions": OTHERS_UNKNOWN | frozen,
    }
    return Snapshot(settings=OTHERS_UNKNOWN | settings, rounds=[], complete=False)


def stamp(study: Study) -> str:
    """It changes when the deviations may have changed, other than by collecting a round."""
    rounds = [entry.name for entry in study.rounds]
    files = [
        *study.candidate_files,
        *_named_files(study).values(),
        *sorted((study.data / REGISTRATIONS).glob("*.json")),
    ]
    return digest(
        [
            study.config.model_dump(mode="json", exclude=_COSMETIC),
            [row.model_dump() for row in study.relays],
            declared_price_changes(study.config),
            list(map(_file_digest, files)),
            study.code_hashes(),
            [
                (journal.name, journal.sealed_path.exists())
                for journal in journals_in(study.journals)
                if journal.name not in rounds
            ],
        ]
    )
