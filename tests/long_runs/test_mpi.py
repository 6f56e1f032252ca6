"""Real MPI processes on this machine, against one process that is given the same batches."""

import os
import pickle
import shutil
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

import mpi_jobs as jobs
import tanul
from tanul.training.ranks import MpiRanks
from tanul.training.shards import Shards as Shards

needs_mpi = pytest.mark.skipif(
    not (shutil.which("mpiexec") and find_spec("mpi4py")), reason="needs mpiexec and mpi4py"
)
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}


def launch(size, job, folder):
    command = ["mpiexec", "-n", str(size), sys.executable, jobs.__file__, job, str(folder)]
    env = os.environ | OPEN_MPI
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=90, check=False)


def results(size, job, folder):
    """What the ranks found, which must be the same bits on all."""
    ended = launch(size, job, folder)
    assert ended.returncode == 0, ended.stderr
    first, *others = (pickle.loads((folder / f"{k}.results").read_bytes()) for k in range(size))
    for other in others:
        np.testing.assert_equal(other, first)
    return first | {"said": ended.stderr}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return {size: results(size, "agree", tmp_path_factory.mktemp("mpi")) for size in (2, 3)}


def alone(sizes, batch_size=32):
    """One process, with the rows in the order in which the ranks' batches hold them."""
    steps = -(-sum(sizes) // batch_size)
    edges = [
        Shards(sizes, k, batch_size).edges(0, steps) + sum(sizes[:k]) for k in range(len(sizes))
    ]
    order = np.concatenate(
        [np.arange(e[step], e[step + 1]) for step in range(steps) for e in edges]
    )
    assert sorted(order) == list(range(jobs.HELD_OUT))
    net, held_out = jobs.network(backend="numpy"), slice(jobs.HELD_OUT, None)
    plan = jobs.plan(shuffle=False, class_weight="balanced", batch_size=batch_size)
    plan |= {
        "sample_weight": jobs.WEIGHTS[order],
        "validation": (jobs.X[held_out], jobs.Y[held_out]),
    }
    net.fit(jobs.X[order], jobs.Y[order], **plan)
    return net


@needs_mpi
@pytest.mark.parametrize(
    ("key", "sizes", "batch_size"),
    [
        *((sizes, sizes, 32) for sizes in jobs.SIZES[2] + jobs.SIZES[3]),
        ("disk", jobs.SIZES[3][0], 32),
        ("parts", jobs.SIZES[3][0], 200),
    ],
)
def test_ranks_give_the_weights_of_one_process(found, key, sizes, batch_size):
    (weights, history), net = found[len(sizes)][key], alone(sizes, batch_size)
    for ours, wanted in zip(weights, net.get_weights(), strict=True):
        np.testing.assert_allclose(ours, wanted, rtol=0, atol=1e-4)
    assert history.loss == pytest.approx(net.history.loss, 1e-5)
    assert history.validation_loss == pytest.approx(net.history.validation_loss, 1e-5)


@needs_mpi
def test_batch_norm_ends_with_the_statistics_of_all_rows(found):
    (kernel, bias, _, _, mean, variance, *_), _ = found[2]["norm"]
    hidden = np.tanh(jobs.X[: jobs.HELD_OUT] @ kernel + bias)
    np.testing.assert_allclose(mean, hidden.mean(axis=0), atol=1e-4)
    np.testing.assert_allclose(variance, hidden.var(axis=0), rtol=0.2)


@needs_mpi
def test_decisions_and_refusals_reach_every_rank(found):
    assert (found[3]["callback"][1].stopped, len(found[3]["callback"][1].loss)) == ("callback", 2)
    assert "Rank 2 was asked for another fit than rank 0: network" in found[3]["network"]
    assert "batch_size is 33, not 32" in found[3]["batch"]
    assert "On rank 1: x holds nan" in found[3]["data"]
    assert "diverged" in found[3]["diverged"]
    assert "on rank 1, x is not the same" in found[2]["checkpoint"]


@needs_mpi
def test_a_failing_rank_ends_the_job_which_resumes_with_the_same_bits(found, tmp_path):
    failed = launch(2, "fail", tmp_path)
    assert failed.returncode
    assert "ZeroDivisionError" in failed.stderr
    assert "Rank 1 failed" in failed.stderr
    assert launch(2, "terminate", tmp_path).returncode
    resumed = results(2, "resume", tmp_path)
    assert resumed["said"].count("Resuming") == 1
    assert "epoch 4 of 4, step 1." in resumed["said"]
    np.testing.assert_equal(resumed["norm"], found[2]["norm"])


def test_shares_fill_each_batch_and_use_each_row():
    rng = np.random.default_rng(0)
    for _ in range(100):
        sizes = (1, *(rng.integers(0, 10 ** rng.integers(1, 4), rng.integers(9))).tolist())
        batch = int(rng.integers(1, sum(sizes) + 1))
        steps, shares = (
            -(-sum(sizes) // batch),
            [Shards(sizes, k, batch) for k in range(len(sizes))],
        )
        rows = np.diff([share.edges(0, steps) for share in shares])
        assert rows.min() >= 0
        assert tuple(rows.sum(axis=1)) == sizes
        assert (rows.sum(axis=0)[:-1] == batch).all()
        assert (rows.max(axis=1) <= [share.most for share in shares]).all()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(tanul.TanulError, match="pip install mpi4py"):
        MpiRanks()
