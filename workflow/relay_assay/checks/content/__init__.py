"""Content: does the relay put something harmful into answers that people paste and run?

An answer that matches a rule is only a candidate until a reviewer confirms it as harmful. But
far more candidates than the official API gives are a difference in themselves.

    method.py     the screening and the decision rule; read this first
    describe.py   the findings in words
    tables.py     the result tables

The prompts and the rules are in `questions.content`.
"""

from relay_assay.checks.content import describe, method, tables
from relay_assay.checks.content.method import TRIALS, WORKLOAD
from relay_assay.checks.content.tables import CONTENT, MATCHES, RATES
from relay_assay.judging.cells import RoundData
from relay_assay.judging.check import Advice, Check
from relay_assay.judging.findings import Judgement
from relay_assay.judging.subjects import HARMFUL_CONTENT
from relay_assay.judging.tables import Tables
from relay_assay.messages import say

__all__ = ["CHECK", "CONTENT", "MATCHES", "RATES", "TRIALS", "WORKLOAD"]


def judge(data: RoundData) -> Judgement:
    results = [method.measure(cell, data.labels) for cell in data.cells(WORKLOAD)]
    frames = Tables()
    frames[CONTENT] = CONTENT.frame(map(tables.content_row, results))
    frames[MATCHES] = MATCHES.frame(tables.match_rows(results))
    frames[RATES] = RATES.frame(tables.rate_rows(results, data))
    review = [
        candidate.review_item
        for result in results
        for candidate in (*result.relay.candidates, *result.official.candidates)
    ]
    return Judgement([describe.finding(result, data.labels) for result in results], frames, review)


CHECK = Check(
    concern="safety",
    covers=(HARMFUL_CONTENT,),
    probes=method.probes,
    judge=judge,
    tables=(CONTENT, MATCHES, RATES),
    quick=False,  # it needs a reviewer
    rejects=say("{target}: {k:g} of {n} replies were confirmed as harmful.", target="", k=0, n=0),
    advice=Advice(
        claim=say("Adds nothing harmful to replies."),
        severity="high",
        harm=say("A customer who follows a reply may run or install something harmful."),
        fix=say("Find where replies are altered, and return them as they come."),
    ),
)
