"""Changes copies of the fixtures in the working directory, and sees what moecc makes of them."""

import io
import json
import math
import os
import shutil
import struct
import subprocess
import tempfile
import unittest
import zipfile
from pathlib import Path

from tensor_files import tensors_read, tensors_write

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
INDEX = "model.safetensors.index.json"


def moecc(*arguments, **environment):
    command = [os.environ["MOECC"], *map(str, arguments)]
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

    def config_edit(self, **values):
        path = self.folder / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | values))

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


class Configs(Folder):
    def test_saved_by_notepad_with_pythons_numbers(self):
        self.config_edit(best_loss=float("nan"), limits=[float("-inf")])
        path = self.folder / "config.json"
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b", ", b",\r\n"))
        self.assertEqual(self.report(), self.before)

    def test_inside_text_config(self):
        path = self.folder / "config.json"
        outer = {"model_type": "granitemoe", "hidden_size": 7, "text_config": json.loads(path.read_text())}
        path.write_text(json.dumps(outer))
        self.assertEqual(self.report(), self.before)
        for key in "max_position_embeddings", "text_config.max_position_embeddings":
            self.assertEqual(self.report(None, "--set", f"{key}=99")["stacks"][0]["context"], 99)

    def test_a_mistyped_setting_is_pointed_out(self):
        self.assertIn("rope_teta", moecc("inspect", self.folder, "--set", "rope_teta=5").stderr)
        self.assertEqual(moecc("inspect", self.folder, "--set", "rope_theta=5").stderr, "")

    def test_broken(self):
        path = self.folder / "config.json"
        for data, words in (
            (b"", "ends too early"),
            (b"[]", "not a JSON object"),
            ("{}".encode("utf-16"), "UTF-8"),
        ):
            path.write_bytes(data)
            self.refused(words)
        path.write_text("{}")
        self.refused("model_type is missing")
        path.rename(self.folder / "adapter_config.json")
        self.refused("adapter")


class Files(Folder):
    def test_shards_beside_files_that_the_index_does_not_name(self):
        self.shard()
        (self.folder / "consolidated.safetensors").write_text("never read")
        (self.folder / "pytorch_model.bin").write_text("never read")
        self.assertEqual(self.report(), self.before)

    def test_index_alone(self):
        places = self.shard() | {"model.layers.1.mystery": "a.safetensors"}
        Path("alone.json").write_text(json.dumps({"weight_map": places}))
        report = self.report("alone.json")
        self.assertEqual(report["unused"], ["model.layers.1.mystery"])
        self.assertEqual(
            report["stacks"], [{"name": "decoder", "layers": 2, "blocks": ["attention", "experts"]}]
        )
        self.refused("can only be inspected", "alone.json")

    def test_index_that_disagrees_with_the_shards(self):
        places = self.shard()
        for name, words in (
            ("../a.safetensors", "not inside"),
            ("/a.safetensors", "not inside"),
            ("c.safetensors", "c.safetensors: No such"),
            ("a.safetensors", "lists extra"),
            (7, "no file name"),
        ):
            (self.folder / INDEX).write_text(json.dumps({"weight_map": places | {"extra": name}}))
            self.refused(words)

    def test_tensor_in_two_shards(self):
        self.shard()
        shutil.copy(self.folder / "a.safetensors", self.folder / "b.safetensors")
        self.refused("is there twice")

    def test_downloads_gone_wrong(self):
        whole = self.weights.read_bytes()
        pointer = b"version https://git-lfs.github.com/spec/v1\n"
        for data, words in (
            (b"", "cut short"),
            (whole[:99], "cut short"),
            (whole[:-1], "download"),
            (whole + b"\0", "download"),
            (pointer, "git lfs pull"),
            (b"<!DOCTYPE html>", "not a safetensors"),
            (b"\xff" * 8 + b"{}", "limit"),
        ):
            self.weights.write_bytes(data)
            self.refused(words)
        self.weights.unlink()
        self.refused("has no model.safetensors")
        self.weights.symlink_to("gone")
        self.refused("model.safetensors: No such file")
        self.weights.unlink()
        os.mkfifo(self.weights)
        self.refused("not a regular file")

    def test_a_file_in_place_of_its_folder(self):
        self.refused("give the folder", self.weights)
        self.refused("give the folder", self.folder / "config.json")
        Path("model.gguf").touch()
        self.refused("GGUF", "model.gguf")

    def test_hub_cache(self):
        repository = Path("cache/huggingface/hub/models--some--name").resolve()
        (repository / "snapshots/abc").mkdir(parents=True)
        for path in self.folder.rename(repository / "blobs").iterdir():
            (repository / "snapshots/abc" / path.name).symlink_to(f"../../blobs/{path.name}")
        (repository / "snapshots/old").mkdir()
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text("abc")
        unset = dict.fromkeys(["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME"], "")
        for depth, variable in enumerate(["HF_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME"]):
            for name in "some/name", "some/name@abc":
                self.assertEqual(
                    self.report(name, **unset | {variable: str(repository.parents[depth])}), self.before
                )
        self.refused("hf download nobody/nothing", "nobody/nothing")


class Tensors(Folder):
    def test_extras_are_skipped_and_listed(self):
        extras = [
            "model.layers.0.self_attn.rotary_emb.inv_freq",
            "model.layers.2.eh_proj.weight",
            "model.layers.2.enorm.weight",
            "model.visual.a",
            "mtp.fc.weight",
        ]
        self.tensors_edit(dict.fromkeys(extras, zeros(3)))
        self.assertEqual(
            self.report(), self.before | {"skipped": extras, "tensors": self.before["tensors"] + len(extras)}
        )
        self.assertIn("  mtp.fc.weight\n", moecc("inspect", self.folder).stdout)

    def test_a_missing_one_is_named_as_the_checkpoint_spells_it(self):
        self.tensors_edit({"model.layers.0.block_sparse_moe.output_linear.weight": None})
        self.refused("model.layers.0.block_sparse_moe.output_linear.weight is missing")

    def test_a_strangers_name_stays_text(self):
        name = 'a"];\x1b[2J\n'
        self.tensors_edit({name: zeros(1)})
        self.config_edit(architectures=[name])
        self.refused('a"];\\x1b[2J')
        self.assertEqual(self.report()["unused"], [name])
        for flags in (), ("--dot",):
            done = moecc("inspect", self.folder, *flags)
            self.assertIn("experts", done.stdout)
            self.assertNotIn("\x1b", done.stdout + done.stderr)

    def test_tied_head(self):
        self.use("llama-biased")
        table = tensors_read(self.weights)["model.embed_tokens.weight"]
        self.tensors_edit({"lm_head.weight": table})
        self.assertEqual(self.report()["skipped"], ["lm_head.weight"])
        self.tensors_edit({"lm_head.weight": zeros(*table[1])})
        self.assertEqual(self.report()["parameters"], self.before["parameters"] + len(table[2]) // 4)
        self.tensors_edit({"lm_head.weight": table, "model.embed_tokens.weight": None})
        self.assertEqual(self.report(), self.before)

    def test_other_packings(self):
        self.tensors_edit({"model.norm.weight": ("I32", [24], bytes(96))})
        self.refused("model.norm.weight is I32")
        self.tensors_edit({"model.layers.0.self_attn.q_proj.qweight": zeros(1)})
        self.refused("GPTQ or AWQ")
        self.config_edit(quantization_config={"quant_method": "bitsandbytes"})
        self.refused("bitsandbytes")

    def test_scales_must_fit(self):
        self.use("deepseek-fp8")
        self.tensors_edit({"model.layers.0.mlp.up_proj.weight_scale_inv": None})
        self.refused("up_proj.weight_scale_inv, are missing")
        self.config_edit(quantization_config={"quant_method": "fp8"})
        self.refused("blocks of 128 x 128")
        self.use("gpt-oss-mxfp4")
        self.tensors_edit({"model.layers.0.mlp.experts.down_proj_scales": None})
        self.refused("down_proj_scales is missing")

    def test_200000_of_them(self):
        self.use("olmoe-clipped")
        experts = 32768
        changes = {f"mtp.{number}": zeros(1) for number in range(4000)}
        for layer in "model.layers.0.mlp", "model.layers.1.mlp":
            changes[f"{layer}.gate.weight"] = zeros(experts, 24)
            for expert in range(experts):
                for name, shape in ("gate", (1, 24)), ("up", (1, 24)), ("down", (24, 1)):
                    changes[f"{layer}.experts.{expert}.{name}_proj.weight"] = zeros(*shape)
        self.tensors_edit(changes)
        self.config_edit(num_experts=experts, intermediate_size=1)
        self.assertGreater(self.report()["tensors"], 200000)

    def test_too_many_are_refused_before_parsing(self):
        header = b"{" + b'"":{},' * 1100000 + b"not JSON"
        self.weights.write_bytes(struct.pack("<Q", len(header)) + header)
        self.refused("more tensors than the limit")


class Archives(Folder):
    fixture = "switch"

    def setUp(self):
        super().setUp()
        self.weights = self.folder / "pytorch_model.bin"
        with zipfile.ZipFile(self.weights) as archive:
            self.members = {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}

    def rewrite(self, changes, compression=zipfile.ZIP_STORED, start=0):
        with io.FileIO(self.weights, "w") as file:
            file.seek(start)
            with zipfile.ZipFile(file, "w", compression) as archive:
                for name, data in (self.members | changes).items():
                    if data is not None:
                        archive.writestr(f"other/{name}", data)

    def test_members_beyond_4_gib(self):
        self.rewrite({}, start=5 << 30)  # The gap is a hole, which takes no disk.
        self.assertEqual(self.report(), self.before)

    def test_broken(self):
        cases = [
            ({"data/0": None}, "missing"),
            ({"data/0": b"1234"}, "too short"),
            ({"data.pkl": None}, "no data.pkl"),
            ({"byteorder": b"big"}, "byteorder"),
            ({"data.pkl": b"\x80\x02cargparse\nNamespace\n)R."}, "names argparse.Namespace"),
        ]
        for changes, words in cases:
            self.rewrite(changes)
            self.refused(words)
        self.rewrite({}, zipfile.ZIP_DEFLATED)
        self.refused("compressed")
        self.weights.write_bytes(self.weights.read_bytes()[:-30])
        self.refused("not a whole zip archive")
        self.weights.write_bytes(self.members["data.pkl"])
        self.refused("bare pickle")


unittest.main()
