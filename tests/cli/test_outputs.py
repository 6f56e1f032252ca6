"""No command loses a file of the user's, and each says truly whether it succeeded."""

import errno
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from xlsxwriter import Workbook

import tanul
from tanul.cli import main
from tanul.storage import atomic

pytestmark = pytest.mark.filterwarnings("ignore::tanul.DataWarning")
needs_posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and limits")
LINEAR = "data.csv -t y --method linear"
# Each command that writes, by the file that it writes.
WRITERS = {
    "trained.tanul": f"train {LINEAR} -o trained.tanul",
    "trained.html": f"train {LINEAR} --report trained.html",
    "best.tanul": f"compare {LINEAR} -o best.tanul",
    "ranking.html": f"compare {LINEAR} --report ranking.html",
    "groups.tanul": "cluster data.csv --groups 2 -o groups.tanul",
    "groups.html": "cluster data.csv --groups 2 --report groups.html",
    "errors.html": "evaluate line.tanul data.csv --report errors.html",
    "steps.html": "explain net.tanul data.csv -o steps.html",
    "answers.csv": "predict line.tanul data.csv --interval 0.9 -o answers.csv",
    "answers.xlsx": "predict line.tanul data.csv -o answers.xlsx",
    "adapted.tanul": "predict net.tanul data.csv --adapt --save-adapted adapted.tanul",
    "net.onnx": "export net.tanul -o net.onnx",
    "net.c": "export net.tanul -o net.c",
    "net.h": "export net.tanul -o net.c",
    "wine.csv": "example wine",
}
each_writer = pytest.mark.parametrize(("name", "line"), WRITERS.items(), ids=WRITERS)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, x = tmp_path_factory.mktemp("inputs"), np.random.default_rng(0).normal(size=60)
    table = pl.DataFrame({"x": x, "y": 2 * x + np.sin(9 * x)})
    table.write_csv(folder / "data.csv")
    tanul.train(table, target="y", method="linear").save(folder / "line.tanul")
    tanul.train(table, target="y", network=[tanul.Dense(1)]).save(folder / "net.tanul")
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def run(inputs, tmp_path, monkeypatch, capsys):
    for folder in ("work", "temporary"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "no home")
    for name, data in inputs.items():
        Path(name).write_bytes(data)

    def command(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code or 0, capsys.readouterr().err

    return command


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def fail_with(error, where=lambda: True):
    def fail(*_):
        if where():
            raise error

    return fail


@each_writer
def test_only_an_earlier_output_is_replaced_unless_forced(run, name, line, monkeypatch):
    Path(name).write_text("my,own\n1,2\n")
    before = files()
    status, told = run(line)
    assert (status, "--force" in told, files()) == (2, True, before)
    Path(name).chmod(0o444)
    assert run(f"{line} --force")[0] == 0 and Path(name).read_bytes() != before[name]

    before = files()
    status, told = run(line)
    assert (status, "is read-only" in told, files()) == (2, True, before)
    Path(name).chmod(0o644)
    assert run(line)[0] == 0

    # A full disk, and then Ctrl-C, just as the file is complete.
    before = files()
    for error, wanted in ((OSError(errno.ENOSPC, "No space left"), 2), (KeyboardInterrupt(), 130)):
        monkeypatch.setattr(os, "fsync", fail_with(error))
        assert (run(line)[0], files()) == (wanted, before)
    assert not any(Path(tempfile.gettempdir()).iterdir())


@needs_posix
@pytest.mark.parametrize("name", ["trained.tanul", "answers.csv", "net.c"])
def test_a_kill_leaves_the_earlier_output(run, name):
    assert run(WRITERS[name])[0] == 0
    before = Path(name).read_bytes()
    program = "import os, tanul.cli; os.fsync = lambda _: os.kill(os.getpid(), 9); tanul.cli.main()"
    done = subprocess.run([sys.executable, "-c", program, *WRITERS[name].split()], check=False)
    assert (done.returncode, Path(name).read_bytes()) == (-9, before)


@pytest.mark.parametrize(
    "line",
    [
        f"train {LINEAR} -o data.csv --force",
        f"train {LINEAR} -o groups.tanul",
        "cluster data.csv -o line.tanul",
        "predict line.tanul data.csv -o noted.csv",
        "predict line.tanul data.csv -o tips.csv",
        "predict line.tanul data.csv -o sheets.xlsx",
        "predict guessed.tanul data.csv -o guesses.csv",
    ],
)
def test_what_only_resembles_an_output_is_kept(run, line):
    tanul.cluster("data.csv", groups=2).save("groups.tanul")
    Path("noted.csv").write_text("x,prediction,my note\n1,2,fine\n")
    Path("tips.csv").write_text("match,prediction\n1,2\n")
    with Workbook("sheets.xlsx") as book:
        for name in ("predictions", "mine"):
            pl.DataFrame({"x": [1], "prediction": [2]}).write_excel(book, name)
    pl.read_csv("data.csv").rename({"y": "prediction"}).write_csv("guesses.csv")
    tanul.train("guesses.csv", target="prediction", method="linear").save("guessed.tanul")
    before = files()
    assert (run(line)[0], files()) == (2, before)


def test_a_folder_that_cannot_be_written_is_found_before_the_work(run, monkeypatch):
    monkeypatch.setattr(Path, "touch", lambda *_, **__: fail_with(PermissionError(13, "Denied"))())
    assert run("train absent.csv -t y") == (2, "Error: Cannot write absent.tanul: Denied.\n")


def test_a_model_that_cannot_be_saved_is_kept_elsewhere(run, monkeypatch):
    is_here = lambda: any(Path().glob(".tanul-*"))  # noqa: E731
    monkeypatch.setattr(os, "fsync", fail_with(OSError(errno.ENOSPC, "No space left"), is_here))
    status, told = run(f"train {LINEAR}")
    (kept,) = Path(tempfile.gettempdir()).glob("*/data.tanul")
    assert (status, f"No space left. The result is in {kept}." in told) == (2, True)
    assert tanul.load(kept).method == "linear"


@pytest.mark.parametrize(("refusals", "status", "name"), [(2, 0, "line"), (99, 2, "line-new")])
def test_a_file_that_another_program_holds(run, monkeypatch, refusals, status, name):
    replace, left = Path.replace, iter(range(refusals))

    def held(draft, target):
        if next(left, None) is not None:
            raise PermissionError(13, "Access is denied")
        return replace(draft, target)

    monkeypatch.setattr(atomic, "PAUSES", [0] * 5)
    monkeypatch.setattr(Path, "replace", held)
    got, told = run("train data.csv -t y --method neighbours -o line.tanul")
    assert got == status and tanul.load(f"{name}.tanul").method == "neighbours"
    assert not status or ("line-new.tanul" in told and tanul.load("line.tanul").method == "linear")


@needs_posix
def test_on_macos_the_drive_is_asked_to_empty_its_cache(tmp_path, monkeypatch):
    import fcntl

    asked = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda file, request: asked.append(request))
    with atomic.replacing(tmp_path / "file") as file:
        file.write(b"data")
    assert asked == [51]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_unfinished_model_gets_a_name_of_its_own(run, monkeypatch, number):
    def press(*_):
        signal.raise_signal(number)

    monkeypatch.setattr("tanul.cli.terminal.progress_bar", lambda: nullcontext(press))
    before, handler = files(), signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in ("net-unfinished.tanul", "net-unfinished-2.tanul"):
        status, told = run("train data.csv -t y -o net.tanul")
        assert (status, name in told, tanul.load(name).run.interrupted) == (130, True, True)
    signal.signal(signal.SIGINT, handler)
    with pytest.raises(tanul.TanulError, match=r"net-unfinished-3\.tanul"):
        tanul.load(name).save("net.tanul")
    assert Path("net.tanul").read_bytes() == before["net.tanul"]


@needs_posix
@pytest.mark.parametrize("options", ["", "--json", "-o out.xlsx", "-o out.csv"])
@pytest.mark.parametrize("unbuffered", ["1", ""])
def test_output_that_is_cut_short_is_a_failure(run, options, unbuffered):
    limit = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (999, 999))"
    program = [sys.executable, "-B", "-c", f"{limit}; import tanul.cli; tanul.cli.main()"]
    with Path("screen").open("wb") as screen:
        done = subprocess.run(
            [*program, *f"predict line.tanul data.csv {options}".split()],
            stdout=screen, stderr=subprocess.PIPE, text=True, check=False,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        )  # fmt: skip
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "too large" in done.stderr
    assert not any(Path().glob("out.*"))


@pytest.mark.parametrize("text", ["<r>a & <b></r>", "<r>\x01_x0041_ </r>", "<r></r>"])
def test_text_that_looks_like_excels_own_xml_stays_text(run, text):
    pl.DataFrame({"x": [1.5], "note": [text]}).write_csv("new.csv")
    assert run("predict line.tanul new.csv -o out.xlsx")[0] == 0
    assert pl.read_excel("out.xlsx")["note"].to_list() == [text]
