"""What `assay round` buys: the checks that are due, and retests of what may have changed."""

import sys

from relay_assay.analyse.standing.news import News, news_of
from relay_assay.analyse.standing.readings import MEASURED_BY
from relay_assay.campaign.buying import Spend, budget_for
from relay_assay.campaign.collecting import collect_and_seal
from relay_assay.campaign.quoting import quotes
from relay_assay.errors import AssayError
from relay_assay.study.config import Round
from relay_assay.study.study import Study, is_retest, is_timestamped, retest_name


def scheduled(study: Study, name: str) -> Round:
    """The study's next round of monitoring, with the checks whose turn it is, or else all."""
    done = sum(is_timestamped(each.name) and not is_retest(each.name) for each in study.rounds)
    names = study.checks_of(Round(name=name))
    due = [check for check in names if study.config.monitor.is_due(check, done)]
    return Round(name=name, checks=due or None)


def retested_news(study: Study, round: str, spend: Spend) -> News:
    """Retest a sealed round until its news is certain, or the retests or the cap are used up.

    A retest is a round of its own, whose name follows from that of the round. One that has begun
    is therefore never bought again.
    """
    news = news_of(study, round)
    for number in range(1, study.config.monitor.retests + 1):
        name = retest_name(round, number)
        if any(entry.name == name for entry in study.rounds):
            continue
        try:
            if not news.to_retest or not _fits(study, retest := _retest(study, name, news), spend):
                break
            missing = collect_and_seal(study, retest, spend)
        # What the round has shown must still be told.
        except (AssayError, OSError) as error:
            print(f"assay: {name} was not collected: {error}", file=sys.stderr)
            break
        news = news_of(study, round)
        if missing and missing.interrupted:
            break
    return news


def _retest(study: Study, name: str, news: News) -> Round:
    """The cheap checks come too, since some checks judge the replies to all the others."""
    doubted = {MEASURED_BY.get(watch.measure, watch.measure) for watch in news.to_retest}
    every = study.config.monitor.every
    names = study.checks_of(Round(name=name))
    relays = {watch.relay for watch in news.to_retest}
    # A relay that is compared with its peers cannot be tested without them.
    by_peers = [arm for arm in news.arms if arm.against_peers]
    if any(arm.relay in relays for arm in by_peers):
        relays |= {arm.relay for arm in by_peers}
    return Round(
        name=name,
        checks=[check for check in names if check in doubted or every.get(check, 1) == 1] or None,
        relays=sorted(relays),
    )


def _fits(study: Study, retest: Round, spend: Spend) -> bool:
    """Half a retest would cost money and show nothing."""
    if not (cost := sum(quote.expected_usd for quote in quotes(study, [retest]))):
        return True
    with budget_for(study, spend) as budget:
        return cost <= budget.room
