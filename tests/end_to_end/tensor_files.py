"""Reads and writes safetensors files as {name: (dtype, shape, bytes)}."""

import json
import os
import struct


def tensors_read(path):
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    entries = json.loads(data[8:start])
    entries.pop("__metadata__", None)
    return {
        name: (entry["dtype"], entry["shape"], data[start:][slice(*entry["data_offsets"])])
        for name, entry in entries.items()
    }


def tensors_write(path, tensors):
    """A number in place of a tensor's bytes leaves a hole of that size. The last tensor cannot be one."""
    header, end = {}, 0
    for name, (dtype, shape, data) in tensors.items():
        size = data if isinstance(data, int) else len(data)
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [end, end := end + size]}
    text = json.dumps(header).encode()
    with path.open("wb") as out:
        out.write(struct.pack("<Q", len(text)) + text)
        for _, _, data in tensors.values():
            if isinstance(data, int):
                out.seek(data, os.SEEK_CUR)
            else:
                out.write(data)
