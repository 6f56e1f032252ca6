"""A kind of column that the library does not know gets every path from one class and one line."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

import tanul
from tanul.io.cells import tidy
from tanul.io.files import read_blocks
from tanul.io.table import Reading
from tanul.preprocessing import columns
from tanul.preprocessing.encoders import Encoder, Feature
from tanul.storage.records import record

POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW"
DEGREES = {point: 22.5 * k for k, point in enumerate(POINTS.split())}
PARSER = """static int parse_bearing(const char *text, char custom, double *degrees) {
  static const char *const points[] = {"NAMES"};
  (void)custom;
  for (int k = 0; k < 16; k++)
    if (!strcmp(text, points[k])) return *degrees = 22.5 * k, 1;
  return 0;
}
""".replace("NAMES", '", "'.join(DEGREES))


def component(degrees, towards):
    return np.cos((degrees - towards) * (np.pi / 180))


@record("median flag", {"kind": "compass"})
@dataclass(frozen=True)
class Compass(Encoder):
    median: float
    flag: bool

    @property
    def fill(self):
        return self.median

    def features(self, name):
        return [
            Feature(f"cos({name})", component, (0,)),
            Feature(f"sin({name})", component, (90,)),
        ]

    def decode(self, features):
        return pl.Series(np.degrees(np.arctan2(features[:, 1], features[:, 0])).round(1) % 360)


@record("name missing", {"kind": "bearing"})
@dataclass(frozen=True)
class BearingColumn(columns.Column):
    kind, plural = "bearing", "bearings"
    encoders = (Compass,)

    @classmethod
    def recognise(cls, candidate):
        column = cls(candidate.cells.name)
        return column if candidate.is_mostly(column.read(candidate.text, candidate.table)) else None

    def read(self, cells, table):
        return tidy(cells).replace_strict(DEGREES, default=None, return_dtype=pl.Float64)

    def fit_encoder(self, values, quantiles):
        return Compass(values.median(), values.has_nulls())

    def field(self):
        return columns.Field(self.name, "degrees", "parse_bearing", [PARSER], "a bearing like NNE")


@pytest.fixture(scope="module", autouse=True)
def registered():
    columns.KINDS.insert(0, BearingColumn)
    yield
    columns.KINDS.remove(BearingColumn)


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    wind, speed = random.choice(list(DEGREES), 400), random.uniform(0, 1, 400)
    chill = np.cos(np.radians([DEGREES[point] for point in wind])) + speed
    site = random.choice(["hill", "shore"], 400)
    rows = {"wind": [None, *wind[1:]], "speed": speed, "site": site, "chill": chill}
    return pl.DataFrame(rows)


@pytest.fixture(scope="module")
def model(table):
    return tanul.train(table[table["wind"].ne_missing("NNE").arg_true()], target="chill")


def test_training_learns_from_its_features(model, table, tmp_path):
    assert "Bearings" in model.summary()
    assert {"cos(wind)", "sin(wind)", "wind = ∅"} < set(model.schema.feature_names())
    # As a category, a bearing that training never saw could not be answered.
    assert model.evaluate(table.filter(wind="NNE"))["rmse"] < 0.1
    model.report(tmp_path / "page.html")
    assert "wind" in (tmp_path / "page.html").read_text("utf-8")


def test_one_row_blocks_and_a_saved_model_agree(model, table, tools, tmp_path):
    wanted = model.predict(table)
    rows = [model.schema.read_few(row)[0].x[0] for row in table.head(40).to_dicts()]
    assert np.array_equal(rows, model.schema.read(table.head(40), Reading())[0].x)
    tools.agree([model.predict(row) for row in table.head(40).to_dicts()], wanted[:40])

    wide = table.with_columns(remark=pl.lit("x" * 1000))  # so that it takes several blocks
    pl.concat([wide] * 25).write_csv(tmp_path / "rows.csv")
    sheets = read_blocks(tmp_path / "rows.csv", [], Reading())
    answers = [model.predict(sheet.table) for sheet in sheets]
    assert len(answers) > 1
    tools.agree(np.concatenate(answers), np.tile(wanted, 25))

    model.save(tmp_path / "model.tanul")
    assert np.array_equal(tanul.load(tmp_path / "model.tanul").predict(table), wanted)


def test_the_c_program_reads_it_from_csv(model, table, tools, tmp_path):
    program = tools.program(model, tmp_path)
    tools.agree(tools.numbers(program, table.write_csv()), model.predict(table))
    refused = tools.run(program, "wind,speed,site\nup,1,hill\n")
    assert b"Expected a bearing like NNE, not 'up' in column 'wind'" in refused.stderr


def test_onnx_takes_its_number(model, table, tools, tmp_path):
    inputs = {
        "wind": np.array([DEGREES.get(point, np.nan) for point in table["wind"]]),
        "speed": table["speed"].to_numpy(),
        "site": table["site"].to_numpy(),
    }
    tools.agree(tools.session(model, tmp_path).run(None, inputs)[0], model.predict(table))
