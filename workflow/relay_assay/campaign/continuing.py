"""The sequential test of a round: a new one, or that of the previous round continued."""

from relay_assay.checks.dilution import batches
from relay_assay.collect.journal import Journal
from relay_assay.collect.responses import read_journal
from relay_assay.judging.cells import RoundData
from relay_assay.questions.pick_lists import OUTPUT_TOKENS, list_candidate
from relay_assay.questions.sequence import Waves
from relay_assay.study.config import Round
from relay_assay.study.study import Study, is_timestamped
from relay_assay.wire.types import Request

# In monitoring, so many of the latest official replies teach the score before a round begins.
KNOWN_REPLIES = 60


def fresh_waves(study: Study, request: Request, streams: bool) -> Waves:
    """`request` has the model's settings, and its envelope."""
    settings, cap = study.config.dilution, max(request.max_output_tokens, OUTPUT_TOKENS)
    seed = study.config.seed if settings.wording_seed is None else settings.wording_seed
    return Waves(
        version=2,
        questions=[list_candidate(seed)],
        request=request.model_copy(update={"max_output_tokens": cap}),
        budget=2 * settings.requests,
        at_least=settings.at_least,
        streams=streams,
    )


def waves_for(study: Study, entry: Round, target: str, request: Request, streams: bool) -> Waves:
    """The sequential test's design for this round."""
    fresh = fresh_waves(study, request, streams)
    if is_timestamped(entry.name) and study.config.targets[target].has_official_arm:
        return fresh.model_copy(update={"known": _known(study, target, fresh)})
    names = [other.name for other in study.rounds]
    if not entry.continues or entry.name not in names[1:]:
        return fresh
    journal = Journal(study.journals, names[names.index(entry.name) - 1])
    data = RoundData(read_journal(journal)) if journal.checksum() else None
    if not (data and target in data.contexts and (before := data.contexts[target].waves)):
        return fresh
    # Answers in another envelope are answers to other requests. Peers are grouped anew each round.
    has_official = study.config.targets[target].has_official_arm
    is_alike = has_official and not (
        data.contexts[target].against_peers or data.contexts[target].reference
    )
    if before.request.envelope != request.envelope or not is_alike:
        return fresh
    # By arm, the official replies that it was held against. An official arm has none.
    against = {
        cell.arm.key: data.rows(batches.progress(cell, before, data).official, [batches.WORKLOAD])
        for cell in data.cells(batches.WORKLOAD)
        if cell.arm.target == target and cell.has_official
    }
    earlier = {
        arm.key: [
            *before.earlier.get(arm.key, []),
            *batches.answers_beside(
                data.rows(arm.key, [batches.WORKLOAD]), against.get(arm.key, []), before
            ),
        ]
        for arm in data.collected.plan.arms
        if arm.target == target
    }
    done = max(map(len, earlier.values()))
    at_least = before.at_least and done + before.at_least
    budget = before.budget + fresh.budget
    return before.model_copy(update={"earlier": earlier, "budget": budget, "at_least": at_least})


def _known(study: Study, target: str, design: Waves) -> dict[str, list[str]]:
    """Each round hands on what it knew, so only the last one that asked this list is read."""
    journals = (Journal(study.journals, other.name) for other in study.rounds)
    for journal in reversed([journal for journal in journals if journal.sealed_path.exists()]):
        stored = next(journal.plans())["context"].get(target, {}).get("waves")
        if not stored:
            continue
        before = Waves.model_validate(stored)
        if (before.questions, before.request) != (design.questions, design.request):
            break
        data, known = RoundData(read_journal(journal)), dict(before.known)
        for arm in data.collected.plan.arms:
            if arm.role == "official" and arm.target == target:
                given = batches.answers(data.rows(arm.key, [batches.WORKLOAD]), before)
                answers = [*known.get(arm.key, []), *(answer for _, _, answer in given if answer)]
                known[arm.key] = answers[-KNOWN_REPLIES:]
        return known
    return {}
