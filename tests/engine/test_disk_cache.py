"""Compiled code is kept between runs, and used only if it is whole and private."""

import os
import subprocess
import sys

import pytest

from tanul.backends.native import disk_cache

SCRIPT = """
import numpy as np, tanul
from tanul.backends.native import backend
plans, plan = [], backend.best_plan
backend.best_plan = lambda *given: plans.append(1) or plan(*given)
x = np.linspace(0, 1, 600).reshape(300, 2)
net = tanul.Network([tanul.Dense(5, "tanh"), tanul.Dense(2)], (2,))
net.fit(x, x, validation=(x, x))
answer = net.predict(x).sum().item().hex()
print(len(plans), answer)
"""


def test_a_second_run_plans_nothing_and_a_damaged_file_is_made_again(tmp_path):
    def run():
        settings = os.environ | {"TANUL_CACHE": str(tmp_path)}
        return subprocess.check_output(
            [sys.executable, "-c", SCRIPT], env=settings, text=True
        ).split()

    plans, answer = run()
    assert plans == "3" and run() == ["0", answer]
    for file in tmp_path.iterdir():
        file.write_bytes(file.read_bytes()[:-9])
    assert run() == [plans, answer]


def test_the_oldest_make_room_and_other_files_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("TANUL_CACHE", str(tmp_path))
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 2500)
    (tmp_path / "mine.txt").write_bytes(bytes(9000))
    for age, key in enumerate("abc"):
        disk_cache.write(key, bytes(1000))
        os.utime(tmp_path / disk_cache._name(key), (age, age))
    assert [disk_cache.read(key) for key in "abc"] == [None, bytes(1000), bytes(1000)]
    assert (tmp_path / "mine.txt").exists()


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
def test_a_folder_that_others_can_write_to_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("TANUL_CACHE", str(tmp_path))
    disk_cache.write("key", b"code")
    tmp_path.chmod(0o777)
    assert disk_cache.read("key") is None
