"""A DAC decoder with random weights, in plain double precision."""

import json
import math

import numpy as np
from tensor_files import tensors_write


class Codec:
    """A weight is made when it is first used, so decode something before saving."""

    def __init__(self, codes, widths, strides):
        self.codes, self.widths, self.strides = codes, widths, strides
        self.weights, self.random = {}, np.random.default_rng(0)

    def weight(self, name, shape, spread, mean=0):
        if name not in self.weights:
            self.weights[name] = self.random.normal(mean, spread, shape).astype(np.float32)
        return self.weights[name].astype(np.float64)

    def snake(self, name, x):
        alpha = self.weight(f"{name}.alpha", (1, len(x), 1), 0.2, mean=1)[0]
        return x + np.sin(alpha * x) ** 2 / (alpha + 1e-9)

    def convolve(self, name, x, outputs, taps, dilation=1):
        weight = self.weight(f"{name}.weight", (outputs, len(x), taps), 0.5 / math.sqrt(len(x) * taps))
        padded = np.pad(x, ((0, 0), (taps // 2 * dilation,) * 2))
        products = (weight[..., tap] @ padded[:, tap * dilation :][:, : x.shape[1]] for tap in range(taps))
        return sum(products) + self.weight(f"{name}.bias", outputs, 0.05)[:, None]

    def upsample(self, name, x, outputs, stride):
        weight = self.weight(f"{name}.weight", (len(x), outputs, 2 * stride), 0.6 / math.sqrt(len(x)))
        whole, padding = np.zeros((outputs, (x.shape[1] + 1) * stride)), math.ceil(stride / 2)
        for tap in range(2 * stride):
            whole[:, tap::stride][:, : x.shape[1]] += weight[..., tap].T @ x
        return whole[:, padding:-padding] + self.weight(f"{name}.bias", outputs, 0.05)[:, None]

    def decode(self, frames):
        x = 0
        for channel, codes in enumerate(np.transpose(frames)):
            name = f"quantizer.quantizers.{channel}"
            entries = self.weight(f"{name}.codebook.weight", (self.codes, 5), 1)[codes].T
            x = x + self.convolve(f"{name}.out_proj", entries, self.widths[0], 1)
        x = self.convolve("decoder.conv1", x, self.widths[1], 7)
        for number, (width, stride) in enumerate(zip(self.widths[2:], self.strides, strict=True)):
            block = f"decoder.block.{number}"
            x = self.upsample(f"{block}.conv_t1", self.snake(f"{block}.snake1", x), width, stride)
            for index, dilation in enumerate((1, 3, 9), start=1):
                unit = f"{block}.res_unit{index}"
                y = self.convolve(f"{unit}.conv1", self.snake(f"{unit}.snake1", x), width, 7, dilation)
                x = x + self.convolve(f"{unit}.conv2", self.snake(f"{unit}.snake2", y), width, 1)
        return np.tanh(self.convolve("decoder.conv2", self.snake("decoder.snake1", x), 1, 7))[0]

    def save(self, folder, sample_rate):
        folder.mkdir(parents=True)
        config = {
            "model_type": "dac",
            "downsampling_ratios": self.strides[::-1],
            "sampling_rate": sample_rate,
        }
        (folder / "config.json").write_text(json.dumps(config))
        tensors = {name: ("F32", weight.shape, weight.tobytes()) for name, weight in self.weights.items()}
        tensors_write(folder / "model.safetensors", tensors)
