"""What `assay round` prints about the round that it has just sealed."""

import argparse
import shlex
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from relay_assay.errors import AssayError

if TYPE_CHECKING:
    from relay_assay.analyse.standing.alerts import Watch
    from relay_assay.analyse.standing.news import News, Repriced
    from relay_assay.campaign.buying import Spend
    from relay_assay.study.study import Study

# The exit code for an alert. `assay check` uses the same one for a difference.
NEW_FLAG = 1


def add_alert(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fail-on-new-flag", action="store_true", help=f"exit with {NEW_FLAG} on an alert"
    )


def tell(study: "Study", round: str, alert: bool, spend: "Spend | None") -> int:
    """Retest if there is a `spend`, and print what changed.

    Return the exit code, which is always 0 without `alert`.
    """
    from relay_assay.analyse.standing.news import news_of
    from relay_assay.campaign.monitoring import retested_news
    from relay_assay.quick.screen import inert

    try:
        news = retested_news(study, round, spend) if spend else news_of(study, round)
    # An uncaught error would exit with 1, and a script would mistake that for a new flag.
    except Exception as error:
        problem = inert(f"the round is sealed, but was not judged: {error}")
        if alert:
            raise AssayError(problem) from error
        print(f"assay: {problem}", file=sys.stderr)
        return 0
    print(*map(inert, lines(study, news)), sep="\n")
    return NEW_FLAG if alert and fails(news) else 0


def fails(news: "News") -> bool:
    """Whether the exit code is `NEW_FLAG`. An outage has its own, as requests are missing."""
    from relay_assay.analyse.standing.readings import OUTAGE

    return bool(news.repriced) or any(fault.measure != OUTAGE for fault in news.faults)


def lines(study: "Study", news: "News") -> Iterator[str]:
    from relay_assay.present.wording import finding_title

    changes = [line for fault in news.faults for line in _fault(study, news, fault)]
    changes += map(_price, news.repriced)
    changes += map(_eased, news.eased)
    changes += [f"suspected, and not yet confirmed: {_title(watch)}" for watch in news.suspected]
    yield "Since the last round:" if changes else "Nothing changed since the last round."
    yield from (f"  {line}" for line in changes)
    if news.unchanged:
        yield f"Flagged as before: {len(news.unchanged)}."
    if undecided := [f"{row.relay}, {finding_title(row)}" for row in news.undecided]:
        yield f"Undecided, and so not watched in this round: {'; '.join(undecided)}."


def _title(watch: "Watch") -> str:
    return f"{watch.relay}, " + " · ".join(filter(None, (watch.measure, watch.target)))


def _fault(study: "Study", news: "News", fault: "Watch") -> Iterator[str]:
    from relay_assay.analyse.standing.readings import CACHE_MISSES, FAILURES, OUTAGE
    from relay_assay.present.language import sentences

    if fault.measure == OUTAGE:
        yield f"stopped answering: {fault.relay}, {fault.target}"
        return
    finding = news.finding(fault)
    if fault.measure == FAILURES:
        said = f"{fault.level:.0%} of requests failed at the first attempt."
    elif fault.measure == CACHE_MISSES:
        said = (
            f"It misses the cache {100 * fault.level:.0f} points more often than the official API."
        )
    elif finding and finding.status == "flag":
        said = sentences(finding.brief, "en")
    else:
        said = "The last rounds, taken together, show a difference."
    if fault.was_known:
        yield f"worse: {_title(fault)}: {said} {_sizes(fault)}"
    else:
        yield f"new flag: {_title(fault)}: {said}"
    for id in finding.evidence[:1] if finding else ():
        yield f"  assay show {shlex.quote(study.name)} {id}"


def _sizes(watch: "Watch") -> str:
    return f"Its size was {round(watch.was_level, 2):g}, and is now {round(watch.level, 2):g}."


def _eased(watch: "Watch") -> str:
    from relay_assay.analyse.standing.readings import OUTAGE

    if watch.measure == OUTAGE:
        return f"answers again: {watch.relay}, {watch.target}"
    return (
        f"better: {_title(watch)}: {_sizes(watch)}"
        if watch.known
        else f"now passes: {_title(watch)}"
    )


def _price(change: "Repriced") -> str:
    from relay_assay.analyse.standing.news import PRICES

    def usd(price: float | None) -> str:
        return "none" if price is None else f"${price:g}"

    old, new = ([usd(getattr(arm, name)) for name in PRICES] for arm in change)
    parts = [f"{new[0]} / {new[1]}, was {old[0]} / {old[1]}"] if old[:2] != new[:2] else []
    parts += [
        f"{name} {now}, was {was}"
        for name, was, now in list(zip(PRICES, old, new, strict=True))[2:]
        if was != now
    ]
    return f"new price: {change.new.relay}, {change.new.target}: {'; '.join(parts)}"
