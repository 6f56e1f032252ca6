"""Time `tanul train` on a table, and compare its test error with scikit-learn's default MLP.

    python benchmarks/tables.py concrete.csv --target strength

Both are tested on the rows that tanul set aside. The MLP trains on all the other rows, with
standardised numbers, one-hot categories and, for regression, a standardised target.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tanul
from tanul.data.columns import read_column
from tanul.data.inputs import read_values
from tanul.data.sources import read_table
from tanul.data.table import Reading
from tanul.model.outputs import score


def time_process(options: argparse.Namespace) -> float:
    """Seconds from starting Python to the saved model."""
    command = [sys.executable, "-m", "tanul", "train", options.file, "--target", options.target]
    command += [f"--drop={name}" for name in options.drop]
    command += [f"--task={options.task}"] if options.task else []
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run([*command, "-o", Path(folder, "m.tanul")], check=True, capture_output=True)
        return time.perf_counter() - start


def peer_scores(model: tanul.Model, file: str, seed: int) -> dict[str, float]:
    """Fit the MLP on the columns that the model used, and score it on the model's test rows."""
    schema, target = model.schema, model.schema.target
    table = read_table(file, schema.names, Reading())
    columns = [values.to_numpy() for values in read_values(schema.inputs, table)]
    x = pd.DataFrame(dict(zip(schema.input_names, columns, strict=True)))
    answers = read_column(target.columns[0], table.cells[schema.target_names[0]], table)
    y = target.truth(answers.to_frame())
    training = np.setdiff1d(np.flatnonzero(answers.is_not_null().to_numpy()), model.test_rows)

    text = [one.column.name for one in schema.inputs if one.column.kind == "category"]
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text),
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    )
    if model.task == "classification":
        peer = make_pipeline(encoder, MLPClassifier(random_state=seed))
        predict = peer.predict_proba
    else:
        mlp = MLPRegressor(random_state=seed)
        peer = make_pipeline(encoder, TransformedTargetRegressor(mlp, transformer=StandardScaler()))
        predict = peer.predict
    peer.fit(x.iloc[training], y[training])
    (scores,) = score(target, predict(x.iloc[model.test_rows]), y[model.test_rows]).values()
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file")
    parser.add_argument("--target", required=True)
    parser.add_argument("--task")
    parser.add_argument("--drop", action="append", default=[])
    parser.add_argument("--seeds", type=int, default=3, help="splits to average over")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    seconds = np.median([time_process(options) for _ in range(options.seeds)])
    errors = []
    for seed in range(options.seeds):
        model = tanul.train(
            options.file, target=options.target, task=options.task, drop=options.drop, seed=seed
        )
        (own,) = model.run.scores.values()
        name = "rmse" if model.task == "regression" else "log_loss"
        errors.append((own[name], peer_scores(model, options.file, seed)[name]))
        print(f"seed {seed}: {name} {errors[-1][0]:.4g}, scikit-learn {errors[-1][1]:.4g}")
    ours, theirs = np.mean(errors, axis=0)
    print(f"mean:   {name} {ours:.4g}, scikit-learn {theirs:.4g}, ratio {ours / theirs:.2f}")
    print(f"tanul train as a whole process: {seconds:.2f} s")


if __name__ == "__main__":
    main()
