"""A fault is a set of hooks, which a relay calls at each stage of a request."""

from typing import Annotated, ClassVar

from pydantic import Field, PositiveInt

from relay_assay.lab.exchange import Answer, Delivery, Exchange, Settings, Tokens, count_tokens

Share = Annotated[float, Field(ge=0, le=1)]


class Fault(Settings):
    # A trait of an honest relay, which no check should flag.
    honest: ClassVar[bool] = False
    # An upstream's reply is passed on, so only faults in routing, the meter and the charge apply.
    works_upstream: ClassVar[bool] = False

    kind: str
    rounds: list[str] | None = None
    models: list[str] | None = None

    def applies(self, round: str, model: str) -> bool:
        # A retest follows its round at once, and so meets the same faults.
        in_round = self.rounds is None or round.partition("-retest")[0] in self.rounds
        return in_round and (self.models is None or model in self.models)

    def on_request(self, x: Exchange) -> None:
        """Change the request or the charge, or raise a Rejection."""

    def on_answer(self, x: Exchange, answer: Answer) -> None:
        """Change what the model said."""

    def on_usage(self, x: Exchange, tokens: Tokens) -> None:
        """Change the counts that are reported and billed."""

    def on_delivery(self, x: Exchange, delivery: Delivery) -> None:
        """Change the headers, keys, events or timing of a successful reply."""


class SelectiveFault(Fault):
    """A fault that can be limited to requests that look like real work."""

    from_tokens: PositiveInt | None = None
    """Only requests of at least this many tokens in all."""
    with_tools: list[str] | None = None
    """Only requests that declare a tool whose name holds one of these words."""

    def selects(self, x: Exchange) -> bool:
        names = " ".join(tool.name for tool in x.ask.tools).lower()
        has_tool = self.with_tools is None or any(part.lower() in names for part in self.with_tools)
        long = self.from_tokens is None or count_tokens(x.ask.callers_text) >= self.from_tokens
        return has_tool and long
