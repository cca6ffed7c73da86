"""A copy of a fixture in the working directory, for tests that change it and see what moecc makes of it."""

import json
import math
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from tensor_files import tensors_read, tensors_write

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
INDEX = "model.safetensors.index.json"
MEMORY_CAP = 1 << 30  # So a refusal that comes only after much work shows as "out of memory".


def moecc(*arguments, **environment):
    command = ["prlimit", f"--as={MEMORY_CAP}", os.environ["MOECC"], *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)


def zeros(*shape):
    return "F32", shape, bytes(4 * math.prod(shape))


class Folder(unittest.TestCase):
    fixture = "granitemoe"

    def setUp(self):
        self.use(self.fixture)

    def use(self, fixture):
        self.folder = Path(
            shutil.copytree(FIXTURES / fixture / "model", Path(tempfile.mkdtemp(dir=".")) / "model")
        )
        self.weights = self.folder / "model.safetensors"
        self.before = self.report()

    def report(self, model=None, *flags, **environment):
        done = moecc("inspect", model or self.folder, "--json", *flags, **environment)
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout) | {"memory_available": None}

    def refused(self, words, model=None):
        done = moecc(model or self.folder, "-o", "model.c")
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertIn(words, done.stderr)
        self.assertEqual(done.stderr.count("\n"), 1)

    def source(self, *flags):
        """The generated C, without the part that records the input files."""
        done = moecc(self.folder, *flags, "-o", "model.c")
        self.assertEqual(done.returncode, 0, done.stderr)
        code, rest = Path("model.c").read_text().split("Weight files and provenance")
        return code + rest[rest.index("MoeGeneration") :]

    def config_edit(self, drop=(), **values):
        path = self.folder / "config.json"
        kept = {key: value for key, value in json.loads(path.read_text()).items() if key not in drop}
        path.write_text(json.dumps(kept | values))

    def tensors_edit(self, changes):
        tensors = tensors_read(self.weights) | changes
        tensors_write(self.weights, {name: tensor for name, tensor in tensors.items() if tensor})

    def shard(self, names=("a.safetensors", "b.safetensors")):
        tensors = tensors_read(self.weights)
        self.weights.unlink()
        places = {tensor: names[number % len(names)] for number, tensor in enumerate(tensors)}
        for name in names:
            tensors_write(
                self.folder / name, {key: value for key, value in tensors.items() if places[key] == name}
            )
        (self.folder / INDEX).write_text(json.dumps({"weight_map": places}))
        return places
