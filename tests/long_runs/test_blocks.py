"""Memory-mapped arrays, with blocks made small so that small files need many."""

import sys
from pathlib import Path

import numpy as np
import pytest

import tanul
from tanul.io import mapped

ROWS = 3001


@pytest.fixture
def on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(mapped, "BLOCK_BYTES", 12_000)

    def write(array, mode="r"):
        np.save(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.npy", array)
        return np.load(path, mmap_mode=mode)

    return write


def classes(rows=ROWS):
    """Four overlapping classes, sorted by class."""
    y = np.arange(rows) * 4 // rows
    return (np.random.default_rng(0).normal(size=(rows, 4)) + 2 * np.eye(4)[y]).astype("f4"), y


def network(*middle):
    return tanul.Network([tanul.Dense(8, "relu"), *middle, tanul.Dense(4)], (4,), threads=1)


def same(a, b):
    return all(map(np.array_equal, a.get_weights(), b.get_weights(), strict=True))


@pytest.mark.parametrize("block_bytes", [5_000, 36_000])
@pytest.mark.parametrize("rows", [None, np.random.default_rng(0).permutation(ROWS)[:2000]])
def test_every_row_comes_once_an_epoch(on_disk, monkeypatch, rows, block_bytes):
    monkeypatch.setattr(mapped, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr("tanul.training.loaders.RUNS_IN_BLOCK", 16)
    # Each row has a weight of its own, which a visit lowers by exactly 1.
    net = tanul.Network([tanul.Embedding(ROWS, 1), tanul.Flatten()], (1,), backend="numpy")
    net.set_weights([np.zeros((ROWS, 1))])
    x = on_disk(np.arange(ROWS, dtype=np.longdouble))
    plan = {"loss": lambda y, y_hat: y_hat, "optimizer": tanul.SGD(1), "rows": rows}
    used = np.arange(ROWS) if rows is None else rows
    net.fit(x, np.zeros(ROWS), **plan, epochs=3, batch_size=20)
    visits = -20 * net.get_weights()[0].ravel()
    in_short_batch = visits > 3.5  # where a row counts 20 times
    assert in_short_batch.sum() <= 3 * (len(used) % 20)
    assert np.allclose(visits % 19, 3 * np.isin(np.arange(ROWS), used))


@pytest.mark.parametrize("kind", ["f4", "f2", ">f8", "i2"])
@pytest.mark.parametrize("order", "CF")
def test_in_order_it_gives_the_bits_of_arrays_in_memory(on_disk, kind, order):
    x, y = classes()
    x, weights = np.array(x, kind, order=order), np.linspace(0.5, 2, ROWS)
    plan = {"loss": "cross_entropy", "epochs": 2, "shuffle": False, "class_weight": {1: 2.0}}
    plan["rows"] = np.random.default_rng(0).permutation(ROWS) if order == "F" else None
    near, far, disk = network(), network(), [on_disk(array) for array in (x, y, weights)]
    near.fit(x, y, sample_weight=weights, validation=(x, y), **plan)
    far.fit(*disk[:2], sample_weight=disk[2], validation=disk[:2], **plan)
    assert same(near, far)
    assert far.history.validation_loss == pytest.approx(near.history.validation_loss, 1e-5)
    assert np.allclose(far.predict(disk[0][::-1]), near.predict(x)[::-1], atol=1e-5)


def test_a_file_sorted_by_class_trains_as_well_as_a_shuffled_one(on_disk, monkeypatch):
    monkeypatch.setattr(mapped, "BLOCK_BYTES", 100_000)
    x, y = classes(40_000)
    near, far = network(tanul.BatchNorm()), network(tanul.BatchNorm())
    near.fit(x, y, "cross_entropy", tanul.Adam(0.005), 2, 64)
    far.fit(on_disk(x), on_disk(y), "cross_entropy", tanul.Adam(0.005), 2, 64)
    assert far.loss(x, y, "cross_entropy") < 1.03 * near.loss(x, y, "cross_entropy")


def test_a_checkpoint_resumes_within_a_block(on_disk, monkeypatch):
    states, (x, y) = [], map(on_disk, classes())

    class Store:
        def load(self):
            return states[len(states) // 2 + 1] if states else None

        def save(self, *state):
            states.append(state)

    whole, resumed = network(), network()
    whole.fit(x, y, "cross_entropy", epochs=3)
    with monkeypatch.context() as short:
        short.setattr("tanul.training.descent.MOST_STEPS", 3)
        network().fit(x, y, "cross_entropy", epochs=3, checkpoint=Store(), checkpoint_every=0)
    resumed.fit(x, y, "cross_entropy", epochs=3, checkpoint=Store())
    assert same(whole, resumed)
    assert whole.history == resumed.history


def test_padded_sequences(on_disk):
    x, lengths = classes()[0].reshape(ROWS, 4, 1), np.arange(ROWS) % 4 + 1
    x[np.arange(4) >= lengths[:, None]] = np.nan
    nets = [tanul.Network([tanul.LSTM(2)], (4, 1), backend="numpy") for _ in range(2)]
    for net, given in zip(nets, (x, on_disk(x)), strict=True):
        net.fit(given, np.ones((ROWS, 2)), lengths=lengths, shuffle=False, batch_size=200)
    assert same(*nets)
    assert np.allclose(*(nets[0].predict(a, lengths=lengths) for a in (x, on_disk(x))))


def test_a_bad_number_is_named_by_its_row_and_unsaved_changes_are_kept(on_disk):
    x, y = classes(100_000)
    x = on_disk(x, mode="c")
    x[70_000, 1] = np.inf
    for call in (lambda: network().fit(x, y, "cross_entropy"), lambda: network().predict(x)):
        with pytest.raises(tanul.TanulError, match="row 70000"):
            call()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_file_does_not_gather_in_memory(on_disk, monkeypatch):
    def megabytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mapped.mmap.PAGESIZE / 1e6

    monkeypatch.setattr(mapped, "BLOCK_BYTES", 2 << 20)
    x, y = on_disk(np.ones((100_000, 256), np.float32)), np.zeros(100_000)
    net = tanul.Network([tanul.Dense(1)], (256,), threads=1)
    net.fit(np.array(x[:999]), y[:999], validation=(np.array(x[:99]), y[:99]))
    before = megabytes()
    net.fit(x, y, validation=(x, y))
    net.predict(x)
    assert megabytes() - before < 0.4 * x.nbytes / 1e6
