import errno
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

from tanul.errors import TanulError
from tanul.storage import model_file, read_file, replacing, write_file

DESCRIPTION = {"layers": [{"units": 3, "name": "Győr"}], "rate": 0.1}
ARRAYS = {"w": np.arange(6, dtype=np.float32).reshape(2, 3)}


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "a.tanul"
    write_file(path, "network", DESCRIPTION, ARRAYS)
    return path


def test_what_was_written_comes_back(tmp_path):
    arrays = {
        "transposed": ARRAYS["w"].T,
        "scalar": np.array(2.5),
        "empty": np.zeros((0, 4), np.int64),
        "big-endian": np.array([1, 2], ">i4"),
    }
    write_file(tmp_path / "a", "network", DESCRIPTION, arrays)
    kind, description, loaded = read_file(tmp_path / "a")
    assert (kind, description, set(loaded)) == ("network", DESCRIPTION, set(arrays))
    for name, array in arrays.items():
        assert loaded[name].shape == array.shape
        np.testing.assert_array_equal(loaded[name], array)


def test_every_flipped_byte_and_every_cut_is_refused(saved):
    data = saved.read_bytes()
    flipped = [data[:i] + bytes([data[i] ^ 1]) + data[i + 1 :] for i in range(len(data))]
    for damaged in flipped + [data[:i] for i in range(len(data))]:
        saved.write_bytes(damaged)
        with pytest.raises(TanulError):
            read_file(saved)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "not a tanul model"),
        ('{"version": 999}', "Install a newer tanul"),
        ('{"version": "1"}', "format version"),
        ("[]", "cannot be read"),
        ("[" * 100_000, "cannot be read"),
        ('{"version": 1, "description": ' + "[" * 300 + "]" * 300 + "}", "nested"),
    ],
    ids=["foreign", "newer", "no version", "list", "endless", "deep"],
)
def test_a_strange_header_is_refused(saved, text, message):
    safetensors.numpy.save_file(ARRAYS, saved, metadata=text and {"tanul": text})
    with pytest.raises(TanulError, match=message):
        read_file(saved)


def test_an_array_that_claims_an_absurd_size_is_refused(saved):
    claim = {"w": {"dtype": "F32", "shape": [10**12], "data_offsets": [0, 4 * 10**12]}}
    header = json.dumps(claim).encode()
    saved.write_bytes(len(header).to_bytes(8, "little") + header)
    with pytest.raises(TanulError, match="damaged"):
        read_file(saved)


def test_a_pickle_is_not_opened(saved):
    saved.write_bytes(pickle.dumps(ARRAYS))
    with pytest.raises(TanulError, match="not a tanul model"):
        read_file(saved)


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_DESCRIPTION_BYTES"])
def test_size_limits_hold_for_reading_and_writing(saved, monkeypatch, limit):
    monkeypatch.setattr(model_file, limit, 50)
    with pytest.raises(TanulError, match="too large"):
        read_file(saved)
    with pytest.raises(TanulError, match="too large"):
        write_file(saved, "network", DESCRIPTION, ARRAYS)


def test_a_full_disk_leaves_the_earlier_file(saved, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(TanulError, match="No space left"):
        write_file(saved, "other", {}, {})
    assert read_file(saved)[1] == DESCRIPTION
    assert list(saved.parent.iterdir()) == [saved]


def test_a_kill_leaves_the_earlier_file(saved):
    script = (
        "import os, sys; from tanul.storage import replacing\n"
        "with replacing(sys.argv[1]) as file: file.write(b'half'); file.flush(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, saved], check=False).returncode == 9
    assert read_file(saved)[1] == DESCRIPTION


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_link_and_a_private_mode_survive_a_save(saved):
    saved.chmod(0o600)
    link = saved.with_name("link")
    link.symlink_to(saved)
    with replacing(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), saved.read_bytes()) == (True, b"new")
    assert saved.stat().st_mode & 0o777 == 0o600


def test_wrong_paths_are_named(tmp_path):
    with pytest.raises(TanulError, match="no model file"):
        read_file(tmp_path / "absent")
    with pytest.raises(TanulError, match="folder"):
        write_file(tmp_path, "network", {}, {})
    with pytest.raises(TanulError, match="Cannot write"):
        write_file(tmp_path / "absent" / "a", "network", {}, {})
