"""Machine code against the NumPy back end."""

import re
import sys
from dataclasses import replace
from itertools import cycle
from unittest.mock import patch

import numpy as np
import pytest
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st

import tanul
from cases import CASES, data_for, make_case
from guarded import check_random_network, guarded
from helpers import assert_close, check_against_numpy, check_finite_differences, jolted
from tanul import math
from tanul.backends import base
from tanul.backends.native import (
    arithmetic,
    backend,
    bfloat16,
    compiling,
    jit,
    panels,
    plan,
    split_sums,
    thread_pool,
    thread_tuning,
    threads,
)
from tanul.backends.native.processor import NEON, Processor, host
from tanul.backends.native.steps import ModuleWriter
from tanul.backends.native.strategy import Strategy
from tanul.backends.reference import NumpyBackend


@pytest.fixture
def force(monkeypatch):
    """Makes the planner use one strategy, and wake its threads however small the work."""

    def use(strategy):
        monkeypatch.setattr(plan, "candidates", lambda *_: [strategy])
        monkeypatch.setattr(plan, "keeping_rows", lambda *_: [])
        monkeypatch.setattr(plan, "WORTH_SHARING", 100)
        monkeypatch.setattr(
            split_sums, "is_large", lambda w, _: len(w.axes) == 2 and w.name[0] in "WU"
        )
        monkeypatch.setattr(
            thread_tuning.ThreadTuner, "threads_for", lambda self, cycles: self.threads
        )
        monkeypatch.setattr(threads, "WORTH_WAKING", 0)
        monkeypatch.setattr(threads, "CYCLES_PER_POLL", 0.2)  # so that every worker is waited for
        monkeypatch.setattr(base, "_compiled", {})

    return use


@pytest.fixture
def plans(force, monkeypatch):
    """Those that are compiled from now on."""
    made, writer = [], compiling.ModuleWriter
    monkeypatch.setattr(compiling, "ModuleWriter", lambda *a: made.append(a[0]) or writer(*a))
    return made


STRATEGIES = [
    Strategy(threads=2, lanes_are_samples=True, block_size=16, by_block=True),
    Strategy(threads=3, lanes_are_samples=True, block_size=32, by_block=False),
    Strategy(threads=1, lanes_are_samples=False, block_size=13, by_block=True),
    Strategy(threads=2, lanes_are_samples=False, block_size=5, by_block=False),
]


@pytest.mark.parametrize("strategy", STRATEGIES, ids=lambda s: "-".join(map(str, vars(s).values())))
@pytest.mark.parametrize("name", CASES)
def test_every_operation_under_every_strategy(name, strategy, force):
    force(strategy)
    net, case = make_case(name, rows=45)
    check_against_numpy(net, **case, sample_weight=np.linspace(0, 2, 45))


@pytest.mark.parametrize("strategy", STRATEGIES, ids=lambda s: "-".join(map(str, vars(s).values())))
@pytest.mark.parametrize("name", ["conv2d", "stacked"])
def test_sums_taken_in_panels(name, strategy, force, plans, monkeypatch):
    force(strategy)
    monkeypatch.setattr(panels, "L1_FLOATS", 20)
    monkeypatch.setattr(panels, "FEWEST_TERMS", 3)
    net, case = make_case(name, rows=45)
    check_against_numpy(net, **case)
    assert any(tiling.panel for each in plans for tiling in each.tilings.values())


@pytest.mark.parametrize("strategy", STRATEGIES[1::2], ids=["samples", "units"])
def test_tiles_taken_in_slabs(strategy, force, plans, monkeypatch):
    force(strategy)
    monkeypatch.setattr(panels, "L2_FLOATS", 4000)
    monkeypatch.setattr(arithmetic, "CACHE", 0)  # so that every epilogue prefetches
    net = jolted(tanul.Network([tanul.Dense(301, "tanh"), tanul.Dense(290)], (283,)))
    check_against_numpy(net, *data_for(net, "mse", 45, np.random.default_rng(0)), "mse")
    assert any(tiling.slab for each in plans for tiling in each.tilings.values())


def test_large_blocks_keep_their_rows(force):
    force(Strategy(2, lanes_are_samples=True, block_size=48, by_block=True, keeps_rows=True))
    net, case = make_case("classes", rows=200)
    check_against_numpy(net, **case, batch_size=90)


@pytest.mark.skipif("+avx512bf16" not in host().features, reason="the processor lacks bfloat16")
@pytest.mark.parametrize(("name", "strategy"), list(zip(CASES, cycle(STRATEGIES))))
def test_bfloat16_is_near_but_not_exact(name, strategy, force, monkeypatch):
    force(strategy)
    monkeypatch.setattr(bfloat16, "FEWEST_USES", 0)
    monkeypatch.setattr(bfloat16, "FEWEST_TERMS", 0)
    net, case = make_case(name, rows=45, precision="bfloat16")
    plain = net.copy(backend="native")
    found, exact = net.gradients(**case), plain.gradients(**case)
    assert_close(found, exact, 0.1)  # rounding can change which tap wins a pool
    assert abs(found[0] - exact[0]).max() > 1e-4 * abs(exact[0]).max()
    assert np.array_equal(net.predict(case["x"]), plain.predict(case["x"]))


def test_bfloat16_is_refused_where_it_is_missing(monkeypatch):
    monkeypatch.setattr(backend, "host", lambda: NEON)
    with pytest.raises(tanul.TanulError, match="AVX-512 BF16"):
        tanul.Network([tanul.Dense(1)], (1,), precision="bfloat16")


SMOOTH = ["tanh", "sigmoid", "silu", "gelu", "selu", "softplus", "linear", "relu"]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    widths=st.lists(st.integers(1, 70), min_size=2, max_size=4),
    activations=st.lists(st.sampled_from(SMOOTH), min_size=2, max_size=2),
    bias=st.booleans(),
    loss=st.sampled_from(["mse", "sse", "huber", "cross_entropy"]),
    rows=st.integers(1, 150),
    batch_size=st.integers(1, 70),
    threads=st.sampled_from([1, 2]),
)
def test_random_networks(widths, activations, bias, loss, rows, batch_size, threads):
    hidden = [tanul.Dense(*pair, bias) for pair in zip(widths[1:-1], activations, strict=False)]
    net = jolted(tanul.Network([*hidden, tanul.Dense(widths[-1])], widths[:1], threads=threads))
    x, y = data_for(net, loss, rows, np.random.default_rng(rows))
    check_finite_differences(net, x, y, loss)
    check_against_numpy(net, x, y, loss, batch_size)


WIDE = np.concatenate([np.linspace(-30, 30, 2001), [-1e4, -100, -1e-6, 0, 1e-6, 80, 1e4]])
POSITIVE = np.geomspace(1e-30, 1e30, 2001)


@pytest.mark.parametrize(
    ("formula", "exact", "x", "floor"),
    [
        (math.exp, np.exp, WIDE[WIDE < 88], 1e-37),
        (math.tanh, np.tanh, WIDE, 0),
        (math.sigmoid, scipy.special.expit, WIDE, 1e-37),
        (math.softplus, lambda s: np.logaddexp(0, s), WIDE, 1e-37),
        (math.erf, scipy.special.erf, WIDE, 5e-7),
        (math.sin, np.sin, WIDE, 2e-7),
        (math.cos, np.cos, WIDE, 2e-7),
        (math.log, np.log, np.append(POSITIVE, [0, 1, 1.0001, -1]), 0),
        (math.sqrt, np.sqrt, POSITIVE, 0),
        (lambda s: s**1.5, lambda s: s**1.5, np.linspace(0, 9, 100), 0),
        (lambda s: s**-3, lambda s: s**-3, np.linspace(-9, -1, 100), 0),
    ],
)
def test_functions_are_accurate(formula, exact, x, floor):
    x = x.astype(np.float32)
    found = tanul.Network([tanul.Activation(formula)], (1,)).predict(x)[:, 0]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found, exact(x.astype(float)), rtol=2e-6, atol=floor)


def step_as_assembly(net, loss, processor):
    """The machine code for the program with which `fit` trains this network."""
    x, y = data_for(net, loss, 64, np.random.default_rng(0))
    with patch.object(NumpyBackend, "load", autospec=True, side_effect=NumpyBackend.load) as load:
        net.copy(backend="numpy").fit(x, y, loss, tanul.Adam(), epochs=1, batch_size=64)
    (program,) = (call.args[1] for call in load.call_args_list if call.args[1].results)
    step = plan.best_plan(program, 64, 2, processor)
    return jit.assembly(ModuleWriter(step, [np.dtype("uint8"), np.dtype(float)]).write(), processor)


@pytest.mark.parametrize(("level", "width", "registers"), [("v3", 8, 16), ("v4", 16, 32)])
def test_sums_stay_in_registers_whatever_the_activation(level, width, registers):
    processor = Processor("x86_64-unknown-linux-gnu", f"x86-64-{level}", "", width, registers)
    net = tanul.Network([tanul.Dense(130, "gelu"), tanul.Dense(96, "silu"), tanul.Dense(3)], (70,))
    loops = re.findall(
        r"(\.LBB\w+):\n((?:\t.*\n)*?)\tj\w+\t\1\n", step_as_assembly(net, "mse", processor)
    )
    sums = [body for _, body in loops if body.count("vfmadd231") > registers // 2]
    assert len(sums) >= 4
    assert not [body for body in sums if re.search(r"mm\d+, -?\d*\(%rsp\)", body)]


@pytest.mark.parametrize("name", ["classes", "own formulas", "conv2d", "lstm"])
def test_code_for_arm_is_vector_code_that_calls_no_library(name):
    net, case = make_case(name, rows=4)
    text = step_as_assembly(net, case["loss"], NEON)
    lines = [line.split() for line in text.splitlines() if line.strip()]
    assert any(line[0] == "fmla" and line[1].endswith(".4s,") for line in lines)
    called = {line[1] for line in lines if line[0] == "bl"}
    assert called and all(name.startswith(("tanul_task_", "barrier")) for name in called)


def test_a_waiting_thread_pauses_on_arm():
    assert "isb" in jit.assembly(thread_pool.thread_pool_module(NEON), NEON).split()


def test_the_narrow_vectors_of_arm_give_the_same_answers(monkeypatch):
    monkeypatch.setattr(backend, "host", lambda: replace(host(), width=4, registers=32))
    for name in ("classes", "conv2d", "stacked"):
        net, case = make_case(name, rows=21)
        check_against_numpy(net, **case)


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("dtype", ["float32", "float64", "uint8", "int32", "int64"])
@pytest.mark.parametrize("strategy", STRATEGIES[::2])
def test_no_read_passes_the_end_of_the_data(dtype, strategy, force):
    force(strategy)
    net = tanul.Network([tanul.Dense(3)], (21,))
    x = np.random.default_rng(0).integers(200, size=(19, 21)).astype(dtype)
    found = net.gradients(guarded(x), guarded(x[:, :3]))
    assert_close(found, net.copy(backend="numpy").gradients(x, x[:, :3]), 1e-5)


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("seed", range(8))
def test_random_networks_between_guard_pages(seed, monkeypatch):
    check_random_network(seed, monkeypatch)


@pytest.mark.parametrize("kind", [tanul.GRU, tanul.LSTM])
def test_vectors_along_time_wait_for_the_whole_recurrence(kind, force):
    force(Strategy(threads=1, lanes_are_samples=False, block_size=4, by_block=True))
    net = jolted(tanul.Network([kind(1, sequences=True), tanul.Dense(15)], (9, 1)))
    x, y = data_for(net, "mse", 4, np.random.default_rng(0))
    assert_close(net.gradients(x, y), net.copy(backend="numpy").gradients(x, y), 1e-5)


def test_any_memory_layout_and_type_of_number():
    net = tanul.Network([tanul.Dense(2)], (3,))
    x = np.arange(60).reshape(20, 3) % 2
    forms = [np.asfortranarray(x), x.repeat(2, axis=1)[:, ::2], x[::-1].copy()[::-1], x.tolist()]
    for form in [*forms, *(x.astype(t) for t in (bool, ">f4", "f2", "int8", "uint64", object))]:
        np.testing.assert_array_equal(net.predict(form), net.predict(x))


def test_the_callers_floating_point_flags_are_kept():
    tanul.Network([tanul.Dense(1)], (1,)).fit([1, 2], [1, 2])
    assert np.float32(1e-38) / np.float32(100) > 0


def test_nothing_is_compiled_again_for_a_new_rate_seed_or_row_count(monkeypatch):
    def fit(rate, seed, rows):
        net = tanul.Network([tanul.Dense(11, "relu"), tanul.Dense(1)], (3,), seed=seed)
        net.fit(np.ones((rows, 3)), np.ones(rows), optimizer=tanul.Adam(rate), epochs=seed + 1)

    compiled = []
    monkeypatch.setattr(base, "_compiled", {})
    monkeypatch.setattr(
        compiling, "MachineCode", lambda *a, **k: compiled.append(1) or jit.MachineCode(*a, **k)
    )
    for arguments in [(0.1, 0, 100), (0.2, 1, 7), (0.3, 2, 1000)]:
        fit(*arguments)
    assert len(compiled) == 1
