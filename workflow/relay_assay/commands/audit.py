"""`assay audit`: reads the logs of Claude Code and Codex, and buys nothing."""

import argparse
import json
from datetime import UTC, datetime
from pathlib import Path

from relay_assay.commands.check_flags import argparse_settings, read_check_options, reporting_errors
from relay_assay.commands.options import Commands, add_command
from relay_assay.quick.options import OPTIONS


def register(commands: Commands) -> None:
    summary = "Audit the logs of Claude Code and Codex, and a relay's charges for them."
    parser = add_command(commands, "audit", reporting_errors(audit), summary)
    parser.epilog = "Exit codes: 0 consistent, 1 inconsistent, 2 inconclusive, 3 error."
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="a log, a folder to search for logs, or a usage table (.csv or .xlsx)",
    )
    parser.add_argument(
        "--since", type=moment, metavar="TIME", help="such as 2026-03-14; UTC unless it has a zone"
    )
    parser.add_argument("--model", help="only this model's requests and charges")
    parser.add_argument("--relay", dest="url", metavar="URL", help="read this relay's charges")
    parser.add_argument("--key-env", metavar="NAME", help="the variable that holds its key")
    for name, option in OPTIONS.items():
        if name == "header" or name.endswith("_price"):
            parser.add_argument(option.spelling, **argparse_settings(option))
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="for the page and statement; else a dated one"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--lang", choices=["en", "zh"], default="en")


def moment(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError("give a date such as 2026-03-14, or a time") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def audit(args: argparse.Namespace) -> int:
    from relay_assay.analyse.verdict import EXIT_CODES
    from relay_assay.present.audit.files import write_audit
    from relay_assay.quick.audit_screen import as_json, show_audit
    from relay_assay.quick.auditing import run_audit
    from relay_assay.quick.workspace import new_folder, timestamp

    result = run_audit(args.paths, read_check_options(args), args.since)
    folder = args.output or new_folder(Path(f"audit-{timestamp()}"))
    files = write_audit(result, folder, args.lang)
    if args.json:
        print(json.dumps(as_json(result, files, args.lang), indent=2))
    else:
        show_audit(result, files, args.lang)
    verdict, _ = result.decide()
    return EXIT_CODES[verdict]
