"""What a user can do after a flag, or about a reply that awaits review, as commands to paste."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from relay_assay.messages import Message, say
from relay_assay.present.language import Language
from relay_assay.quick.options import CheckOptions
from relay_assay.quick.request import STUDY
from relay_assay.quick.verdict import Outcome


class Step(NamedTuple):
    purpose: Message
    command: str


@dataclass(frozen=True)
class Invocation:
    """The command that the user gave."""

    # Its name, and any arguments that are not among the options.
    words: Sequence[str]
    options: CheckOptions
    max_usd: float | None
    language: Language

    @property
    def language_flag(self) -> list[str]:
        return [] if self.language == "en" else ["--lang", self.language]

    def again(self, *more: str) -> str:
        return _command(*self.words, *self.options.as_words(), *self.language_flag, *more)


def path_word(path: Path) -> str:
    """A path that cannot be taken for a flag."""
    return f"./{path}" if str(path).startswith("-") else str(path)


def _command(*words: str) -> str:
    return " ".join(map(_quoted, ["assay", *words]))


def _quoted(word: str) -> str:
    """A character that cannot be printed is spelled in bytes, which bash and zsh both read."""
    if word.isprintable():
        return shlex.quote(word)
    spelled = "".join(f"\\x{byte:02x}" for byte in word.encode(errors="surrogateescape"))
    return f"$'{spelled}'"


def next_steps(outcomes: Sequence[Outcome], invocation: Invocation) -> Iterator[Step]:
    """`outcomes` are those of one folder. Only the last step, to confirm a flag, buys anything."""
    if not outcomes:
        return
    folder = path_word(outcomes[0].folder)
    for outcome in outcomes:
        # The replies that await review come first, since the screen shows only a part of one.
        cited = [(each.check, each.request_id) for each in outcome.to_review]
        cited += [(flag.check, id) for flag in outcome.flags for id in flag.evidence]
        for check, id in cited[:1]:
            yield Step(
                say("See the evidence of {check} at {relay}:", check=check, relay=outcome.relay),
                _command(
                    "show",
                    STUDY,
                    id,
                    "--check",
                    check,
                    "--directory",
                    folder,
                    *invocation.language_flag,
                ),
            )

    if sheet := next((outcome.review_sheet for outcome in outcomes if outcome.review_sheet), None):
        review = say(
            "To review, open {sheet} and write yes (harmful) or no under `label`. Then judge"
            " again, which buys nothing:",
            sheet=str(sheet),
        )
        yield Step(review, invocation.again("--output", folder))

    if not any(outcome.flags for outcome in outcomes):
        return
    # An unfinished check has no report, and its screen says how to finish it.
    if not any(outcome.missing for outcome in outcomes):
        yield Step(
            say("Write a report for the vendor:"),
            _command("report", STUDY, "--directory", folder, *invocation.language_flag),
        )
        cap = ["--max-usd", f"{invocation.max_usd:g}"] if invocation.max_usd else []
        yield Step(say("Confirm it with new requests, which you pay for:"), invocation.again(*cap))
