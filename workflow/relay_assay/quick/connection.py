"""The connection test: do the keys and addresses work, over which protocol, with what adjustments?

It comes before the pilot, so that a mistyped key costs almost nothing. It is an ordinary collection
under the spending cap. Each combination of an arm and its settings has its own journal, so one that
has worked is never paid for again.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from relay_assay import checks
from relay_assay.campaign.buying import Spend, Unfinished, buy, salt_for
from relay_assay.campaign.planning import PREFLIGHT_PROMPT, plan_round
from relay_assay.collect.journal import Journal, locked
from relay_assay.collect.plan import (
    CAP_TEST_TOKENS,
    PREFLIGHT,
    Arm,
    Plan,
    Probe,
    cap_test_of,
    digest,
    make_arm,
)
from relay_assay.collect.quote import Quote, quote_for
from relay_assay.collect.responses import Response, read_journal
from relay_assay.collect.state import State
from relay_assay.errors import AssayError
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.quick import adjustments
from relay_assay.quick.failures import USER_MISTAKES, failed_arms, retry_advice
from relay_assay.quick.model_list import suggest_model_id
from relay_assay.quick.native_protocol import with_native_protocol
from relay_assay.quick.request import ROUND, STUDY, CheckRequest
from relay_assay.quick.workspace import write_study
from relay_assay.study.endpoints import official_endpoint
from relay_assay.study.relays import OFFICIAL
from relay_assay.study.study import Study
from relay_assay.wire.types import Protocol, Request

# The stored name of the test's folder, journals and workload.
STAGE = "contact"
# The kinds of failure with which an endpoint rejects a protocol that it does not support.
WRONG_PROTOCOL = {"not_found", "invalid", "setup", "server", "malformed"}
# The test of the output cap asks the model to count. No tokenizer fits this many characters of
# such a reply into one token.
MAX_CHARACTERS_PER_TOKEN = 6


@dataclass(frozen=True)
class Attempt:
    """The result of testing one arm with one set of settings."""

    arm: Arm
    preflight: Request
    responses: list[Response]
    # The kind of failure that stopped the arm.
    failure: str | None = None
    # Why it stopped.
    reason: str = ""
    # The same for the user, with the arm's name and advice on flags.
    line: str = ""

    @property
    def ignored_output_cap(self) -> bool:
        longest = CAP_TEST_TOKENS * MAX_CHARACTERS_PER_TOKEN
        return any(row.workload == STAGE and len(row.text) > longest for row in self.responses)

    @property
    def ran_out_of_tokens(self) -> bool:
        """Thinking used the whole output cap, and left no room for a one-word answer."""
        return any(
            row.workload == PREFLIGHT and row.outcome == "empty" and row.finish == "length"
            for row in self.responses
        )


@dataclass(frozen=True)
class ConnectionFailure:
    """No protocol and no adjustment worked."""

    # The arm that failed last.
    arm: Arm
    kinds: set[str | None]
    lines: list[str]
    # Why the relay failed over the likeliest protocol that the official API took, if it did.
    relay_reason: str | None

    def error(self, folder: Path) -> AssayError:
        """`Unfinished` if an endpoint is down, since that is not the user's mistake."""
        # Some of the user's mistakes are also what trying a wrong protocol gives.
        certain_mistakes = USER_MISTAKES - WRONG_PROTOCOL
        if self.kinds <= USER_MISTAKES or self.kinds & certain_mistakes:
            lines = ["the check could not begin.", *self.lines, retry_advice(folder)]
            return AssayError("\n".join(lines))
        return Unfinished(STUDY, STAGE, self.lines)


def connect(request: CheckRequest, folder: Path, spend: Spend) -> CheckRequest | ConnectionFailure:
    """The request with the first model id, protocol and adjustments that work."""
    tester = _Tester(folder, spend)
    result = tester.try_protocols(request)
    if isinstance(result, CheckRequest):
        return result
    id_may_be_wrong = result.arm.role == "relay" and result.kinds <= {*WRONG_PROTOCOL, "not_sold"}
    if not id_may_be_wrong:
        return result

    for model_id in request.fallback_ids:
        with_other_id = tester.try_protocols(request.with_relay(model=model_id))
        if isinstance(with_other_id, CheckRequest):
            return with_other_id
    if hint := suggest_model_id(request.relay.endpoint):
        lines = [*result.lines, f"  {hint}"]
        return replace(result, lines=lines, relay_reason=f"{result.relay_reason}. {hint}")
    return result


def quote_test(study: Study) -> list[Quote]:
    """What the test costs if its first attempt works."""
    plan = _plan_test(study).plan
    return [
        quote_for(STAGE, arm, [plan.preflight(arm, 1), *plan.chains(arm)[0]])
        for arm in plan.arms
        if not arm.endpoint.simulated
    ]


class _PlannedTest(NamedTuple):
    journal: Journal
    state: State
    plan: Plan


def _plan_test(study: Study, only_arm: str | None = None) -> _PlannedTest:
    """Each arm of the round gets its preflight request, and a test of the output cap."""
    first_round = study.round(ROUND)
    round_plan = plan_round(study, first_round, "", study.checks_of(first_round))
    requests = []
    for arm in round_plan.arms:
        if only_arm in (None, arm.key):
            preflight = round_plan.probes[arm.preflight]
            requests.append((arm, preflight.request, cap_test_of(preflight).request))
    return _plan_requests(study, requests)


def _plan_requests(study: Study, requests: Iterable[tuple[Arm, Request, Request]]) -> _PlannedTest:
    """Each arm is given with its preflight request and one more."""
    probes: dict[str, Probe] = {}
    arms = []
    for arm, preflight, second in requests:
        fields = {name: value for name, value in arm if name not in ("preflight", "probes", "held")}
        probe = Probe(workload=STAGE, item=STAGE, request=second)
        arms.append(make_arm(probes, preflight, [probe], **fields))
    fingerprint = digest([arm.model_dump(mode="json", exclude={"held"}) for arm in arms])[:8]
    journal = Journal(study.data / STAGE, f"{STAGE}-{arms[0].endpoint.protocol}-{fingerprint}")
    state = State.of(journal.records())
    salt = salt_for(study, state)
    plan = Plan(
        name=journal.name, seed=study.config.seed, salt=salt, checks=[], arms=arms, probes=probes
    )
    return _PlannedTest(journal, state, plan)


@dataclass(frozen=True)
class _Tester:
    folder: Path
    spend: Spend

    def try_protocols(self, request: CheckRequest) -> CheckRequest | ConnectionFailure:
        kinds: set[str | None] = set()
        lines: list[str] = []
        relay_reason = None
        for protocol in request.protocols:
            adjusted, failed = self._try_adjustments(request.with_protocol(protocol))
            if not failed:
                return adjusted
            last = failed[-1]
            kinds |= {attempt.failure for attempt in failed}
            own_lines = [attempt.line for attempt in failed]
            if last.arm.role == "relay" and not (relay_reason and last.failure in WRONG_PROTOCOL):
                relay_reason = last.reason
            if last.failure not in WRONG_PROTOCOL:
                return ConnectionFailure(last.arm, kinds, own_lines, relay_reason)
            # Only the likeliest protocol's failure is given in full.
            lines += [f"  It also failed over {protocol}."] if lines else own_lines
        return ConnectionFailure(last.arm, kinds, lines, relay_reason)

    def _try_adjustments(self, request: CheckRequest) -> tuple[CheckRequest, list[Attempt]]:
        """The request, adjusted so that every arm accepts it.

        If no adjustment works for some arm, the list has that arm's failed attempts.
        """
        attempts = self._test_arms(request)
        failed: list[Attempt] = []
        while (last := attempts[-1]).failure:
            failed = [earlier for earlier in failed if earlier.arm.key == last.arm.key] + [last]
            for tried in adjustments.after_failure(request, last.arm, last.preflight, last.failure):
                attempts = self._test_arms(tried, first=last.arm)
                # A different failure is progress too, since two adjustments may be needed.
                if (attempts[-1].arm.role, attempts[-1].failure) != (last.arm.role, last.failure):
                    request = tried
                    break
            else:
                return request, failed

        request = self._adjust_output_cap(request, attempts)
        protocol_matters = any(
            checks.get(name).depends_on_upstream for name in request.config.checks
        )
        if protocol_matters and request.may_choose_official_protocol:
            request = with_native_protocol(request, partial(self._count_input_tokens, request))
        return request, []

    def _adjust_output_cap(self, request: CheckRequest, attempts: list[Attempt]) -> CheckRequest:
        """These problems show in a reply, not as a failure. A change must not break any arm."""
        while any(attempt.ran_out_of_tokens for attempt in attempts):
            larger = adjustments.with_larger_output_cap(request)
            if larger is None:
                break
            repeated = self._test_arms(larger)
            if repeated[-1].failure:
                break
            request, attempts = larger, repeated

        uncapped = next((attempt for attempt in attempts if attempt.ignored_output_cap), None)
        if uncapped is None:
            return request
        renamed = adjustments.with_other_cap_name(request, uncapped.arm, uncapped.preflight)
        if renamed is None:
            return request
        repeated = self._test_arms(renamed)
        if any(attempt.failure or attempt.ignored_output_cap for attempt in repeated):
            return request
        return renamed

    def _test_arms(self, request: CheckRequest, first: Arm | None = None) -> list[Attempt]:
        """Tests the arms in turn, and stops at the first that fails.

        An arm that has just failed goes first, so that the others are not paid for in vain.
        """
        study = write_study(request, self.folder)
        arms = _plan_test(study).plan.arms
        arms.sort(key=lambda arm: (first is None or arm.key != first.key, arm.role == "relay"))
        attempts = []
        for arm in arms:
            attempts.append(self._send(study, _plan_test(study, arm.key)))
            if attempts[-1].failure:
                break
        return attempts

    def _count_input_tokens(self, request: CheckRequest, protocol: Protocol | None) -> int | None:
        """At the official API over this protocol, or at the relay if no protocol is given."""
        study = write_study(request, self.folder)
        (arm,) = (arm for arm in _plan_test(study).plan.arms if arm.role == "relay")
        probe = ProbeContext(study.config, request.model, arm.endpoint.protocol).guarded(
            PREFLIGHT_PROMPT
        )
        if protocol:
            endpoint = official_endpoint(request.model, protocol)
            arm = arm.model_copy(
                update={"name": OFFICIAL, "role": "official", "endpoint": endpoint}
            )
        attempt = self._send(study, _plan_requests(study, [(arm, probe, probe)]))
        return next((row.input_tokens for row in attempt.responses if row.delivered), None)

    def _send(self, study: Study, test: _PlannedTest) -> Attempt:
        journal, state, plan = test
        (arm,) = plan.arms
        preflight = plan.probes[arm.preflight].request
        with locked(study.data):
            try:
                if not journal.checksum():
                    buy(study, journal, state, plan, self.spend)
            except Unfinished:
                collected, failures = read_journal(journal), failed_arms(journal)
                kind = collected.stop_kinds.get(arm.key, "")
                if not failures and kind != "expensive":
                    raise  # it was stopped by the spending cap, or by Ctrl-C
                reason, line = collected.stopped[arm.key], failures.get(kind, "")
                return Attempt(arm, preflight, [], failure=kind, reason=reason, line=line)
        return Attempt(arm, preflight, read_journal(journal).responses)
