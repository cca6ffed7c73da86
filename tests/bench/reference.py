"""Loads a checkpoint in transformers, to compute what moecc computes."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers

Model = Any  # Each family has its own attributes.
Tensors = dict[str, torch.Tensor]

# GPTSAN needs transformers 4.57, where only whole forward passes work.
PREFIX_MODEL = "gptsan-japanese"


def model_type(folder: Path) -> str:
    return str(json.loads((folder / "config.json").read_text())["model_type"])


def early_names_undo(early: Tensors) -> Tensors:
    """transformers cannot read the names and attention layout of GPTSAN's first upload."""
    later = {
        "final_logits_bias": early.pop("token_bias")[None],
        "lm_head.weight": early["embed_tokens.weight"],
    }
    for name, weight in early.items():
        renamed = "model." + name.replace("SelfAttention", "self_attn").replace("FeedForward", "feed_forward")
        stem, leaf = renamed.replace("logits", "last_project").rsplit(".", 1)
        if leaf == "qkv":
            for part, matrix in zip("qkv", weight.flatten(2).unbind(1), strict=True):
                later[f"{stem}.{part}_proj.weight"] = matrix.T.contiguous()
        elif leaf == "o":
            later[f"{stem}.out_proj.weight"] = weight.flatten(0, 1).T.contiguous()
        else:
            later[f"{stem}.{leaf}"] = weight
    return later


def prefix_model_load(folder: Path) -> Model:
    tensors: Tensors = {}
    for shard in folder.glob("pytorch_model*.bin"):
        tensors |= torch.load(shard, mmap=True, weights_only=True)
    config = transformers.AutoConfig.from_pretrained(folder, expert_capacity=1 << 20)  # No token is dropped.
    with torch.device("meta"):
        model = transformers.GPTSanJapaneseForConditionalGeneration(config)
    model.load_state_dict(early_names_undo(tensors) if "token_bias" in tensors else tensors, assign=True)
    return model


def model_load(folder: Path, dtype: str = "float32") -> Model:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    kind = model_type(folder)
    if kind == PREFIX_MODEL:
        return prefix_model_load(folder).to(getattr(torch, dtype)).eval()
    loader = {"dac": "DacModel", "dia": "DiaForConditionalGeneration"}.get(kind, "AutoModelForCausalLM")
    model, report = getattr(transformers, loader).from_pretrained(
        folder, dtype=getattr(torch, dtype), output_loading_info=True
    )
    if report["missing_keys"]:
        raise SystemExit(f"{folder}: transformers finds no {min(report['missing_keys'])}")
    return model.eval()
