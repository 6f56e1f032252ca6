"""Times a whole script, from the start of Python to its end: python -m benchmarks.scripts

Each script imports its library, builds a 16-64-64-1 network, fits it with Adam to 1,000 rows in
shuffled batches of 32, and predicts them. A time is the least of the rounds, in which the scripts
take turns. The estimator has the same layers and batch, but no argument for the epochs: it scales
the data, trains 400 epochs on 70% of the rows, and then trains again on all of them.
"""

import argparse
import compileall
import os
import subprocess
import sys
import time
from importlib.util import find_spec

TARGET = 2
DATA = """
import numpy as np
x = np.random.default_rng(0).normal(size=(1000, 16)).astype("float32")
y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2]
"""
ERROR = "print(np.sqrt(np.mean((np.ravel(predicted) - y) ** 2)))"
LAYERS = """
import tanul
layers = [tanul.Dense(64, "relu"), tanul.Dense(64, "relu"), tanul.Dense(1)]
"""
OURS = {
    "tanul.Network": LAYERS
    + """
net = tanul.Network(layers, input_shape=(16,))
net.fit(x, y, "mse", tanul.Adam(1e-3), epochs, 32)
predicted = net.predict(x)
""",
    "tanul.NetRegressor": LAYERS
    + "predicted = tanul.NetRegressor(layers, random_state=0).fit(x, y).predict(x)",
}
PEERS = {
    "sklearn": """
from sklearn.neural_network import MLPRegressor
net = MLPRegressor(
    hidden_layer_sizes=(64, 64), alpha=0, batch_size=32, max_iter=epochs, n_iter_no_change=epochs,
    random_state=0,
)
predicted = net.fit(x, y).predict(x)
""",
    "torch": """
import torch
from torch import nn
torch.manual_seed(0)
torch.set_num_threads(1)  # faster than several, at this size
net = nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1))
optimizer = torch.optim.Adam(net.parameters(), 1e-3, fused=True)
inputs, targets = torch.from_numpy(x), torch.from_numpy(y)[:, None]
for _ in range(epochs):
    order = torch.randperm(len(x))
    for batch, wanted in zip(inputs[order].split(32), targets[order].split(32)):
        optimizer.zero_grad()
        nn.functional.mse_loss(net(batch), wanted).backward()
        optimizer.step()
predicted = net(inputs).detach().numpy()
""",
    "keras": """
import keras
keras.utils.set_random_seed(0)
hidden = [keras.layers.Dense(64, "relu") for _ in range(2)]
net = keras.Sequential([keras.Input((16,)), *hidden, keras.layers.Dense(1)])
net.compile(keras.optimizers.Adam(1e-3), "mse", jit_compile=True, steps_per_execution=32)
net.fit(x, y, batch_size=32, epochs=epochs, verbose=0)
predicted = np.asarray(net(x))
""",
}


def run(script: str, epochs: int) -> tuple[float, float]:
    """The seconds, and the error on the training rows, which shows that it learned."""
    code = "\n".join([f"epochs = {epochs}", DATA, script, ERROR])
    settings = {"KERAS_BACKEND": "jax", **os.environ}
    started = time.perf_counter()
    said = subprocess.check_output([sys.executable, "-W", "ignore", "-c", code], env=settings)
    return time.perf_counter() - started, float(said)


def table(scripts: dict[str, str], epochs: int, rounds: int) -> None:
    runs = [{name: run(code, epochs) for name, code in scripts.items()} for _ in range(rounds)]
    best = {name: min(one[name] for one in runs) for name in scripts}
    for name, (seconds, error) in best.items():
        ratios = [seconds / best[ours][0] for ours in OURS if name in PEERS]
        cells = [f"{r:.1f}×" + " (missed)" * (r < TARGET) for r in ratios] or [""] * len(OURS)
        print(
            f"| {epochs} | {name} | {seconds:.2f} | {error:.3f} | {' | '.join(cells)} |", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, nargs="+", default=[20, 200])
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    if missing := [name for name in PEERS if not find_spec(name)]:
        print(f"Not installed: {', '.join(missing)}.\n")
    # Installing does this for a library, but not for a checkout.
    compileall.compile_dir(find_spec("tanul").submodule_search_locations[0], quiet=2)
    scripts = OURS | {name: code for name, code in PEERS.items() if name not in missing}
    print("| epochs | script | seconds | RMSE | Network is faster by | NetRegressor is faster by |")
    print("|---" * 6 + "|")
    for epochs in options.epochs:
        table(scripts, epochs, options.rounds)


if __name__ == "__main__":
    main()
