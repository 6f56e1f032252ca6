"""Networks that have learned from ImageNet, built from our own layers with timm's weights.

Batch normalisation is folded into the convolution before it, and the last layer is left off.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.io.hub import Published
from tanul.layers import (
    Activation,
    Conv,
    Dense,
    GlobalAveragePool,
    Layer,
    MaxPool,
    Residual,
    Scope,
)
from tanul.layers.merging import Add
from tanul.program.values import Value
from tanul.typing import Arrays

SIDE = 224
MEAN, DEVIATION = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]  # of ImageNet's pixels


@dataclass
class SqueezeExcite(Layer):
    """Each channel is let through by a gate that sees the whole picture."""

    units: int

    def forward(self, x: Value, scope: Scope) -> Value:
        gates = x
        for layer in (
            GlobalAveragePool(),
            Dense(self.units, "relu"),
            Dense(x.shape[-1], "hard_sigmoid"),
        ):
            gates = scope.apply(layer, gates)
        return x * gates


@dataclass
class Block(Layer):
    """Some layers, to whose output a `shortcut` may be added."""

    layers: Sequence[Layer] = field(repr=False)
    shortcut: Layer | None = field(default=None, repr=False)

    def forward(self, x: Value, scope: Scope) -> Value:
        y = x
        for layer in self.layers:
            y = scope.apply(layer, y)
        return Add().forward([y, scope.apply(self.shortcut, x)], scope) if self.shortcut else y


class Builder:
    """Makes layers from PyTorch's arrays, and lists their weights in the order of making."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays, self.weights = arrays, list[NDArray[Any]]()

    def conv(self, name: str, norm: str, activation: str | None = None, stride: int = 1) -> Conv:
        kernel = self.arrays[f"{name}.weight"]
        gain, shift, mean, variance = (
            self.arrays[f"{norm}.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        factor = gain / np.sqrt(variance + 1e-5)
        self.weights += [kernel.transpose(2, 3, 1, 0) * factor, shift - mean * factor]
        filters, channels, size, _ = kernel.shape
        groups = filters if channels == 1 else 1
        return Conv(filters, size, activation, stride, padding=size // 2, groups=groups)

    def dense(self, name: str) -> int:
        """Takes the weights of a 1 × 1 convolution, and gives its number of units."""
        self.weights += [self.arrays[f"{name}.weight"][:, :, 0, 0].T, self.arrays[f"{name}.bias"]]
        return len(self.weights[-1])


def _mobilenet(make: Builder) -> list[Layer]:
    """MobileNetV3-Large (Howard and others, 2019)."""
    layers: list[Layer] = [make.conv("conv_stem", "bn1", "hard_swish", 2)]
    at = "blocks.0.0."
    layers.append(
        Residual(
            [make.conv(at + "conv_dw", at + "bn1", "relu"), make.conv(at + "conv_pw", at + "bn2")]
        )
    )
    for stage, (count, stride) in enumerate([(2, 2), (3, 2), (4, 2), (2, 1), (3, 2)], 1):
        for k in range(count):
            at, activation = f"blocks.{stage}.{k}.", "relu" if stage < 3 else "hard_swish"
            block: list[Layer] = [make.conv(at + "conv_pw", at + "bn1", activation)]
            block.append(make.conv(at + "conv_dw", at + "bn2", activation, 1 if k else stride))
            if f"{at}se.conv_reduce.bias" in make.arrays:
                block.append(SqueezeExcite(make.dense(at + "se.conv_reduce")))
                make.dense(at + "se.conv_expand")
            block.append(make.conv(at + "conv_pwl", at + "bn3"))
            layers.append(Residual(block) if k else Block(block))
    layers += [make.conv("blocks.6.0.conv", "blocks.6.0.bn1", "hard_swish"), GlobalAveragePool()]
    return [*layers, Dense(make.dense("conv_head"), "hard_swish")]


def _resnet(make: Builder) -> list[Layer]:
    """ResNet-18 (He and others, 2016)."""
    layers: list[Layer] = [make.conv("conv1", "bn1", "relu", 2), MaxPool(3, 2, padding=1)]
    for at in (f"layer{stage}.{k}." for stage in range(1, 5) for k in range(2)):
        shrinks = f"{at}downsample.0.weight" in make.arrays
        block = [
            make.conv(at + "conv1", at + "bn1", "relu", 1 + shrinks),
            make.conv(at + "conv2", at + "bn2"),
        ]
        if shrinks:
            layers.append(
                Block(block, make.conv(at + "downsample.0", at + "downsample.1", None, 2))
            )
        layers += [*[Residual(block)] * (not shrinks), Activation("relu")]
    return [*layers, GlobalAveragePool()]


@dataclass(frozen=True)
class Backbone:
    source: Published
    licence: str
    build: Callable[[Builder], list[Layer]]
    tuned: int  # so many of the last layers learn too, at "thorough"
    size: int  # about so many weights


BACKBONES = {
    "mobilenetv3": Backbone(
        Published(
            "timm/mobilenetv3_large_100.ra_in1k",
            "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
        ),
        "Apache 2.0", _mobilenet, 5, 4_200_000,
    ),
    "resnet18": Backbone(
        Published(
            "timm/resnet18.a1_in1k",
            "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        ),
        "Apache 2.0", _resnet, 3, 11_200_000,
    ),
}  # fmt: skip


@dataclass(frozen=True)
class Pretrained:
    backbone: Backbone
    layers: list[Layer]
    weights: list[NDArray[Any]]

    @classmethod
    def of(cls, backbone: Backbone, arrays: Arrays) -> Pretrained:
        make = Builder(arrays)
        return cls(backbone, backbone.build(make), make.weights)
