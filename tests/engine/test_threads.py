"""Threads, forks and interruptions."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tanul
from tanul.backends.native import thread_tuning, threads

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(3000, 40)), RANDOM.integers(5, size=3000)


def trained(seed=0):
    layers = [tanul.Dense(96, "relu"), tanul.Dropout(0.1), tanul.Dense(5)]
    net = tanul.Network(layers, (40,), seed=seed, threads=2)
    net.fit(X, Y, "cross_entropy", epochs=3, batch_size=100)
    return net


def bits(net):
    return pickle.dumps([net.history.loss, *(w.tobytes() for w in net.get_weights())])


def test_a_seed_gives_the_same_bits_however_many_train_at_once():
    alone = bits(trained())
    with ThreadPoolExecutor(4) as pool:
        assert {bits(net) for net in pool.map(trained, [0] * 4)} == {alone}
    assert bits(trained(seed=1)) != alone


def test_predicting_from_eight_threads():
    net = trained()
    expected = net.predict(X)
    with ThreadPoolExecutor(8) as pool:
        for k, found in enumerate(pool.map(lambda k: net.predict(X[k:]), range(32))):
            np.testing.assert_array_equal(found, expected[k:])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_train_fork_train():
    script = f"""
import os, runpy
test = runpy.run_path({__file__!r})
before = test["bits"](test["trained"]())
child = os.fork()
same = test["bits"](test["trained"]()) == before
os._exit(not same or (child and os.waitpid(child, 0)[1] != 0))
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_ctrl_c_ends_a_long_fit_and_keeps_what_was_learned():
    net = trained()
    before = net.loss(X, Y, "cross_entropy")
    timer = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    started = time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            net.fit(X, Y, "cross_entropy", epochs=10**9, batch_size=100)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - started < 20
    assert net.history.stopped == "interrupted"
    assert net.loss(X, Y, "cross_entropy") < before


def test_work_goes_on_without_workers_that_never_come(monkeypatch):
    expected = bits(trained())
    monkeypatch.setattr(threads.ThreadPool, "wake", lambda pool, count: None)
    monkeypatch.setattr(thread_tuning.ThreadTuner, "faster", lambda self: self.threads)
    time.sleep(0.05)  # the workers fall asleep
    assert bits(trained()) == expected


def test_short_calls_share_workers_and_keep_their_bits():
    net = tanul.Network([tanul.Dense(256, "relu"), tanul.Dense(3)], (40,), threads=4)
    expected = net.predict(X)

    def predict_often(rows):
        for first in range(300):
            chosen = slice(first, first + rows)
            np.testing.assert_array_equal(net.predict(X[chosen]), expected[chosen])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(predict_often, [200, 256, 600]))


def test_omp_num_threads_is_heeded(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads.usable_cores() == 1


@pytest.mark.parametrize(("seconds_together", "winner"), [(0.6, 2), (1.5, 1)])
def test_most_steps_run_the_faster_way(seconds_together, winner, monkeypatch):
    clock, steps, done = [0.0], {1: 0, 2: 0}, 0
    monkeypatch.setattr(thread_tuning, "perf_counter", lambda: clock[0])
    tuner = thread_tuning.ThreadTuner(threads=2, cycles_in_step=1e5)
    for first, end, count in tuner.stretches(50_000, 1):
        assert first == done < end
        clock[0] += (end - first) * (seconds_together if count == 2 else 1)
        steps[count], done = steps[count] + end - first, end
    assert done == 50_000
    assert steps[winner] > 0.95 * done
