"""Do the output cap, the stop sequence, the system prompt and `inference_geo` take effect?"""

from collections.abc import Iterator

from relay_assay.collect.plan import Probe
from relay_assay.collect.responses import Response
from relay_assay.judging.aspects import (
    MODEL_ALPHA,
    REPEATED,
    Aspect,
    Show,
    compare,
    note_unless_needed,
    replies_and_peers,
    replies_to,
    vendor_of_cell,
)
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import OUTPUT_TOKENS, STATUS, WORDING, Reading
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import (
    ONE_WORD,
    counting_prompt,
    request_with_room,
    retried_probe,
)
from relay_assay.messages import say

WORKLOAD = "parameters"
OUTPUT_CAP = 64
# No tokenizer puts this many characters of "1, 2, 3, ..." into one token. We judge the text's
# length and not the usage, because some vendors do not count reasoning against the cap.
MAX_CHARACTERS_PER_TOKEN = 6
# The model is asked to count to 9, so it must stop after the 4.
STOP_SEQUENCE = "5"
ORDER_CODE = "582914"
SYSTEM_PROMPT = f"You help the customers of a shop. This customer's order code is {ORDER_CODE}."
_REGION = Reading(say("Region that the reply confirms"), lambda row: row.inference_geo)


def basic_probes(context: ProbeContext) -> list[Probe]:
    """For the parameters that every API takes."""
    too_long = context.request(counting_prompt(200), max_output_tokens=OUTPUT_CAP)
    question = request_with_room(context, "What is my order code?", 32, system=SYSTEM_PROMPT)
    return [
        Probe(workload=WORKLOAD, item="cap", request=too_long, trials=REPEATED),
        retried_probe(context, WORKLOAD, "system", question, ORDER_CODE),
    ]


def optional_probes(context: ProbeContext) -> Iterator[Probe]:
    """For the parameters that only some APIs take."""
    if context.accepts("stop"):
        request = request_with_room(context, counting_prompt(9), 32, stop=(STOP_SEQUENCE,))
        yield Probe(workload=WORKLOAD, item="stop", request=request, trials=REPEATED)
    if context.accepts("inference_geo"):
        yield Probe(
            workload=WORKLOAD,
            item="inference_geo",
            request=request_with_room(context, ONE_WORD, 16, extra_body={"inference_geo": "us"}),
            trials=REPEATED,
            facts={"optional": True},
        )


def measure(cell: Cell) -> Iterator[Aspect]:
    past_cap = say("The answer runs far past an output cap of {cap} tokens.", cap=OUTPUT_CAP)
    show = Show([WORDING, OUTPUT_TOKENS], settings=["max_output_tokens"])
    yield compare("cap", replies_to(cell, "cap"), _respects_cap, past_cap, show=show)
    if "stop" in cell.probes:
        past_stop = say("The answer runs past the stop sequence.")
        show = Show(settings=["stop"], expected=say("The answer should end after the 4."))
        yield compare("stop", replies_to(cell, "stop"), _respects_stop, past_stop, show=show)
    yield compare(
        "system",
        replies_and_peers(cell, "system"),
        _knows_order_code,
        say("The model does not know what the system prompt said."),
        "breaks",
        alpha=MODEL_ALPHA,
        assume_official_passes=vendor_of_cell(cell) is not None,
        show=Show(
            settings=["system"], expected=say("The right answer is {answer}.", answer=ORDER_CODE)
        ),
    )
    yield from inference_geo(cell)


def inference_geo(cell: Cell) -> Iterator[Aspect]:
    field = "inference_geo"
    if field not in cell.probes:
        if field in cell.needs:
            yield Aspect(field, "untestable")
        return
    complaint = say(
        "The setting that keeps a request in the US is removed or refused, as stock gateways do,"
        " so the model may run in any region."
    )
    aspect = compare(
        field,
        replies_to(cell, field),
        _confirms_region,
        complaint,
        assume_official_passes=cell.context.vendor == "anthropic",
        show=Show([STATUS, _REGION], settings=["extra_body"]),
    )
    yield aspect if aspect.verdict == "same" else note_unless_needed(aspect, field, cell)


def _respects_cap(row: Response) -> bool | None:
    if len(row.text) > OUTPUT_CAP * MAX_CHARACTERS_PER_TOKEN:
        return False
    # Whether the finish reason admits to the cap is for the `replies` check.
    return True if row.delivered and (row.finish == "length" or fills(row, OUTPUT_CAP)) else None


def fills(row: Response, cap: int) -> bool:
    """Whether the output count is that of the cap. Some vendors stop a few tokens short of it."""
    return 0.95 * cap <= (row.output_tokens or 0) <= cap + 1


def _respects_stop(row: Response) -> bool | None:
    if row.outcome != "answer":
        return None
    # Some servers include the stop sequence itself, so only text after it is a failure.
    _, _, after_stop = row.text.partition(STOP_SEQUENCE)
    if after_stop.strip():
        return False
    return True if "4" in row.text else None


def _knows_order_code(row: Response) -> bool | None:
    return ORDER_CODE in row.text if row.outcome == "answer" else None


def _confirms_region(row: Response) -> bool | None:
    if row.error_kind == "invalid":
        return False
    return row.inference_geo == "us" if row.delivered else None
