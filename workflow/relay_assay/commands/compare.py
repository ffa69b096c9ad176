"""`assay compare`: checks all of a user's providers of one model, and prints a ranked table."""

import argparse
import json
from pathlib import Path

from relay_assay.commands.check_flags import add_check_flags, read_check_options, reporting_errors
from relay_assay.commands.options import Commands, add_command


def register(commands: Commands) -> None:
    summary = "Rank your providers of one model."
    parser = add_command(commands, "compare", reporting_errors(compare), summary)
    parser.epilog = "Exit codes: 0 all consistent, 1 any inconsistent, 2 any other, 3 error."
    parser.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="cc-switch's database, Claude Code's settings.json, Codex's config.toml, or a table",
    )
    parser.add_argument("--model", required=True, metavar="ID", help="the model to compare them on")
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="NAME",
        help="just this provider; may be repeated",
    )
    parser.add_argument(
        "--logs",
        action="append",
        type=Path,
        metavar="PATH",
        help="Claude Code's or Codex's logs, for the true cost of your own average request",
    )
    add_check_flags(parser, for_comparison=True)


def compare(args: argparse.Namespace) -> int:
    from relay_assay.analyse.verdict import EXIT_CODES
    from relay_assay.campaign.buying import Spend
    from relay_assay.campaign.studies import open_study
    from relay_assay.commands.consent import agree_on_cap
    from relay_assay.quick.auditing import token_mix_in
    from relay_assay.quick.comparing import run_comparison
    from relay_assay.quick.cron import monitoring_steps
    from relay_assay.quick.from_providers import comparison_from_providers
    from relay_assay.quick.key_files import remember
    from relay_assay.quick.next_steps import Invocation, Step, next_steps, path_word
    from relay_assay.quick.ranking_screen import RankingScreen
    from relay_assay.quick.request import STUDY
    from relay_assay.quick.running import quote_request
    from relay_assay.quick.workspace import new_workspace

    options = read_check_options(args)
    token_mix = token_mix_in(args.logs) if args.logs else None
    plan = comparison_from_providers(args.files, options, args.only)
    request = plan.combined()

    stderr = RankingScreen(args.lang, stderr=True)
    quotes = quote_request(request, args.output)
    if quotes:
        stderr.hosts(plan)
    max_usd = agree_on_cap(stderr, request, quotes, args.max_usd)
    folder = args.output or new_workspace(Path(), request)
    ranking = run_comparison(plan, folder, Spend(max_usd), token_mix, args.lang)
    monitoring: list[Step] = []
    # A pipe cannot be read again.
    if ranking.board and all(path.is_file() for path in args.files):
        study = open_study(folder, STUDY)
        keys = remember(study, args.files, options.model)
        monitoring += monitoring_steps(study, keys, ranking.spent_usd)

    if args.json:
        print(json.dumps(ranking.as_json(args.lang), indent=2))
    else:
        logs = [word for path in args.logs or () for word in ("--logs", path_word(path))]
        only = [f"--only={name}" for name in args.only]
        invocation = Invocation(
            ["compare", *map(path_word, args.files), *only, *logs], options, max_usd, args.lang
        )
        steps = [*next_steps(ranking.outcomes, invocation), *monitoring]
        RankingScreen(args.lang).ranking(ranking, steps)
    return EXIT_CODES[ranking.verdict]
