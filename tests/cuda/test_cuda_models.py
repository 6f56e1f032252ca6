"""Whole models on a GPU, beside the same on the processor."""

import numpy as np
import polars as pl
import pytest

import tanul
from helpers import assert_close
from tanul.backends.cuda.backend import CudaBackend
from tanul.cli import main

pytestmark = [
    pytest.mark.usefixtures("gpu"),
    pytest.mark.filterwarnings("ignore::tanul.DataWarning"),
]
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(900, 3))
WORDS = RANDOM.choice([a + b for a in ("ba", "ko", "mi", "tu") for b in "dfglmnprst"], (900, 8))
TABLE = pl.DataFrame(
    {"a": X[:, 0], "b": X[:, 1], "town": RANDOM.choice(list("pqrs"), 900)}
).with_columns(y=pl.col("a") * pl.col("b") + (pl.col("town") == "p") + 0.1 * X[:, 2])
HIGH = (X[:, 0] > 0).astype(int)
WAVES = np.sin(np.arange(48) * (0.3 + 0.4 * HIGH[:300, None]) + X[:300, 1:2])
STRIPES = np.where(HIGH[:300, None, None], WAVES[:, :12, None], WAVES[:, None, :12])
JOBS = {
    "numbers": lambda **on: tanul.train(TABLE, target="y", **on),
    "classes": lambda **on: tanul.train(TABLE.with_columns(pl.col("y") > 0), target="y", **on),
    "text": lambda **on: tanul.train(
        pl.DataFrame({"says": [" ".join(row) for row in WORDS], "y": (WORDS == "bad").any(1)}),
        target="y", **on,
    ),
    "signals": lambda **on: tanul.train(WAVES[..., None], HIGH[:300], **on),
    "pictures": lambda **on: tanul.train(STRIPES[..., None], HIGH[:300], **on),
    "search": lambda **on: tanul.train(TABLE, target="y", search=4, **on),
}  # fmt: skip


@pytest.mark.parametrize("job", JOBS)
def test_a_model_is_as_good_as_the_processors(job):
    found, wanted = (JOBS[job](backend=name).run.scores["y"] for name in ("cuda", "native"))
    name = "accuracy" if "accuracy" in wanted else "rmse"
    assert found[name] == pytest.approx(wanted[name], abs=0.03)


def test_a_forecast_is_the_processors():
    sales = pl.DataFrame(
        {"year": range(1700, 2000), "y": np.sin(np.arange(300)) + 0.1 * X[:300, 0]}
    )
    models = [
        tanul.train(sales, target="y", forecast=6, backend=name) for name in ("cuda", "native")
    ]
    assert_close(*([np.array(model.forecast(sales)["prediction"])] for model in models), 0.1)


def test_members_side_by_side_learn_what_they_would_alone(monkeypatch):
    together = tanul.train(TABLE, target="y", backend="cuda").predict(TABLE)
    share = CudaBackend(None, "float32").side_by_side(32)[1]
    monkeypatch.setattr(CudaBackend, "side_by_side", lambda *_: (1, share))
    alone = tanul.train(TABLE, target="y", backend="cuda").predict(TABLE)
    assert_close([together], [alone], 0)


def test_the_command_writes_a_model_that_runs_and_adapts_anywhere(tmp_path):
    TABLE.write_csv(table := tmp_path / "table.csv")
    options = ["-o", tmp_path / "model", "--report", tmp_path / "page.html"]
    options += ["--target", "y", "--backend", "cuda", "--checkpoint", tmp_path / "checkpoint"]
    with pytest.raises(SystemExit) as ended:
        main(["train", str(table), *map(str, options)])
    assert not ended.value.code
    models = [tanul.load(tmp_path / "model", backend=name) for name in ("cuda", "native")]
    assert_close(*([model.predict(TABLE)] for model in models), 1e-4)
    for model in models:
        model.partial_fit(TABLE[:50])
    assert_close(*([model.predict(TABLE)] for model in models), 1e-2)


def test_a_fit_resumes_from_its_checkpoint_to_the_same_bits(tmp_path):
    def interrupt(history):
        if len(history.loss) == 3:
            raise KeyboardInterrupt

    nets = [tanul.Network([tanul.Dense(9, "tanh"), tanul.Dense(1)], (3,), 0, "cuda") for _ in "abc"]
    with pytest.raises(KeyboardInterrupt):
        nets[0].fit(X, HIGH, epochs=6, checkpoint=tmp_path / "run", callback=interrupt)
    nets[1].fit(X, HIGH, epochs=6, checkpoint=tmp_path / "run")
    nets[2].fit(X, HIGH, epochs=6)
    assert_close(nets[1].get_weights(), nets[2].get_weights(), 0)
