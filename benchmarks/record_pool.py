"""Record a pool of real models' replies, for `validate.py pools` to draw runs from.

    python benchmarks/record_pool.py URL MODEL COUNT FILE [--one-pick] [--seed 1]

URL is a Chat Completions API of your own, whose key is in LITELLM_MASTER_KEY. Rows are added to
FILE until it has COUNT replies of MODEL to each prompt. config/open-models/servers has the setup.
"""

import argparse
import csv
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from relay_assay.questions.candidates import Candidate
from relay_assay.questions.open_choices import open_candidates
from relay_assay.questions.pick_lists import OUTPUT_TOKENS, list_candidate

COLUMNS = ("model", "prompt", "input_tokens", "output_tokens", "text")
# As in the open-models study.
TEMPERATURE, ONE_PICK_TOKENS = 0.7, 8
AT_ONCE = 32


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name, kind in (("url", str), ("model", str), ("count", int), ("file", Path)):
        parser.add_argument(name, type=kind)
    parser.add_argument("--one-pick", action="store_true", help="the prompts for a single pick")
    parser.add_argument("--seed", type=int, help="of the wording")
    args = parser.parse_args()
    prompts = open_candidates(args.seed) if args.one_pick else [list_candidate(args.seed)]
    headers = {"authorization": f"Bearer {os.environ['LITELLM_MASTER_KEY']}"}
    client = httpx.Client(base_url=args.url, headers=headers, timeout=None)

    def ask(prompt: Candidate) -> tuple[object, ...]:
        body = {
            "model": args.model,
            "messages": [{"role": "user", "content": prompt.prompt}],
            "temperature": TEMPERATURE,
            "max_tokens": ONE_PICK_TOKENS if args.one_pick else OUTPUT_TOKENS,
        }
        reply = client.post("chat/completions", json=body).raise_for_status().json()
        usage, text = reply["usage"], reply["choices"][0]["message"]["content"]
        return args.model, prompt.id, usage["prompt_tokens"], usage["completion_tokens"], text

    with args.file.open("a+", encoding="utf-8", newline="", buffering=1) as file:
        file.seek(0)
        had = Counter((row["model"], row["prompt"]) for row in csv.DictReader(file))
        writer = csv.writer(file, lineterminator="\n")
        if not args.file.stat().st_size:
            writer.writerow(COLUMNS)
        with ThreadPoolExecutor(AT_ONCE) as pool:
            for prompt in prompts:
                if (left := args.count - had[args.model, prompt.id]) > 0:
                    # The first goes alone, so that the server has the prompt cached for the rest.
                    writer.writerow(ask(prompt))
                    writer.writerows(pool.map(ask, [prompt] * (left - 1)))


if __name__ == "__main__":
    main()
