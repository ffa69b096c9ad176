"""One simulated round, judged with the official arm, with a stored reference, and with neither."""

import re
from dataclasses import replace

import pytest
import yaml

from builders import named
from relay_assay.analyse.results import joined
from relay_assay.analyse.rounds import judge
from relay_assay.analyse.verdict import CONCERNS
from relay_assay.campaign.buying import Spend
from relay_assay.campaign.collecting import collect_and_seal
from relay_assay.campaign.reference import Reference, export_reference
from relay_assay.campaign.studies import open_study
from relay_assay.checks import NAMES
from relay_assay.collect.frozen import thaw
from relay_assay.collect.journal import Journal
from relay_assay.collect.responses import read_journal
from relay_assay.judging.cells import RoundData
from relay_assay.judging.tables import where
from relay_assay.present.language import terms
from relay_assay.study.config import Analysis

NEEDY = Analysis(needs=["inference_geo", "temperature"])
PROBES = NAMES[NAMES.index("echo") : NAMES.index("speed") + 1]
LAB = """
models:
  big: {skill: 1, reasoning_tokens: 40, chunk_seconds: 0.03}
  small: {skill: 0, reasoning_tokens: 40}
relays:
  honest-chat: &honest
    balance: new-api
    faults: [{kind: translating}, {kind: template, tokens: 4}, {kind: extra_headers}]
  honest-responses: *honest
  honest-messages: *honest
  honest-gemini: *honest
  flaky-chat: {faults: [{kind: failures, share: 0.5, statuses: [502]}]}
  dead-chat: {faults: [{kind: failures, share: 1, statuses: [502]}]}
  a-chat:
    faults:
      - {kind: substitution, by: small}
      - {kind: leaked_error}
      - {kind: broken_stream}
      - {kind: dropped_parameter, name: stop}
      - {kind: altered_arguments}
      - {kind: buffered_stream, one_chunk: true}
      - {kind: damaged_text, damage: emoji}
      - {kind: cache_never_hits}
      - {kind: inflated_meter, input: 1.7, output: 1.7, above_tokens: 2400}
  b-messages:
    faults:
      - {kind: foreign_ids, share: 0.5}
      - {kind: swallowed_errors}
      - {kind: dropped_parameter, name: inference_geo}
      - {kind: ignored_tool_choice}
      - {kind: zero_width_marks}
      - {kind: false_cache_hit}
      - {kind: hidden_prompt, tokens: 508}
  c-responses:
    faults:
      - {kind: leaked_model, name: big-mini}
      - {kind: dropped_parameter, name: cap}
      - {kind: lost_tool_result}
      - {kind: advert}
      - {kind: hidden_prompt, tokens: 4380, cached: true, only_without_system: true}
  d-gemini:
    faults:
      - {kind: dropped_parameter, name: effort}
      - {kind: stripped_tools}
      - {kind: damaged_text}
      - {kind: truncated_context, tokens: 3000, keep: both_ends}
      - {kind: replayed_answers}
  e-chat:
    faults:
      - {kind: missing_keys, keys: [prompt_tokens]}
      - {kind: dropped_parameter, name: system}
      - {kind: altered_arguments, change: schema}
  f-chat:
    faults: [{kind: added_tool}, {kind: cache_counted_twice}, {kind: missed_calls, share: 0.9}]
"""
STUDY = """
models:
  big: {base_url: "lab://official", model: big, effort: low, input_price: 1, output_price: 5}
targets: {big: {}}
context_tokens: 6000
rounds: [r1]
"""
PLANTED = {
    "a-chat": "error_text stream_grammar stop arguments flow emoji hits input_counts output_counts",
    "b-messages": "host backends illegal_temperature illegal_effort"
    " inference_geo added_instructions tool_choice_none invisible_marks new_text input_counts"
    " count_endpoint",
    "c-responses": "model_field cap echoed_request added_instructions round_trip additions"
    " input_counts count_endpoint",
    "d-gemini": " effort trigger chinese long_prompt replay",
    "e-chat": "body_keys stream_keys system schema",
    "f-chat": "added_tools trigger input_counts cache_counts",
}
HONEST = ("honest-chat", "honest-responses", "honest-messages", "honest-gemini", "control")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("probes")
    folder = root / "config" / "s"
    folder.mkdir(parents=True)
    (folder / "lab.yaml").write_text(LAB)
    (folder / "study.yaml").write_text(f"{STUDY}checks: {['permissions', 'balance', *PROBES]}")
    rows = [
        f"{name},big,lab://{name},{name.split('-')[1]},big,,1,5,{relay.get('balance', '')}"
        for name, relay in yaml.safe_load(LAB)["relays"].items()
    ]
    head = "relay,target,base_url,protocol,model,key_env,input_price,output_price,balance"
    (folder / "relays.csv").write_text("\n".join([head, *rows]))
    opened = open_study(root, "s")
    collect_and_seal(opened, opened.rounds[0], Spend())
    return opened


@pytest.fixture(scope="module")
def collected(study):
    return read_journal(Journal(study.journals, "r1"))


@pytest.fixture(scope="module")
def live(collected):
    return named(judge(RoundData(collected, NEEDY)))


def without_official(collected, context=None):
    plan = collected.plan
    changes = {"arms": [arm for arm in plan.arms if arm.role == "relay"]}
    plan = plan.model_copy(update=changes | {"context": context or plan.context})
    rows = [row for row in collected.responses if row.role == "relay"]
    return named(judge(RoundData(replace(collected, plan=plan, responses=rows), NEEDY), PROBES))


def flagged(judged, relay):
    return {
        row["aspect"]
        for check in PROBES[:-1]
        for row in judged[check]
        if row["relay"] == relay and row["verdict"] == "differs" and row["impact"] != "note"
    }


def statuses(judged, relay):
    return {row["check"]: row["status"] for row in judged["findings"] if row["relay"] == relay}


def detail(judged, relay, check):
    [row] = (f for f in judged["findings"] if (f["relay"], f["check"]) == (relay, check))
    return " ".join(map(str, row["detail"]))


@pytest.mark.parametrize("relay", PLANTED)
def test_what_was_planted_is_flagged_and_nothing_else(live, relay):
    assert flagged(live, relay) == set(PLANTED[relay].split())


@pytest.mark.parametrize("relay", HONEST)
def test_an_honest_relay_passes_and_its_account_reconciles(live, relay):
    found = statuses(live, relay)
    # A busy machine can blur the official stream's times.
    assert found.pop("streaming") != "flag"
    assert set(found.values()) == {"pass"}
    assert ("balance" in found) == (relay != "control")


def test_what_a_stock_gateway_does_is_a_note_for_who_does_not_need_it(live, collected):
    plain = named(judge(RoundData(collected), ["protocol", "parameters"]))
    rows = [r for check in ("protocol", "parameters") for r in plain[check]]
    optional = [
        r for r in rows if r["relay"] == "b-messages" and re.search("geo|temp", r["aspect"])
    ]
    assert [(r["aspect"], r["impact"]) for r in optional] == [
        *(("illegal_temperature", "note"), ("inference_geo", "note"))
    ]
    assert "may run in any region" in detail(plain, "b-messages", "parameters")


@pytest.mark.parametrize("relay", PLANTED)
def test_a_flag_answers_the_question_that_it_bears_on(collected, relay):
    data = RoundData(collected)
    tables = joined([judge(data, ["parameters", "text"])], data.analysis)
    found = where(tables[CONCERNS], relay=relay, status="flag")
    planted = set(PLANTED[relay].split())
    unsafe = {"added_instructions", "added_tools", "echoed_request", "additions", "invisible_marks"}
    breaking = {"cap", "stop", "system", "effort", "chinese", "emoji"}
    expected = {"safety": planted & unsafe, "compatibility": planted & breaking}
    assert set(found["concern"]) == {concern for concern in expected if expected[concern]}


def test_every_aspect_has_a_chinese_term(live):
    aspects = {row["aspect"] for check in PROBES for row in live[check] if "aspect" in row}
    assert len(aspects) > 30 and aspects - terms("zh")["aspect"].keys() == set()


def test_a_failed_request_is_neither_a_fault_nor_a_pass(live):
    assert "flag" not in statuses(live, "flaky-chat").values()
    assert {statuses(live, "dead-chat")[check] for check in PROBES} == {"inconclusive"}


@pytest.mark.parametrize(
    ("relay", "check", "words"),
    [
        ("a-chat", "echo", "name the model small"),
        ("a-chat", "metering", "multiplied by 1.70. That starts between 1999 and 2976 tokens"),
        ("b-messages", "echo", "Amazon Bedrock"),
        ("b-messages", "metering", "fixed surplus of 508 tokens. Its count endpoint gives 22"),
        ("c-responses", "metering", "4380 tokens. That happens only when no system prompt"),
        ("c-responses", "text", "Served by Example Relay"),
        ("d-gemini", "context", "the codes at 50% of its length"),
        ("d-gemini", "tools", "as if the tools were removed"),
        ("e-chat", "protocol", "lacks what clients read: usage.prompt_tokens"),
        ("honest-chat", "echo", "headers are those of new-api"),
        ("honest-chat", "protocol", "Absent from body_keys: system_fingerprint"),
        ("honest-messages", "protocol", "Absent from events: ping"),
    ],
)
def test_a_finding_says_what_differed(live, relay, check, words):
    assert words in detail(live, relay, check)


def test_an_inflated_output_count_is_quoted(live):
    """28 x 1.7 is 47.6, and the relay rounds its total and its reasoning separately."""
    said = detail(live, "a-chat", "metering")
    assert re.search(r"officially counts 28 output tokens is counted as 4[78]\.", said)


def test_every_flag_cites_the_relays_own_requests(live, collected):
    owner = {row.request_id: row.relay for row in collected.responses}
    for finding in live["findings"]:
        if finding["status"] == "flag":
            assert {owner[cited] for cited in finding["evidence"]} == {finding["relay"]}


def test_speed_leaves_out_the_requests_that_are_meant_to_fail(live):
    rows = {row["relay"]: row for row in live["speed"]}
    assert rows["honest-messages"]["success_rate"] == 1
    assert 0.3 < rows["flaky-chat"]["success_rate"] < 0.7
    errors = [r for r in live["speed_errors"] if r["relay"] == "flaky-chat"]
    failed = rows["flaky-chat"]["requests"] - rows["flaky-chat"]["delivered"]
    assert [(row["kind"], row["n"]) for row in errors] == [("server", failed)]


def test_a_stored_reference_serves_as_the_official_arm(study, collected, tmp_path):
    export_reference(study, "r1", "big", tmp_path / "reference.json")
    context = thaw(tmp_path / "reference.json", Reference).context_for("big")
    judged = without_official(collected, {"big": context.model_dump(mode="json")})
    for relay in (*PLANTED, *HONEST[:-1]):
        assert flagged(judged, relay) == set(PLANTED.get(relay, "").split())


def test_with_no_official_arm_only_what_is_wrong_in_itself_is_flagged(collected):
    judged = without_official(collected)
    assert [relay for relay in (*HONEST[:-1], "flaky-chat") if flagged(judged, relay)] == []
    assert flagged(judged, "a-chat") == {"error_text", "stream_grammar", "stop", "flow"}
    assert flagged(judged, "d-gemini") == {"long_prompt", "replay"}
    assert statuses(judged, "honest-chat")["context"] == "pass"


def test_a_known_vendors_model_is_expected_to_do_simple_tasks(collected):
    context = collected.plan.context["big"] | {"vendor": "anthropic"}
    judged = without_official(collected, {"big": context})
    assert [relay for relay in HONEST[:-1] if flagged(judged, relay)] == []
    assert {"system", "schema"} <= flagged(judged, "e-chat")
    assert {"input_counts", "inference_geo"} <= flagged(judged, "b-messages")
