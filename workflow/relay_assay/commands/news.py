"""What `assay round` prints about the round that it has just sealed."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from relay_assay.analyse.standing.alerts import Watch
    from relay_assay.analyse.standing.news import News, Repriced
    from relay_assay.study.study import Study


def fails(news: "News") -> bool:
    """Whether the exit code is that of an alert. An outage has its own, as requests are missing."""
    from relay_assay.analyse.standing.readings import OUTAGE

    return bool(news.repriced) or any(fault.measure != OUTAGE for fault in news.faults)


def changes(study: "Study", news: "News") -> list[str]:
    found = [line for fault in news.faults for line in _fault(study, news, fault)]
    found += map(_price, news.repriced)
    found += map(_eased, news.eased)
    found += [f"suspected, and not yet confirmed: {_title(watch)}" for watch in news.suspected]
    return [f"  {line}" for line in found]


def without_official(news: "News") -> list[str]:
    """An expired official key would otherwise stop the monitoring, and nobody would know."""
    return [
        f"The official API answered nothing for {target}, so no relay was compared with it."
        for target in news.without_official
    ]


def lines(study: "Study", news: "News") -> Iterator[str]:
    from relay_assay.present.wording import finding_title

    changed = changes(study, news)
    yield "Since the last round:" if changed else "Nothing changed since the last round."
    yield from changed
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
        where = ["--directory", str(study.root.absolute())] if study.root != Path() else []
        yield f"  {shlex.join(['assay', 'show', study.name, id, *where])}"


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
