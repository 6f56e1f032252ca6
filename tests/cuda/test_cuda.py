"""The CUDA back end against the NumPy one: on a GPU if there is one, and on a pretended one."""

import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import keras_graphs
import tanul
import tanul.storage
from cases import CASES, data_for, make_case
from helpers import assert_close, check_against_numpy, course_network, jolted, worked_example
from pretend_gpu import PretendDevice
from tanul.backends import base
from tanul.backends.cuda import backend, plan, products
from tanul.backends.cuda.device import find_device
from tanul.training import LBFGS, BruteForce, LevenbergMarquardt


@pytest.fixture
def device(request, monkeypatch):
    monkeypatch.setattr(base, "_compiled", {})
    if request.param == "real":
        return request.getfixturevalue("gpu")
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("pretending to be a GPU needs Linux and g++")
    pretended = PretendDevice()
    monkeypatch.setattr(backend, "find_device", lambda: pretended)
    return pretended


def use_cublas_for_all(monkeypatch):
    for limit in ("WORTH_SPLITTING", "WORTH_A_CALL", "NARROWEST"):
        monkeypatch.setattr(products, limit, 2)


WAYS = ["by block", "whole grid", "one block", "cublas"]
# A pretended GPU compiles slowly, so there each network takes one of the ways only.
PRETENDED = {(name, WAYS[k % 4]) for k, name in enumerate(CASES)}
PRETENDED |= {("conv2d", "cublas"), ("stacked", "by block")}


@pytest.mark.parametrize(
    ("name", "way", "device"),
    [(name, way, "real") for name in CASES for way in WAYS]
    + [(name, way, "pretended") for name, way in sorted(PRETENDED)],
    indirect=["device"],
)
def test_every_operation_in_every_way(name, way, device, monkeypatch):
    if way == "cublas":
        use_cublas_for_all(monkeypatch)
    else:
        blocks = 1 if way == "one block" else device.specs.multiprocessors

        def forced(program, rows, specs, precision):
            strategy = plan.Strategy(blocks, 2 if way == "by block" else rows, way != "whole grid")
            return plan.Plan(program, rows, strategy, specs, None)

        monkeypatch.setattr(backend, "best_plan", forced)
    monkeypatch.setattr(backend.CudaBackend, "inference_rows", 8)
    net, case = make_case(name, rows=21, backend="cuda")
    check_against_numpy(net, **case, batch_size=13, sample_weight=np.linspace(0, 2, 21))


@pytest.mark.parametrize("device", ["real", "pretended"], indirect=True)
def test_bfloat16_is_near_but_not_exact(device, monkeypatch):
    use_cublas_for_all(monkeypatch)
    net, case = make_case("classes", rows=21, backend="cuda", precision="bfloat16")
    found, exact = net.gradients(**case), net.copy(backend="numpy").gradients(**case)
    assert_close(found, exact, 3e-2)
    assert abs(found[0] - exact[0]).max() > 1e-5


@pytest.mark.parametrize(
    ("precision", "error"), [("float32", 1e-4), ("tf32", 5e-3), ("bfloat16", 5e-2)]
)
def test_a_large_network(gpu, precision, error):
    layers = [tanul.Dense(600, "tanh"), tanul.Dense(700, "tanh"), tanul.Dense(5)]
    net = jolted(tanul.Network(layers, (500,), backend="cuda", precision=precision))
    x, y = data_for(net, "cross_entropy", 1000, np.random.default_rng(0))
    gradients = [each.gradients(x, y, "cross_entropy") for each in (net, net.copy("numpy"))]
    assert_close(*gradients, error)


def test_the_worked_example(gpu):
    example = worked_example()
    history = course_network("cuda").fit(example["X"], example["y"], "sse", tanul.SGD(0.5), 10_001)
    for steps, cost in example["J_after_steps"].items():
        assert history.loss[int(steps)] == pytest.approx(cost, rel=1e-3)


@pytest.mark.parametrize("name", ["conv2d", "tagging"])
def test_a_seed_gives_the_same_bits_and_the_file_opens_anywhere(gpu, name, tmp_path):
    nets = []
    for _ in range(2):
        net, case = make_case(name, rows=300, backend="cuda")
        on_gpu = {**case, "x": gpu.arrays.asarray(case["x"]), "y": gpu.arrays.asarray(case["y"])}
        net.fit(**on_gpu, optimizer=tanul.Adam(0.01, clip_norm=1), epochs=20)
        nets.append(net)
    assert net.history.loss[-1] < net.history.loss[0]
    assert_close(nets[0].get_weights(), nets[1].get_weights(), 0)
    net.save(tmp_path / "net.tanul")
    given = {"x": case["x"], "lengths": case.get("lengths")}
    opened = tanul.Network.from_state(*tanul.storage.read_file(tmp_path / "net.tanul")[1:], "numpy")
    assert_close([net.predict(**given)], [opened.predict(**given)], 1e-4)


def test_bad_data_divergence_and_early_stopping(gpu):
    net, x = tanul.Network([tanul.Dense(2)], (1,), backend="cuda"), np.arange(200.0)
    with pytest.raises(tanul.TanulError, match="nan in row 7"):
        net.predict(np.where(x == 7, np.nan, x))
    with pytest.raises(tanul.DivergenceError):
        net.fit(x, np.c_[x, x], optimizer=tanul.SGD(0.1), epochs=5)
    given = {"class_weight": "balanced", "validation": (x / 200, x <= 150), "patience": 3}
    history = net.fit(x / 200, x > 150, "cross_entropy", tanul.Adam(0.1), 99, **given)
    assert history.stopped == "patience"


def test_too_little_memory_is_a_clear_error(gpu):
    pool = gpu.arrays.get_default_memory_pool()
    pool.free_all_blocks()
    pool.set_limit(size=pool.total_bytes() + (1 << 20))
    try:
        with pytest.raises(tanul.TanulError, match="too little memory"):
            tanul.Network([tanul.Dense(8000)], (8000,), backend="cuda")
    finally:
        pool.set_limit(size=0)


def test_no_cupy_is_a_clear_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(backend, "find_device", find_device.__wrapped__)
    with pytest.raises(tanul.TanulError, match=r'pip install "cupy-cuda13x\[ctk\]"'):
        tanul.Network([tanul.Dense(1)], (1,), backend="cuda")


@pytest.mark.parametrize(
    ("driver", "card", "message"),
    [
        (12040, "86", "driver is for CUDA 12"),
        (13000, "61", "capability 6.1, and CUDA 13 needs 7.5"),
    ],
)
def test_an_old_driver_or_card_is_a_clear_error(driver, card, message, monkeypatch):
    cuda = SimpleNamespace(
        runtime=SimpleNamespace(driverGetVersion=lambda: driver),
        nvrtc=SimpleNamespace(getVersion=lambda: (13, 0), getSupportedArchs=lambda: (75, 90)),
        Device=lambda: SimpleNamespace(compute_capability=card),
    )
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cuda))
    with pytest.raises(tanul.TanulError, match=message):
        find_device.__wrapped__()


@pytest.mark.parametrize("name", keras_graphs.GRAPHS)
def test_graphs(gpu, name):
    inputs, outputs = keras_graphs.GRAPHS[name]()
    net = jolted(tanul.Network(inputs=inputs, outputs=outputs, backend="cuda"))
    x, y = map(keras_graphs.unlisted, keras_graphs.examples(name, inputs, outputs))

    def working(one):
        # Together, as some gradients are 0 but for rounding.
        parts = one.predict(x), one.gradients(x, y, "mse")
        return [np.concatenate([np.ravel(each) for each in part]) for part in parts]

    assert_close(working(net), working(net.copy("numpy")), 1e-4)


def test_chosen_rows_averages_frozen_layers_and_partial_fit(gpu):
    net, case = make_case("batch norm", rows=90, backend="cuda")
    net.layers[0].trainable = False
    nets = net, net.copy("numpy")
    for each in nets:
        each.fit(**case, optimizer=tanul.SGD(0.01, average=0.9), epochs=3, rows=range(0, 90, 2))
        each.partial_fit(case["x"][:9], case["y"][:9], optimizer=tanul.SGD(0.01))
    assert_close(*(each.get_weights() for each in nets), 1e-4)


def test_tf32_is_for_a_gpu_only():
    with pytest.raises(tanul.TanulError, match="native back end, precision is float32 or bfloat16"):
        tanul.Network([tanul.Dense(1)], (1,), precision="tf32")


@pytest.mark.parametrize("optimizer", [LBFGS(), LevenbergMarquardt(), BruteForce(points=101)])
def test_the_other_optimisers(gpu, optimizer):
    net, x = tanul.Network([tanul.Dense(1)], (1,), backend="cuda"), np.linspace(-1, 1, 50)
    net.fit(x, 2 * x - 1, "mse", optimizer)
    assert_close(net.get_weights(), [np.array([[2]]), np.array([-1])], 1e-4)
