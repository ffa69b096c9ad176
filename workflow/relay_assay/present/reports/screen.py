"""What a vendor's report may not hold."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from relay_assay.collect.keys import WRONG_KEY
from relay_assay.leaks import find_keys, find_terms
from relay_assay.study.endpoints import is_loopback, lab_name


@dataclass(frozen=True)
class Party:
    """A relay, by all that tells it from others."""

    name: str
    urls: Sequence[str]
    models: Sequence[str] = ()

    @property
    def hosts(self) -> set[str]:
        sites = {url: urlsplit(url) for url in self.urls if not lab_name(url)}
        return {
            site.netloc if is_loopback(url) else re.sub(r"^(api|www)\.(?=.+\.)", "", site.hostname)
            for url, site in sites.items()
            if site.hostname
        }


def objections(
    data: str, whole: str, own: Party, others: Iterable[Party], internal_terms: Sequence[str]
) -> list[str]:
    """`data` is `whole` less the fixed wording, which may well use a word that names a relay."""
    terms = {term for other in others for term in (other.name, *other.hosts)}
    # A relay called "A" or "7" would be found in any text, and that would tell nobody of it.
    terms = {term for term in terms if not re.fullmatch(r"[A-Za-z]|\d+", term)}
    # The report on "Acme Pro" has to say so, though another relay is called "Acme".
    mine = sorted({own.name, *own.urls, *own.hosts, *own.models}, key=len, reverse=True)
    within = set(find_terms("\n".join(mine), terms))
    rest = re.sub("|".join(map(re.escape, mine)), "\n", data, flags=re.IGNORECASE)
    named = find_terms(data, sorted(terms - within)) + find_terms(rest, sorted(within))
    return [
        *(f"another relay's name or host ({term})" for term in named),
        *(f"an internal term ({term})" for term in find_terms(whole, internal_terms)),
        *(f"something like a key ({start})" for start in find_keys(whole.replace(WRONG_KEY, ""))),
    ]
