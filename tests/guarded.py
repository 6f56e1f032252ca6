"""Random networks, run with unreadable pages around every array that machine code is given."""

import ctypes
import mmap
from functools import partial
from types import SimpleNamespace

import numpy as np

import tanul
from cases import Attention, Echo, Waves, data_for
from helpers import assert_close, jolted
from tanul.backends.base import Batches, settings_table
from tanul.backends.native import backend
from tanul.backends.native.processor import host

PAGE = mmap.PAGESIZE


def guarded(array, at_end=True):
    """A copy between two unreadable pages. It touches the second, or else the first."""
    room = -(-array.nbytes // PAGE) * PAGE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * PAGE), np.uint8)
    for page in (0, room + PAGE):
        address = ctypes.c_void_p(memory.ctypes.data + page)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(PAGE), 0) == 0
    start = PAGE + (room - array.nbytes) * at_end
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def guard_all_arrays(monkeypatch, at_end):
    """Data, row numbers, settings, weights, results, ports, and each buffer of a workspace."""
    guard = partial(guarded, at_end=at_end)
    run = backend.NativeRunner.run

    def floats(size):
        return guard(np.zeros(size, np.float32))

    def run_guarded(self, data, batches, settings):
        batches = Batches(*map(guard, vars(batches).values()))
        return run(self, [*map(guard, data)], batches, settings)

    def made(name, *given, **named):
        return guard(getattr(np, name)(*given, **named))

    makers = {name: partial(made, name) for name in ("arange", "empty", "zeros")}
    monkeypatch.setattr(backend, "np", SimpleNamespace(**{**vars(np), **makers}))
    monkeypatch.setattr(backend, "_aligned_zeros", floats)
    monkeypatch.setattr(backend, "settings_table", lambda *given: guard(settings_table(*given)))
    monkeypatch.setattr(backend.NativeRunner, "run", run_guarded)
    monkeypatch.setattr(backend, "allocate_buffers", lambda sizes: [*map(floats, sizes)])


class Draw:
    """Random choices. Sizes are log-uniform, up to `scale` times a usual one."""

    def __init__(self, seed, scale=1):
        self.random, self.scale = np.random.default_rng(seed), scale

    def one(self, *choices):
        return choices[self.random.integers(len(choices))]

    def size(self, usual):
        most = usual * self.scale
        if self.random.random() < 0.1:  # an axis of one element changes every layout
            return 1
        return int(np.exp(self.random.uniform(np.log(max(1, self.scale // 2)), np.log(most + 1))))

    def activation(self):
        return self.one("tanh", "relu", "silu", "sigmoid", None)

    def extra(self):
        return self.one([], [], [], [tanul.Dropout(0.2)], [tanul.LayerNorm()], [tanul.BatchNorm()])

    def dense(self):
        hidden = [tanul.Dense(self.size(70), self.activation(), self.one(True, False))]
        hidden += self.extra() + self.one([], [tanul.Dense(self.size(70), self.activation())])
        return hidden, (self.size(70),)

    def convolution(self):
        directions = self.one(1, 1, 2, 2, 3)
        longest = int((40 * self.scale) ** (1 / directions))
        extent = [8 + int(self.random.integers(longest)) for _ in range(directions)]
        padding = partial(self.one, "valid", "same", "causal")
        stride, dilation = self.one((1, 1), (1, 1), (2, 1), (1, 2))
        sizes = self.size(12), self.one(1, 2, 3), self.activation(), stride, dilation
        layers = [tanul.Conv(*sizes, padding()), *self.extra()]
        pool = self.one(tanul.MaxPool, tanul.MaxPool, tanul.AveragePool)
        layers += self.one([], [pool(2)], [pool(3, self.one(1, 2, 3), padding())])
        layers += self.one([], [tanul.Conv(self.size(12), 2, self.activation(), padding="same")])
        last = self.one(tanul.Flatten, tanul.GlobalMaxPool, tanul.GlobalAveragePool)
        return [*layers, last()], (*extent, self.size(4))

    def recurrent(self):
        def layer(sequences):
            kind = self.one(tanul.LSTM, tanul.GRU)
            return kind(self.size(24), sequences, self.one(False, False, True))

        layers = [*self.one([], [], [layer(True)]), layer(self.one(False, True))]
        steps = self.one(1, 2, 5, 9, 17)
        if self.one(True, False, False):
            return [tanul.Embedding(self.size(30), self.size(20)), *layers], (steps,)
        return layers, (steps, self.size(20))

    def unusual(self):
        channels = self.size(10)
        inner = self.one(
            tanul.Conv(channels, 3, "tanh", padding="same"), tanul.GRU(channels, sequences=True)
        )
        middle = [tanul.Residual([inner]), Attention(), Echo(), Waves(), tanul.Reshape((-1, 1))]
        last = self.one([], [tanul.Flatten()], [tanul.GlobalMaxPool()])
        first = tanul.Dense(channels, "tanh")
        return [first, self.one(*middle), *self.extra(), *last], (self.size(20), self.size(5))

    def form(self, array):
        """The array with another type of number, and perhaps other strides."""
        kind = self.one("f4", "f4", "f8", "u1", "i4", "i8", "f2")
        array = (array if kind[0] == "f" else np.rint(abs(array))).astype(kind)
        spaced = array.repeat(2, axis=-1)[..., ::2]
        return self.one(array, array, np.asfortranarray(array), spaced)


def check_random_network(seed, monkeypatch, scale=1):
    """`predict`, `fit` and `partial_fit` stay within their arrays, and agree with NumPy."""
    draw = Draw(seed, scale)
    guard_all_arrays(monkeypatch, at_end=draw.one(True, True, False))
    level, precision = draw.one(("", "float32"), ("", "bfloat16"), ("avx2", ""), ("sse", ""))
    monkeypatch.setenv("TANUL_CPU", level if f"+{level}" in host().features else "")
    is_rounded = precision == "bfloat16" and "+avx512bf16" in host().features
    kind = draw.one(draw.dense, draw.convolution, draw.recurrent, draw.unusual)
    layers, shape = kind()
    layers.append(tanul.Dense(draw.one(1, 2, 3, 8, draw.size(20))))
    options = {"threads": draw.one(1, 2, 3), "precision": "bfloat16" if is_rounded else "float32"}
    net = tanul.Network(layers, shape, seed, **options)
    if scale == 1:  # on long sums, such a shift would saturate every unit
        jolted(net)
    reference = net.copy(backend="numpy")

    loss, batch_size = draw.one("mse", "cross_entropy"), draw.size(70)
    rows = batch_size + draw.size(40)
    x, y = data_for(net, loss, rows, draw.random)
    x, given = draw.form(x), {}
    if kind in (draw.convolution, draw.recurrent) and draw.one(True, False, False):
        given["lengths"] = draw.random.integers(1, shape[0] + 1, size=rows)

    extras = draw.one({}, {}, {"clip_norm": 0.1}, {"weight_decay": 0.1, "average": 0.5})
    weights = draw.one(None, draw.random.uniform(0, 2, rows))

    def results(net):
        few = {name: array[:3] for name, array in given.items()}
        answers = [net.predict(x[:3], **few) for _ in range(3)]  # the last come through a port
        answers.append(net.predict(x, **given))
        before = net.get_weights()
        optimizer = tanul.SGD(0.01, momentum=0.5, **extras)
        net.fit(x, y, loss, optimizer, 1, batch_size, sample_weight=weights, **given)
        net.partial_fit(x[:3], y[:3], **few)
        return answers, [new - old for new, old in zip(net.get_weights(), before, strict=True)]

    (answers, moves), (right_answers, right_moves) = results(net), results(reference)
    assert_close(answers, right_answers, 2e-4)
    assert_close(moves, right_moves, 0.1 if is_rounded else 2e-3)
