"""One provider, as a user's file describes it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self
from urllib.parse import urlsplit

from relay_assay.messages import Message
from relay_assay.quick.aliases import ids_for, is_another_makers, likeliest


@dataclass(frozen=True)
class Provider:
    name: str
    url: str = field(default="", repr=False)
    # The ids under which it may sell the model, the likeliest first.
    ids: Sequence[str] = ()
    # The key itself, or else the variable that holds it.
    key: str = field(default="", repr=False)
    key_env: str = field(default="", repr=False)
    # Further headers with their values, which are treated as keys.
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Other values for its row of relays.csv, by column.
    cells: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # Its prices as a multiple of the official ones.
    price_multiple: float | None = None
    # Why it cannot be checked.
    problem: Message | None = None
    # The model that its settings name, if they name none by the wanted model's maker.
    other_model: str = ""
    # Its name in the file, which other providers may have too.
    listed_as: str = ""
    # Where it is in the user's file, for messages.
    place: str = ""
    # The values in the file that should not hold a key, by the name of their column or setting.
    non_secret: Mapping[str, str] = field(default_factory=dict, repr=False)

    def selling(self, model: str, stated: str = "", usual: Iterable[str] = ()) -> Self:
        """With the ids that follow from those in its settings. See `ids_for`."""
        nearest = likeliest(usual, model)
        named = stated or nearest
        other = named if is_another_makers(named, model) else ""
        return replace(self, ids=ids_for(model, stated, nearest), other_model=other)


def host_or_empty(url: str) -> str:
    with suppress(ValueError):
        return urlsplit(url).hostname or ""
    return ""
