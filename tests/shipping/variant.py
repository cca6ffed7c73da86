"""Copies a one-file bf16 checkpoint, widened to f32 or with a hole in front of its weights."""

import argparse
import json
import shutil
import struct
from pathlib import Path

SKIPPED_NAME = "model.layers.0.self_attn.rotary_emb.inv_freq"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("copy", type=Path)
    parser.add_argument("--widen", action="store_true")
    parser.add_argument("--padding", type=int, default=0, help="bytes, held by a tensor that moecc skips")
    options = parser.parse_args()

    shutil.copytree(options.source, options.copy)
    path = options.copy / "model.safetensors"
    data = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", data)[0]
    header, body = json.loads(data[8:start]), bytearray(data[start:])
    header.pop("__metadata__", None)
    if options.widen:
        narrow, body = body, bytearray(2 * len(body))
        body[2::4], body[3::4] = narrow[0::2], narrow[1::2]
    for entry in header.values():
        entry["dtype"] = "F32" if options.widen else "BF16"
        entry["data_offsets"] = [
            options.padding + at * (2 if options.widen else 1) for at in entry["data_offsets"]
        ]
    if options.padding:
        header[SKIPPED_NAME] = {
            "dtype": "F32",
            "shape": [options.padding // 4],
            "data_offsets": [0, options.padding],
        }

    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as out:
        out.write(struct.pack("<Q", len(text)) + text)
        out.seek(options.padding, 1)
        out.write(body)


if __name__ == "__main__":
    main()
