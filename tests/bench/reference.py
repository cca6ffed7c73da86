"""Loads a checkpoint in transformers, to compute what moecc computes."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers

# GPTSAN needs transformers 4.57, where only whole forward passes work.
PREFIX_MODEL = "gptsan-japanese"


def model_type(folder: Path) -> str:
    return str(json.loads((folder / "config.json").read_text())["model_type"])


def model_load(folder: Path, dtype: str = "float32") -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    kind = model_type(folder)
    loader = {
        "dac": "DacModel",
        "dia": "DiaForConditionalGeneration",
        PREFIX_MODEL: "GPTSanJapaneseForConditionalGeneration",
    }.get(kind, "AutoModelForCausalLM")
    dropless = {"expert_capacity": 1 << 20} if kind == PREFIX_MODEL else {}
    return (
        getattr(transformers, loader).from_pretrained(folder, dtype=getattr(torch, dtype), **dropless).eval()
    )
