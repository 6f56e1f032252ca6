"""A file in blocks, or a pipe, gives what the whole file gives."""

import os
import re
import signal
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import polars as pl
import pytest

import tanul
from tanul.cli import main
from tanul.io import files, parsing, table
from tanul.io.formats import delimited, parquet

HEAD = "size,city,day,rooms,price\n"
ROWS = [
    f"{30.5 + k},{['Eger', 'Pécs'][k > 20]},2024-01-{k % 28 + 1:02},{k % 4},{61.5 + 2 * k}\n"
    for k in range(40)
]
BODY, FEW = "".join(ROWS), "".join(ROWS[15:27])
FILES = {
    "accents come late": (HEAD + FEW).encode("cp1250"),
    "utf-16": (HEAD + FEW).replace("\n", "\r\n").encode("utf-16"),
    "title, units, total": f"Flats\n\n{HEAD}m2,,,pcs,\n{FEW}\n{HEAD}{FEW}Total,,,,\n\n",
    "sums": f"{HEAD}{FEW}612,,,18,\n",
    "a total among the rows": f"{HEAD}{FEW}Total,,,,\n{FEW}",
    "quoted newlines": HEAD + '50.5,"a\n\n,b",2024-01-02,1,\n' * 9,
    "notes": HEAD + ",Vác,2024-01-02,x,\n1e9,Ózd,never,1,\n" * 5,
    "the mark shows late": HEAD.replace(",", ";") + "1.234;Eger;;1;\n" * 9 + "1,5;Eger;;1;\n",
    "the order shows late": HEAD + "50,Eger,01/02/2024,1,\n" * 9 + "50,Eger,01/13/2024,1,\n",
    "a long row": HEAD + FEW + "1,2,3,4,5,6\n",
    "no numbers": HEAD + "big,Eger,2024-01-02,1,\n" * 9,
    "no rows": HEAD + "\n" * 99,
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / "t.csv").write_text(HEAD + BODY, encoding="utf-8")
    with warnings.catch_warnings(action="ignore"):
        tanul.train(folder / "t.csv", target="price", effort="quick").save(folder / "m.tanul")
    return folder / "m.tanul"


@pytest.fixture
def predict(model, tmp_path, monkeypatch, capsys):
    """Gives the status, the messages and the rows, with the predictions rounded."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        (tmp_path / "out.csv").write_bytes(b"size,prediction\n1,1")
        with pytest.raises(SystemExit) as stop:
            main(["predict", str(model), *arguments, "-o", "out.csv"])
        told = sorted(capsys.readouterr().err.splitlines())
        rows = (tmp_path / "out.csv").read_bytes()
        return stop.value.code or 0, told, re.sub(rb"([.,]\d\d)\d{4,}", rb"\1", rows)

    return run


@pytest.mark.parametrize("name", FILES)
def test_blocks_of_any_size_give_what_the_whole_file_gives(predict, name, tmp_path, monkeypatch):
    data = FILES[name]
    (tmp_path / "t.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    for module in (files, table):
        monkeypatch.setattr(module, "ROWS_FOR_MARK", 3)
    whole = predict("t.csv")
    assert (
        (whole[0] == 2)
        == (whole[2] == b"size,prediction\n1,1")
        == name.startswith(("no ", "a long"))
    )
    monkeypatch.setattr(delimited, "HEAD_ROWS", 5)
    for letters in (1, 70):
        monkeypatch.setattr(parsing, "BLOCK_LETTERS", letters)
        assert predict("t.csv") == whole


def test_parquet_comes_in_blocks_too(predict, model, monkeypatch):
    pl.read_csv((HEAD + BODY).encode(), try_parse_dates=True).write_parquet("t[1].parquet")
    whole = predict("t[1].parquet")
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 35)
    assert predict("t[1].parquet") == whole
    assert whole[2].count(b"\n") == 41
    with pytest.raises(SystemExit):
        main(["predict", str(model), "t[1].parquet", "-o", "out.xlsx"])
    assert pl.read_excel("out.xlsx")["prediction"].count() == 40


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_that_changes_its_date_order_is_refused(predict, monkeypatch):
    os.mkfifo("pipe")
    text = (
        HEAD
        + "50,Eger,02/01/2024,1,\n" * 2
        + "".join(f"50,Eger,01/{d}/2024,1,\n" for d in range(13, 22))
    )
    threading.Thread(target=Path("pipe").write_text, args=(text,), daemon=True).start()
    monkeypatch.setattr(parsing, "BLOCK_LETTERS", 50)
    status, told, rows = predict("pipe")
    assert (status, rows) == (2, b"size,prediction\n1,1")
    assert "--date-order" in told[0]


def test_a_slow_pipe_is_answered_row_by_row_and_a_closed_one_ends_quietly(model):
    command = [sys.executable, "-m", "tanul", "predict", str(model), "-"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes, bufsize=0) as process:
        (watch := threading.Timer(60, process.kill)).start()
        process.stdin.write((HEAD + ROWS[0]).encode())
        assert process.stdout.readline().endswith(b"prediction\n")
        for row in ROWS[19:23]:
            *_, price, prediction = process.stdout.readline().split(b",")
            assert float(prediction) == pytest.approx(float(price), abs=8)
            process.stdin.write(row.encode())
        process.stdout.readline()
        process.stdout.close()
        process.stdin.write(ROWS[0].encode())
        assert process.stderr.read() == b""
        watch.cancel()
    assert process.returncode == 1


@pytest.mark.skipif(
    os.name == "nt" or signal.getsignal(signal.SIGINT) == signal.SIG_IGN, reason="needs Ctrl-C"
)
def test_ctrl_c_ends_the_wait_for_a_pipe_and_keeps_what_was_learned(model, tmp_path):
    command = [sys.executable, "-m", "tanul", "predict", str(model), "-", "--adapt"]
    command += ["--save-adapted", str(tmp_path / "new.tanul")]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes, bufsize=0) as process:
        (watch := threading.Timer(60, process.kill)).start()
        process.stdin.write((HEAD + ROWS[0].replace("Eger", "Vác")).encode())
        assert "vác" in process.stderr.readline().decode()  # told once the pipe proves slow
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
        watch.cancel()
    assert tanul.load(tmp_path / "new.tanul").adapted.learned == 1


def test_adapt_answers_before_it_learns_and_saves_only_if_asked(predict, model, tmp_path):
    rows = ["50.5,Eger,2024-01-21,0,200\n"] * 400 + ["50.5,Eger,2024-01-21,0,\n"] * 2
    (tmp_path / "t.csv").write_text(HEAD + "".join(rows))
    before, frozen = model.read_bytes(), predict("t.csv")[2].splitlines()
    _, told, lines = predict("t.csv", "--adapt", "--save-adapted", "new.tanul")
    assert lines.splitlines()[1] == frozen[1]
    assert float(lines.split(b",")[-1]) == pytest.approx(200, abs=5)
    assert {"Learned from 400 rows.", "Note: Did not learn from 2 rows with no target."} < set(told)
    assert tanul.load("new.tanul").adapted.learned == 400
    assert model.read_bytes() == before
    assert predict("t.csv", "--adapt", "--save-adapted", "t.csv")[0] == 2
    assert predict("t.csv", "--save-adapted", "new.tanul")[0] == 2
