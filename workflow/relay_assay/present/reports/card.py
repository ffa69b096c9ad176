"""The buyer's decision card. It is one page long, however large the study is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from relay_assay.analyse.standing import (
    CONCERNS,
    EXPLANATIONS,
    MODEL_STANDINGS,
    NOTES,
    OFFERS,
    OUTCOMES,
    NoteRow,
)
from relay_assay.analyse.standing.explanations import ExplanationRow
from relay_assay.analyse.standing.ranking import ModelStandingRow, StandingRow
from relay_assay.analyse.standing.service import ServiceRow
from relay_assay.analyse.verdict import AnswerRow, unseen_by_passes
from relay_assay.judging.findings import CONCLUSIVE
from relay_assay.messages import say
from relay_assay.present import wording
from relay_assay.present.market import Market
from relay_assay.present.reports.document import (
    Block,
    Phrases,
    Sentences,
    TableRow,
    Text,
    block,
    cut,
    table,
    tag,
)
from relay_assay.present.reports.galleries import galleries
from relay_assay.present.wording import percent, seconds, times

# These limits keep the card on one page.
RELAYS_SHOWN = 5
FLAGS_SHOWN = 8
FLAGS_BESIDE_UNSEEN = 2
REASONS_SHOWN = 3
TARGETS_SHOWN = 3


def card(own: StandingRow, market: Market) -> Block:
    warnings = Sentences(own.warnings[:REASONS_SHOWN])
    rejected = own.decision == "reject"
    in_cost = say("Its true cost includes"), _included(own)
    return {
        "title": say("Decision card: {relay}", relay=own.relay),
        "subtitle": say(
            "For the buyer only. Models: {targets}. Newest round: {time} UTC.",
            targets=cut(", ".join(offer.target for offer in market.rows(OFFERS, own.relay)), 120),
            time=[*market.rounds.values()][-1].started,
        ),
        "banner": wording.SIMULATED if market.simulated else "",
        "one_page": True,
        "blocks": [
            block(
                "verdict",
                text=wording.DECISIONS[own.decision],
                tone=wording.TONES[own.decision],
                reasons=own.reasons[:REASONS_SHOWN],
            ),
            *([block("warning", text=warnings)] if warnings else []),
            # Beside a rejection, a low price or a high success rate in large type would mislead.
            *([] if rejected else [_key_figures(own, market.last_month(own.relay))]),
            *_flags(own, market),
            *_actions(own, market),
            block("heading", text=say("For each model")),
            _four_answers(
                market.rows(CONCERNS, own.relay),
                [] if rejected else market.rows(MODEL_STANDINGS, own.relay),
            ),
            *_unseen(own, market),
            *galleries(own.relay, market, columns=4),
            *_comparison(own, market.ranked),
            *([block("list", entries=[in_cost])] if rejected and in_cost[1] else []),
            *_notes(market.rows(NOTES, own.relay)),
            block("note", text=wording.true_cost(market.token_mix)),
        ],
    }


def _four_answers(answers: Sequence[AnswerRow], models: Sequence[ModelStandingRow]) -> Block:
    """A row for each model. Those with a flag come first, because only a few fit.

    If the decision is not the same for all of `models`, a column gives each one's.
    """
    flagged = [answer.target for answer in answers if answer.status == "flag"]
    targets = list(dict.fromkeys([*flagged, *(answer.target for answer in answers)]))
    decisions = {model.target: model.decision for model in models}
    mixed = len(set(decisions.values())) > 1
    rows: list[TableRow] = [
        [
            cut(target, 28),
            *(
                tag(
                    wording.ANSWERS[answer.status],
                    wording.TONES[answer.status],
                    Phrases(answer.caveats),
                )
                for answer in answers
                if answer.target == target
            ),
            *([_decision(decisions[target])] if mixed else []),
        ]
        for target in targets[:TARGETS_SHOWN]
    ]
    head: list[Text] = ["", *(name for name, _ in wording.CONCERNS.values())]
    head += [say("This model alone")] if mixed else []
    return table(head, [1.8, 1.6, 1.6, 1.6, 1.6, 1.6][: len(head)], rows)


def _decision(decision: str) -> Block:
    return tag(wording.DECISIONS[decision], wording.TONES[decision])


def _included(own: StandingRow) -> Phrases:
    """What sets the true cost apart from the listed price."""
    additions = (
        (say("cache prices {added}"), own.cache_prices),
        (say("missed cache reads {added}"), own.lost_cache),
        (say("extra input {added}"), own.mix_surplus),
        (say("charges {added}"), own.deduction),
    )
    return Phrases(
        name._replace(values={"added": wording.added(share)})
        for name, share in additions
        if share and round(share, 2) and own.true_cost is not None
    )


def _key_figures(own: StandingRow, month: ServiceRow) -> Block:
    entries = [
        (say("True cost"), times(own.true_cost), _included(own) or say("Of the official cost")),
        (
            say("Listed price"),
            times(own.price_index),
            say("Under half the official price") if own.low_price else say("Of the official price"),
        ),
        (
            say("30-day success"),
            percent(month.success),
            say("Rounds: {rounds}; requests: {n:,}", rounds=month.rounds, n=month.requests),
        ),
        (say("Median time"), seconds(own.seconds_p50), say("To a complete reply")),
    ]
    return block("figures", entries=entries)


def _flags(own: StandingRow, market: Market) -> Iterator[Block]:
    """The flags that decide come first. Every concern that has a flag gets a place."""
    deciding = {key for reason in own.grounds for key in reason.outcomes}

    def decides(flag: ExplanationRow) -> bool:
        return (flag.target, flag.check) in deciding

    flags = sorted(market.rows(EXPLANATIONS, own.relay), key=lambda flag: not decides(flag))
    first_of_concern = {flag.concern: flag for flag in reversed(flags)}.values()
    chosen = sorted(flags, key=lambda flag: flag not in first_of_concern)[:FLAGS_SHOWN]
    for heading, wanted in ((say("What decided it"), True), (say("Also found"), False)):
        if part := [flag for flag in flags if flag in chosen and decides(flag) == wanted]:
            yield block("heading", text=heading)
            yield block("findings", entries=list(_by_check(part)))
    if not flags:
        yield block("text", text=say("No check found a difference."))

    notes = Sentences()
    if more := [flag.check for flag in flags if flag not in chosen]:
        names = ", ".join(dict.fromkeys(more))
        notes.append(say("The vendor's report has {n} more: {checks}.", n=len(more), checks=names))
    outcomes = market.rows(OUTCOMES, own.relay)
    untested = [outcome.check for outcome in outcomes if outcome.status not in CONCLUSIVE]
    if untested:
        notes.append(say("No result from: {checks}.", checks=", ".join(dict.fromkeys(untested))))
    if notes:
        yield block("note", text=notes)


def _by_check(flags: Sequence[ExplanationRow]) -> Iterator[Block]:
    """What is wrong is said once, above a line for each model of which it is true."""
    groups = defaultdict(list)
    for flag in flags:
        groups[flag.check, str(flag.wrong)].append(flag)
    for (check, _), group in groups.items():
        lines = [
            (cut(flag.target, 48), Sentences([*flag.amount, *flag.cost]), Phrases(flag.grade))
            for flag in group
        ]
        yield {"name": wording.check_name(check), "harm": Sentences(group[0].wrong), "lines": lines}


def _actions(own: StandingRow, market: Market) -> Iterator[Block]:
    answers = market.rows(CONCERNS, own.relay, status="flag")
    entries = [(wording.DECISIONS[own.decision], wording.NEXT_STEPS[own.decision])]
    # How to live with a fault is no advice for a relay that must not be used.
    for concern, action in () if own.decision == "reject" else wording.ACTIONS.items():
        if targets := ", ".join(answer.target for answer in answers if answer.concern == concern):
            filled = action._replace(values={"targets": cut(targets, 60)})
            entries.append((wording.CONCERNS[concern][0], filled))
    if own.warnings:
        review = say(
            "Label those replies in a copy of review/sheet.csv, kept in the folder `labels`."
        )
        entries.append((say("Review"), review))
    yield block("heading", text=say("What to do"))
    yield block("list", entries=entries)


def _unseen(own: StandingRow, market: Market) -> Iterator[Block]:
    unseen = unseen_by_passes(market.rows(CONCERNS, own.relay))
    has_room = len(market.rows(EXPLANATIONS, own.relay)) <= FLAGS_BESIDE_UNSEEN
    if unseen and has_room:
        entries = [(wording.CONCERNS[concern][0], Phrases(unseen[concern])) for concern in unseen]
        yield block("heading", text=wording.UNSEEN)
        yield block("list", entries=entries)


def _comparison(own: StandingRow, ranked: Sequence[StandingRow]) -> Iterator[Block]:
    shown = list(ranked[:RELAYS_SHOWN])
    if own not in shown:
        shown[-1] = own
    yield block("heading", text=say("Beside the other relays"))
    yield table(
        [
            say("Relay"),
            say("Decision"),
            say("True cost"),
            say("Model"),
            say("Listed price"),
            say("30-day success"),
            say("Median time"),
        ],
        [1.9, 1.1, 1, 1.5, 1.1, 1.4, 1.2],
        [
            [
                cut(row.relay, 28),
                _decision(row.decision),
                times(row.true_cost),
                tag(wording.ANSWERS[row.model], wording.TONES[row.model]),
                times(row.price_index),
                percent(row.success),
                seconds(row.seconds_p50),
            ]
            for row in shown
        ],
        numbers=[2, 4, 5, 6],
        marked=shown.index(own),
    )
    if len(ranked) > len(shown):
        place = say(
            "By model, decision and cost, it is number {place} of {n}. The board lists them all.",
            place=own.place,
            n=len(ranked),
        )
        yield block("note", text=place)


def _notes(notes: Sequence[NoteRow]) -> Iterator[Block]:
    newest = {note.topic: note for note in reversed(notes)}
    entries = [
        (label, f"{note.day}: {cut(' '.join(note.text.split()), 100)}")
        for topic, label in wording.TOPICS.items()
        if (note := newest.get(topic))
    ]
    if entries:
        yield block("heading", text=say("Your notes"))
        yield block("list", entries=entries)
