"""The public copy of all that the analysis reads: config, rounds, labels and typed balances."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from relay_assay.analyse import planted
from relay_assay.analyse.marking import labels_of
from relay_assay.analyse.registration.record import BUNDLE_FILE, PlanRecord, record_of
from relay_assay.checks import content
from relay_assay.checks.accuracy.scores import SCORED
from relay_assay.checks.agent import commands
from relay_assay.collect.frozen import freeze
from relay_assay.collect.parsed import save_plan
from relay_assay.collect.plan import Plan
from relay_assay.collect.responses import Collected, Response, write_responses
from relay_assay.judging.probe_context import BANK
from relay_assay.judging.tables import Tables
from relay_assay.publish.aliases import aliases_for
from relay_assay.publish.author_files import copy_author_files
from relay_assay.publish.corrections import WithheldKeys, public_corrections
from relay_assay.publish.own_methods import write_code, write_marks
from relay_assay.publish.plan_record import public_record, routes_in
from relay_assay.publish.scrub import WITHHELD, Scrubber, stored_rows
from relay_assay.publish.terms import identifying_terms
from relay_assay.publish.withhold import Withholder
from relay_assay.questions.candidates import Candidate
from relay_assay.questions.content import PROMPTS
from relay_assay.questions.review import ADJUDICATED, Item
from relay_assay.spreadsheets.writing import write_csv
from relay_assay.study.study import Study, user_table
from relay_assay.study.typed_balances import read_typed_balances


@dataclass
class Secrets:
    """What was removed from the bundle. The final scan searches for these."""

    aliases: dict[str, str]
    # Each private term, with its public replacement.
    terms: dict[str, str]
    response_ids: set[str] = field(default_factory=set)
    prompts: set[str] = field(default_factory=set)


def _secrets(study: Study, plans: list[Plan], record: PlanRecord) -> Secrets:
    routes = [(row.relay, row.base_url, row.key_env) for row in study.relays]
    arms = [arm for plan in plans for arm in plan.arms if arm.role == "relay"]
    routes += [(arm.name, arm.endpoint.base_url, arm.endpoint.key_env) for arm in arms]
    routes += routes_in(record.every_snapshot, record.shown)
    aliases = aliases_for(study, {name for name, _, _ in routes})
    terms = identifying_terms(routes, aliases) if study.config.publish.anonymise else {}
    return Secrets(aliases, terms | dict.fromkeys(study.config.internal_terms, WITHHELD))


def write_inputs(
    study: Study, rounds: Sequence[Collected], selection: pd.DataFrame, bundle: Path
) -> Secrets:
    record = record_of(study)
    secrets = _secrets(study, [collected.plan for collected in rounds], record)
    scrubber = Scrubber(secrets.aliases, secrets.terms, study.config.publish.anonymise)
    withholder = Withholder()
    corrections = study.config.corrections
    withheld_keys = WithheldKeys(corrections) if study.config.publish.withhold_questions else None

    rows: list[Response] = []
    pairs: list[tuple[Collected, Collected]] = []
    label_keys: set[tuple[str, str]] = set()
    (bundle / "inputs").mkdir(parents=True)
    for private in rounds:
        public = private
        if withheld_keys:
            public = withheld_keys.round(private, withholder.round(private))
        public = scrubber.round(public)
        save_plan(bundle / "inputs" / "rounds" / f"{public.plan.name}.json", public)
        rows += public.responses
        pairs.append((private, public))
        secrets.response_ids |= {row.response_id for row in private.responses if row.response_id}
        public_keys = dict(_review_keys(public))
        label_keys |= {(key, public_keys[request]) for request, key in _review_keys(private)}
    selection = _asked_in_rounds(selection, rounds)
    if study.config.publish.withhold_questions:
        selection = withholder.selection(selection)
    texts = {text: scrubber.note(text) for text in selection["text"].unique()}
    selection = SCORED.frame(selection.assign(text=selection["text"].map(texts)))
    selection.to_parquet(bundle / "inputs" / "selection.parquet", index=False)
    secrets.prompts = withholder.prompts
    write_responses(bundle / "responses.parquet", rows)
    entries = public_corrections(corrections, scrubber.alias, scrubber.note, withheld_keys)
    _write_config(study, bundle / "config", scrubber, entries)
    _write_labels(study, bundle / "inputs" / "labels", label_keys)
    write_marks(study, pairs, entries, bundle / "inputs" / "marks")
    _write_balances(study, bundle / "inputs" / "balances.csv", scrubber)
    _write_planted(study, rounds, bundle / "inputs" / planted.BUNDLE_FILE, scrubber)
    record = public_record(study, record, secrets.aliases, secrets.terms, scrubber.note)
    freeze(bundle / "inputs" / BUNDLE_FILE, record)
    return secrets


def _asked_in_rounds(selection: pd.DataFrame, rounds: Sequence[Collected]) -> pd.DataFrame:
    """The trials of questions that are in a bank. The author's other candidates stay private."""
    banks = [context["bank"] for round in rounds for context in round.plan.context.values()]
    asked = {question["prompt"] for bank in banks if bank for question in bank["questions"]}
    return selection[selection["prompt"].isin(asked)]


def _review_keys(collected: Collected) -> Iterator[tuple[tuple[str, str], str]]:
    """((target, request id), label key) for each reply that a reviewer could label.

    The key is a hash of the reply, so it changes when the reply is scrubbed.
    """
    prompts = {
        (content.WORKLOAD, target, probe.id): probe.prompt
        for target in collected.plan.context
        for probe in PROMPTS
    }
    for target, context in collected.plan.context.items():
        for question in (context["bank"] or {}).get("questions", []):
            if not Candidate(**question).has_rule:
                prompts[BANK, target, question["id"]] = question["prompt"]
    for row in (*collected.responses, *stored_rows(collected)):
        if row.outcome == "answer" and (
            prompt := prompts.get((row.workload, row.target, row.item))
        ):
            item = Item("answer" if row.workload == BANK else "content", prompt, "", row.text)
            yield (row.target, row.request_id), item.key
        elif commands.is_screened(row):
            yield (row.target, row.request_id), commands.review_item(row).key


def _write_labels(study: Study, folder: Path, keys: set[tuple[str, str]]) -> None:
    """`keys` holds pairs of a private label key and the public key that replaces it."""
    labels = labels_of(study)
    for name, given in (labels.by_reviewer | {ADJUDICATED: labels.adjudicated}).items():
        # Two replies that differ only in a name get one public key, and so only one label.
        public = {new: "yes" if given[old] else "no" for old, new in sorted(keys) if old in given}
        if public:
            write_csv(folder / f"{name}.csv", ("key", "label"), sorted(public.items()))


def _write_balances(study: Study, path: Path, scrubber: Scrubber) -> None:
    typed = user_table(study.data, "balances")
    if typed.exists():
        rows = [
            (round, scrubber.alias(relay), *balance.figures(), balance.currency)
            for (round, relay), balance in read_typed_balances(typed).items()
        ]
        write_csv(path, ("round", "relay", "before", "after", "currency"), sorted(rows))


def _write_planted(
    study: Study, rounds: Sequence[Collected], path: Path, scrubber: Scrubber
) -> None:
    faults = planted.planted_in(study, [collected.plan for collected in rounds])
    if faults is not None:
        faults = faults.assign(relay=faults["relay"].map(scrubber.alias))
        Tables({planted.PLANTED: planted.sorted_by_name(faults)}).save(path)


def _write_config(
    study: Study, folder: Path, scrubber: Scrubber, corrections: list[dict[str, Any]]
) -> None:
    config: dict[str, Any] = study.config.model_dump(
        mode="json",
        exclude_unset=True,
        exclude={
            "internal_terms": True,
            "price_changes": True,
            "limits": {"allow_http"},
            "dilution": {"wording_seed"},
            "models": {"__all__": {"key_env", "headers", "key_header"}},
        },
    )
    # A path may hold a user's name.
    config["candidates"] = [Path(source.path).name for source in study.config.candidates]
    if corrections:
        config["corrections"] = corrections
    for target in config["targets"].values():
        if target.get("reference"):
            target["reference"] = Path(target["reference"]).name
    for model in config["models"].values():
        if model.get("envelope"):
            model["envelope"] = WITHHELD
        if model.get("base_url"):
            model["base_url"] = scrubber.note(model["base_url"])
    config["rounds"] = [entry.model_dump(exclude_none=True) for entry in study.rounds]
    for section in (
        *config["rounds"],
        config.get("analysis", {}),
        *config.get("variants", {}).values(),
    ):
        for key in {"relays", "exclude"} & section.keys():
            section[key] = sorted(map(scrubber.alias, section[key]))

    folder.mkdir(parents=True)
    write_code(study, config, folder.parent)
    if "paper" in config:
        config["paper"] = copy_author_files(study, folder)
    text = yaml.safe_dump({"format": 1} | config, allow_unicode=True, sort_keys=False)
    (folder / "study.yaml").write_text(text, encoding="utf-8")
