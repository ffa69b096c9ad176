"""Decides whether an id in a provider's settings is an alias of the wanted model."""

import re
from collections.abc import Iterable

from relay_assay.study.config import Model
from relay_assay.study.endpoints import official_prices
from relay_assay.study.vendors import bare_id, maker_of, vendor_of

# A suffix that makes an id another model's: gpt-5-mini and gpt-5.4 are not gpt-5.
_OTHER_MODEL_SUFFIX = r"(\d{1,2}|mini|nano|lite|flash|pro|max|codex|air|turbo|plus)\b"


def _without_prefix(id: str) -> str:
    return bare_id(id).rpartition("/")[2]


def _normalised(id: str) -> str:
    return re.sub(r"[\W_]+", "-", _without_prefix(id).lower())


def is_same(id: str, model: str) -> bool:
    """Ignores punctuation, and a prefix or suffix such as a vendor, a channel or a date."""
    pattern = rf"(.*-)?{re.escape(_normalised(model))}(-(?!{_OTHER_MODEL_SUFFIX}).*)?"
    return bool(re.fullmatch(pattern, _normalised(id)))


def _is_another_known_model(id: str, model: str) -> bool:
    plain = _without_prefix(id)
    is_known = vendor_of(plain) and official_prices(Model(model=plain))
    return bool(is_known) and not is_same(id, model)


def is_another_makers(id: str, model: str) -> bool:
    """Only if both makers are known, since an unknown name may be an alias of any model."""
    makers = {maker_of(id), maker_of(model)}
    return len(makers) == 2 and None not in makers and not is_same(id, model)


def likeliest(ids: Iterable[str], model: str) -> str:
    """Of the ids in a provider's settings, the one that is nearest to this model."""
    return min(
        filter(None, ids),
        key=lambda id: (not is_same(id, model), is_another_makers(id, model)),
        default="",
    )


def ids_for(model: str, stated: str = "", usual: str = "") -> list[str]:
    """The ids under which a provider may sell this model, the likeliest first.

    `stated` is the id that the provider's settings give for this very model. `usual` is only their
    default model, so it is tried last unless it looks like the wanted one. There is no id if
    the settings put another maker's model in its place.
    """
    # Claude Code reads the suffix [1m] itself, and does not send it.
    stated, usual = (re.sub(r"(?i)\[1m\]$", "", id) for id in (stated, usual))
    if is_another_makers(stated, model):
        return []
    if stated and not _is_another_known_model(stated, model):
        return [stated]
    if is_same(usual, model):
        return [usual]
    if usual and not maker_of(usual):
        return [model, usual]
    return [model]
