"""Times a compiled model beside transformers. They take turns, and each figure is a median.

A causal model's checkpoint times prefill and decoding; Dia's, frames with the same guidance on both sides;
and a DAC's, the codec of a speech model that was compiled with it.
"""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from reference import PREFIX_MODEL, Model, model_load, model_type


@dataclass
class Contest:
    label: str
    flags: list[object]  # For `bench`.
    key: str  # In its JSON.
    reference: Callable[[dict[str, Any]], float] | None  # Gives transformers' rate for that JSON's work.


def rate_of(amount: float, work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return amount / (time.perf_counter() - started)


def text_contests(model: Model, kind: str, options: argparse.Namespace) -> list[Contest]:
    def tokens(count: int) -> torch.Tensor:
        return torch.randint(model.config.vocab_size, (1, count))

    # Both sides compute the last position's logits alone.
    last_only = {"use_cache": False} if kind == PREFIX_MODEL else {"logits_to_keep": 1}
    if kind == PREFIX_MODEL:
        model.model.last_project.register_forward_pre_hook(lambda _, inputs: (inputs[0][:, -1:],))

    def prefill(work: dict[str, Any]) -> float:
        return rate_of(work["prompt"], lambda: model(tokens(work["prompt"]), **last_only))

    def decode(work: dict[str, Any]) -> float:
        cache = model(tokens(1), use_cache=True).past_key_values
        steps = range(work["steps"])
        return rate_of(len(steps), lambda: [model(tokens(1), past_key_values=cache) for _ in steps])

    return [
        Contest(
            f"prefill {options.prompt}, tokens",
            ["-p", options.prompt, "-n", 0],
            "prefill_tokens_per_second",
            prefill,
        ),
        Contest(
            f"decode {options.steps}, tokens",
            ["-p", 0, "-n", options.steps],
            "decode_tokens_per_second",
            None if kind == PREFIX_MODEL else decode,
        ),
    ]


def frame_contests(model: Model, options: argparse.Namespace) -> list[Contest]:
    decoder = model.config.decoder_config

    def decode(work: dict[str, Any]) -> float:
        def frame() -> torch.Tensor:
            return torch.randint(decoder.vocab_size, (work["sequences"], 1, decoder.num_channels))

        script = torch.randint(model.config.encoder_config.vocab_size, (work["sequences"], work["prompt"]))
        first = model(script, decoder_input_ids=frame(), use_cache=True)
        state = {
            "encoder_outputs": (first.encoder_last_hidden_state,),
            "past_key_values": first.past_key_values,
        }
        steps = range(work["steps"])
        return rate_of(len(steps), lambda: [model(decoder_input_ids=frame(), **state) for _ in steps])

    flags = ["-p", options.script, "-n", options.steps]
    return [Contest(f"decode {options.steps}, frames", flags, "decode_tokens_per_second", decode)]


def codec_contests(model: Model, options: argparse.Namespace) -> list[Contest]:
    config = model.config
    seconds = options.frames * config.hop_length / config.sampling_rate
    codes = torch.randint(config.codebook_size, (1, config.n_codebooks, options.frames))
    return [
        Contest(
            f"codec {options.frames}, seconds of audio",
            ["-p", 0, "-n", 0, "--frames", options.frames],
            "audio_seconds_per_second",
            lambda _: rate_of(seconds, lambda: model.decode(audio_codes=codes)),
        )
    ]


def contest_run(contest: Contest, options: argparse.Namespace) -> str:
    command = [options.program.resolve(), "bench", *contest.flags, "-r", 1, "-t", options.threads, "--json"]
    ours, theirs = [], []
    for turn in range(options.rounds):
        work = json.loads(subprocess.check_output(list(map(str, command))))
        ours.append(work[contest.key])
        if contest.reference:
            if turn == 0:
                contest.reference(work)  # A warm-up, as `bench` has.
            theirs.append(contest.reference(work))
    figures = f"| {contest.label} a second | {statistics.median(ours):.4g} |"
    if not theirs:
        return f"{figures} has no cache | |"
    ratio = statistics.median(our / their for our, their in zip(ours, theirs, strict=True))
    return f"{figures} {statistics.median(theirs):.4g} | {ratio:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="what moecc compiled")
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32", help="of transformers")
    parser.add_argument("--prompt", type=int, default=512, help="tokens to prefill")
    parser.add_argument("--steps", type=int, default=16, help="tokens or frames to decode")
    parser.add_argument("--script", type=int, default=128, help="tokens that a speech model's encoder reads")
    parser.add_argument("--frames", type=int, default=192, help="for a codec to decode")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(options.threads)
    kind, model = model_type(options.checkpoint), model_load(options.checkpoint, options.dtype)
    if kind in ("dac", "dia"):
        contests = (codec_contests if kind == "dac" else frame_contests)(model, options)
    else:
        contests = text_contests(model, kind, options)
    print(f"| {kind} | moecc | transformers {options.dtype} | Ratio |\n|---|---|---|---|")
    for contest in contests:
        print(contest_run(contest, options), flush=True)


if __name__ == "__main__":
    main()
