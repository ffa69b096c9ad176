"""The line of a crontab that goes on to monitor the providers of a comparison."""

import math
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from pathlib import Path

from relay_assay.campaign.monitoring import scheduled
from relay_assay.campaign.quoting import quotes
from relay_assay.messages import say
from relay_assay.quick.key_files import KeyFiles, from_environment
from relay_assay.quick.next_steps import Step
from relay_assay.study.config import Round
from relay_assay.study.study import TIMESTAMP, Study
from relay_assay.vocabulary import NOTIFY_VARIABLE

# The cap is this many times the expected cost of all the checks, to leave room for retests.
ROOM = 2
_NETWORK_SETTINGS = {
    *("ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"),
}


def _quoted(word: str) -> str:
    """Cron reads a line before the shell does: it ends the command at a bare `%`.

    Some crons also make one backslash of two, so a quote is closed and opened again after each.
    """
    return shlex.quote(word).replace("\\", "\\''").replace("%", "\\%")


def _program() -> list[str]:
    """Cron has a PATH of its own, and starts in the home folder."""
    script = Path(sys.executable).with_name("assay")
    return [str(script)] if script.exists() else [sys.executable, "-P", "-m", "relay_assay"]


def daily_line(arguments: Sequence[str], log: Path, at: time) -> str | None:
    """None if a word has a character, such as a line break, that a crontab cannot hold."""
    words = [*_program(), *arguments]
    if not "".join([*words, str(log)]).isprintable():
        return None
    command = " ".join(map(_quoted, words))
    return f"{at.minute} {at.hour} * * * {command} >> {_quoted(str(log))} 2>&1"


def monitoring_steps(study: Study, keys: KeyFiles, spent_usd: float) -> Iterator[Step]:
    """`spent_usd` is what the comparison cost, which shows if the quotes are too low."""
    now, folder = datetime.now(), study.root.absolute()
    name = f"{now:{TIMESTAMP}}"
    usd, of_all_checks = (
        sum(quote.expected_usd for quote in quotes(study, [entry]))
        for entry in (scheduled(study, name), Round(name=name))
    )
    cap = math.ceil(max(ROOM * of_all_checks, spent_usd, 1))
    arguments = ["round", study.name, "--directory", str(folder), "--max-usd", str(cap)]
    if not (line := daily_line(arguments, folder / "monitor.log", now.time())):
        return
    purpose = say(
        "To check them every day, for about ${usd:.2f} a round, add this line with `crontab -e`."
        " It reads their keys from your file each time:",
        usd=usd,
    )
    yield Step(purpose, line)

    network = sorted(name for name in os.environ if name.upper() in _NETWORK_SETTINGS)
    if needed := [*from_environment(study, keys), *network]:
        purpose = say(
            "Cron does not have your environment. Put these above that line, with their values:"
        )
        yield Step(purpose, "\n  ".join(f"{name}=..." for name in needed))
    purpose = say("To be told of a change, put an Apprise URL above that line, such as:")
    yield Step(purpose, f"{NOTIFY_VARIABLE}=tgram://BOT_TOKEN/CHAT_ID")
