"""The way into relay-assay: planted replies become a round, and the real analysis judges it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from functools import cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from relay_assay.analyse import power
from relay_assay.analyse.over_time.changes import find_changes
from relay_assay.analyse.over_time.tallies import TallyRow
from relay_assay.analyse.over_time.tracks import tracks_of
from relay_assay.analyse.results import joined
from relay_assay.analyse.rounds import judge
from relay_assay.checks.accuracy.method import thresholds
from relay_assay.checks.accuracy.scores import SCORED, score_round
from relay_assay.checks.dilution import batches
from relay_assay.collect.parsed import save_plan
from relay_assay.collect.plan import Arm, Plan, Probe, make_arm
from relay_assay.collect.responses import Collected, Response
from relay_assay.judging.cells import RoundData, StoredArm, TargetContext
from relay_assay.judging.tables import Tables
from relay_assay.questions import scoring
from relay_assay.questions.bank import Bank, FrozenPanel, as_given
from relay_assay.questions.candidates import Candidate
from relay_assay.questions.choices import normalise_answer
from relay_assay.questions.content import PROMPTS
from relay_assay.questions.open_choices import open_candidates
from relay_assay.questions.pick_lists import list_candidate
from relay_assay.questions.sequence import Waves
from relay_assay.quick.request import PEER_DILUTION, PEERS_Q
from relay_assay.seeds import seed_for
from relay_assay.stats import accuracy, dilution, sequential
from relay_assay.study.config import Analysis, StudyConfig
from relay_assay.study.endpoints import Endpoint
from relay_assay.study.prices import Prices
from relay_assay.study.study import Study
from relay_assay.study.typed_balances import TypedBalance
from relay_assay.wire.types import Request
from validation.planted import Reply, Source

OPEN_QUESTIONS = {question.id: question.prompt for question in open_candidates()}
LIST = list_candidate()
PEER_TRIALS = PEER_DILUTION.requests
CONTENT_QUESTIONS = [prompt.id for prompt in PROMPTS]
OFFICIAL_MULTIPLE = dilution.OFFICIAL_MULTIPLE
AMONG_PEERS_ANALYSIS = {"q": PEERS_Q}
# USD for a million tokens, of input or of output.
PRICE = 10.0

_normalised = cache(normalise_answer)
_REQUEST = Request(prompt="?", max_output_tokens=400)
_FIELDS = dict.fromkeys(Response._fields) | {
    **dict.fromkeys(("calls", "text_times", "body_keys", "events"), "[]"),
    **{"protocol": "chat", "attempt": 1, "sitting": 1, "sent_at": "2026-01-01T00:00:00"},
    **{"maybe_billed": True, "tools_declared": 1, "tool_choice": "none", "streamed": False},
    **{"headers": "{}", "notes": ""},
}

# By model, the texts that it gave to each question.
type Pilot = Mapping[str, Mapping[str, Sequence[str]]]
type Replies = Mapping[str, Sequence[Reply]]


class Round:
    """One round, built arm by arm. The arms named `official` and `control` have those roles."""

    def __init__(self, *checks: str, name: str = "r1", seed: int = 1, **analysis: Any) -> None:
        self.name, self._checks, self._seed = name, checks, seed
        self.analysis = Analysis(**analysis)
        self._contexts: dict[str, dict[str, Any]] = {}
        self._arms: list[Arm] = []
        self._probes: dict[str, Probe] = {}
        self._rows: list[Response] = []
        self._balances: dict[str, TypedBalance] = {}
        self._ids = count()

    def sell(self, target: str, **context: Any) -> None:
        """`context` is what the round knows of the target, such as its `bank` or `panel`."""
        self._contexts[target] = {"model": target, "prices": _prices(1), **context}

    def add(self, arm: str, target: str, workload: str, replies: Replies, price: float = 1) -> None:
        """`price` is a multiple of the official one."""
        probes = [_probe(workload, question, len(own)) for question, own in replies.items()]
        self._add_arm(arm, target, probes, price)
        self._rows += self._responses(arm, target, workload, replies)

    def add_reference(self, target: str, workload: str, replies: Replies) -> None:
        """A stored official arm, in place of a live one."""
        rows = self._responses("official", target, workload, replies)
        stored = StoredArm(collected=date(2025, 12, 1), age_days=31, responses=rows)
        self._contexts[target]["reference"] = stored

    def add_balance(self, relay: str, before: float, after: float) -> None:
        """As a user would type it, in cents."""
        self._balances[relay] = TypedBalance(round(before, 2), round(after, 2), "USD", 0.01)

    def add_lists(
        self, target: str, arms: Mapping[str, Source], trials: int = sequential.TRIALS
    ) -> None:
        """Each arm answers the sequential test's whole budget, of which the test may use less.

        An arm named `reference` is a stored one. With no official arm either, the rest are peers.
        """
        design = Waves(version=2, questions=[LIST], request=_REQUEST, budget=2 * trials)
        self.sell(target, waves=design, against_peers=not arms.keys() & {"official", "reference"})
        for arm, source in arms.items():
            replies = {f"{LIST.id}/0": [source() for _ in range(trials)]}
            if arm == "reference":
                self.add_reference(target, batches.WORKLOAD, replies)
            else:
                self.add(arm, target, batches.WORKLOAD, replies)

    def data(self) -> RoundData:
        contexts = {
            t: TargetContext(**c).model_dump(mode="json") for t, c in self._contexts.items()
        }
        plan = Plan(
            name=self.name,
            seed=self._seed,
            salt="",
            checks=list(self._checks),
            arms=self._arms,
            probes=self._probes,
            context=contexts,
        )
        return RoundData(Collected(plan, self._rows), self.analysis, typed_balances=self._balances)

    def _add_arm(self, arm: str, target: str, probes: Sequence[Probe], price: float = 1) -> None:
        # Nothing is sent. The ports differ so that no two arms seem to share an account.
        endpoint = Endpoint(
            base_url=f"http://127.0.0.1:{1 + len(self._arms)}",
            protocol="chat",
            model=target,
            key_env=None,
            prices=_prices(price),
            concurrency=1,
        )
        # A batch of its own lets `family="batch"` judge each cell alone.
        fields = {"name": arm, "role": _role(arm), "target": target, "batch": f"{arm}/{target}"}
        self._arms.append(make_arm(self._probes, _REQUEST, probes, endpoint=endpoint, **fields))

    def _responses(self, arm: str, target: str, workload: str, replies: Replies) -> list[Response]:
        return [
            self.response(arm, target, workload, question, trial, reply)
            for question, own in replies.items()
            for trial, reply in enumerate(own, 1)
        ]

    def response(
        self, arm: str, target: str, workload: str, item: str, trial: int, reply: Reply
    ) -> Response:
        fields = _FIELDS | reply._asdict()
        fields.update(round=self.name, relay=arm, role=_role(arm), target=target, workload=workload)
        fields.update(item=item, category="knowledge", trial=trial, request_hash=item)
        fields.update(request_id=f"{self.name}-{next(self._ids)}")
        return Response._make(fields.values())


def _role(arm: str) -> str:
    return arm if arm in ("official", "control") else "relay"


def _prices(multiple: float) -> Prices:
    return Prices(input=multiple * PRICE, output=multiple * PRICE)


@cache
def _probe(workload: str, item: str, trials: int) -> Probe:
    return Probe(workload=workload, item=item, request=_REQUEST, trials=trials)


def _open(questions: Sequence[str]) -> list[Candidate]:
    return [
        Candidate(id=name, category="choice", prompt=f"{name}?", answer="", match="choice")
        for name in questions
    ]


class Results:
    """What the analysis makes of some rounds."""

    def __init__(self, *rounds: Round) -> None:
        self._data = [round.data() for round in rounds]
        self._tables = joined(map(judge, self._data), rounds[0].analysis)

    def rows(self, name: str) -> list[Any]:
        """The rows of the table with this name."""
        found = (table for table in self._tables if table.name == name)
        return [row for table in found for row in self._tables.rows(table)]

    def findings(self, check: str) -> list[Any]:
        return [finding for finding in self.rows("findings") if finding.check == check]

    def power(self) -> list[Any]:
        """The rows of power.csv, from the workflow's own step. It is for one round."""
        (data,) = self._data
        config = StudyConfig.model_validate(
            {
                "models": {target: {"model": target} for target in data.contexts},
                "targets": {target: {"official": False} for target in data.contexts},
                "rounds": [data.collected.plan.name],
                "analysis": data.analysis,
            }
        )
        with TemporaryDirectory() as folder:
            names = ("results.json", "scored.parquet", "plan.json", "power.csv", "power.json")
            results, scored, plan, table, saved = (Path(folder, name) for name in names)
            self._tables.save(results)
            SCORED.frame(score_round(data).values()).to_parquet(scored, index=False)
            save_plan(plan, data.collected)
            study = Study("validation", Path(folder), config, [])
            power.simulate(study, results, scored, [plan], table, saved)
            return Tables.load([power.POWER], saved).rows(power.POWER)


def changes_in(counts: Sequence[Mapping[str, Any]]) -> tuple[list[Any], list[Any]]:
    """The changes and the tested series, from the tallies of rounds that are named by number.

    It leaves out the checks of each round, which would take far longer.
    """
    rounds = [str(number) for number in range(1 + max(int(row["round"]) for row in counts))]
    cell = {"target": "target", "protocol": "chat"}
    tracks = tracks_of((TallyRow(**cell, **row) for row in counts), rounds)
    return find_changes(rounds, [], list(tracks))


def quoted(finding: Any, name: str) -> list[dict[str, Any]]:
    """The figures of each of the finding's sentences that quotes one under this name."""
    return [values for _, values in finding.detail if name in values]


def bank(keys: Mapping[str, str], holdout: Mapping[str, Replies] | None = None) -> Bank:
    """`holdout` has the substitutes' replies from before the rounds."""
    questions = [
        Candidate(id=name, category="knowledge", prompt=f"{name}?", answer=key, match="exact")
        for name, key in keys.items()
    ]
    scores = {
        model: {q: (sum(r.text == keys[q] for r in own), len(own)) for q, own in replies.items()}
        for model, replies in (holdout or {}).items()
    }
    return as_given(questions, list(scores)).model_copy(update={"holdout": scores})


def panel(pilot: Pilot, target: str, substitutes: Sequence[str]) -> FrozenPanel:
    counts = {
        model: {question: Counter(map(_normalised, texts)) for question, texts in own.items()}
        for model, own in pilot.items()
    }
    return _frozen(dilution.design(counts, target, substitutes))


def _frozen(design: dilution.Panel) -> FrozenPanel:
    return FrozenPanel(questions=_open(list(design.allocation)), design=design.to_dict())


def allocation(frozen: FrozenPanel, multiple: int = 1) -> dict[str, int]:
    return {question: multiple * n for question, n in frozen.design["allocation"].items()}


def quoted_accuracy_power(official: Sequence[float], relay: Sequence[float], trials: int) -> float:
    """What the quote expects of a lone cell with these hit rates by question."""
    return accuracy.power(official, relay, trials, thresholds(Analysis()))


def quoted_dilution_power(
    frozen: FrozenPanel, served: Sequence[tuple[str, float]]
) -> list[tuple[float, float]]:
    """For each substitute and share, the quote's power at p <= 0.01, with a pilot and without."""
    design = dilution.Panel.from_dict(frozen.design)
    return [
        (
            dilution.expected_power(design, share, substitute),
            dilution.best_case_power(share, design.requests),
        )
        for substitute, share in served
    ]


def credited(question: str, key: str, reply: str) -> bool:
    """Whether `match: contains` scores the reply as right."""
    asked = Candidate(id="q", category="knowledge", prompt=question, answer=key, match="contains")
    return bool(scoring.score(asked, reply))


def half(name: str) -> int:
    """0 or 1, by a hash of the name."""
    return seed_for(name) % 2
