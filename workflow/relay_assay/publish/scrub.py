"""Removing from a round everything that identifies a relay or an account.

Values are replaced and not deleted, and equal values stay equal. The checks therefore judge the
public round as they judged the private one.
"""

import hashlib
import json
import math
import re
import secrets
import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from relay_assay.collect.plan import Arm
from relay_assay.collect.responses import Collected, Response
from relay_assay.collect.simulated import is_simulated
from relay_assay.collect.stored_log import with_names_cleaned
from relay_assay.publish.terms import (
    is_known_host,
    is_ordinary,
    is_own_site,
    site_of,
    texts_with_secrets,
    without_account,
)
from relay_assay.study.endpoints import seller_of

WITHHELD = "[withheld]"
# Columns that hold whatever a relay chose to write.
FREE_TEXT = (
    "text",
    "raw_text",
    "raw_finish",
    "error_message",
    "model",
    "service_tier",
    "inference_geo",
    "echoed_instructions",
)
_HOST = re.compile(
    r"(?<=://)[\w.-]+|(?<![\w.-])(?:[a-z0-9-]{1,63}\.){1,8}(?:com|org|net|xyz|cn|ru|ai|io|top|vip)\b",
    re.IGNORECASE,
)
_URL = re.compile(r"\w+://\S+")
# Such as the request id that one-api puts into its errors.
_SERIAL = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)[A-Za-z0-9]{12,}")
_ID_PREFIX = re.compile(r"(?:[a-z]+[-_]){1,2}(?:01)?")
_ALPHABETS = (string.digits, "abcdef", string.ascii_lowercase[6:], string.ascii_uppercase)


def _alphabet(character: str) -> str:
    """The characters that can replace this one."""
    for alphabet in _ALPHABETS:
        if character in alphabet:
            return alphabet
    return character if character in "-_" else "x"


def _prefix(response_id: str) -> str:
    match = _ID_PREFIX.match(response_id)
    return match[0] if match else ""


def count_disguises(response_id: str) -> int:
    """How many different ids could replace this one."""
    return math.prod(len(_alphabet(c)) for c in response_id.removeprefix(_prefix(response_id))[:64])


class Scrubber:
    """One scrubber serves all rounds, so that a value gets the same replacement in each."""

    def __init__(
        self, aliases: Mapping[str, str], terms: Mapping[str, str], anonymise: bool
    ) -> None:
        self._aliases, self._anonymise = aliases, anonymise
        self._terms = {term.casefold(): replacement for term, replacement in terms.items()}
        longest_first = "|".join(map(re.escape, sorted(terms, key=len, reverse=True))) or r"(?!)"
        self._term_pattern = re.compile(
            rf"(?<![a-z0-9])(?:{longest_first})(?![a-z0-9])", re.IGNORECASE
        )
        self._secret = secrets.token_bytes(16)
        self._numbers: dict[str, int] = {}

    def alias(self, name: str) -> str:
        return self._aliases.get(name, name)

    def _number(self, value: str) -> int:
        return self._numbers.setdefault(value, len(self._numbers) + 1)

    def _disguise(self, value: str) -> str:
        """Other characters of the same kinds, so that the shape of an id is kept."""
        stream = hashlib.shake_128(self._secret + value.encode()).digest(len(value))
        kinds = map(_alphabet, value)
        return "".join(kind[byte % len(kind)] for kind, byte in zip(kinds, stream, strict=True))

    def _id(self, value: str, hide_prefix: bool = False) -> str:
        """Disguise an id. Equal prefixes stay equal, since `echo` counts backends by them."""
        prefix = _prefix(value)
        may_keep_words = not (hide_prefix or self._term_pattern.search(value))

        def word(match: re.Match[str]) -> str:
            return (
                match[0] if may_keep_words and is_ordinary(match[0]) else self._disguise(match[0])
            )

        return re.sub("[a-z]+", word, prefix) + self._disguise(value[len(prefix) :])

    def _texts(self, texts: Iterable[str], ids: set[str], public: str) -> dict[str, str]:
        """Each text with its scrubbed form. `public` holds the questions and official replies."""

        def host(match: re.Match[str]) -> str:
            known = is_own_site(match[0]) or match[0] in public or match[0].endswith(".example.net")
            return match[0] if known else f"site{self._number(match[0].lower())}.example.net"

        def replace_terms(text: str) -> str:
            text = self._term_pattern.sub(
                lambda m: self._terms.get(m[0].casefold(), WITHHELD), text
            )
            text = re.sub(r"[\w-]{8,}", lambda m: self._id(m[0]) if m[0] in ids else m[0], text)
            return _HOST.sub(host, text) if self._anonymise else text

        scrubbed = {text: replace_terms(text) for text in texts}
        # An obfuscated name cannot be cut out safely, so its whole line is replaced.
        # If it spans several lines, the whole text is.
        for split in (str.splitlines, lambda text: [text]):
            parts = sorted({part for text in scrubbed.values() for part in split(text)})
            for part in texts_with_secrets(parts, list(self._terms)):
                replacement = f"{WITHHELD} {self._number(part)}"
                scrubbed = {old: new.replace(part, replacement) for old, new in scrubbed.items()}
        return scrubbed

    def _rows(self, collected: Collected) -> list[Response]:
        plan = collected.plan
        # Sort first, or the numbers in the replacements would reveal the order of private names.
        rows = sorted(collected.responses, key=lambda row: (row.target, self.alias(row.relay)))
        official = [row for row in rows if row.role != "relay"] + stored_rows(collected)
        asked = (f"{p.request.system}\n{p.request.prompt}" for p in plan.probes.values())
        renamed = {arm.name for arm in plan.arms if self.alias(arm.name) != arm.name}
        # A known host's ids would identify it, and `echo` would flag them once its URL is hidden.
        on_known_host = {
            arm.name
            for arm in plan.arms
            if self._anonymise and arm.role == "relay" and is_known_host(arm.endpoint.base_url)
        }
        round_start = min((row.sent_at for row in rows), default="")
        # A reply that the official arm also gave cannot identify a relay.
        shared = {row.text for row in official}
        public = "\n".join([*(text for text in asked if len(text) < 5000), *shared])
        internal = [term for term, replacement in self._terms.items() if replacement == WITHHELD]
        shared -= set(texts_with_secrets(sorted(shared), internal))
        ids = {row.response_id for row in rows if row.response_id}
        free_texts = dict.fromkeys(getattr(row, column) for row in rows for column in FREE_TEXT)
        texts = self._texts(
            (text for text in free_texts if text and text not in shared), ids, public
        )
        official_names = {
            public_name
            for row in official
            for public_name in _names(row.headers, row.body_keys, row.events)
        }

        @cache
        def public_name(value: str) -> str:
            # A header spells a name of two words with a hyphen.
            joined = re.sub(r"[\W_]", "", value.casefold())
            spells_a_term = any(len(term) > 5 and term in joined for term in self._terms)
            is_harmless = is_ordinary(value) and not (
                spells_a_term or self._term_pattern.search(value)
            )
            return (
                value if value in official_names or is_harmless else f"hidden{self._number(value)}"
            )

        @cache
        def public_names(listed: str) -> str:
            return json.dumps([public_name(value) for value in json.loads(listed)])

        @cache
        def public_calls(listed: str) -> str:
            return self._calls(listed, public_name)

        def without_serials(message: str) -> str:
            return _SERIAL.sub(lambda match: self._disguise(match[0]), message)

        def scrubbed(row: Response) -> Response:
            cells: dict[str, Any] = {
                column: texts.get(value, value)
                for column in FREE_TEXT
                if (value := getattr(row, column))
            }
            if row.error_message:
                cells["error_message"] = without_serials(cells["error_message"])
            if (
                self._anonymise
                and row.echoed_instructions
                and row.echoed_instructions not in public
            ):
                cells["echoed_instructions"] = WITHHELD
            return row._replace(
                **cells,
                relay=self.alias(row.relay),
                # The order of an arm's requests is seeded by its name, and would confirm a guess.
                sent_at=round_start if row.relay in renamed else row.sent_at,
                response_id=row.response_id
                and self._id(row.response_id, row.relay in on_known_host),
                headers=_headers(row.headers, public_name),
                body_keys=public_names(row.body_keys),
                events=public_names(row.events),
                echoed_tools=row.echoed_tools and public_names(row.echoed_tools),
                calls=public_calls(row.calls),
                raw_usage=None,
            )

        return [scrubbed(row) for row in rows]

    def _calls(self, listed: str, name: Callable[[str], str]) -> str:
        calls = json.loads(listed)
        for call in calls:
            arguments = self._texts([call["arguments"]], set(), "")[call["arguments"]]
            call |= {
                "id": call["id"] and self._id(call["id"]),
                "kind": name(call["kind"]),
                "name": call["name"] and name(call["name"]),
                "arguments": arguments,
            }
        return json.dumps(calls) if calls else listed

    def note(self, text: str) -> str:
        """Scrub one of our own messages, which may quote a relay's text."""
        text = _URL.sub(lambda url: without_account(url[0]), text)
        return _SERIAL.sub(WITHHELD, self._texts([text], set(), "")[text])

    def _addresses(self, arms: Sequence[Arm]) -> dict[str, str]:
        """A public URL for each site.

        Arms that share a site or a seller still do, which `balance` and the peers' votes need.
        """
        addresses: dict[str, str] = {}
        hosts: dict[str, str] = {}
        for arm in (arm for arm in arms if arm.role == "relay"):
            name = f"{self.alias(arm.name).lower()}.example.net"
            namesakes = sum(host.endswith(name) for host in hosts.values())
            new = f"https://{namesakes + 1}.{name}" if namesakes else f"https://{name}"
            host = hosts.setdefault(seller_of(arm.endpoint.base_url), new)
            earlier = sum(address.startswith(host) for address in addresses.values())
            address = f"{host}/{earlier + 1}" if earlier else host
            addresses.setdefault(site_of(arm.endpoint.base_url), address)
        return addresses

    def _arm(
        self, arm: Arm, variables: list[str | None], addresses: Mapping[str, str], simulated: bool
    ) -> Arm:
        endpoint, name = arm.endpoint, self.alias(arm.name)
        if arm.role == "relay" and self._anonymise:
            changes = {
                "base_url": addresses[site_of(endpoint.base_url)],
                "model": self.note(endpoint.model),
            }
        else:
            changes = {"base_url": self.note(endpoint.base_url)}
        key_env = endpoint.key_env and f"KEY_{variables.index(endpoint.key_env)}"
        # A header's name or variable can name the relay or the account, and no check reads them.
        access: dict[str, Any] = {"key_env": key_env, "key_header": None, "headers": {}}
        endpoint = endpoint.model_copy(update=changes | access | {"simulated": simulated})
        return arm.model_copy(
            update={"name": name, "endpoint": endpoint, "batch": self.note(arm.batch)}
        )

    def round(self, collected: Collected) -> Collected:
        plan, stopped = collected.plan, collected.stopped
        # Sort by alias, since the order of the relay table could identify a relay too.
        private = sorted(plan.arms, key=lambda arm: (self.alias(arm.name), arm.target))
        variables = list(dict.fromkeys(arm.endpoint.key_env for arm in private))
        addresses = self._addresses(private)
        # Record which arms are simulated now, since the URL and header that show it are removed.
        pairs = [
            (arm, self._arm(arm, variables, addresses, is_simulated(arm, collected.responses)))
            for arm in private
        ]
        keys = {old.key: new.key for old, new in pairs}
        accounts = {old.account: new.account for old, new in pairs}
        rows = self._rows(collected)
        readings = [
            with_names_cleaned(record, self.note)
            | {"account": accounts[record["account"]]}
            | {"problem": record["problem"] and self.note(record["problem"])}
            for record in collected.readings
            if record["account"] in accounts
        ]
        return Collected(
            plan.model_copy(
                update={
                    "salt": "",
                    "arms": [new for _, new in pairs],
                    "probes": dict(sorted(plan.probes.items())),
                    "context": {t: _with_arms(c, keys) for t, c in plan.context.items()},
                }
            ),
            rows,
            sorted(readings, key=lambda record: (record["account"], record["at"])),
            {new: self.note(stopped[old]) for old, new in keys.items() if old in stopped},
            software=collected.software,
        )


def _with_arms(context: dict[str, Any], keys: dict[str, str]) -> dict[str, Any]:
    """A sequential test that continues holds the earlier answers under each arm's key."""
    if not (waves := context.get("waves")):
        return context
    earlier = {keys[key]: answers for key, answers in waves["earlier"].items() if key in keys}
    return context | {"waves": waves | {"earlier": dict(sorted(earlier.items()))}}


def stored_rows(collected: Collected) -> list[Response]:
    """The replies of the stored references that this round used in place of official arms."""
    stored = (context["reference"] for context in collected.plan.context.values())
    return [Response(*row) for arm in stored if arm for row in arm["responses"]]


@cache
def _json_list(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))


def _names(headers: str, *lists: str) -> list[str]:
    return [*json.loads(headers), *(name for listed in lists for name in _json_list(listed))]


def _headers(headers: str, name: Callable[[str], str]) -> str:
    """Keep the names and remove the values, except the media type, which a check reads."""
    values = json.loads(headers)
    kind = values.get("content-type", "").partition(";")[0]
    blank = dict.fromkeys(map(name, values), "")
    return json.dumps(blank | ({"content-type": name(kind)} if kind else {}))
