"""A training step of a transformer, a MobileNet block and a U-Net, each at three sizes.

The peers are Keras on JAX, jitted, and PyTorch in its better memory layout.
"""

import sys
from pathlib import Path
from time import perf_counter

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import numpy as np
import torch
from torch import nn

import keras_graphs
import tanul
from benchmarks.keras_twins import keras, keras_model
from tanul.layers.graphs import Graph

BATCH, STEPS = 32, 8
SIZES = {
    keras_graphs.transformer: [(16, 32), (32, 64), (64, 128)],
    keras_graphs.mobile: [(8, 8), (16, 16), (28, 32)],
    keras_graphs.u_net: [(16, 4), (32, 8), (48, 16)],
}


def in_torch(layer, shape):
    """For pictures, the channels come first."""
    match type(layer).__name__:
        case "Conv":
            options = {"padding": layer.padding, "groups": layer.groups, "bias": layer.bias}
            conv = nn.Conv2d(shape[-1], layer.filters, layer.size, **options)
            return nn.Sequential(conv, nn.ReLU(inplace=True)) if layer.activation else conv
        case "ConvTranspose":
            return nn.ConvTranspose2d(shape[-1], layer.filters, layer.size, layer.stride)
        case "TransformerBlock":
            block = nn.TransformerEncoderLayer(
                shape[-1], layer.heads, layer.hidden, 0, batch_first=True
            )
            mask = nn.Transformer.generate_square_subsequent_mask(shape[0])
            return Formula(lambda x: block(x, mask, is_causal=True), block)
        case "PositionEmbedding":
            table = nn.Embedding(*shape)
            return Formula(lambda x: x + table.weight, table)
        case "Embedding":
            table = nn.Embedding(layer.items, layer.units)
            return Formula(lambda x: table(x.long()), table)
        case "Dense":
            return nn.Linear(shape[-1], layer.units)
    return {
        "BatchNorm": nn.BatchNorm2d(shape[-1]),
        "Activation": nn.Hardswish(),
        "MaxPool": nn.MaxPool2d(2),
        "UpSampling": nn.Upsample(scale_factor=2),
        "GlobalAveragePool": Formula(lambda x: x.mean((2, 3))),
        "Add": Formula(torch.add),
        "Concatenate": Formula(lambda *parts: torch.cat(parts, 1)),
    }[type(layer).__name__]


class Formula(nn.Module):
    def __init__(self, function, part=None):
        super().__init__()
        self.forward, self.part = function, part


def torch_epoch(graph, x, y, layout):
    nodes = graph.nodes
    layers = nn.ModuleList(in_torch(node.layer, node.sources[0].shape) for node in nodes)
    optimizer = torch.optim.Adam(layers.to(memory_format=layout).parameters(), fused=True)
    x, y = map(torch.from_numpy, (x, y))
    x, y = (
        a.permute(0, 3, 1, 2).contiguous(memory_format=layout) if a.ndim == 4 else a for a in (x, y)
    )

    def epoch():
        for batch, truth in zip(x.split(BATCH), y.split(BATCH), strict=True):
            values = {graph.inputs[0]: batch}
            for node, layer in zip(nodes, layers, strict=True):
                values[node] = layer(*(values[source] for source in node.sources))
            optimizer.zero_grad()
            nn.functional.mse_loss(values[nodes[-1]], truth).backward()
            optimizer.step()

    return epoch


def step_time(epoch, epochs=1) -> float:
    """The best of some calls after the first, in µs."""
    times = []
    while len(times) < 3 or (sum(times[1:]) < 0.7 and len(times) < 30):
        started = perf_counter()
        epoch()
        times.append(perf_counter() - started)
    return 1e6 * min(times[1:]) / STEPS / epochs


def measure(inputs, outputs, peers: bool) -> dict[str, float]:
    random, net = np.random.default_rng(0), tanul.Network(inputs=inputs, outputs=outputs)
    x = random.integers(0, 9, (BATCH * STEPS, *net.input_shape)).astype("f4")
    y = random.normal(size=(len(x), *net.output_shape)).astype("f4")
    times = {"tanul": step_time(lambda: net.fit(x, y, epochs=4, batch_size=BATCH), 4)}
    if peers:
        layouts = torch.contiguous_format, torch.channels_last
        times["PyTorch"] = min(
            step_time(torch_epoch(Graph(inputs, outputs), x, y, k)) for k in layouts
        )
        # XLA runs convolutions within a loop hundreds of times slower.
        model, at_once = keras_model(inputs, outputs), STEPS if x.ndim == 2 else 1
        model.compile(keras.optimizers.Adam(), "mse", jit_compile=True, steps_per_execution=at_once)
        times["Keras"] = step_time(lambda: model.fit([x], y, BATCH, verbose=0, shuffle=False))
    for layer in net.layers[:-1]:
        layer.trainable = False
    times["frozen"] = step_time(lambda: net.fit(x, y, epochs=4, batch_size=BATCH), 4)
    return times | {"forward": step_time(lambda: net.predict(x))}


def main() -> None:
    ratios, peers = [], "--alone" not in sys.argv
    for build, sizes in SIZES.items():
        for size in sizes:
            times = measure(*build(*size), peers)
            ratios.append(min(times.get("PyTorch", 0), times.get("Keras", 0)) / times["tanul"])
            told = "  ".join(f"{name} {time:,.0f}" for name, time in times.items())
            print(f"{build.__name__} {size}: {told} µs; {ratios[-1]:.2f}×", flush=True)
    if peers:
        print(f"geometric mean: {np.exp(np.log(ratios).mean()):.2f}×")


if __name__ == "__main__":
    main()
