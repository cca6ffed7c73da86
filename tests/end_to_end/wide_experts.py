"""Copies the example checkpoint with its experts many times as wide, by repeating their weights."""

import json
import shutil
import sys
from pathlib import Path

from tensor_files import tensors_read, tensors_write

WIDE_AXES = {"input_linear": 1, "output_linear": 2}

source, copy, factor = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
shutil.copytree(source, copy)
config = json.loads((copy / "config.json").read_text())
config["intermediate_size"] *= factor
(copy / "config.json").write_text(json.dumps(config))

tensors = tensors_read(copy / "model.safetensors")
for name, (dtype, shape, data) in tensors.items():
    if axis := WIDE_AXES.get(name.split(".")[-2]):
        shape[axis] *= factor
        tensors[name] = dtype, shape, data * factor
tensors_write(copy / "model.safetensors", tensors)
