import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tanul.cli import main, options, terminal
from tanul.model.methods import CONTENDERS

ODD = "[red]=1+1\x1b[2J"
TABLE = f"size,{ODD},price\n" + "".join(
    f"{30 + i * 1.5},{['Győr', '=A1'][i % 2]},{60.5 + 3 * i + 20 * (i % 2)}\n" for i in range(80)
)


@pytest.fixture
def tanul(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds houses.csv. Return its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    Path("houses.csv").write_text(TABLE, encoding="utf-8")

    def run(command):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        return stop.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def trained(tanul):
    assert tanul("train houses.csv --target price --effort quick")[0] == 0
    return tanul


@pytest.mark.parametrize(
    ("name", "target", "baseline"),
    [("diabetes", "progression", "the mean"), ("wine", "cultivar", "the commonest class")],
)
def test_from_an_example_to_its_evaluation(tanul, name, target, baseline):
    assert "scikit-learn" in tanul(f"example {name}")[1]
    status, out, _ = tanul(f"train {name}.csv --target {target}")
    assert (status, f"guessing {baseline}" in out, f"Saved {name}.tanul." in out) == (0, True, True)
    assert f"guessing {baseline}" in tanul(f"evaluate {name}.tanul {name}.csv")[1]
    scores = json.loads(tanul(f"evaluate {name}.tanul {name}.csv --json")[1])
    error = "rmse" if name == "diabetes" else "log_loss"
    assert scores[error] < 0.8 * scores[f"baseline_{error}"]


def test_odd_names_stay_text_in_the_terminal(tanul):
    out = tanul("train houses.csv --target price")[1]
    assert r"[red]=1+1\x1b[2J" in out
    assert "\x1b" not in out


def test_json_is_alone_on_standard_output(tanul):
    _, out, err = tanul("train houses.csv -t price --drop size --json --seed 3 -o m.tanul")
    result = json.loads(out)
    assert (result["model"], result["left_out"]) == ("m.tanul", {"size": "dropped as asked"})
    assert result["scores"]["rows"] == result["test_rows"] > 0
    assert "Error" not in err
    assert " ".join(result) == (
        "model method task targets classes inputs input_shape training_rows validation_rows "
        "test_rows refit_rows members cross_validated batch_size left_out epochs kept_epoch "
        "interrupted scores notes class_weights tests metric trees steps misses"
    )


@pytest.mark.parametrize("command", ["train --method linear", "compare --method linear"])
def test_a_note_names_its_option_with_dashes_wherever_it_is_shown(tanul, command):
    pl.DataFrame({"x": np.arange(60) / 7, "y": np.arange(60) % 3}).write_csv("a.csv")
    _, out, err = tanul(f"{command} a.csv -t y --json --report page.html")
    assert "--task regression" in err and "--task regression" in json.loads(out)["notes"][0]
    page = Path("page.html").read_text(encoding="utf-8")
    assert ("--task regression" in page, "task=" in page) == (command.startswith("train"), False)


def test_predict_returns_every_row_in_order(trained):
    out = trained("predict houses.tanul houses.csv")[1]
    header, *rows = csv.reader(io.StringIO(out.replace("'=", "=")))
    assert [header[:3], *(row[:3] for row in rows)] == list(csv.reader(io.StringIO(TABLE)))
    assert (header[3], out.count("'=A1")) == ("prediction", 40)
    assert max(abs(float(row[3]) - float(row[2])) for row in rows) < 20
    as_json = json.loads(trained("predict houses.tanul houses.csv --json")[1])
    assert as_json == {"prediction": [float(row[3]) for row in rows]}


def test_predict_to_a_file_and_again_from_it(trained):
    assert trained("predict houses.tanul houses.csv -o a.tsv")[1:] == ("", "Saved a.tsv.\n")
    assert "in place of the earlier" in trained("predict houses.tanul houses.csv -o a.tsv")[2]
    out = trained("predict houses.tanul a.tsv --backend numpy")[1]
    assert out.splitlines()[0].endswith("price\tprediction\tprediction_2")


def test_predict_to_excel_with_an_interval_and_again_from_it(trained):
    assert trained("predict houses.tanul houses.csv --interval 0.8 -o a.xlsx")[0] == 0
    rows = pl.read_excel("a.xlsx")
    assert rows.columns[2:] == ["price", "prediction", "lower", "upper"]
    assert rows.to_series(1).to_list() == ["Győr", "=A1"] * 40
    assert rows["price"].is_between(rows["lower"], rows["upper"]).mean() >= 0.7
    again = json.loads(trained("predict houses.tanul a.xlsx --sheet predictions --json")[1])
    assert again["prediction"] == pytest.approx(rows["prediction"].to_list())


def test_a_split_by_time_or_by_group(tanul):
    by_time = json.loads(tanul("train houses.csv -t price --time size --effort quick --json")[1])
    assert by_time["tests"]["for later times"]["baseline_mae"] > 70  # they are the dearest
    pl.read_csv("houses.csv").with_columns(street=pl.col("size") // 10).write_csv("b.csv")
    by_group = json.loads(tanul("train b.csv -t price --group street --effort quick --json")[1])
    assert "street" in by_group["left_out"]


def test_a_table_in_npy_files(tanul):
    x = np.random.default_rng(0).normal(size=(40, 3))
    np.save("x.npy", x)
    np.savez("both.npz", x=x, y=x[:, 0] > 0)
    np.save("y.npy", x[:, 1])
    assert "--kind signals" in tanul("train both.npz --effort quick")[2]
    assert "regression" in tanul("train x.npy --labels y.npy --effort quick")[1]
    assert tanul("predict both.tanul x.npy")[1].startswith("x0,x1,x2,prediction\n")
    assert json.loads(tanul("evaluate both.tanul both.npz --json")[1])["accuracy"] > 0.9


def test_reports(tanul):
    for command in ("train houses.csv -t price --effort quick", "evaluate houses.tanul houses.csv"):
        status, out, err = tanul(f"{command} --report page.html --json")
        assert (status, "Saved page.html" in err, bool(json.loads(out))) == (0, True, True)
        assert "price" in Path("page.html").read_text(encoding="utf-8")


def test_probabilities(tanul):
    tanul("example wine")
    tanul("train wine.csv -t cultivar")
    first = next(csv.DictReader(tanul("predict wine.tanul wine.csv --probabilities")[1].split()))
    assert float(first[f"probability_{first['prediction']}"]) > 0.9


def test_a_warning_is_one_plain_line(trained):
    Path("new.csv").write_text(f"size,{ODD}\n50,Eger\n")
    status, _, err = trained("predict houses.tanul new.csv")
    assert (status, err.count("\n"), err[:6], "'eger'" in err) == (0, 1, "Note: ", True)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train absent.csv -t price", "no file absent.csv"),
        ("train . -o m.tanul", "no picture in"),
        ("train houses.csv -t cost", "no column 'cost'"),
        ("train houses.csv", "--target"),
        ("train houses.csv -t price --seed x", "--seed"),
        ("train houses.csv -t price --backend abacus", "abacus"),
        ("train houses.csv -t price -o houses.csv", "is an input"),
        ("train houses.csv -t price -o other.csv", "is no model"),
        ("train houses.csv -t price -o absent/m.tanul", "no folder"),
        ("predict houses.tanul houses.csv -o ./houses.csv", "is an input"),
        ("predict houses.tanul houses.csv -o houses.tanul", "is an input"),
        ("predict houses.tanul houses.csv -o a.pdf", ".tsv or .xlsx"),
        ("predict houses.tanul houses.csv --probabilities", "classification"),
        ("predict houses.tanul houses.csv --interval 90", "--interval takes a share"),
        ("train houses.csv -t price --effort huge", "thorough"),
        ("train houses.csv -t price --group street", "no column 'street'"),
        ("train houses.csv -t price --bands 200 --class-weight even", "balanced"),
        ("train houses.csv -t price -o a.html --report a.html", "is another output"),
        ("evaluate houses.tanul houses.csv --report other.csv", "in .html"),
        ("predict houses.csv houses.tanul", "not a tanul model"),
        ("evaluate houses.tanul other.csv", "no column 'size'"),
        ("example iris", "diabetes or wine"),
        ("example wine -o other.csv", "is no copy of this example"),
        ("fly", "fly"),
    ],
)
def test_a_mistake_is_a_plain_line_and_changes_no_file(trained, command, message):
    Path("other.csv").write_text("a,b\n1,2\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = trained(command)
    assert (status, out, message in err) == (2, "", True)
    assert len(err.splitlines()) <= 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def python(*arguments, **environment):
    command = [sys.executable, "-X", "importtime", "-m", "tanul", *arguments]
    done = subprocess.run(command, capture_output=True, check=True, env=os.environ | environment)
    return done.stdout.decode(), done.stderr.decode()


def test_help_imports_nothing_heavy():
    out, imports = python("--help")
    assert "predict" in out
    assert not any(heavy in imports for heavy in ("numpy", "polars", "llvmlite"))


def test_train_as_a_process_shows_a_bar_and_survives_an_ascii_terminal(tanul):
    out, err = python("train", "houses.csv", "-t", ODD, FORCE_COLOR="1", PYTHONIOENCODING="ascii")
    assert r"Gy\u0151r" in out
    assert "on validation rows" in err
    assert "sklearn" not in err


def test_explain_walks_through_the_course_or_a_table(tanul):
    assert "δ2 = (δ3 W2ᵀ) ⊙ f′(z2)" in tanul("explain")[1]
    status, output, _ = tanul("explain houses.csv --target price --lang hu")
    assert status == 0
    assert "7. A súlyok megkeresése" in output
    assert "[red]=1+1" in output
    assert "\x1b" not in output


def test_explain_follows_a_row_through_a_model_of_bands(tanul):
    assert "cut at 200, 300" in tanul("train houses.csv --target price --bands 200,300")[1]
    status, output, errors = tanul("explain houses.tanul houses.csv --row 80 --json -o page.html")
    facts = json.loads(output)
    assert (status, errors) == (0, "Saved page.html.\n")
    assert facts["y"] == [[0, 0, 1]]
    assert facts["answer"]["3"] > 0.5
    assert "<math" in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("houses.csv", "--target COLUMN"),
        ("houses.csv -t price -o houses.csv", "is an input"),
        ("-o houses.csv", "end houses.csv in .html"),
        ("missing.tanul", "no model file"),
    ],
)
def test_explain_names_mistakes_and_spares_the_table(tanul, arguments, message):
    status, _, errors = tanul(f"explain {arguments}")
    assert status == 2
    assert message in errors
    assert Path("houses.csv").read_text(encoding="utf-8") == TABLE


def test_explain_writes_its_formulas_whatever_the_encoding():
    command = [sys.executable, "-m", "tanul", "explain"]
    narrow = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    assert "Xᵀ δ2" in subprocess.check_output(command, env=narrow, encoding="utf-8")


def test_signals_in_npy_files(tanul):
    np.save("x.npy", np.random.default_rng(0).normal(size=(12, 6)) + np.c_[[0, 9] * 6])
    np.save("y.npy", ["=low", "high"] * 6)
    assert "Signals     6 × 1" in tanul("train x.npy --labels y.npy --kind signals")[1]
    assert tanul("predict x.tanul x.npy")[1].startswith("sample,prediction\n1,'=low\n2,high\n")
    assert json.loads(tanul("evaluate x.tanul x.npy --labels y.npy --json")[1])["accuracy"] == 1
    assert "RandomKernels" in tanul("explain x.tanul x.npy --row 2")[1]


def test_a_forecast_stands_beside_the_row_that_it_is_made_at(tanul):
    Path("s.csv").write_text("sales\n" + "".join(f"{3 * i}\n" for i in range(60)))
    assert "repeating the last value" in tanul("train s.csv --forecast 2")[1]
    last, forecast = tanul("predict s.tanul s.csv")[1].split()[-1].split(",")
    assert (last, float(forecast)) == ("177", pytest.approx(183, abs=0.5))


def test_groups_are_saved_and_assign_rows(tanul):
    status, out, err = tanul("cluster houses.csv --groups 2 --method mixture --report groups.html")
    assert (status, "group 2" in out, "\x1b" in out) == (0, True, False)
    assert "Saved houses-groups.tanul" in err and Path("groups.html").exists()
    sizes = json.loads(tanul("cluster houses.csv --groups 2 --method mixture --json")[1])["sizes"]
    added = json.loads(tanul("predict houses-groups.tanul houses.csv --probabilities --json")[1])
    assert np.bincount(added["prediction"])[1:].tolist() == sizes
    assert np.add(added["probability_1"], added["probability_2"]) == pytest.approx(1)
    for command, message in [
        ("evaluate houses-groups.tanul houses.csv", "no right answer"),
        ("predict houses-groups.tanul houses.csv --interval 0.9", "holds groups"),
        ("cluster houses.csv -o houses.csv", "is an input"),
        ("compare houses.csv -t price -o houses.csv", "is an input"),
        ("train houses.csv -t price --method svm --setting C", "NAME=VALUE"),
    ]:
        status, _, err = tanul(command)
        assert (status, message in err) == (2, True)


def test_compare_saves_the_winner_and_tells_a_log_of_its_progress(tanul, monkeypatch):
    monkeypatch.setattr(terminal, "QUIET_SECONDS", -1)
    command = "compare houses.csv -t price --method linear --method neighbours"
    status, out, err = tanul(f"{command} -o best.tanul --report page.html --json")
    assert (status, json.loads(out)["winner"], "Step 10 of 10" in err) == (0, "linear", True)
    assert json.loads(tanul("evaluate best.tanul houses.csv --json")[1])["rmse"] < 5
    assert "guessing" in tanul(command)[1] and Path("page.html").exists()


def test_train_takes_a_method_and_its_settings(tanul):
    assert options.METHODS.split(", ") == list(CONTENDERS)
    command = "train houses.csv -t price --bands 180 --method box --json --setting deviations=0.5"
    status, out, _ = tanul(f"{command} --setting outside=unclassified")
    assert (status, json.loads(out)["method"]) == (0, "box")
    added = json.loads(tanul("predict houses.tanul houses.csv --json")[1])
    assert set(added["prediction"]) <= {1, 2, None} and None in added["prediction"]
