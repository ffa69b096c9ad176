"""Is it the same model? A test on a few replies to numbered lists of open-ended questions.

The answers in one reply are not independent, so the test moves whole trials between the arms.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from relay_assay.collect.plan import Hold, Probe
from relay_assay.collect.responses import Response
from relay_assay.judging import exhibits
from relay_assay.judging.aspects import REPEATED, Aspect, Show, Verdict, replies_to
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import Count, Counts
from relay_assay.judging.findings import by_chance
from relay_assay.judging.probe_context import ProbeContext
from relay_assay.judging.probe_parts import in_stages
from relay_assay.messages import Message, say
from relay_assay.questions.choices import normalise_answer
from relay_assay.questions.pick_lists import without_topic
from relay_assay.stats import agreement
from relay_assay.stats.peers import is_majority

WORKLOAD = "agent"
# The trials of one arm and the other that are tested. 4 and 6 can be dealt in 210 ways, so the
# one test has a level of 1/210.
FEWER, MORE, ALPHA = 4, 6, 0.005
# The trials of a relay and of the official arm: at first, and then in each stage of doubt. The last
# stage stands in for replies that were lost.
RELAY_TRIALS, OFFICIAL_TRIALS = (2, 0, 2, 2), (1, 1, 4, 1)
# A trial counts if it has so many answers.
FEWEST_ANSWERS = 12
ITEMS_SHOWN = 6
_NUMBERED = re.compile(r"^\W{0,4}(\d{1,2})[.):、]\W{0,3}?\s*(\S.*)", re.MULTILINE)


class Lists(NamedTuple):
    """The probes that make up one trial, and the words for a difference in their answers."""

    aspect: str
    items: Sequence[str]
    # Its values are the fields of an `Agreement`.
    complaint: Message
    title: Message
    # More trials are bought if the arms agree under this share as often as one arm's trials do.
    lowest_ratio: float
    # A p-value up to this, but too high for a flag, leaves the aspect inconclusive.
    near_miss: float


def staged(context: ProbeContext, probe: Probe, *aspects: str) -> list[Probe]:
    """The probe's first trials, and those that wait for a doubt about one of these aspects."""
    doubt = dict.fromkeys(aspects, 0.0)
    holds = [Hold(stage=n, check="agent", aspects=doubt, unless="dilution") for n in (2, 3, 4)]
    trials = OFFICIAL_TRIALS if context.role == "official" else RELAY_TRIALS
    return in_stages(probe, *zip([None, *holds], trials, strict=True))


def best_match(cell: Cell, measure: Callable[[Cell], Aspect]) -> Aspect:
    """A relay that translates may answer and count as either official protocol does."""
    order = ("same", "inconclusive", "differs", "untestable")
    return min(map(measure, cell.by_protocol), key=lambda aspect: order.index(aspect.verdict))


def is_served(row: Response) -> bool | None:
    if row.error_kind in ("invalid", "blocked"):
        return False
    return True if row.delivered else None


class _Trial(NamedTuple):
    """One arm's reply to each of the lists."""

    rows: list[Response]
    # By the probe's item and the number of the question.
    answers: dict[tuple[str, int], str]


def _trials(rows: Sequence[Response], items: Sequence[str]) -> list[_Trial]:
    found: dict[tuple[int, str], _Trial] = defaultdict(lambda: _Trial([], {}))
    for row in sorted(rows, key=lambda row: row.trial):
        if row.item in items and row.outcome == "answer":
            trial = found[row.trial, row.relay]
            trial.rows.append(row)
            for number, text in _NUMBERED.findall(row.text):
                trial.answers[row.item, int(number)] = normalise_answer(without_topic(text))
    return [trial for trial in found.values() if len(trial.answers) >= FEWEST_ANSWERS]


def _answers(trials: Sequence[_Trial]) -> list[agreement.Answers]:
    return [trial.answers for trial in trials]


def same_model(lists: Lists, cell: Cell) -> Aspect:
    replies = replies_to(cell, *lists.items)
    own, theirs = _trials(replies.relay, lists.items), _trials(replies.official, lists.items)
    if cell.context.against_peers:
        theirs = _majority(_trials(cell.others, lists.items))
    is_down = not replies.official_not_asked and all(
        is_served(row) is None for row in replies.official
    )
    if not (theirs or is_down):
        return Aspect(lists.aspect, "untestable", concern="model")
    if not (own and theirs) or len(own) + len(theirs) < 3:
        return Aspect(lists.aspect, "inconclusive", rows=replies.relay, concern="model")

    # Only the first trials are tested, so that buying more gives no second chance of a flag.
    own, theirs = (
        (own[:FEWER], theirs[:MORE]) if theirs[MORE - 1 :] else (own[:MORE], theirs[:FEWER])
    )
    found = agreement.measure(_answers(own), _answers(theirs))
    in_doubt = found.looks_different(lists.lowest_ratio)
    verdict: Verdict = "inconclusive" if in_doubt else "same"
    p = 1.0
    if in_doubt and len(own) + len(theirs) == FEWER + MORE:
        p = agreement.p_value(_answers(own), _answers(theirs))
        verdict = "differs" if p <= ALPHA else "inconclusive" if p <= lists.near_miss else "same"
    return Aspect(
        lists.aspect,
        verdict,
        official=f"{found.within:.0%} alike within a side",
        measured=f"{found.across:.0%} alike across",
        detail=[lists.complaint._replace(values=found._asdict()), by_chance(p)],
        rows=[row for trial in own for row in trial.rows],
        concern="model",
        show=Show((), overview=lambda: _usual_answers(lists.title, own, theirs)),
    )


def _usual_answers(title: Message, own: Sequence[_Trial], theirs: Sequence[_Trial]) -> Counts:
    """How often each side gives the other side's most common answer, in the most unlike list."""

    def count(key: tuple[str, int]) -> Count:
        given = Counter(trial.answers[key] for trial in theirs if key in trial.answers)
        ((usual, times),) = given.most_common(1)
        label = say('Item {number} is answered "{answer}".', number=key[1], answer=usual[:40])
        same = sum(trial.answers.get(key) == usual for trial in own)
        is_rarer = same / len(own) < times / len(theirs)
        return Count(label, same, len(own), times, len(theirs), marked=is_rarer)

    def gap(each: Count) -> float:
        return each.k / each.n - (each.other_k or 0) / len(theirs)

    keys = sorted({key for trial in theirs for key in trial.answers})
    examples = {row.item: row for trial in reversed(own) for row in trial.rows}
    counts = {item: [count(key) for key in keys if key[0] == item] for item in sorted(examples)}
    item = min(counts, key=lambda item: sum(map(gap, counts[item])))
    how = say("One reply cannot show it. Send it {times} times, and count the answers.", times=MORE)
    return Counts(
        title=title,
        counts=tuple(sorted(counts[item], key=gap)[:ITEMS_SHOWN]),
        against=exhibits.against([row for trial in theirs for row in trial.rows]),
        repeat=exhibits.repeat(how, examples[item], times=MORE),
    )


def _majority(others: Sequence[_Trial]) -> list[_Trial]:
    """The trials of the other relays that answer alike, if they are a majority of all."""
    by_relay = defaultdict(list)
    for trial in others:
        by_relay[trial.rows[0].relay].append(trial)
    # Ties must not be broken by name, which publishing changes.
    voters = sorted(
        (trials for trials in by_relay.values() if len(trials) >= REPEATED),
        key=lambda trials: trials[0].rows[0].text,
    )
    groups = (
        [
            other
            for other in voters
            if not agreement.measure(_answers(voter), _answers(other)).looks_different()
        ]
        for voter in voters
    )
    largest = max(groups, key=len, default=[])
    if not is_majority(len(largest), len(voters) + 1):
        return []
    in_majority = (trial for trials in largest for trial in trials)
    return sorted(in_majority, key=lambda trial: trial.rows[0].trial)
