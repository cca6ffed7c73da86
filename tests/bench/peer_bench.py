#!/usr/bin/env python3
"""Times compiled models beside a llama.cpp-style peer on the same weights, in interleaved rounds.

example: peer_bench.py --peer DIR/llama-bench --pair q8 out/granite-q8 granite-Q8_0.gguf \\
             --work prefill:512 --work decode:0 --work batch:8 --chart speed.svg
"""

import argparse
import json
import re
import shlex
import statistics
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from chart import Bar, chart_text

DECODED = 32
LIMITS = re.compile(
    r"limits: (?P<f32>\d+) f32, (?P<bf16>\d+) bf16 and (?P<int8>\d+) int8 GOP/s; (?P<read>[\d.]+) GB/s"
)


@dataclass
class Contest:
    """One piece of work on one pair of models, and each round's tokens a second."""

    label: str
    program: str
    gguf: str
    kind: str
    size: int
    ours: list[float] = field(default_factory=list)
    theirs: dict[str, list[float]] = field(default_factory=dict)
    bandwidths: list[float] = field(default_factory=list)  # Just before each round, for plain decoding.
    bytes_per_token: int = 0

    def title(self) -> str:
        depth = f" at depth {self.size}" if self.size else ""
        names = {
            "prefill": f"Prefill {self.size}",
            "decode": f"Decode{depth}",
            "batch": f"Decode {self.size} sequences",
        }
        return f"{names[self.kind]}, {self.label}"

    def best_peer(self) -> list[float]:
        return max(self.theirs.values(), key=statistics.median)


def run(*command: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [str(word) for word in command], check=True, capture_output=True, text=True, errors="replace"
    )


def time_ours(contest: Contest, threads: int) -> None:
    work = {
        "prefill": ["-p", contest.size, "-n", 0],
        "decode": ["-p", 0, "-n", DECODED, "--depth", contest.size],
        "batch": ["-p", 0, "-n", DECODED, "--batch", contest.size],
    }[contest.kind]
    program, *flags = shlex.split(contest.program)
    answer = json.loads(
        run(program, "bench", *flags, *work, "-r", repetitions(contest), "-t", threads, "--json").stdout
    )
    contest.ours.append(
        answer["prefill_tokens_per_second" if contest.kind == "prefill" else "decode_tokens_per_second"]
    )
    contest.bytes_per_token = answer["bytes_per_token"]


def repetitions(contest: Contest) -> int:
    return 1 if contest.size > 512 else 3


def time_peer(contest: Contest, peer: Path, threads: int, flash: str) -> None:
    if contest.kind == "batch":
        flags = ["-rtr", "-fa", "on" if flash == "1" else "off", "-c", 2048, "-npp", 1, "-ntg", DECODED]
        sizes = ",".join([str(contest.size)] * 3)
        done = run(
            peer.with_name("llama-batched-bench"), "-m", contest.gguf, "-t", threads, *flags, "-npl", sizes
        )
        rows = re.findall(r"^\|(?: *[\d.]+ \|){7} *([\d.]+) \|", done.stdout + done.stderr, re.MULTILINE)
        rate = statistics.median(map(float, rows))
    else:
        work: list[object] = (
            ["-p", contest.size, "-n", 0] if contest.kind == "prefill" else ["-p", 0, "-n", DECODED]
        )
        if contest.kind == "decode" and contest.size:
            work = ["-p", 0, "-n", 0, "-gp", f"{contest.size},{DECODED}"]
        done = run(
            peer,
            "-m",
            contest.gguf,
            "-t",
            threads,
            "-rtr",
            1,
            "-fa",
            flash,
            *work,
            "-r",
            repetitions(contest),
            "-o",
            "json",
        )
        rate = statistics.median(
            map(float, re.findall(r'"samples_ts": \[([^]]*)\]', done.stdout)[0].split(","))
        )
    contest.theirs.setdefault(flash, []).append(rate)


def measure_limits(contest: Contest, threads: int) -> dict[str, float]:
    program, *flags = shlex.split(contest.program)
    done = run(program, "bench", *flags, "-p", 0, "-n", 1, "-r", 1, "-t", threads, "--profile")
    found = LIMITS.search(done.stdout + done.stderr)
    if not found:
        raise SystemExit(f"{program} printed no limits")
    return {name: float(value) for name, value in found.groupdict().items()}


def bandwidth_share(contest: Contest) -> str:
    shares = [
        rate * contest.bytes_per_token / 1e9 / bandwidth
        for rate, bandwidth in zip(contest.ours, contest.bandwidths, strict=False)
    ]
    return f"{statistics.median(shares):.0%} ({min(shares):.0%} to {max(shares):.0%})" if shares else ""


def report(contests: list[Contest], limits: list[dict[str, float]]) -> list[Bar]:
    bars = []
    print("| Work | moecc | Peer | Ratio | Share of the bandwidth |\n|---|---|---|---|---|")
    for contest in contests:
        ratio = statistics.median(
            ours / theirs for ours, theirs in zip(contest.ours, contest.best_peer(), strict=True)
        )
        bar = Bar(
            contest.title(), statistics.median(contest.ours), statistics.median(contest.best_peer()), ratio
        )
        print(
            f"| {bar.title} | {bar.ours:.0f} | {bar.theirs:.0f} | {ratio:.2f} | {bandwidth_share(contest)} |"
        )
        bars.append(bar)
    for name in limits[0]:
        values = [limit[name] for limit in limits]
        unit = "GB/s" if name == "read" else "GOP/s"
        print(f"{name}: {statistics.median(values):.0f} {unit} ({min(values):.0f} to {max(values):.0f})")
    return bars


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--peer", type=Path, required=True, help="llama-bench; llama-batched-bench lies beside it"
    )
    parser.add_argument(
        "--pair", nargs=3, action="append", required=True, metavar=("LABEL", "PROGRAM", "GGUF")
    )
    parser.add_argument(
        "--work",
        action="append",
        required=True,
        help="prefill:TOKENS, decode:DEPTH or batch:SEQUENCES; add :LABEL for one pair",
    )
    parser.add_argument(
        "--flash", default="0,1", help="the peer's flash-attention settings to take the best of"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--chart", type=Path, help="write the ratios as an SVG")
    options = parser.parse_args()
    contests = [
        Contest(label, program, gguf, kind, int(size))
        for kind, size, *only in (work.split(":") for work in options.work)
        for label, program, gguf in options.pair
        if label in only or not only
    ]
    limits = []
    for _ in range(options.rounds):
        for contest in contests:
            # Memory's speed drifts within minutes, so it is sampled beside each decoding.
            decoding = (contest.kind, contest.size) == ("decode", 0)
            if decoding or contest is contests[0]:
                limits.append(measure_limits(contest, options.threads))
            if decoding:
                contest.bandwidths.append(limits[-1]["read"])
            time_ours(contest, options.threads)
            for flash in options.flash.split(","):
                time_peer(contest, options.peer, options.threads, flash)
    bars = report(contests, limits)
    if options.chart:
        options.chart.write_text(chart_text(bars))


if __name__ == "__main__":
    main()
