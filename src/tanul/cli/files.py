"""Where the commands read and write. No command writes over the user's data."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import polars as pl

from tanul.cli import terminal
from tanul.data.files import read_sheet
from tanul.data.sheet import Sheet
from tanul.data.sources import has_names
from tanul.data.table import Reading, ReadingOptions, Table
from tanul.data.writing import sheet_text, sheet_workbook
from tanul.errors import TanulError
from tanul.model import Model, load
from tanul.model.clustering import Clusters
from tanul.model.kinds.forecast import ForecastSchema
from tanul.model.kinds.table import TableSchema
from tanul.storage import read_file, replacing


def reading(
    encoding: str | None, decimal: str | None, date_order: str | None, sheet: str | None
) -> ReadingOptions:
    """The options as they were typed. They are checked when they are used."""
    options = {"encoding": encoding, "decimal": decimal, "date_order": date_order, "sheet": sheet}
    return cast(ReadingOptions, options)


def load_model(path: Path, backend: str) -> Model | Clusters:
    model = load(path, backend=backend)
    if not isinstance(model, Model | Clusters):
        raise TanulError(f"{path} is a bare network, which cannot read tables. Use it from Python.")
    return model


def load_model_with_target(path: Path, backend: str) -> Model:
    model = load_model(path, backend)
    if isinstance(model, Clusters):
        raise TanulError(f"{path} holds groups, which have no right answer. Use tanul predict.")
    return model


def model_output(output: Path | None, table: Path, ending: str = "") -> Path:
    """Settle where the model goes before training, so that no long run is lost."""
    stem = Path(table.stem).stem if table.suffix.lower() == ".gz" else table.absolute().stem
    output = output or Path(f"{stem}{ending}.tanul")
    _check_output(output, inputs=[table])
    if output.is_file() and output.stat().st_size and output.suffix != ".tanul":
        try:
            read_file(output)
        except TanulError as error:
            raise TanulError(f"{output} exists and is no model. Choose another -o.") from error
    return output


def check_table_output(output: Path, inputs: Sequence[Path]) -> None:
    _check_output(output, inputs)
    if output.suffix.lower() not in ("", ".csv", ".tsv", ".txt", ".xlsx"):
        raise TanulError(f"Predictions are a table, so end {output} in .csv, .tsv or .xlsx.")


def check_page_output(output: Path, inputs: Sequence[Path]) -> None:
    _check_output(output, inputs)
    if output.suffix.lower() not in (".html", ".htm"):
        raise TanulError(f"This is written as a web page, so end {output} in .html.")


def _check_output(output: Path, inputs: Sequence[Path]) -> None:
    if output.is_dir():
        raise TanulError(f"{output} is a folder. Give the name of a file.")
    if not output.parent.is_dir():
        raise TanulError(f"There is no folder {output.parent}.")
    if any(_same_file(output, path) for path in inputs):
        raise TanulError(f"{output} is an input of this command. Choose another name.")


def _same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()


def saved(output: Path) -> str:
    """What to say once `output` is written. Ask before writing it."""
    return f"Saved {output}" + (", in place of the earlier file." if output.exists() else ".")


@contextmanager
def announced(output: Path) -> Iterator[None]:
    """Tell of a file once it is written."""
    message = saved(output)
    yield
    terminal.tell(message)


def rows_to_predict(
    model: Model | Clusters, file: Path, reading: Reading
) -> tuple[object, Sheet | None]:
    """What to give the model, and the file's rows if the answers will stand beside them."""
    if not isinstance(model.schema, TableSchema | ForecastSchema):
        return file, None
    sheet = read_sheet(file, model.schema.needed_names, reading)
    return sheet.table if has_names(file) else file, sheet


def sample_names(table: Table) -> Sheet:
    """For samples that are not rows, the answers stand beside their names."""
    names = table.cells[:, :1]
    return Sheet.of_table(table, names)


def write_predictions(sheet: Sheet, added: pl.DataFrame, output: Path | None) -> None:
    if output is None:
        sys.stdout.buffer.write(sheet_text(sheet, added, _separator(sheet)).encode())
        sys.stdout.buffer.flush()
        return
    ending = output.suffix.lower()
    if ending == ".xlsx":
        data = sheet_workbook(sheet, added)
    else:
        text = sheet_text(sheet, added, "\t" if ending == ".tsv" else _separator(sheet))
        # Excel shows accents properly only after a byte-order mark.
        data = text.encode("utf-8" if text.isascii() else "utf-8-sig")
    with announced(output), replacing(output) as file:
        file.write(data)


def _separator(sheet: Sheet) -> str:
    """The input's separator, which is the one that the user's spreadsheet expects."""
    if sheet.table.separator in (None, " ") or sheet.cells.width == 1:  # then it showed none
        return ";" if sheet.table.separator and sheet.table.decimal_mark == "," else ","
    return str(sheet.table.separator)


def write_new(output: Path, data: bytes) -> None:
    """Write a file, unless a different one has its name."""
    if output.is_file() and output.read_bytes() != data:
        raise TanulError(f"{output} exists and holds something else. Choose another -o.")
    with replacing(output) as file:
        file.write(data)
