"""`assay round`: buys a round of monitoring, says what changed, and renews the board."""

import argparse
import os
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from relay_assay.commands import news as words
from relay_assay.commands.collection import HOW_TO_GIVE_CAP
from relay_assay.commands.options import Commands, add_max_usd, add_study_command, open_named_study
from relay_assay.errors import ERROR, AssayError
from relay_assay.vocabulary import NOTIFY_VARIABLE

if TYPE_CHECKING:
    from relay_assay.commands.notify import Notifier

# The exit code for an alert. `assay check` uses the same one for a difference.
NEW_FLAG = 1
# The exit code of a round that was sealed with requests missing.
INCOMPLETE = 2


def register(commands: Commands) -> None:
    summary = "Add a timestamped round and renew the board, for cron."
    parser = add_study_command(commands, "round", add_round, summary)
    add_max_usd(parser)
    parser.add_argument(
        "--fail-on-new-flag", action="store_true", help=f"exit with {NEW_FLAG} on an alert"
    )
    parser.add_argument(
        "--notify",
        metavar="URL",
        help=f"also send alerts to this Apprise URL; by default, to that in {NOTIFY_VARIABLE}",
    )


def add_round(args: argparse.Namespace) -> int:
    from relay_assay.analyse.standing.news import news_of
    from relay_assay.campaign.buying import Spend
    from relay_assay.campaign.collecting import collect_and_seal
    from relay_assay.campaign.missing_cap import quote_if_cap_missing
    from relay_assay.campaign.monitoring import retested_news, scheduled
    from relay_assay.present.board.building import renew_board
    from relay_assay.quick.key_files import with_keys
    from relay_assay.study.study import TIMESTAMP

    notifier, spend = _notifier(args), Spend(args.max_usd)
    name = datetime.now(UTC).strftime(TIMESTAMP)
    try:
        whole_study = open_named_study(args)
        study, left_out = with_keys(whole_study)
        entry = scheduled(study, name)
        if notifier:
            notifier.expect(name)
        with quote_if_cap_missing(study, HOW_TO_GIVE_CAP, [entry]):
            missing = collect_and_seal(study, entry, spend)
    except (AssayError, OSError) as error:
        # Without a cap it is a person who asks for a quote.
        if notifier and args.max_usd is not None:
            _attempt(notifier.report_failure, f"No round was collected: {error}")
        raise
    _print(*left_out, *(missing.lines if missing else ()), f"{name}: sealed")
    code = INCOMPLETE if missing or left_out else 0

    try:
        was_interrupted = missing and missing.interrupted
        news = news_of(study, name) if was_interrupted else retested_news(study, name, spend)
    # An uncaught error would exit with 1, and a script would mistake that for a new flag.
    except Exception as error:
        _warn(f"the round is sealed, but was not judged: {error}")
        if notifier:
            _attempt(notifier.report_failure, f"A round could not be judged: {error}")
        return ERROR if args.fail_on_new_flag else code
    unwatched = words.without_official(news)
    _print(*words.lines(study, news), *unwatched)

    def alerts_of(round: str) -> list[str]:
        found = news if round == name else news_of(study, round)
        return [f"Round {round}", *words.changes(study, found)] if found.alerts else []

    if notifier and not _attempt(notifier.deliver, alerts_of, [*left_out, *unwatched]):
        code = ERROR
    try:
        _print(f"The board: {renew_board(whole_study)}")
    except Exception as error:
        _warn(f"the board was not renewed: {error}")
    return NEW_FLAG if args.fail_on_new_flag and words.fails(news) else code


def _notifier(args: argparse.Namespace) -> "Notifier | None":
    if not (url := args.notify or os.environ.get(NOTIFY_VARIABLE, "").strip()):
        return None
    from relay_assay.commands.notify import Notifier

    return Notifier(url, args.directory / "data" / args.study)


def _attempt[**P](send: Callable[P, None], *args: P.args, **kwargs: P.kwargs) -> bool:
    try:
        send(*args, **kwargs)
    except (AssayError, OSError) as error:
        _warn(str(error))
        return False
    return True


def _print(*lines: str) -> None:
    from relay_assay.quick.screen import inert

    print(*map(inert, lines), sep="\n", flush=True)


def _warn(problem: str) -> None:
    from relay_assay.quick.screen import inert

    print(f"assay: {inert(problem)}", file=sys.stderr)
