"""Reference files: a round's official arm, stored for those who have no official key."""

import json
import sys
from collections import Counter
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from relay_assay.campaign.buying import Spend
from relay_assay.campaign.envelopes import NO_REFERENCE
from relay_assay.campaign.reference_lists import stored_lists
from relay_assay.checks import dilution, metering
from relay_assay.checks.echo import id_shape
from relay_assay.collect.frozen import freeze, thaw
from relay_assay.collect.journal import Journal
from relay_assay.collect.responses import Response, read_journal
from relay_assay.collect.simulated import is_simulated
from relay_assay.errors import AssayError
from relay_assay.judging.cells import StoredArm, TargetContext
from relay_assay.study.config import Model
from relay_assay.study.study import Study
from relay_assay.wire.types import Frozen, Protocol

# The settings that shape a request. Relays must be asked just as the reference was.
REQUEST_SETTINGS = {"effort", "temperature", "max_output_tokens", "declare_tool", "legacy_cap"}
# These fields identify the exporter's account or round, or differ for every reply.
_BLANKED_FIELDS: dict[str, Any] = {
    **dict.fromkeys(("round", "target", "request_id", "sent_at"), ""),
    **dict.fromkeys(("attempt", "sitting"), 1),
    **dict.fromkeys(("raw_usage", "raw_text"), None),
}
_BLANKED_TIMES: dict[str, Any] = {"seconds": None, "text_times": "[]"}


class Reference(Frozen):
    collected: date
    simulated: bool
    protocols: list[Protocol]
    checks: list[str]
    settings: dict[str, Any]
    context_tokens: int
    context: TargetContext
    # Distinct replies, as rows of the responses table, each with its count.
    replies: list[tuple[dict[str, Any], int]]

    def model(self, model: Model) -> Model:
        """The model with the request settings that the reference was collected with."""
        settings = self.settings | {"vendor": self.context.vendor}
        # What we know of a vendor may have changed since, but the requests must not.
        with_tool = {row["protocol"] for row, _ in self.replies if row["tool_choice"] == "none"}
        if with_tool >= set(self.protocols) and settings.get("declare_tool") is None:
            settings["declare_tool"] = True
        return model.model_copy(update=settings)

    def stored(self, target: str) -> StoredArm:
        kept = [fields for fields, count in self.replies for _ in range(count)]
        rows = [
            Response(**fields)._replace(target=target, request_id=f"reference-{number}")
            for number, fields in enumerate(kept)
        ]
        age = (datetime.now(UTC).date() - self.collected).days
        return StoredArm(
            collected=self.collected, age_days=age, responses=rows, simulated=self.simulated
        )

    def context_for(self, target: str) -> TargetContext:
        return self.context.model_copy(update={"reference": self.stored(target)})


def read_reference(study: Study, target: str) -> Reference | None:
    config = study.config
    name = config.targets[target].reference
    if name is None:
        return None
    if config.models[target].envelope:
        raise AssayError(f"{target} has both a reference and an envelope: {NO_REFERENCE}")
    reference = thaw(study.root / name, Reference)
    for row in study.relays:
        if row.target == target and row.protocol not in reference.protocols:
            raise AssayError(
                f"{name} was collected over {' and '.join(reference.protocols)}, but {row.relay}"
                f" uses {row.protocol}; one model answers differently over two protocols"
            )
    if reference.context.model != config.models[target].model:
        raise AssayError(f"{name} is a reference for {reference.context.model}, not for {target}")
    metering_sizes = {
        min(size, metering.TOP) for size in (reference.context_tokens, config.context_tokens)
    }
    if len(metering_sizes) > 1 and "metering" in set(config.checks) & set(reference.checks):
        raise AssayError(
            f"{name} was collected with context_tokens: {reference.context_tokens};"
            " `metering` can be compared with it only at that size"
        )
    return reference


def export_reference(
    study: Study, round: str, target: str, path: Path, spend: Spend | None = None
) -> int | None:
    """Returns the spending cap with which to repeat it, if the model's test lacks replies."""
    journal = Journal(study.journals, round)
    if not journal.checksum():
        raise AssayError(f"round {round} is not sealed yet")
    collected = read_journal(journal)
    rows = [r for r in collected.responses if (r.role, r.target) == ("official", target)]
    arms = [arm for arm in collected.plan.arms if (arm.role, arm.target) == ("official", target)]
    if not rows:
        raise AssayError(f"round {round} has no official arm for {target}")

    context = TargetContext.model_validate(collected.plan.context[target])
    private = {p.request_hash for p in collected.plan.probes.values() if p.request.envelope}
    if any(row.request_hash in private for row in rows):
        # Nobody else can send those requests, so their replies could be compared with nothing.
        rows = [row for row in rows if row.request_hash not in private]
        context = context.model_copy(update={"waves": None, "panel": None})
        print(f"{path} will not serve `dilution`, which was in an envelope.", file=sys.stderr)
    cap_needed = None
    if context.waves:
        design, lists, cap_needed = stored_lists(
            study, collected, arms, context.waves, spend or Spend()
        )
        context = context.model_copy(update={"waves": design})
        rows = [row for row in rows if row.workload != dilution.WORKLOAD] + lists

    # All ids of one shape are replaced by one masked id.
    shapes = {
        id_shape(row.response_id): _masked(row.response_id) for row in rows if row.response_id
    }
    replies = Counter(
        row._replace(
            **_BLANKED_FIELDS | ({} if row.streamed else _BLANKED_TIMES),
            # The sequential test needs the order of its replies.
            trial=row.trial if context.waves and row.workload == dilution.WORKLOAD else 1,
            response_id=row.response_id and shapes[id_shape(row.response_id)],
            # Other errors can name the account, or show part of its key.
            error_message=row.error_message if row.error_kind == "invalid" else None,
            headers=json.dumps(dict.fromkeys(sorted(json.loads(row.headers)), "")),
        )
        for row in rows
    )
    # Prefer the settings that were really sent, since the config may have changed since then.
    asked = collected.plan.probes[arms[0].preflight].request
    model = study.config.models[target]
    settings = model.model_dump(include=REQUEST_SETTINGS) | asked.model_dump(
        include=REQUEST_SETTINGS
    )
    freeze(
        path,
        Reference(
            collected=date.fromisoformat(min(row.sent_at for row in rows)[:10]),
            simulated=any(is_simulated(arm, rows) for arm in arms),
            protocols=list(dict.fromkeys(arm.peers[1] for arm in arms)),
            checks=collected.plan.checks,
            settings=settings,
            context_tokens=study.config.context_tokens,
            context=context,
            replies=[(row._asdict(), count) for row, count in replies.items()],
        ),
    )
    return cap_needed


def _masked(response_id: str) -> str:
    """Keep the prefix and punctuation. Replace each other digit by 0, and each letter by a."""
    kept = len(id_shape(response_id).removesuffix("<uuid>").removesuffix("…")) + 2
    masked = (c if not c.isalnum() else "0" if c.isdigit() else "a" for c in response_id[kept:])
    return response_id[:kept] + "".join(masked)
