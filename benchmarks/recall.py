"""Times prediction beside ONNX Runtime and PyTorch, and learning one row beside scikit-learn.

python -m benchmarks.recall [WORKLOAD ...] [--rows 1,10,100] [--threads N]
"""

import argparse
import io
import warnings
from collections.abc import Callable, Iterator
from time import perf_counter, sleep

import numpy as np
import onnxruntime
import torch
from sklearn.neural_network import MLPRegressor

import tanul
from benchmarks.contenders.ours import layers_of
from benchmarks.contenders.torch_network import build
from benchmarks.layers import Conv
from benchmarks.peak import fma_peak
from benchmarks.problem import Problem, make_problem
from benchmarks.workloads import WORKLOADS, Workload, select
from tanul.backends.native.threads import usable_cores

Call = Callable[[], np.ndarray]
BATCHES = (64, 256, 2048, 16384)  # that a peer may cut many rows into, besides taking them whole
MOST_FLOPS = 5e10  # of one call; more rows than that would only take longer


def seconds(call: Callable[[], object], calls_for: float = 0.02, repeats: int = 5) -> float:
    """The best of several runs, each of as many calls as take `calls_for` seconds."""
    call()
    started = perf_counter()
    call()
    number = 1 + int(calls_for / (perf_counter() - started))
    times = []
    for _ in range(repeats):
        started = perf_counter()
        for _ in range(number):
            call()
        times.append((perf_counter() - started) / number)
    return min(times)


def forward_flops(work: Workload) -> int:
    """One row's: a third of what training takes, with the gradient of every layer's input."""
    return 2 * sum(layer.products(shape, False) // 3 for layer, shape in work.walk())


def build_ours(problem: Problem, threads: int | None = None) -> tanul.Network:
    work = problem.workload
    net = tanul.Network(layers_of(work), work.input_shape, threads=threads)
    net.set_weights(problem.flat_weights)
    return net


def in_batches(run: Callable[[object], np.ndarray], x) -> Iterator[Call]:
    if len(x) <= BATCHES[-1]:
        yield lambda: run(x)
    for size in (size for size in BATCHES if len(x) / 500 <= size < len(x)):
        parts = [x[first : first + size] for first in range(0, len(x), size)]
        yield lambda parts=parts: np.concatenate([run(part) for part in parts])


def with_torch(problem: Problem, threads: int) -> Iterator[Call]:
    for channels_last in {False, problem.workload.has(Conv)}:
        model, x = build(problem, channels_last)
        model.eval()
        for count in {1, threads}:
            torch.set_num_threads(count)
            with torch.inference_mode():
                yield from in_batches(lambda part, model=model: model(part).numpy(), x)


def with_onnx_runtime(problem: Problem, threads: int) -> Iterator[Call]:
    model, x = build(problem, channels_last=False)
    file, axes = io.BytesIO(), {"x": {0: "rows"}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.eval(), x[:1], file, input_names=["x"], dynamic_axes=axes, dynamo=False
        )
    for count in {1, threads}:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = count, 3
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        session = onnxruntime.InferenceSession(file.getvalue(), options)
        run, names = session.run, [session.get_outputs()[0].name]
        if len(x) == 1:  # with no wrapper of ours around it
            feed = {"x": x.numpy()}
            yield lambda run=run, names=names, feed=feed: run(names, feed)[0]
        else:
            yield from in_batches(lambda p, run=run, n=names: run(n, {"x": p})[0], x.numpy())


def fastest(calls: Iterator[Call], expected: np.ndarray) -> float:
    """Each setting must give our answer. Those that start far behind are not timed further."""
    best = np.inf
    for call in calls:
        np.testing.assert_allclose(call(), expected, atol=1e-4 * max(1, abs(expected).max()))
        if seconds(call, 0, 1) < 3 * best + 1e-4:
            best = min(best, seconds(call))
    return best


def compare_prediction(work: Workload, rows: int, threads: int, peak: float) -> str:
    x = np.random.default_rng(0).standard_normal((rows, *work.input_shape), np.float32)
    problem = Problem(work, x, x[:0], make_problem(work).weights)
    net = build_ours(problem, threads=None if threads == usable_cores() else threads)
    sleep(0.2)  # the peers' threads spin for a while after their last call
    ours, expected = seconds(lambda: net.predict(x)), net.predict(x)
    peers = [fastest(peer(problem, threads), expected) for peer in (with_onnx_runtime, with_torch)]
    ratio, share = min(peers) / ours, rows * forward_flops(work) / ours / peak
    passes = ratio >= (2 if rows == 1 else 1.5) or share >= 0.75
    times = " | ".join(f"{1e6 * time:,.1f}" for time in (ours, *peers))
    verdict = "pass" if passes else "miss"
    return f"| {work.name} | {rows:,} | {times} | {ratio:.2f}× | {share:.0%} | {verdict} |"


def compare_learning() -> str:
    problem = make_problem(WORKLOADS["table"])
    x, y = problem.x, problem.y.ravel()

    def per_row(learner) -> float:
        def some_rows():
            for k in range(256):
                learner.partial_fit(x[k : k + 1], y[k : k + 1])

        return 1e6 * seconds(some_rows) / 256

    ours, theirs = per_row(build_ours(problem)), per_row(MLPRegressor(hidden_layer_sizes=(64, 64)))
    return (
        f"partial_fit, one row: {ours:.1f} µs, scikit-learn {theirs:.0f} µs, {theirs / ours:.1f}×"
    )


def time_stepping() -> str:
    problem = make_problem(WORKLOADS["lstm"])
    stream, reading = build_ours(problem).stream(), problem.x[0, 0]
    return f"stream.step of lstm: {1e6 * seconds(lambda: stream.step(reading)):.1f} µs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["dense", "deep"])
    parser.add_argument("--rows", default="1,10,100,1000,100000")
    parser.add_argument("--threads", type=int, default=usable_cores())
    options = parser.parse_args()
    torch.set_flush_denormal(True)
    peak = options.threads * fma_peak(1)  # a busy core would lower a joint measure, and so the bar
    print(f"FMA peak: {peak / 1e9:.0f} GFLOP/s", compare_learning(), time_stepping(), sep="\n")
    print("\n| network | rows | tanul µs | ONNX Runtime | PyTorch | ratio | of peak | |")
    print("|---|--:|--:|--:|--:|--:|--:|---|")
    for work in select(options.workloads):
        for rows in map(int, options.rows.split(",")):
            if rows * forward_flops(work) <= MOST_FLOPS:
                print(compare_prediction(work, rows, options.threads, peak), flush=True)


if __name__ == "__main__":
    main()
