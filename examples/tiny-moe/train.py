"""Train the example model and its tokenizer on the King James Bible. See README.md."""

import argparse
import itertools
import time
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import GenerationConfig, GraniteMoeConfig, GraniteMoeForCausalLM

SPECIAL_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
END_OF_TEXT = 0
VOCABULARY = 2048
CONTEXT = 512
BATCH = 4
WARM_UP_STEPS = 50
HELD_OUT_EVERY = 50  # Chapters.


def read_chapters(path: Path) -> list[str]:
    """Turn lines such as `Ge1:1 In the beginning...` into chapters with one verse a line."""
    verses = (line.split(" ", 1) for line in path.read_text(encoding="utf-8").splitlines())
    chapters = itertools.groupby(verses, key=lambda verse: verse[0].split(":")[0])
    return ["\n".join(text for _, text in chapter) for _, chapter in chapters]


def train_tokenizer(chapters: list[str]) -> Tokenizer:
    """Learn a byte-level BPE vocabulary, so that any text can be a prompt."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=SPECIAL_TOKENS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(chapters, trainer)
    return tokenizer


def encode(tokenizer: Tokenizer, chapters: list[str]) -> torch.Tensor:
    """Join the chapters' ids, with an end token after each."""
    return torch.tensor([i for text in tokenizer.encode_batch(chapters) for i in (*text.ids, END_OF_TEXT)])


def make_model() -> GraniteMoeForCausalLM:
    """Build 4 layers of 8 experts, 2 of them active: 1.25 million parameters."""
    config = GraniteMoeConfig(
        vocab_size=VOCABULARY,
        hidden_size=128,
        intermediate_size=64,
        num_hidden_layers=4,
        num_attention_heads=2,
        num_key_value_heads=1,
        attention_multiplier=0.125,
        num_local_experts=8,
        num_experts_per_tok=2,
        router_aux_loss_coef=0.01,
        max_position_embeddings=CONTEXT,
        tie_word_embeddings=True,
        bos_token_id=END_OF_TEXT,
        eos_token_id=END_OF_TEXT,
    )
    return GraniteMoeForCausalLM(config)


def make_optimizers(model: GraniteMoeForCausalLM) -> list[torch.optim.Optimizer]:
    """Use Muon for attention's matrices and AdamW for the rest."""
    named = list(model.named_parameters())
    attention = [weight for name, weight in named if "self_attn" in name]
    others = [weight for name, weight in named if "self_attn" not in name]
    return [
        torch.optim.Muon(attention, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.1, fused=True),
    ]


def learning_rate(step: int, steps: int) -> float:
    """Warm up, hold, and fall to zero over the second half."""
    return 3e-3 * min((step + 1) / WARM_UP_STEPS, 1, 2 * (1 - step / steps))


def train_step(
    model: GraniteMoeForCausalLM, optimizers: list[torch.optim.Optimizer], ids: torch.Tensor, rate: float
) -> None:
    """Learn from one batch of random windows."""
    windows = ids.unfold(0, CONTEXT, 1)
    batch = windows[torch.randint(len(windows), (BATCH,))]
    with torch.autocast("cpu", torch.bfloat16):
        loss = model(batch, labels=batch, output_router_logits=True, use_cache=False).loss
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    for optimizer in optimizers:
        optimizer.param_groups[0]["lr"] = rate
        optimizer.step()
        optimizer.zero_grad()


def save_model(model: GraniteMoeForCausalLM, tokenizer: Tokenizer, folder: Path) -> None:
    """Write a checkpoint folder in bf16."""
    model.generation_config = GenerationConfig(
        do_sample=True, temperature=0.7, top_k=40, top_p=0.95, eos_token_id=END_OF_TEXT
    )
    model.bfloat16().save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)


def parse_arguments() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="the output of `bible -f gen1:1-rev22:21`")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent)
    parser.add_argument("--steps", type=int, default=3200)
    parser.add_argument("--state", type=Path, help="a file to pause into and to resume from")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="pause after this long")
    return parser.parse_args()


def main() -> None:
    """Train, save, and print the loss on chapters that were held out."""
    arguments = parse_arguments()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    chapters = read_chapters(arguments.text)
    tokenizer = train_tokenizer(chapters)
    held_out = encode(tokenizer, chapters[::-HELD_OUT_EVERY]).unfold(0, CONTEXT, CONTEXT)
    del chapters[::-HELD_OUT_EVERY]
    ids = encode(tokenizer, chapters)
    model = make_model()
    optimizers = make_optimizers(model)
    parts = [model, *optimizers]

    step = 0
    if arguments.state and arguments.state.exists():
        step, random_state, states = torch.load(arguments.state)
        torch.set_rng_state(random_state)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    pause = time.monotonic() + arguments.seconds
    while step < arguments.steps and time.monotonic() < pause:
        train_step(model, optimizers, ids, learning_rate(step, arguments.steps))
        step += 1
    if arguments.state:
        torch.save((step, torch.get_rng_state(), [part.state_dict() for part in parts]), arguments.state)

    with torch.no_grad():
        loss = model.eval()(held_out, labels=held_out).loss
    print(f"step {step} of {arguments.steps}: held-out loss {loss:.3f} nats a token")
    save_model(model, tokenizer, arguments.output)


if __name__ == "__main__":
    main()
