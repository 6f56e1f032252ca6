"""A fit that is stopped, however and wherever, goes on to the same bits as an unbroken one."""

import multiprocessing
import os
import signal
import threading
import time

import numpy as np
import pytest

import tanul
from tanul.backends.base import Backend
from tanul.storage import read_file, write_file
from tanul.training import descent
from tanul.training.signals import signals_held, stop_is_wanted

RNG = np.random.default_rng(0)
X = RNG.normal(size=(330, 5)).astype(np.float32)
Y = (X[:, :3] + RNG.normal(size=(330, 3))).argmax(axis=1)
needs_signals = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


def network(norm=True, seed=0, units=12):
    middle = [tanul.BatchNorm()] if norm else []
    layers = [tanul.Dense(units, "relu"), *middle, tanul.Dropout(0.2), tanul.Dense(3)]
    return tanul.Network(layers, (5,), seed=seed, threads=1)


def fit(net, **changes):
    optimizer = tanul.Adam(0.02, schedule=tanul.CosineDecay(0.1), average=0.9)
    usual = {"x": X[:270], "y": Y[:270], "validation": (X[270:], Y[270:]), "optimizer": optimizer}
    net.fit(**usual | {"loss": "cross_entropy", "epochs": 6, "batch_size": 16} | changes)
    return net


def bits(net):
    """All that a later fit would go on from."""
    description, arrays = net.state()
    return net.history, description, {name: array.tobytes() for name, array in arrays.items()}


def position(description):
    return description["fits"]["fit"]["position"]


class Kept:
    """A store that keeps every state."""

    def __init__(self, *states):
        self.states = list(states)

    def load(self):
        return self.states[-1] if self.states else None

    def save(self, description, arrays):
        self.states.append((description, arrays))


@pytest.mark.parametrize(
    ("norm", "changes"),
    [
        (True, {}),
        (True, {"patience": 1, "epochs": 30}),
        (False, {"until_flat": True, "epochs": 50, "batch_size": 300, "validation": None}),
        (True, {"validation": None, "shuffle": False, "rows": np.arange(0, 270, 2)}),
        (False, {"batch_size": 100, "optimizer": tanul.SGD(0.1, 0.9), "watch_every": 4}),
    ],
)
def test_every_saved_state_leads_to_the_same_bits(monkeypatch, norm, changes):
    monkeypatch.setattr(Backend, "working_memory", 1)  # a batch of 100 is taken in parts
    wanted, store = bits(fit(network(norm), **changes)), Kept()
    with monkeypatch.context() as short:
        short.setattr(descent, "MOST_STEPS", 2)
        assert bits(fit(network(norm), **changes, checkpoint=store, checkpoint_every=0)) == wanted
    in_mid_epoch = any(position(saved)["unfinished_loss"] for saved, _ in store.states[1:])
    assert in_mid_epoch or "until_flat" in changes
    for state in [*store.states[:: len(store.states) // 5], store.states[-1]]:
        assert bits(fit(network(norm), **changes, checkpoint=Kept(state))) == wanted


def in_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    return child


@needs_signals
def test_twenty_kills_at_random_moments(tmp_path, monkeypatch):
    monkeypatch.setattr(descent, "MOST_STEPS", 5)
    path, long = tmp_path / "run", {"epochs": 600}
    wanted, steps = bits(fit(network(), **long)), [0]

    def steps_saved():
        saved = read_file(path)[1] if path.exists() else {}
        return position(saved)["steps_done"] if saved.get("fits") else 0

    for delay in np.random.default_rng(1).uniform(0, 0.015, 20):
        child = in_child(lambda: fit(network(), **long, checkpoint=path, checkpoint_every=0))
        # Wait for progress: a run also saves before its first step.
        while child.is_alive() and steps_saved() == steps[-1]:
            time.sleep(0.001)
        time.sleep(delay)
        child.kill()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        assert len(list(tmp_path.iterdir())) <= 2
        steps.append(steps_saved())
        assert steps[-1] > steps[-2]
    assert bits(fit(network(), **long, checkpoint=path)) == wanted
    assert list(tmp_path.iterdir()) == [path]


def sending(number, epoch=2):
    return lambda history: len(history.loss) == epoch and os.kill(os.getpid(), number)


@needs_signals
def test_sigterm_saves_and_then_ends_the_process(tmp_path, capsys):
    path, wanted = tmp_path / "run", bits(fit(network()))
    child = in_child(lambda: fit(network(), checkpoint=path, callback=sending(signal.SIGTERM)))
    child.join()
    assert child.exitcode == -signal.SIGTERM
    assert bits(fit(network(), checkpoint=path)) == wanted
    assert "epoch 3 of 6, step 1." in capsys.readouterr().err


@needs_signals
def test_after_ctrl_c_the_same_network_goes_on(tmp_path):
    net, handlers = network(), [signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)]
    with pytest.raises(KeyboardInterrupt):
        fit(net, checkpoint=tmp_path / "run", callback=sending(signal.SIGINT))
    assert (net.history.stopped, len(net.history.loss)) == ("interrupted", 2)
    assert handlers == [signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)]
    assert bits(fit(net, checkpoint=tmp_path / "run")) == bits(fit(network()))


@needs_signals
def test_a_signal_held_by_the_main_thread_stops_a_fit_in_another():
    store = Kept()

    def callback(history):
        if len(history.loss) == 2:
            os.kill(os.getpid(), signal.SIGINT)
            while not stop_is_wanted():
                time.sleep(0.001)

    def work():
        with pytest.raises(KeyboardInterrupt):
            fit(network(), checkpoint=store, callback=callback)

    def wait():
        with signals_held():
            (thread := threading.Thread(target=work)).start()
            while thread.is_alive():
                thread.join(0.01)

    with pytest.raises(KeyboardInterrupt):
        wait()
    assert len(store.load()[1]["fit/history/loss"]) == 2


def test_a_finished_fit_is_not_run_again(tmp_path, capsys):
    path, calls = tmp_path / "run", []
    wanted = bits(fit(network(), checkpoint=path))
    assert not capsys.readouterr().err
    assert bits(fit(network(), checkpoint=path, callback=calls.append)) == wanted
    assert not calls
    assert "already ended" in capsys.readouterr().err


def test_a_callback_that_stopped_the_fit_is_asked_again():
    store, stop = Kept(), lambda history: len(history.loss) >= 3
    stopped = bits(fit(network(), checkpoint=store, callback=stop))
    assert bits(fit(network(), checkpoint=store, callback=stop)) == stopped
    assert bits(fit(network(), checkpoint=store)) == bits(fit(network()))


@pytest.mark.parametrize(
    ("built", "changes", "named"),
    [
        ({"units": 13}, {}, "network is not"),
        ({"seed": 1}, {}, "seed is 1, not 0"),
        ({}, {"x": X[:270] + (np.arange(270) == 200)[:, None].astype("f4")}, "x is not"),
        ({}, {"y": Y[1:271]}, "y is not"),
        ({}, {"x": X[:99], "y": Y[:99]}, "number of rows is 99, not 270"),
        ({}, {"sample_weight": np.arange(270)}, "sample_weight"),
        ({}, {"validation": None}, "validation is not"),
        ({}, {"loss": "mse", "y": X[:270, :3], "validation": None}, "loss is 'mse'"),
        ({}, {"optimizer": tanul.SGD()}, "optimizer is 'SGD', not 'Adam'"),
        ({}, {"optimizer": tanul.Adam(0.5)}, "learning_rate is 0.5, not 0.02"),
        ({}, {"optimizer": tanul.Adam(0.02, average=0.9)}, "schedule is not"),
        ({}, {"batch_size": 8}, "batch_size is 8, not 16"),
        ({}, {"epochs": 7}, "epochs is 7, not 6"),
    ],
)
def test_another_run_is_refused_and_nothing_changes(tmp_path, built, changes, named):
    path, net = tmp_path / "run", network(**built)
    fit(network(), checkpoint=path)
    before = path.read_bytes(), bits(net)
    with pytest.raises(tanul.TanulError, match=named):
        fit(net, checkpoint=path, **changes)
    assert (path.read_bytes(), bits(net)) == before


def test_other_starting_weights_are_refused():
    store, net = Kept(), network()
    fit(net, checkpoint=store)
    net.set_weights(network(seed=1).get_weights())
    with pytest.raises(tanul.TanulError, match="starting weights"):
        fit(net, checkpoint=store)


def test_other_files_are_never_overwritten(tmp_path):
    network().save(tmp_path / "model")
    (tmp_path / "notes").write_text("mine")
    write_file(tmp_path / "odd", "checkpoint", {"at": 1}, {})
    for path in tmp_path.iterdir():
        before = path.read_bytes()
        with pytest.raises(tanul.TanulError, match=r"not a checkpoint|damaged"):
            fit(network(), checkpoint=path)
        assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"optimizer": tanul.LBFGS()}, "LBFGS"),
        ({"restarts": 2}, "restarts"),
        ({"checkpoint": True}, "name of a file"),
        ({"checkpoint": "/no/such/folder/run"}, "Cannot write"),
        ({"checkpoint_every": -1}, "checkpoint_every"),
    ],
)
def test_what_cannot_work_is_refused_at_once(changes, named):
    with pytest.raises(tanul.TanulError, match=named):
        fit(network(), **{"checkpoint": Kept()} | changes)


def test_a_run_that_is_killed_before_its_first_step_starts_again():
    store = Kept()
    wanted = bits(fit(network(), checkpoint=store))
    assert not store.states[0][0]["fits"]
    assert bits(fit(network(), checkpoint=Kept(store.states[0]))) == wanted
