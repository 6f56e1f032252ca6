"""Ways to build and run what was exported."""

import csv
import io
import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
SANITISERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]


class Tools:
    strict = STRICT

    @staticmethod
    def call(program, *arguments):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
        done = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr[:3000]
        return done.stdout

    def build(self, *sources):
        binary = sources[0].with_suffix("")
        self.call("gcc", *STRICT, *SANITISERS, *sources, "-o", binary, "-lm")
        return binary

    def program(self, model, folder):
        model.export(folder / "model.c", main=True)
        return self.build(folder / "model.c")

    @staticmethod
    def run(binary, text):
        data = text if isinstance(text, bytes) else text.encode()
        return subprocess.run([binary], input=data, capture_output=True, check=False)

    def rows(self, binary, text):
        """What the program prints, with its header."""
        done = self.run(binary, text)
        assert done.returncode == 0, done.stderr.decode()
        return list(csv.reader(io.StringIO(done.stdout.decode(), newline="")))

    def numbers(self, binary, text, skip=0):
        return np.array([row[skip:] for row in self.rows(binary, text)[1:]], float)

    @staticmethod
    def lines(samples):
        return "".join(",".join(map(repr, np.ravel(one).tolist())) + "\n" for one in samples)

    @staticmethod
    def session(model, folder):
        path = folder / "model.onnx"
        model.export(path)
        onnx.checker.check_model(path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(path, options)

    @staticmethod
    def agree(got, wanted):
        """Within 1e-4 of the spread of Python's answers."""
        assert np.std(wanted) > 0
        got = np.reshape(got, np.shape(wanted))
        np.testing.assert_allclose(got, wanted, 0, 1e-4 * np.std(wanted), equal_nan=False)


@pytest.fixture(scope="session")
def tools():
    return Tools()
