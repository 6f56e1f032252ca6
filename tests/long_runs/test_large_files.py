"""Data that are taken to be larger than memory, because the room for them is set to nothing."""

import errno
import gzip
import io
import os
import signal
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tanul
from tanul.cli import main
from tanul.errors import TanulError
from tanul.io import memory, parsing
from tanul.io.formats import parquet
from tanul.io.table import Reading
from tanul.model import footprint, streaming
from tanul.model.footprint import is_large
from tanul.model.preparing import Choices
from tanul.preprocessing.sampling import learned
from tanul.training.ranks import ALONE

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = 3000


@pytest.fixture(autouse=True)
def no_room(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TANUL_MEMORY_MB", "0")
    monkeypatch.setattr(parsing, "BLOCK_LETTERS", 20_000)
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 3000)
    monkeypatch.setattr(footprint, "MOST_DRAWN", 400)


@pytest.fixture
def table():
    """Sorted by class, with a class of one row and a category that both come last."""
    x = np.random.default_rng(0).normal(size=(ROWS, 2))
    x = x[np.argsort(x[:, 0] * x[:, 1])]
    kind = np.where(x[:, 0] * x[:, 1] > 0, "same", "apart").astype("U9")
    site = np.where(x[:, 1] > 1, "north", "south").astype("U9")
    kind[-1], site[-2] = "rare", "late"
    table = pl.DataFrame({"n": range(ROWS), "a": x[:, 0], "b": x[:, 1], "site": site, "kind": kind})
    table.write_csv("table.csv")
    return table


def prepared(data, y=None, **choices):
    return streaming.prepare(data, y, Choices(validate=True, **choices), Reading(), ALONE)


def is_learned(ready):
    """For each row on disk, whether the first fit learns it."""
    return learned(ready.split.training, len(ready.samples))[ready.on_disk.leaders]


@pytest.mark.parametrize("name", ["table.csv", "table.parquet", "table.csv.gz"])
def test_every_row_is_encoded_as_a_prediction_would_encode_it(table, name):
    table.write_parquet("table.parquet")
    Path("table.csv.gz").write_bytes(gzip.compress(Path("table.csv").read_bytes()))
    ready = prepared(name, target=["kind"])
    x, on_disk = ready.schema.read(table, Reading())[0].x, ready.on_disk.rows
    assert np.array_equal(ready.samples.x, x[ready.answers.rows]) and np.array_equal(on_disk.x, x)
    target = ready.schema.target
    assert np.take(target.labels, on_disk.y).tolist() == table["kind"].to_list()
    assert target.labels == ["apart", "rare", "same"]
    assert target.shares[1] == 1 / is_learned(ready).sum()
    assert ready.left_out == {"n": "a row number"}


def test_the_sample_is_even_and_holds_a_late_category(table):
    drawn = prepared("table.csv", target=["kind"]).answers.rows
    assert "late" in table["site"][drawn]
    assert 400 <= len(drawn) <= 402 and abs(drawn.mean() / ROWS - 0.5) < 0.05


def test_a_sorted_file_trains_on_all_rows_and_its_error_is_true(table):
    model = tanul.train("table.csv", target="kind", effort="quick")
    run = model.run
    assert run.training_rows == ROWS and run.members > 0 and 40 < run.test_rows < 400
    accuracy = np.mean(model.predict(table) == table["kind"].to_numpy())
    assert run.scores["kind"]["accuracy"] == pytest.approx(accuracy, abs=0.04) and accuracy > 0.95
    assert "too large to hold in memory" in run.notes[0]


def test_a_table_on_disk_gets_the_model_that_it_gets_in_memory(table, monkeypatch):
    table.with_columns(y=pl.col("a") * pl.col("b")).write_csv("t.csv")
    monkeypatch.setattr(footprint, "MOST_DRAWN", ROWS)
    on_disk = tanul.train("t.csv", target="y", effort="quick")
    monkeypatch.delenv("TANUL_MEMORY_MB")
    in_memory = tanul.train("t.csv", target="y", effort="quick")
    assert "too large" in on_disk.run.notes[0] and "too large" not in str(in_memory.run.notes)
    assert on_disk.network.summary() == in_memory.network.summary()
    np.testing.assert_allclose(on_disk.predict(table), in_memory.predict(table), atol=1e-5)


def test_class_and_row_weights_move_the_answers():
    x = np.random.default_rng(0).normal(size=(ROWS, 2))
    y = np.arange(ROWS) % 10 == 0
    np.save("x.npy", x)
    for weights in ({"class_weight": "balanced"}, {"sample_weight": np.where(y, 9, 1)}):
        model = tanul.train("x.npy", y, network=[tanul.Dense(2)], **weights)
        assert model.predict_proba(x)[:, 1].mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("group", [None, "who"])
def test_copies_and_groups_stay_on_one_side(group):
    who = np.tile(np.arange(600), 5)
    a = np.sin(who) if group is None else np.sin(np.arange(ROWS))
    pl.DataFrame({"who": who + 0.5, "a": a, "y": np.cos(who)}).write_csv("t.csv")
    ready = prepared("t.csv", target=["y"], group=group)
    is_tested = np.isin(ready.on_disk.leaders, [*ready.split.test, *ready.split.validation])
    held_out, learns = set(who[is_tested]), set(who[is_learned(ready)])
    assert len(held_out) > 50 and len(learns) > 350 and not held_out & learns


def test_the_latest_rows_on_disk_are_not_learned_before_their_test():
    days = pl.date_range(pl.date(2010, 1, 1), pl.date(2020, 1, 1), eager=True)[:ROWS]
    pl.DataFrame({"date": days, "y": np.sin(np.arange(ROWS))}).write_csv("t.csv")
    ready = prepared("t.csv", target=["y"])
    first = ready.answers.rows[ready.split.test].min()
    assert 0.8 < first / ROWS < 0.9 and not is_learned(ready)[first:].any()


def test_common_cases_are_not_taken_for_copies():
    a = np.arange(ROWS) % 3
    pl.DataFrame({"a": a, "y": a + np.sin(np.arange(ROWS))}).write_csv("t.csv")
    ready = prepared("t.csv", target=["y"])
    assert set(a[ready.answers.rows[ready.split.test]]) == {0, 1, 2}


def test_faults_are_counted_in_the_whole_file_and_a_rare_band_is_found():
    a = np.sin(np.arange(ROWS))
    cells = [["oops" if i % 1000 == 999 else v, "" if i < 1500 else v] for i, v in enumerate(a)]
    cells[2500][1] = 99
    Path("t.csv").write_text("a,y\n" + "".join(f"{a},{y}\n" for a, y in cells))
    ready = prepared("t.csv", target=["y"], bands=[0, 50])
    assert ready.count() == 1500 and ready.schema.target.labels == [1, 2, 3]
    assert "Left out 1,500 rows with no target." in ready.notes
    assert "Column 'a' has 3 cells with no number, read as empty: 'oops'." in ready.notes


@pytest.mark.parametrize("kind", ["table", "images", "signals"])
def test_arrays_on_disk(kind):
    random = np.random.default_rng(0)
    y = np.arange(600) // 300
    shape = {"table": (3,), "images": (8, 8), "signals": (12, 2)}[kind]
    x = (random.uniform(0, 100, (*shape, 600)) + 100 * y).T.reshape(600, *shape)
    x = x.astype(np.uint8) if kind == "images" else x
    if kind == "signals":
        x[-100:, 7:] = np.nan
    np.save("x.npy", x)
    np.save("y.npy", y)
    ready = prepared("x.npy", "y.npy")
    expected, on_disk = ready.schema.read(x, Reading())[0], ready.on_disk.rows
    assert ready.schema.data_kind == kind and np.array_equal(on_disk.x, expected.x)
    assert np.array_equal(on_disk.lengths, expected.lengths)
    layers = [tanul.GlobalAveragePool()] * (kind != "table") + [tanul.Dense(2)]
    model = tanul.train(np.load("x.npy", mmap_mode="r"), y, network=layers)
    assert (model.predict(x) == y).mean() > 0.98 and "too large" in model.run.notes[0]
    with pytest.raises(TanulError, match="x has 600 samples, but y has 599"):
        tanul.train("x.npy", y[1:])


def test_changes_to_a_private_map_are_kept():
    np.save("x.npy", np.zeros((ROWS, 2)))
    x = np.load("x.npy", mmap_mode="c")
    x[:] = given = np.random.default_rng(0).normal(size=x.shape)
    prepared(x, given[:, 0])
    assert np.array_equal(x, given)


@pytest.mark.parametrize(
    "option", [{"method": "svm"}, {"search": 3}, {"forecast": 1}, {"sequence": "n"}]
)
def test_what_needs_all_rows_is_refused_by_name(table, option):
    with pytest.raises(TanulError, match=f"{next(iter(option))}.* needs all rows in memory"):
        tanul.train("table.csv", target="a", **option)


def test_a_full_disk_is_named(table, monkeypatch):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setenv("TMPDIR", "scratch")
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Full())
    with pytest.raises(TanulError, match=r"in scratch: No space left on device.*TMPDIR"):
        tanul.train("table.csv", target="kind")


def test_only_what_does_not_fit_is_large(table, monkeypatch):
    monkeypatch.setenv("TANUL_MEMORY_MB", "3")
    pl.concat([table] * 5).write_csv("longer.csv")
    assert [is_large(f, ["kind"], Reading(), 1) for f in ("table.csv", "longer.csv")] == [0, 1]


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/memory.limit_in_bytes")],
)
def test_the_limit_of_a_control_group_is_heeded(tmp_path, monkeypatch, line, file):
    monkeypatch.delenv("TANUL_MEMORY_MB")
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "memory").mkdir()
    Path("job/step/memory.max").write_text("max\n")
    Path(file).write_text(f"{2**30}\n")
    Path("own").write_text(f"1:cpu:/\n{line}\n")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    assert memory.room_for_data() == 2**30 - memory.RESERVE


def command(line):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    return stop.value.code or 0


@pytest.mark.parametrize("name", ["table.csv", "./table.tanul", "page.html"])
def test_the_checkpoint_needs_its_own_name(table, capsys, name):
    assert command(f"train table.csv -t kind --report page.html --checkpoint {name}") == 2
    assert "name" in capsys.readouterr().err and os.listdir() == ["table.csv"]  # noqa: PTH208


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM to catch")
def test_sigterm_keeps_a_model_and_the_same_command_resumes(table, monkeypatch, capsys):
    line = "train table.csv -t kind --effort quick"
    assert command(f"{line} -o unbroken.tanul") == 0

    def stop(_, __, completed, **___):
        if completed >= 5:
            signal.raise_signal(signal.SIGTERM)

    with monkeypatch.context() as patched:
        patched.setenv("FORCE_COLOR", "1")
        patched.setattr("rich.progress.Progress.update", stop)
        assert command(f"{line} --checkpoint run") == 130
    assert "run the same command again" in capsys.readouterr().err
    assert tanul.load("table-unfinished.tanul").run.interrupted
    assert command(f"{line} --checkpoint run") == 0
    assert "Resum" in capsys.readouterr().err
    unbroken, resumed = (tanul.load(f"{name}.tanul") for name in ("unbroken", "table"))
    assert np.array_equal(unbroken.predict_proba(table), resumed.predict_proba(table))
