"""`assay check`: checks one relay, and prints one screen with one verdict."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from relay_assay.commands.check_flags import add_check_flags, read_check_options, reporting_errors
from relay_assay.commands.options import Commands, add_command


def register(commands: Commands) -> None:
    summary = "Check one relay against the official API."
    parser = add_command(commands, "check", reporting_errors(check), summary)
    parser.epilog = "Exit codes: 0 consistent, 1 inconsistent, 2 inconclusive, 3 error."
    add_check_flags(parser)


def check(args: argparse.Namespace) -> int:
    if args.model is None:
        return _list_models(args)

    from relay_assay.analyse.verdict import EXIT_CODES
    from relay_assay.campaign.buying import Spend
    from relay_assay.campaign.studies import open_study
    from relay_assay.commands.consent import agree_on_cap
    from relay_assay.messages import say
    from relay_assay.quick.from_options import request_or_ask_prices
    from relay_assay.quick.next_steps import Invocation, next_steps
    from relay_assay.quick.request import STUDY
    from relay_assay.quick.running import quote_request, run_check
    from relay_assay.quick.screen import Screen
    from relay_assay.quick.workspace import new_workspace, unfinished_workspace, until_shown

    options = read_check_options(args)
    request = request_or_ask_prices(options)
    stderr = Screen(args.lang, stderr=True)
    folder = args.output
    if folder is None and (folder := unfinished_workspace(Path(), request)):
        stderr.line(say("Going on with the unfinished check in {folder}", folder=str(folder)))

    quotes = quote_request(request, folder, another_round=bool(args.max_usd))
    max_usd = agree_on_cap(stderr, request, quotes, args.max_usd)
    folder = folder or new_workspace(Path(), request)
    with until_shown(folder, request):
        outcome = run_check(request, folder, Spend(max_usd))
        setup_notes = request.kind.setup_notes(request, open_study(folder, STUDY))
        outcome = replace(outcome, notes=[*outcome.notes, *setup_notes])

        if args.json:
            print(json.dumps(outcome.as_json(args.lang), indent=2))
        else:
            invocation = Invocation(["check"], options, max_usd, args.lang)
            Screen(args.lang).outcome(outcome, next_steps([outcome], invocation))
    verdict, _ = outcome.decide()
    return EXIT_CODES[verdict]


def _list_models(args: argparse.Namespace) -> int:
    from relay_assay.messages import say
    from relay_assay.quick.from_options import endpoint_from_options
    from relay_assay.quick.model_list import list_models
    from relay_assay.quick.screen import Screen, inert
    from relay_assay.quick.verdict import FORMAT

    endpoint, protocols = endpoint_from_options(read_check_options(args))
    ids = list_models(endpoint, protocols)
    if args.json:
        print(json.dumps({"format": FORMAT, "models": ids}))
    else:
        print(*map(inert, ids), sep="\n")
    Screen(args.lang, stderr=True).line(say("Nothing was checked. Give one of these as --model."))
    return 0
