#!/usr/bin/env python3
"""Times each way to sample against plain greedy decoding, in interleaved rounds, on a chat model."""

import argparse
import re
import statistics
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
SCHEMA = HERE.parent / "fuzz/corpus/schema/person.json"
PLAIN = ["--no-speculation"]
GREEDY = ["--temperature", "0"]
SAMPLED = [*PLAIN, "--temperature", "0.8"]

# A prompt, the flags of both runs, and the flags of the second alone (None: speculation).
WORK: dict[str, tuple[str, list[str], list[str] | None]] = {
    "correct a text": ("rewrite.txt", GREEDY, None),
    "rename in code": ("code.txt", GREEDY, None),
    "write a story": ("story.txt", GREEDY, None),
    "no guess is right": ("rewrite.txt", ["--temperature", "50", "--top-k", "30"], None),
    "temperature": ("story.txt", GREEDY, SAMPLED),
    "top-k 40": ("story.txt", GREEDY, [*SAMPLED, "--top-k", "40"]),
    "top-k 20000": ("story.txt", GREEDY, [*SAMPLED, "--top-k", "20000"]),
    "top-p": ("story.txt", GREEDY, [*SAMPLED, "--top-p", "0.9"]),
    "min-p": ("story.txt", GREEDY, [*SAMPLED, "--min-p", "0.05"]),
    "penalty": ("story.txt", GREEDY, [*SAMPLED, "--repetition-penalty", "1.1"]),
    "schema": ("person.txt", GREEDY, [*PLAIN, "--json-schema", str(SCHEMA)]),
}


def generate(program: Path, prompt: str, flags: list[str]) -> tuple[float, str, str]:
    """The answer's tokens a second, its text, and how speculation fared."""
    command = [str(program), "generate", "--chat", "--file", str(HERE / "prompts" / prompt), "--verbose"]
    done = subprocess.run(
        [*command, "-n", "170", "--seed", "1", *flags], capture_output=True, text=True, check=True
    )
    rate, guesses = re.findall(r"answer: \d+ tokens, (\S+).*\nspeculation: (.*)", done.stderr)[0]
    return float(rate), done.stdout, guesses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=WORK, default=list(WORK))
    options = parser.parse_args()
    for name in options.only:
        prompt, shared, own = WORK[name]
        rates, ratios = [], []
        for _ in range(options.rounds):
            plain_rate, plain_text, _ = generate(options.program.resolve(), prompt, shared + PLAIN)
            rate, text, guesses = generate(options.program.resolve(), prompt, shared + (own or []))
            if not own and text != plain_text:
                raise SystemExit(f"{name}: speculation changed the answer")
            rates.append(plain_rate)
            ratios.append(rate / plain_rate)
        print(
            f"{name:18} plain {statistics.median(rates):6.1f} tokens/s, "
            f"times {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}); {guesses}"
        )


if __name__ == "__main__":
    main()
