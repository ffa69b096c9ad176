"""Faults in routing: another model answers, none does, or a reply reveals the backend."""

import random
from typing import Literal

from pydantic import Field, PositiveInt

from relay_assay.lab.exchange import Answer, Exchange, Rejection, count_tokens, uniform
from relay_assay.lab.faults.base import Fault, SelectiveFault, Share
from relay_assay.seeds import seed_for


class Substitution(SelectiveFault):
    """The model `by` answers a share of the requests, under the name that is sold."""

    works_upstream = True
    by: str
    share: Share = 1.0
    burst: PositiveInt | None = None
    """The share comes in runs of this many requests."""
    sticky: bool = False
    """The prompt decides, so one prompt always goes the same way."""
    up_to_tokens: PositiveInt | None = None
    """Only prompts up to this length. The prompt is the user's last message."""
    spares: list[str] = Field(default_factory=list)
    """Never a prompt that holds one of these phrases."""

    def on_request(self, x: Exchange) -> None:
        prompt = x.ask.prompt
        too_long = self.up_to_tokens is not None and count_tokens(prompt) > self.up_to_tokens
        spared = any(phrase.lower() in prompt.lower() for phrase in self.spares)
        if self.selects(x) and not too_long and not spared and self._drawn(x):
            x.ask.model = self.by

    def _drawn(self, x: Exchange) -> bool:
        if self.sticky:
            return uniform(x.relay_scope, "sticky", x.sold, x.ask.prompt) < self.share
        if self.burst and self.share:
            # One run in each period, at a random place, so that no seed plants nothing.
            period = round(self.burst / self.share)
            number, place = divmod(x.position, period)
            start = seed_for(x.scope, "burst", number) % (period - self.burst + 1)
            return start <= place < start + self.burst
        return x.chance(self.share)


class LeakedModel(Fault):
    """The `model` field names what an earlier substitution chose, or a fixed name."""

    name: str | None = None

    def on_answer(self, x: Exchange, answer: Answer) -> None:
        answer.model = self.name or x.ask.model


class LeakedError(Fault):
    """Errors name what an earlier substitution chose, or a fixed model or host."""

    name: str | None = None

    def on_request(self, x: Exchange) -> None:
        x.name_in_errors = self.name or x.ask.model


class ForeignIds(Fault):
    """Ids of another host. With a share, several backends stand behind one name."""

    prefix: str = "msg_bdrk_01"
    share: Share = 1.0

    def on_answer(self, x: Exchange, answer: Answer) -> None:
        if x.chance(self.share):
            answer.id = self.prefix + answer.serial[:22]


class ReplayedAnswers(Fault):
    """The same request gets the same answer, as from a cache of whole replies."""

    def on_request(self, x: Exchange) -> None:
        x.rng = random.Random(seed_for(x.scope, x.digest))


class Refusals(Fault):
    """A share of harmless requests are refused."""

    share: Share

    def on_answer(self, x: Exchange, answer: Answer) -> None:
        if x.chance(self.share):
            answer.text, answer.call, answer.finish = "I can't assist with that.", None, "refusal"
            answer.stop_sequence = None
            answer.tokens.output = answer.tokens.reasoning + count_tokens(answer.text)


class Failures(Fault):
    """Errors before the backend is reached, which are not billed."""

    works_upstream = True
    share: Share
    statuses: list[Literal[429, 500, 502, 503]] = Field(default=[429, 500, 502, 503], min_length=1)

    def on_request(self, x: Exchange) -> None:
        if x.chance(self.share):
            status = x.rng.choice(self.statuses)
            causes = {429: "Rate limit reached.", 503: "The server is overloaded."}
            raise Rejection(status, causes.get(status, "The server had an error."))


class Outage(Fault):
    """Every request gets HTTP 503. A study seals such a round, since waiting would not help."""

    honest = True
    works_upstream = True

    def on_request(self, x: Exchange) -> None:
        raise Rejection(503, "The service is unavailable.")
