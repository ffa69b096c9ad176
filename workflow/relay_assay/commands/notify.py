"""Sending the alerts of `assay round` through Apprise.

The URL holds the service's secret, so it is never stored, and no message quotes it.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from apprise import Apprise, NotifyFormat, NotifyType

from relay_assay.collect.frozen import freeze, thaw
from relay_assay.errors import AssayError
from relay_assay.quick.screen import inert
from relay_assay.wire.types import Frozen

# A service refuses a message that is too long, and it would then be tried again for ever. Discord
# takes 2,000 characters, and Apprise may add escapes.
LONGEST_MESSAGE, LONGEST_LINE = 1500, 300


class Pending(Frozen):
    # The rounds whose alerts have not been delivered. A round is listed before it is collected,
    # so that a crash cannot lose them either.
    rounds: list[str] = []
    # What was wrong with the monitoring itself at the last delivery. It is not sent again.
    troubles: list[str] = []


def _message(lines: Sequence[str]) -> str:
    """Apprise escapes markup, but a chat service would still act on a mention or a link."""
    kept: list[str] = []
    for line in lines:
        text = inert(line).replace("@", "＠").replace("://", "[://]")
        text = text if len(text) <= LONGEST_LINE else f"{text[:LONGEST_LINE]}…"
        if sum(map(len, kept)) + len(text) > LONGEST_MESSAGE:
            return "\n".join([*kept, f"… and {len(lines) - len(kept)} more lines: see the board."])
        kept.append(text)
    return "\n".join(kept)


class Notifier:
    def __init__(self, url: str, data: Path) -> None:
        """`data` is the study's folder under data/."""
        self._service = Apprise()
        if not self._service.add(url):
            raise AssayError(
                "nothing was sent: Apprise cannot read the URL for alerts. It has a form such as"
                " ntfys://ntfy.sh/TOPIC, tgram://BOT_TOKEN/CHAT_ID or jsons://HOST/PATH"
            )
        self._title = f"relay-assay: {inert(data.absolute().parents[1].name)}, {data.name}"
        self._path = data / "private" / "alerts.json"
        self._pending = thaw(self._path, Pending) if self._path.exists() else Pending()

    def expect(self, round: str) -> None:
        self._store(Pending(rounds=[*self._pending.rounds, round], troubles=self._pending.troubles))

    def deliver(self, alerts_of: Callable[[str], Sequence[str]], troubles: Sequence[str]) -> None:
        """Sends the alerts of every pending round, and the new troubles, as one message."""
        alerts = [line for round in self._pending.rounds for line in alerts_of(round)]
        self._send([*(each for each in troubles if each not in self._pending.troubles), *alerts])
        self._store(Pending(troubles=list(troubles)))

    def report_failure(self, cause: str) -> None:
        """For a round that gave no news. The pending rounds stay pending."""
        if cause not in self._pending.troubles:
            self._send([cause])
            troubles = [*self._pending.troubles, cause]
            self._store(Pending(rounds=self._pending.rounds, troubles=troubles))

    def _send(self, lines: Sequence[str]) -> None:
        if lines and not self._service.notify(
            _message(lines), self._title, NotifyType.WARNING, body_format=NotifyFormat.TEXT
        ):
            raise AssayError(
                "the alert could not be sent, and the next round will try again."
                " To see why, run: apprise -vv -b test URL"
            )

    def _store(self, pending: Pending) -> None:
        self._pending = pending
        freeze(self._path, pending)
