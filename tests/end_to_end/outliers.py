"""Stretches an f16 fixture without changing its answers, and runs it with a tokenizer of three letters."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from tensor_files import tensors_read, tensors_write

FIXTURE = Path(__file__).resolve().parents[1] / "fixtures/granite-f16"
LETTERS = "abc"
MOECC, CLANG_FLAGS = sys.argv[1], sys.argv[2].split()

shutil.copytree(FIXTURE / "model", "model")
weights = Path("model/model.safetensors")
tensors = tensors_read(weights)
for name, (dtype, shape, data) in tensors.items():
    power = 16 * (("up_proj" in name) - ("down_proj" in name))  # So an activation of 1 becomes 65,536.
    tensors[name] = dtype, shape, np.ldexp(np.frombuffer(data, "<f2"), power).tobytes()
tensors_write(weights, tensors)
model = {"vocab": {letter: i for i, letter in enumerate(LETTERS)}, "merges": []}
Path("model/tokenizer.json").write_text(json.dumps({"model": model, "decoder": {"type": "Fuse"}}))

wanted = np.load(FIXTURE / "logits.npy")
for flags in [], ["--quant", "q8"]:
    subprocess.run([MOECC, "model", *flags, "-o", "program.c"], check=True)
    subprocess.run(["clang", "-O1", "-march=native", "program.c", *CLANG_FLAGS, "-o", "program"], check=True)
    subprocess.run(["./program", "logits", "--input", FIXTURE / "input.json", "-o", "logits.npy"], check=True)
    errors = np.linalg.norm(np.load("logits.npy") - wanted, axis=1) / np.linalg.norm(wanted, axis=1)
    assert np.median(errors) < 0.03, (flags, errors)

command = ["./program", "generate", "ab", "-n", "200", "--temperature", "50", "--seed", "1", "--json"]
answer = json.loads(subprocess.check_output(command))
text = "".join(LETTERS[token] for token in answer["tokens"] if token < len(LETTERS))
assert 0 < len(text) < len(answer["tokens"]) == 200, answer
assert answer["text"] == text, answer
