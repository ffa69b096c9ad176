"""A stored request as a curl command for a POSIX shell. Each secret is a variable."""

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from relay_assay import wire
from relay_assay.collect.keys import WRONG_KEY
from relay_assay.study.endpoints import Endpoint, lab_name

KEY, LAB = "API_KEY", "LAB_URL"


def readable(body: str) -> str:
    """The same JSON on one line, with Chinese text kept and invisible characters escaped."""
    text = json.dumps(json.loads(body), ensure_ascii=False, separators=(",", ":"))
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def _variable(name: str) -> str:
    return re.sub(r"(?a)\W|^(?=\d)", "_", name)


def variables(command: str) -> list[str]:
    """The variables that must be set for a command. A request's body has a line of its own."""
    options = (line for line in command.split("\n") if line.startswith(("curl ", "  -H ")))
    return list(dict.fromkeys(re.findall(r'"\$(\w+)"', "\n".join(options))))


@dataclass(frozen=True)
class Sent:
    """A request as it was sent. The journal does not hold the headers that carry secrets."""

    url: str
    headers: Mapping[str, str]
    body: str
    endpoint: Endpoint
    wrong_key: bool = False

    def curl(self, own_names: bool = False) -> str:
        """With `own_names`, use the study's variable names. A vendor is shown neutral ones."""
        url = shlex.quote(self.url)
        if lab_name(self.url):
            url = f'"${LAB}"/{shlex.quote(self.url.removeprefix("lab://"))}'
        values = {name: shlex.quote(f"{name}: {value}") for name, value in self.headers.items()}
        values |= self._secrets(own_names)
        # A body can be too long for an argument, and a quoted here-document expands nothing.
        options = [f"curl -sSiNg --url {url}", *(f"-H {header}" for header in values.values())]
        return " \\\n  ".join([*options, f"--data-binary @- <<'JSON'\n{readable(self.body)}\nJSON"])

    def _secrets(self, own_names: bool) -> dict[str, str]:
        """The secret headers. As in the collector, an extra header may replace the key's header,
        unless the request tests a wrong key."""
        endpoint, wrong = self.endpoint, self.wrong_key
        extra = {
            name.lower(): ("", env if own_names else name.upper())
            for name, env in endpoint.headers.items()
        }
        ((name, scheme),) = wire.auth_headers(endpoint.protocol, "", endpoint.key_header).items()
        key = {name: (scheme, (own_names and endpoint.key_env) or KEY)}
        headers = {
            name: f'{shlex.quote(f"{name}: {scheme}")}"${_variable(variable)}"'
            for name, (scheme, variable) in (key | extra).items()
        }
        return headers | ({name: shlex.quote(f"{name}: {scheme}{WRONG_KEY}")} if wrong else {})
