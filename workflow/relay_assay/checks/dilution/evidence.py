"""What shows a difference: the counts that differ most, and the replies that stand out."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from relay_assay.checks.dilution import batches, panel
from relay_assay.collect.responses import Response
from relay_assay.judging import exhibits
from relay_assay.judging.cells import Cell
from relay_assay.judging.exhibits import Count, Counts, Exhibit, Part
from relay_assay.messages import Message, say
from relay_assay.questions.pick_lists import labels_of

# How many prompts or topics are shown, how many answers to each, and how many whole replies.
ITEMS, ANSWERS, REPLIES = 3, 6, 2
# An answer is marked if its two counts are this many standard errors apart.
MARKED_FROM = 2
# In a whole reply, a pick is marked if under this share of the other side's replies have it.
RARE = 0.1
REPEATS = 40


class _Item(NamedTuple):
    """A prompt, or one topic of a list."""

    prompt: str
    topic: str = ""


def exhibits_for(
    cell: Cell, others: Sequence[Response], standing_out: Sequence[Response] = ()
) -> list[Exhibit]:
    """`others` are the replies that the relay's were compared with."""
    ours, theirs = _by_item(cell, cell.whole.rows), _by_item(cell, others)
    shared = enumerate((item for item in ours if item in theirs), 1)
    compared = (_counts(item, place, ours[item], theirs[item], others) for place, item in shared)
    counts = [shown for _, shown in sorted(compared, key=lambda pair: -pair[0])]
    pairs = (_pair(cell, row, others, theirs) for row in standing_out[:REPLIES])
    return [*counts[:1], *pairs, *counts[1:ITEMS]]


def _answers(cell: Cell, row: Response) -> Iterator[tuple[_Item, str]]:
    design, frozen = cell.context.waves, cell.context.panel
    if design and (answer := batches.answer_of(row, design)):
        (question,) = (q for q in design.questions if q.id == batches.place(row)[0])
        picks = batches.picks_of(answer) if design.is_list else [answer]
        # A withheld list has no topics.
        topics = labels_of(question) or map(str, range(1, len(picks) + 1))
        for topic, pick in zip(topics, picks, strict=False):
            yield _Item(question.prompt, topic if design.is_list else ""), pick
    elif frozen:
        question = next(q for q in frozen.questions if q.id == row.item)
        for (answer,) in panel.answers([question], [row]).values():
            yield _Item(question.prompt), answer


def _by_item(cell: Cell, rows: Sequence[Response]) -> dict[_Item, list[tuple[Response, str]]]:
    found = defaultdict(list)
    for row in rows:
        for item, answer in _answers(cell, row):
            found[item].append((row, answer))
    return found


def _counts(
    item: _Item,
    place: int,
    ours: Sequence[tuple[Response, str]],
    theirs: Sequence[tuple[Response, str]],
    others: Sequence[Response],
) -> tuple[float, Counts]:
    """The largest gap between two counts, in standard errors, and the exhibit."""
    own, other = (Counter(answer for _, answer in side) for side in (ours, theirs))
    n, m = len(ours), len(theirs)

    def gap(answer: str) -> float:
        # Any model gives an odd answer now and then, so one that came only once shows nothing.
        if own[answer] + other[answer] == 1:
            return 0
        pooled = (own[answer] + other[answer]) / (n + m)
        variance = pooled * (1 - pooled) * (1 / n + 1 / m)
        return variance and abs(own[answer] / n - other[answer] / m) / variance**0.5

    shown = sorted(own | other, key=lambda answer: (-gap(answer), answer))[:ANSWERS]
    title = say("How often each side gave each answer to prompt {n}.", n=place)
    if item.topic:
        title = say('How often each side made each pick for "{topic}".', topic=item.topic)
    example, _ = max(ours, key=lambda pair: own[pair[1]] / n - other[pair[1]] / m)
    how = say("Send it {n} times, and count the answers.", n=REPEATS)
    counts = (
        Count(_label(answer), own[answer], n, other[answer], m, gap(answer) >= MARKED_FROM)
        for answer in sorted(shown, key=lambda answer: -own[answer])
    )
    return gap(shown[0]), Counts(
        title=title,
        prompt=item.prompt,
        counts=tuple(counts),
        against=exhibits.against(others),
        repeat=exhibits.repeat(how, example, times=REPEATS),
        has_question=True,
    )


def _label(answer: str) -> str | Message:
    return answer or say("(none)")


def _pair(
    cell: Cell,
    row: Response,
    others: Sequence[Response],
    theirs: dict[_Item, list[tuple[Response, str]]],
) -> exhibits.Pair:
    """A reply that stands out, beside the most usual one of the other side."""
    counts = {item: Counter(answer for _, answer in given) for item, given in theirs.items()}

    def chances(reply: Response) -> list[tuple[str, float]]:
        return [(a, counts[item][a] / counts[item].total()) for item, a in _answers(cell, reply)]

    def picks(reply: Response) -> exhibits.Text:
        parts = (
            (Part(f"{', ' if number > 1 else ''}{number}. "), Part(_label(pick), chance < RARE))
            for number, (pick, chance) in enumerate(chances(reply), 1)
        )
        return tuple(part for two in parts for part in two)

    usual = max(others, key=lambda other: sum(chance for _, chance in chances(other)))
    title = say("A reply that stands out. The marked picks are rare on the other side.")
    return exhibits.pair(title, cell.probes, row, usual, [exhibits.Reading(say("Picks"), picks)])
