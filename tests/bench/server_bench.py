"""Times a chat model's server on loopback. Contestants take turns, and each figure is a median.

server_bench.py MODEL one        one client, against the program's own `bench`
server_bench.py MODEL crowd      eight clients; with `--peer 'llama-server -m M.gguf -np 8'`, against that
server_bench.py MODEL turns      the first and second turn of a long conversation
server_bench.py MODEL schema     decoding with a schema and without
server_bench.py MODEL valid      how many sampled answers fit their schema
"""

import argparse
import http.client
import json
import shlex
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import jsonschema

SAMPLING = {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0}
TOPICS = [
    "a lighthouse",
    "two rival bakers",
    "Mars",
    "a lost violin",
    "bees",
    "a night train",
    "ice",
    "a map",
]
CITY = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "population": {"type": "integer", "minimum": 0},
        "climate": {"enum": ["cold", "mild", "hot"]},
        "coastal": {"type": "boolean"},
        "sights": {"type": "array", "items": {"type": "string"}, "maxItems": 3},
    },
    "required": ["name", "population", "climate", "coastal", "sights"],
    "additionalProperties": False,
}


@dataclass
class Answer:
    text: str = ""
    finish: str = ""
    tokens: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    first_seconds: float = 0
    seconds: float = 0

    def decoding_rate(self) -> float:
        return (self.tokens - 1) / (self.seconds - self.first_seconds)


def is_healthy(port: int) -> bool:
    with suppress(OSError):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


@contextmanager
def serving(command: list[str]) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    address = ["--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(
        [*command, *address], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            while not is_healthy(port):
                if process.poll() is not None:
                    sys.exit(f"{shlex.join(command)} ended with status {process.returncode}")
                time.sleep(0.05)
            ask(port, ["Hello."], max_tokens=48)
            yield port
        finally:
            process.terminate()


def ask(port: int, turns: list[str], **settings: object) -> Answer:
    messages = [{"role": ["user", "assistant"][at % 2], "content": text} for at, text in enumerate(turns)]
    body = {
        "messages": messages,
        "stream": True,
        "stream_options": {"include_usage": True},
        **SAMPLING,
        **settings,
    }
    connection = http.client.HTTPConnection("127.0.0.1", port)
    started = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", json.dumps(body), {"Content-Type": "application/json"})
    response = connection.getresponse()
    if response.status != 200:
        sys.exit(response.read().decode())
    # The client shares the cores, so it only notes times until the answer is over.
    lines = [(time.perf_counter() - started, line) for line in response if line.startswith(b"data: {")]
    answer = Answer(seconds=lines[-1][0])
    for seconds, line in lines:
        chunk = json.loads(line[len("data:") :])
        for choice in chunk["choices"]:
            answer.text += choice["delta"].get("content") or ""
            answer.finish = choice["finish_reason"] or answer.finish
        answer.first_seconds = answer.first_seconds or (seconds if answer.text else 0)
        if usage := chunk.get("usage"):
            answer.tokens, answer.prompt_tokens = usage["completion_tokens"], usage["prompt_tokens"]
            answer.cached_tokens = usage.get("prompt_tokens_details", {}).get("cached_tokens", 0)
    return answer


def story(port: int, index: int, tokens: int) -> Answer:
    return ask(
        port, [f"Story {index}: write a long story about {TOPICS[index % 8]}."], max_tokens=tokens, seed=index
    )


def comparison_print(names: tuple[str, str], pairs: list[tuple[float, float]]) -> None:
    for name, rates in zip(names, zip(*pairs, strict=True), strict=True):
        print(f"{name}: {statistics.median(rates):.1f} tokens a second")
    ratios = [first / second for first, second in pairs]
    print(f"ratio: {statistics.median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})")


def one(port: int, options: argparse.Namespace) -> None:
    pairs = []
    for index in range(options.rounds):
        answer = story(port, index, options.tokens)
        sizes = ["-p", "1", "-n", str(answer.tokens), "--depth", str(answer.prompt_tokens), "-r", "1"]
        bench = json.loads(subprocess.check_output([options.model, "bench", "--json", *sizes]))
        pairs.append((answer.decoding_rate(), bench["decode_tokens_per_second"]))
    comparison_print(("server", "bench"), pairs)


def crowd_rate(port: int, round_index: int, tokens: int) -> float:
    started = time.perf_counter()
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda index: story(port, 8 * round_index + index, tokens), range(8)))
    return sum(answer.tokens for answer in answers) / (time.perf_counter() - started)


def crowd(port: int, options: argparse.Namespace) -> None:
    rounds = range(options.rounds)
    if not options.peer:
        print(
            f"{statistics.median(crowd_rate(port, at, options.tokens) for at in rounds):.1f} tokens a second"
        )
        return
    with serving(shlex.split(options.peer)) as peer:
        pairs = [
            (crowd_rate(port, at, options.tokens), crowd_rate(peer, at, options.tokens)) for at in rounds
        ]
    comparison_print(("server", "peer"), pairs)


def turns(port: int, options: argparse.Namespace) -> None:
    pairs = []
    for index in range(options.rounds):
        text = " ".join(f"Shelf {index}-{n} holds a book on {TOPICS[n % 8]}." for n in range(100))
        first = ask(port, [text], max_tokens=16)
        pairs.append((first, ask(port, [text, first.text, "Which is the best?"], max_tokens=16)))
    for name, answers in zip(("first", "second"), zip(*pairs, strict=True), strict=True):
        seconds = statistics.median(answer.first_seconds for answer in answers)
        last = answers[-1]
        print(f"{name}: {last.prompt_tokens} tokens, {last.cached_tokens} cached; text after {seconds:.3f} s")


def cities(port: int, seed: int, tokens: int, schema: dict[str, Any] | None) -> Answer:
    wrapped = {"type": "json_schema", "json_schema": {"name": "cities", "schema": schema}}
    prompt = "Describe a city as JSON, with its name, population, climate and sights."
    return ask(port, [prompt], max_tokens=tokens, seed=seed, response_format=wrapped if schema else None)


def schema(port: int, options: argparse.Namespace) -> None:
    def rate(seed: int, schema: dict[str, Any] | None) -> float:
        return cities(port, seed, options.tokens, schema).decoding_rate()

    many = {"type": "array", "items": CITY, "minItems": 20}
    comparison_print(
        ("schema", "free"), [(rate(seed, many), rate(seed, None)) for seed in range(options.rounds)]
    )


def valid(port: int, _: argparse.Namespace) -> None:
    ended: list[Answer] = []
    asked = 0
    with ThreadPoolExecutor(16) as pool:
        while len(ended) < 200:
            seeds = range(asked, asked := asked + 200 - len(ended))
            ended += [
                a for a in pool.map(lambda seed: cities(port, seed, 300, CITY), seeds) if a.finish == "stop"
            ]
    fitting = sum(jsonschema.Draft202012Validator(CITY).is_valid(json.loads(answer.text)) for answer in ended)
    print(f"{fitting} of {len(ended)} answers fit; {asked - len(ended)} others reached 300 tokens")


def main() -> None:
    trials = {trial.__name__: trial for trial in (one, crowd, turns, schema, valid)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", help="a compiled program")
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--peer", help="the command of another server, without --host and --port")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tokens", type=int, default=128, help="in each answer")
    options = parser.parse_args()
    # Guessing ahead would flatter the server: neither `bench` nor the peer does it.
    with serving([options.model, "serve", "--no-speculation"]) as port:
        trials[options.trial](port, options)


if __name__ == "__main__":
    main()
