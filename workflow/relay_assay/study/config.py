"""The keys of `study.yaml`. The docstring under each goes into docs/reference.md."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from relay_assay import kinds
from relay_assay.questions.sources import Source
from relay_assay.sections import Section
from relay_assay.study.authoring import Paper, Publish
from relay_assay.study.corrections import Correction, PriceChange
from relay_assay.study.own_code import scorer_entry, scorer_name
from relay_assay.study.tiers import checked_tiers
from relay_assay.study.token_mix import AGENT_MIX, TokenMix
from relay_assay.vocabulary import Need
from relay_assay.wire.types import Protocol


def _name(value: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", value):
        raise ValueError("a name becomes a file name, so use letters, digits, '.', '_' and '-'")
    return value


def _key_env(value: str) -> str:
    mixed = len(value) > 20 and all(re.search(p, value) for p in ("[a-z]", "[A-Z]", r"\d"))
    looks_random = mixed or re.search(r"[A-Za-z0-9]{24}", value)
    if looks_random or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", value):
        raise ValueError("give the name of an environment variable, such as MY_KEY, never the key")
    return value


def _url(value: str) -> str:
    try:
        parts = urlsplit(value)
        # Both raise on what no client could connect to.
        host, _ = (parts.hostname or "").encode("idna"), parts.port
    except ValueError:
        raise ValueError("its host or port is not valid") from None
    if parts.scheme not in ("http", "https", "lab") or not host or re.search(r"\s", value):
        raise ValueError("give a URL that starts with https://")
    # Any other parameter might be a key, and URLs are stored.
    dated = re.fullmatch(r"(api-version=(v\d+|preview|latest|[\d-]{10}(-preview)?))?", parts.query)
    if "@" in parts.netloc or parts.fragment or not dated:
        raise ValueError(
            "a base URL takes no user name, password or '#', and after '?' only api-version"
        )
    return parts._replace(path=parts.path.rstrip("/")).geturl()


def _header(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", name, re.ASCII):
        raise ValueError("give a header's name, such as api-key, and never its value")
    if re.fullmatch(r"(?i)host|connection|content-.*|(accept|transfer)-encoding", name):
        raise ValueError(f"the header {name} is part of every request, and cannot be set")
    return name.lower()


def _headers(given: object) -> object:
    """A mapping, or text as a table or a flag gives it: `NAME=VARIABLE NAME=VARIABLE`."""
    if isinstance(given, str):
        words = re.findall(r"[^\s;,]+", re.sub(r"\s*=\s*", "=", given))
        if not all("=" in word for word in words):
            raise ValueError("give NAME=VARIABLE, where the variable holds the header's value")
        pairs = [word.split("=", 1) for word in words]
    elif isinstance(given, dict):
        pairs = [[str(name), str(variable or "")] for name, variable in given.items()]
    else:
        return given
    # Checked here, since a message about one entry would quote its name, which may be a key.
    headers = {_header(name): _key_env(variable) for name, variable in pairs}
    if len(headers) < len(pairs):
        raise ValueError("a header is given twice")
    return headers


Name = Annotated[str, AfterValidator(_name)]
KeyEnv = Annotated[str, AfterValidator(_key_env)]
Url = Annotated[str, AfterValidator(_url)]
Header = Annotated[str, AfterValidator(_header)]
Headers = Annotated[dict[str, str], BeforeValidator(_headers)]
Tiers = Annotated[str, AfterValidator(checked_tiers)]
Price = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=1, le=10_000)]
Share = Annotated[float, Field(gt=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]


class Model(Section):
    """An official endpoint. A target's request settings hold for its relays too."""

    model: str
    """The id that the vendor's API takes."""
    vendor: str | None = None
    """`openai`, `anthropic`, `google`, `xai`, `moonshot`, `zhipu` or `deepseek`; by default it
    follows from the id. It fills in the address, the protocol, the key's variable and the
    parameters that the vendor refuses."""
    base_url: Url | None = None
    """By default the vendor's. With or without `/v1`, and with no query but `api-version`.
    `lab://official` is the lab's."""
    protocol: Protocol | None = None
    """The model's own protocol; by default the vendor's first, or else `chat`. Questions are
    selected over it. A video protocol makes it a video model."""
    serves: Annotated[list[Protocol], Field(min_length=1)] | None = None
    """The protocols over which the official API serves this model; by default the vendor's, or else
    all."""
    key_env: KeyEnv | None = None
    """The name of the variable that holds the key. At the vendor's own hosts the default is its
    usual variable. A loopback server needs none."""
    key_header: Header | None = None
    """The header that carries the key, such as `api-key`; by default the protocol's. Only
    `authorization` adds `Bearer`."""
    headers: Headers = {}
    """Further headers, each with the variable that holds its value, as in `{anthropic-workspace-id:
    WORKSPACE}`. The value is treated as a key."""
    effort: str | None = None
    """The reasoning effort, such as `low`, which keeps the bill down. By default none is sent."""
    temperature: float | None = None
    """By default none is sent. Leave it out for reasoning models, which refuse it."""
    max_output_tokens: Annotated[int, Field(ge=1)] = 2048
    """The output cap, reasoning included. It sets the quote's worst case. If it is too low, replies
    come back empty: give a model that thinks at length 8192."""
    declare_tool: bool | None = None
    """Whether questions declare an unused tool, which `permissions` needs. By default they do,
    unless the vendor refuses it."""
    legacy_cap: bool | None = None
    """Send `max_tokens` over Chat Completions. Set it for Ollama and other servers that ignore
    `max_completion_tokens`. The default depends on the vendor."""
    stream: bool = False
    """Stream every request, in every arm. Set it if any endpoint answers only in streams."""
    envelope: str | None = None
    """A file beside `study.yaml` with a request recorded from your own application. Each probe of
    the model is appended to it as its last message."""
    input_price: Price | None = None
    """By default it is looked up in genai-prices. Give it for a model that is not there."""
    output_price: Price | None = None
    """Give it together with `input_price`."""
    cache_read_price: Price | None = None
    """By default it is looked up too, or else it is the input price."""
    cache_write_price: Price | None = None
    """By default it is looked up too, or else it is the input price."""
    request_price: Price | None = None
    """USD for each request, on top of its tokens."""
    concurrency: Count = 8
    """Requests in flight, for the official arm and the control together."""
    rpm: Positive | None = None
    """The most requests a minute, for those two together. Set it below your account's limit."""
    tiers: Tiers | None = None
    """For video: the official USD a second, as in `480p=0.05 720p=0.1`. It is known for wan3 and
    H3. A model that is billed by the token takes `output_price`."""
    seconds: Annotated[int, Field(ge=1, le=30)] | None = None
    """For video: the length of the short clip, if the model refuses the usual 4 (5 before Wan 2.7,
    and 2 since)."""

    @property
    def kind(self) -> kinds.Kind:
        return kinds.of(self.protocol)


class Target(Section):
    substitutes: list[Name] = []
    """Cheaper models that a relay might serve in its place. Questions are chosen to tell them from
    the target, so list the likeliest two or three."""
    official: bool = True
    """With `false` no official arm is collected, and the checks that need one are skipped."""
    reference: str | None = None
    """A file from `assay reference`, used in place of the official arm."""
    original: str | None = None
    """For video: a file of this model from the official API, to compare signatures with."""
    compare: Literal["official", "peers"] = "official"
    """With `peers` and `official: false`, the relays are compared with each other."""

    @property
    def has_official_arm(self) -> bool:
        return self.official and self.reference is None


class BankConfig(Section):
    quotas: Annotated[dict[str, Count], Field(min_length=1)] = {
        "knowledge": 9,
        "scale": 8,
        "capability": 8,
    }
    """How many questions to select from each category of your candidates."""
    holdout: Annotated[int, Field(ge=0, le=1000)] = 5
    """Fresh trials of each selected question on each substitute, for an unbiased estimate of power.
    0 saves their cost."""
    given: bool = False
    """Ask every candidate, with no selection and no quotas. The target then needs no substitutes,
    and nothing ensures that the questions tell two models apart."""

    @model_validator(mode="after")
    def _given_is_whole(self) -> Self:
        if self.given and self.quotas != BankConfig().quotas:
            raise ValueError("a given bank takes every candidate, so it has no quotas")
        return self


class DilutionConfig(Section):
    requests: Count = 125
    """Requests to each relay for each target. `assay quote --share 0.05` says how many a share
    needs."""
    official_multiple: Count = 4
    """How many times as many go to the official arm, which all relays share."""
    pilot: Annotated[int, Field(ge=4, le=1000)] = 20
    """Samples of each prompt from each model, from which the panel is designed."""
    prompts: Count | None = None
    """How many of the built-in prompts the pilot tries; by default all. Fewer cost less, and give a
    weaker panel."""
    wording_seed: int | None = None
    """A private number that rewords the prompts, so that a relay cannot look them up. Without it,
    the sequential test's list is worded by `seed`."""
    sequential: bool = False
    """Use the sequential test, which has no pilot. `requests` is then the most for each relay.
    Peers are always compared by it."""
    at_least: Count | None = None
    """After so many requests to a relay, the sequential test ends if the spending cap cannot pay
    for more. By default the round then stays open, to be resumed."""


class AgentConfig(Section):
    tokens: Annotated[int, Field(ge=2000, le=200_000)] = 9500
    """The length of the conversation in which the model and the meter are tested."""
    recall_tokens: Annotated[int, Field(ge=2000, le=2_000_000)] | None = 17_200
    """The length of the request that tests for truncation. `null` leaves it out."""


# A year, at a round a day.
FALSE_ALERT_ROUNDS = 365


class MonitorConfig(Section):
    every: dict[str, Count] = {}
    """Checks that run only in one round of so many, as in `{cache: 7, tools: 30}`. They take turns,
    in the order of this list. The study's other checks run in every round."""
    requests: Count | None = None
    """It replaces `dilution.requests` for the sequential test and among peers."""
    retests: Annotated[int, Field(ge=0, le=9)] = 5
    """The most retests that follow one round."""
    false_alert_rounds: Annotated[int, Field(ge=1, le=1_000_000)] = FALSE_ALERT_ROUNDS
    """On average there is at most one false alert in this many rounds, for all relays together.
    For one a year at four rounds a day, give 1460."""

    def is_due(self, check: str, round: int) -> bool:
        """Whether it is the check's turn in the round with this number, from 0."""
        if check not in self.every:
            return True
        return (round - list(self.every).index(check)) % self.every[check] == 0


class Round(Section):
    name: Name
    """It names the journal, so a renamed round is bought again."""
    checks: Annotated[list[str], Field(min_length=1)] | None = None
    """By default the study's."""
    relays: Annotated[list[str], Field(min_length=1)] | None = None
    """By default all. List a few for a second look at them."""
    continues: bool = False
    """The sequential test continues from the round before, and does not start again."""


class Analysis(Section):
    bank: Literal["primary", "alternative"] = "primary"
    """`alternative` takes the questions in the tables' order, and not by their contrast."""
    refusals: Literal["miss", "omit"] = "miss"
    """Whether a refusal counts as a miss, or is left out."""
    test: Literal["fisher", "stratified"] = "fisher"
    """The test of `accuracy`. `stratified` is an exact test by question."""
    family: Literal["round", "batch"] = "round"
    """The cells among which false discoveries are controlled."""
    q: Share = 0.05
    """The false discovery rate for a flag."""
    suspect_q: Share = 0.15
    """The same for a wide gap, which is then labelled Suspected."""
    gap: Share = 0.20
    """The smallest gap in hit rate that counts as wide."""
    surplus_tokens: Count = 10
    """The median token surplus that is flagged."""
    exclude: list[str] = []
    """Relays to leave out."""
    unpriced: list[str] = []
    """Relays whose prices in `relays.csv` are only guesses. `balance` does not judge them."""
    needs: list[Need] = []
    """Optional fields that you rely on. A relay that drops one is flagged."""
    corrections: bool = True
    """For a variant only: `false` repeats every check without the corrections."""


class Limits(Section):
    deadline_s: Positive = 300
    """Seconds for one whole request. A reply that is cut off may still be billed, so allow for long
    reasoning."""
    max_reply_mb: Positive = 8
    """The largest reply, both before and after it is decompressed."""
    retries: Annotated[int, Field(ge=0, le=20)] = 4
    """Further attempts at a request that was certainly not served."""
    settle_s: Annotated[float, Field(ge=0)] | None = None
    """Seconds between two readings of a balance; the default depends on the program. Raise it for a
    relay that books its charges late."""
    allow_http: list[str] = []
    """Hosts other than loopback that may get their key over plain HTTP. Use it only on a network
    that you trust."""
    job_s: Positive = 1800
    """Seconds that one run waits for a video job, and then for its file. The next run continues
    it."""
    max_file_mb: Positive = 500
    """The largest video file that is fetched."""


class StudyConfig(Section):
    format: Literal[1] = 1
    """The version of this file's format."""
    title: str = "What LLM API relays deliver"
    """The paper's title."""
    seed: int = 1
    """It fixes the order of requests, shuffled options and every simulation. Choose it before you
    see results."""
    candidates: list[
        Annotated[
            Source, BeforeValidator(lambda v: v if isinstance(v, dict | Source) else {"path": v})
        ]
    ] = [Source(path="data/candidates/frontier.csv")]
    """Tables of questions; by default `data/candidates/frontier.csv`, which is public."""
    scorers: dict[
        Annotated[str, AfterValidator(scorer_name)], Annotated[str, AfterValidator(scorer_entry)]
    ] = {}
    """Your own scoring functions, as in `{tests: "scorers.py:passes_tests"}`, with paths from this
    file's folder. A question may then have `match: tests`."""
    scorer_s: Annotated[float, Field(gt=0, le=86_400)] = 30
    """Seconds that a scorer may take for one reply."""
    models: Annotated[dict[Name, Model], Field(min_length=1)]
    """The official endpoints of the targets and their substitutes, under names of your own."""
    targets: Annotated[
        dict[Name, Annotated[Target, BeforeValidator(lambda value: value or {})]],
        Field(min_length=1),
    ]
    """The models that the relays sell, by their names under `models`."""
    bank: BankConfig = BankConfig()
    """How the questions are selected."""
    trials: Count = 5
    """How often each arm is asked each question of the bank. Power and cost both grow with it."""
    control: bool = True
    """Collect a second official arm, and judge it as if it were a relay. It shows the false-alarm
    rate, and costs one more arm at official prices."""
    checks: Annotated[list[str], Field(min_length=1)] = [
        "accuracy",
        "permissions",
        "surplus",
        "balance",
    ]
    """The checks that each round runs. One of your own is the path of a `.py` file, from this
    file's folder."""
    rounds: list[
        Annotated[Round, BeforeValidator(lambda v: v if isinstance(v, dict) else {"name": v})]
    ]
    """They are collected in order. Add one to collect again. `[]` suits a study that only `assay
    round` adds to."""
    dilution: DilutionConfig = DilutionConfig()
    """The size of that check."""
    agent: AgentConfig = AgentConfig()
    """The size of that check."""
    monitor: MonitorConfig = MonitorConfig()
    """What the rounds of `assay round` buy, and when they alert."""
    context_tokens: Annotated[int, Field(ge=500, le=2_000_000)] = 32_000
    """The longest prompt that any check but `agent` sends. Raise it to the length that you
    rely on."""
    currencies: dict[str, Positive] = {}
    """The USD value of one unit of each other currency in a balance, as in `{CNY: 0.14}`."""
    assumed_prices: bool = False
    """The prices are guesses that serve only the spending cap, so reports and the board show no
    price or cost."""
    token_mix: TokenMix = AGENT_MIX
    """The tokens of your average request, for which true cost is worked out. By default a coding
    agent's: `{cache_read: 27000, cache_write: 3000, output: 500}`."""
    limits: Limits = Limits()
    """Limits on each request."""
    analysis: Analysis = Analysis()
    """The primary analysis. Changing it buys nothing."""
    corrections: list[Correction] = []
    """Answers, questions and prices to put right after a round. They buy nothing."""
    price_changes: list[PriceChange] = []
    """Relays whose prices really changed between rounds."""
    variants: dict[Name, Analysis] = {}
    """Further analyses by name, each with the keys of `analysis` that differ, as in `{strict: {q:
    0.01}}`."""
    reviewers: dict[Name, Literal["human", "model"]] = {}
    """What each reviewer is, as in `{ann: human}`. The paper repeats it."""
    paper: Paper = Paper()
    """The authors, and their own text."""
    publish: Publish = Publish()
    """What a published bundle holds back."""
    internal_terms: list[str] = []
    """Words, such as project names, that no vendor's report or bundle may hold."""

    @model_validator(mode="after")
    def _cross_check(self) -> Self:
        for name, target in self.targets.items():
            for model in (name, *target.substitutes):
                if model not in self.models:
                    raise ValueError(f"targets: '{model}' is not listed under models")
            if len({name, *target.substitutes}) <= len(target.substitutes):
                raise ValueError(f"targets: the substitutes of '{name}' repeat a model")
        names = [entry.name.casefold() for entry in self.rounds]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"rounds: '{name}' is listed twice")
        if not self.analysis.corrections:
            raise ValueError("analysis: only a variant can turn the corrections off")
        if "primary" in self.variants:
            raise ValueError("variants: 'primary' is the name of the main analysis")
        return self

    def variant(self, name: str) -> Analysis:
        """The primary analysis with the keys that the variant sets."""
        return self.analysis.model_copy(update=self.variants[name].model_dump(exclude_unset=True))


class Index(Section):
    """`config/config.yaml`."""

    studies: list[Name]
