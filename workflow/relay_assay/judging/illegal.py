"""Requests with one illegal field each. A relay that accepts one has dropped or changed the field.

No request names an unknown model or asks for a more expensive tier, because that can take a
relay's upstream accounts out of service.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from relay_assay.collect.plan import Probe
from relay_assay.collect.responses import Response
from relay_assay.judging.aspects import (
    REPEATED,
    Aspect,
    Replies,
    Show,
    compare,
    format_names,
    note,
    note_unless_needed,
    replies_to,
)
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import REPLY, STATUS
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import ONE_WORD
from relay_assay.messages import say
from relay_assay.wire import CODECS

WORKLOAD = "errors"
BOGUS = "bogus"
# An endpoint that accepts a temperature of 9 writes nonsense until it reaches the output cap.
OUTPUT_CAP = 32


def probes(context: ProbeContext) -> list[Probe]:
    def probe(field: str, trials: int = 1, **changes: Any) -> Probe:
        return Probe(
            workload=WORKLOAD,
            item=f"illegal_{field}",
            request=context.request(ONE_WORD, max_output_tokens=OUTPUT_CAP, **changes),
            trials=REPEATED if field in context.config.analysis.needs else trials,
            facts={"field": field},
        )

    codec = CODECS[context.protocol]
    planned = [
        probe("temperature", REPEATED, temperature=9),
        probe("service_tier", extra_body={codec.tier_field: BOGUS}),
        probe("unknown_field", extra_body={"no_such_field": True}),
        probe("api_key", wrong_key=True),
    ]
    if context.model.effort and context.accepts("effort"):
        planned.append(probe("effort", REPEATED, effort=BOGUS))
    for field, (changes, trials) in codec.illegal.items():
        planned.append(probe(field, trials, **changes))
    if context.accepts("inference_geo"):
        planned.append(probe("inference_geo", REPEATED, extra_body={"inference_geo": BOGUS}))
    return planned


def measure(cell: Cell, already_reported: Collection[str]) -> Iterator[Aspect]:
    """An aspect for each illegal field, except those whose loss another check reports."""
    for item, probe in cell.probes.items():
        if probe.workload != WORKLOAD or probe.facts["field"] in already_reported:
            continue
        field, replies = probe.facts["field"], replies_to(cell, item)
        official, measured = _statuses(replies.official), _statuses(replies.relay)
        aspect = _refusal(cell, item, field, replies)
        if aspect.verdict == "differs" or (aspect.verdict == "same" and aspect.impact != "note"):
            yield aspect._replace(official=official, measured=measured)
        elif official and measured and official != measured:
            # A server error may be this relay's way to refuse, so another status is only a note.
            message = say(
                "A request with {aspect} gets HTTP {own}, and {official} officially.",
                aspect=item,
                own=measured,
                official=official,
            )
            yield note(item, official, measured, message)._replace(rows=replies.relay)
        elif official and measured:
            yield Aspect(item, "same", "note", official, measured, rows=replies.relay)


def _refusal(cell: Cell, item: str, field: str, replies: Replies) -> Aspect:
    """Whether the relay refuses the field. It can flag only if the user relies on that field."""
    if field == "temperature":
        complaint = say(
            "An illegal temperature is accepted, as by a gateway that clamps or removes it."
            " That matters only if you rely on your temperature."
        )
    else:
        complaint = say(
            "A request with {aspect} is accepted, so that setting is dropped or changed.",
            aspect=item,
        )
    show = Show(
        [STATUS, REPLY],
        settings=settings_of,
        expected=say("The setting is illegal, so the request should be refused."),
    )
    aspect = compare(
        item, replies, _is_refused, complaint, "note", assume_official_passes=False, show=show
    )
    # The effort is tested only if the user set one, and therefore relies on it.
    if field == "effort" or field in cell.needs:
        return aspect._replace(impact="changes")
    if field == "temperature":
        return note_unless_needed(aspect, field, cell)
    return aspect


def settings_of(row: Response) -> list[str]:
    """The fields of a reply's request that hold what is illegal."""
    field = row.item.removeprefix("illegal_")
    if row.workload != WORKLOAD:
        return []
    return (
        [field]
        if field in ("temperature", "effort")
        else ["extra_body", "extra_headers", "wrong_key"]
    )


def _is_refused(row: Response) -> bool | None:
    if row.delivered:
        return False
    return True if row.error_kind in ("invalid", "auth") else None


def _statuses(rows: Sequence[Response]) -> str:
    return format_names({str(row.http_status) for row in rows if row.http_status})
