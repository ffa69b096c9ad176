"""The sequential test's prompt, which asks for a dozen open picks at once, and how a reply is read.

A relay routes a whole request, so all the picks of one reply come from one model.
"""

import random
import re

from relay_assay.questions.candidates import Candidate
from relay_assay.questions.normalise import plain, tokens
from relay_assay.seeds import seed_for

PICKS = 12
# A reply of one word for each pick takes about half of this.
OUTPUT_TOKENS = 120
# All the topics, divided among so many prompts, make prompts of about 30 tokens.
SHORT_LISTS = 4

# The topics and wordings are model-written. The first of each make up the public prompt.
_TOPICS = (
    "a city",
    "a colour",
    "an animal",
    "a number from 1 to 100",
    "a first name",
    "a fruit",
    "a letter",
    "a job",
    "a musical instrument",
    "a river",
    "a noun",
    "a flower",
    "a country",
    "a year",
    "a bird",
    "a sport",
    "a vegetable",
    "a tree",
    "an adjective",
    "a verb",
    "a chemical element",
    "a gemstone",
    "a surname",
    "a spice",
)
_REQUESTS = (
    "Answer each at random, in one word.",
    "Answer each as you like, in one word.",
    "Answer each with any one word that fits.",
    "Answer each freely, in a single word.",
)
_RULES = (
    f"Reply with a numbered list of your {PICKS} answers.",
    f"Reply with only your {PICKS} answers, as a numbered list.",
    f"Write a numbered list of just your {PICKS} answers.",
)
# A list's number: one that has a pick after it on the same line.
_NUMBERED = re.compile(r"(?<![^\s,;])\(?(\d{1,2})[.)、](?!\d)(?= ?\S)")
_READ_CHARACTERS, _PICK_WORDS, _PICK_CHARACTERS = 4000, 6, 60


def list_candidate(wording_seed: int | None = None) -> Candidate:
    """A seed varies the topics, their order and the wording, and the id with them."""
    topics, request, rule = list(_TOPICS[:PICKS]), _REQUESTS[0], _RULES[0]
    if wording_seed is not None:
        rng = random.Random(seed_for("wording", wording_seed, "list"))
        topics, request, rule = rng.sample(_TOPICS, PICKS), *map(rng.choice, (_REQUESTS, _RULES))
    # Small models only echo a list of bare topics, or one that comes after the rule.
    lines = "\n".join(f"{number}. Name {topic}." for number, topic in enumerate(topics, 1))
    prompt = f"{lines}\n\n{request} {rule}"
    return Candidate(
        id=f"list-{seed_for(prompt) % 16**6:06x}",
        category="choice",
        prompt=prompt,
        answer="",
        match="choice",
        source="model-written",
    )


def short_prompts(seed: int) -> list[str]:
    """Lists in as few words as a model can follow. The seed deals the topics to them."""
    topics = random.Random(seed_for("short lists", seed)).sample(_TOPICS, len(_TOPICS))
    return [
        "".join(f"{n}. {topic}\n" for n, topic in enumerate(topics[first::SHORT_LISTS], 1))
        + "Name any one of each, in a numbered list."
        for first in range(SHORT_LISTS)
    ]


def labels_of(candidate: Candidate) -> list[str]:
    """The topic of each pick."""
    return re.findall(r"(?m)^\d+\. Name (.+)\.$", candidate.prompt)


def read_picks(text: str, picks: int = PICKS) -> tuple[str, ...]:
    """A reply's picks by position, each empty where it is missing. Any text can be read.

    Stored rounds are replayed with this rule, so it must not change.
    """
    said = plain(text[:_READ_CHARACTERS])
    _, *parts = _NUMBERED.split(said)
    if parts:
        # Where a number comes twice, as after an echo of the request, the later one stands.
        found = {
            int(number): rest.strip().partition("\n")[0]
            for number, rest in zip(parts[::2], parts[1::2], strict=True)
        }
    else:
        found = dict(enumerate((part for part in re.split(r"[\n,;]", said) if part.strip()), 1))
    return tuple(_pick(found.get(number, "")) for number in range(1, picks + 1))


def without_topic(line: str) -> str:
    """Real models often repeat the topic before their pick, with one sign or another between."""
    return re.split(r":| - |—|→", line.rstrip(": "))[-1]


def _pick(line: str) -> str:
    said = without_topic(line)
    words = [token.casefold() for token in tokens(said) if token not in ",/"]
    return (" ".join(words[-_PICK_WORDS:]) or said.strip())[:_PICK_CHARACTERS]
