"""What a round keeps of the sequential test."""

from typing import Literal

from relay_assay.questions.candidates import Candidate
from relay_assay.wire.types import Frozen, Request

# A question's id, the trial's number from 0, and the normalised answer; None if it is missing.
# The answer to a list has a line for each pick.
type Answer = tuple[str, int, str | None]


class Waves(Frozen):
    # The rule by which the test is replayed. 2 repeats one list of picks. 1, which earlier releases
    # wrote, chose among questions of one pick each.
    version: Literal[1, 2] = 1
    questions: list[Candidate]
    # The request that is sent for each question, apart from its prompt.
    request: Request
    # Requests of a relay and its official arm together, those of earlier rounds included.
    budget: int
    # The trials after which the test may end for lack of money. By default it may not.
    at_least: int | None = None
    # By arm, the answers of the rounds that this one continues.
    earlier: dict[str, list[Answer]] = {}
    # By official arm, its answers to the same list in other rounds. They only teach the score.
    known: dict[str, list[str]] = {}
    # Whether about half of the requests are streamed.
    streams: bool = False

    @property
    def trials(self) -> int:
        """The budget of each arm."""
        return self.budget // 2

    @property
    def required(self) -> int:
        """The trials without which the round is unfinished, unless the relay is flagged."""
        return min(self.at_least or self.trials, self.trials)

    @property
    def is_list(self) -> bool:
        return self.version > 1
