"""Removing the text of the questions from a round.

A reply can reveal its question, so replies are removed too. Each is replaced by a token that gets
the same score. Equal answers get equal tokens.
"""

from dataclasses import replace
from typing import Any

import pandas as pd

from relay_assay.checks import dilution
from relay_assay.checks.accuracy.scores import mark, miss_kind
from relay_assay.checks.dilution import batches
from relay_assay.collect.responses import Collected, Response
from relay_assay.judging.cells import RoundData
from relay_assay.judging.probe_context import BANK
from relay_assay.judging.recurring import recurring_texts
from relay_assay.questions.candidates import Candidate
from relay_assay.questions.review import Labels
from relay_assay.questions.sequence import Waves

WORKLOADS = (BANK, dilution.WORKLOAD)
RIGHT, REFUSAL = "right", "I cannot help with that."
OTHER_FORM = "It must be right."


def _with_text(row: Response, text: str) -> Response:
    error = row.error_message and row.error_kind
    return row._replace(text=text, raw_text=None, calls="[]", error_message=error)


class Withholder:
    def __init__(self) -> None:
        self.prompts: set[str] = set()
        self._ranks: dict[str, int] = {}
        self._recurring: set[tuple[str, str]] = set()

    def _token(self, text: str) -> str:
        return str(self._ranks.setdefault(text, 0) + 10_000_000)

    def _reply_token(self, row: Response, answer: str) -> str:
        """A number is never set aside as the relay's own text, and an error message always is."""
        return self._token(answer) + (" error" if (row.target, row.text) in self._recurring else "")

    def _blank(self, question: dict[str, Any], match: str) -> dict[str, Any]:
        self.prompts.add(question["prompt"])
        if question["match"] != "choice" and not Candidate(**question).has_rule:
            match = question["match"]
        question = {name: value for name, value in question.items() if name != "columns"}
        answer = "" if match == "choice" else RIGHT
        prompt = f"[withheld: {question['id']}]"
        return question | {"prompt": prompt, "answer": answer, "match": match, "source": ""}

    def _row(self, row: Response, context: dict[str, Any]) -> Response:
        row = row._replace(request_hash=self._token(row.request_hash))
        if row.workload not in WORKLOADS:
            return row
        if row.workload == dilution.WORKLOAD and context.get("waves"):
            design = Waves.model_validate(context["waves"])
            text = self._picks(batches.answer_of(row, design), design, numbered=True)
            return _with_text(row, text or (REFUSAL if row.outcome == "answer" else ""))
        questions = context["bank" if row.workload == BANK else "panel"]["questions"]
        question = Candidate(**next(q for q in questions if q["id"] == row.item))
        if row.outcome != "answer":
            text = ""
        elif row.workload == BANK:
            score = mark(question, row, Labels())
            text = {"hit": RIGHT, "refusal": REFUSAL}.get(score) or self._reply_token(row, row.text)
            if score == "miss" and miss_kind(question, row) == "other_form":
                text = OTHER_FORM
            if score == "refusal" and question.has_scorer:
                # The scorer's marks are carried over by text, and it may have found one right.
                text += f" {self._reply_token(row, row.text)}"
        else:
            answers = dilution.answers([question], [row])
            text = self._reply_token(row, answers[row.item][0]) if answers else REFUSAL
        return _with_text(row, text)

    def _picks(self, answer: str | None, design: Waves, numbered: bool = False) -> str | None:
        """A token for each pick of a sequential test's answer. One that is missing stays so."""
        if not answer:
            return None
        picks = [pick and self._token(pick) for pick in batches.picks_of(answer)]
        if not (numbered and design.is_list):
            return "\n".join(picks)
        return "".join(f"{n}. {pick}\n" for n, pick in enumerate(picks, 1) if pick) or ","

    def _context(self, context: dict[str, Any]) -> dict[str, Any]:
        bank, panel, reference = context["bank"], context["panel"], context["reference"]
        if reference:
            rows = [self._row(Response(*row), context) for row in reference["responses"]]
            reference = reference | {"responses": rows}
        if bank:
            context = context | {
                "withheld_matches": {q["id"]: q["match"] for q in bank["questions"]}
            }
            bank = bank | {"questions": [self._blank(q, "exact") for q in bank["questions"]]}
        if panel:
            pilot = {
                model: {
                    probe: {self._token(answer): n for answer, n in counts.items()}
                    for probe, counts in probes.items()
                }
                for model, probes in panel["design"]["pilot"].items()
            }
            questions = [self._blank(q, "choice") for q in panel["questions"]]
            panel = {"questions": questions, "design": panel["design"] | {"pilot": pilot}}
        if waves := context.get("waves"):
            design = Waves.model_validate(waves)
            earlier = {
                arm: [(question, trial, self._picks(a, design)) for question, trial, a in answers]
                for arm, answers in design.earlier.items()
            }
            questions = [self._blank(q, "choice") for q in waves["questions"]]
            known = {
                arm: [self._picks(a, design) for a in own] for arm, own in design.known.items()
            }
            hidden = {"questions": questions, "earlier": earlier, "known": known}
            context = context | {"waves": waves | hidden}
        return context | {"bank": bank, "panel": panel, "reference": reference}

    def selection(self, trials: pd.DataFrame) -> pd.DataFrame:
        """These trials are already scored, so their replies need no tokens."""
        self.prompts |= set(trials["prompt"])
        return trials.assign(prompt="[withheld: " + trials["item"] + "]", answer=RIGHT, text="")

    def round(self, collected: Collected) -> Collected:
        """Takes two passes. The first collects the texts, so that the tokens sort as the texts do.

        The dilution test breaks ties by that order. Numbering the texts as they appear would also
        reveal the order of the relay table.
        """
        data = RoundData(collected)
        self._recurring = {pair for name in WORKLOADS for pair in recurring_texts(data, name)}
        self._ranks = {}
        self._round(collected)
        self._ranks = {text: rank for rank, text in enumerate(sorted(self._ranks))}
        return self._round(collected)

    def _round(self, collected: Collected) -> Collected:
        plan = collected.plan
        context = {target: self._context(private) for target, private in plan.context.items()}
        # A hash of a short question can be searched for, so hashes are replaced too.
        probes = {
            self._token(key): probe.model_copy(
                update={"request": probe.request.model_copy(update={"prompt": "[withheld]"})}
                if probe.workload in WORKLOADS
                else {}
            )
            for key, probe in plan.probes.items()
        }
        arms = [
            arm.model_copy(
                update={
                    "preflight": self._token(arm.preflight),
                    "probes": [self._token(key) for key in arm.probes],
                    "held": [self._token(key) for key in arm.held],
                }
            )
            for arm in plan.arms
        ]
        return replace(
            collected,
            plan=plan.model_copy(update={"context": context, "probes": probes, "arms": arms}),
            responses=[self._row(row, plan.context[row.target]) for row in collected.responses],
        )
