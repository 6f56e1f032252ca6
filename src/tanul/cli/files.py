"""Where the commands read and write. No command writes over the user's data."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import polars as pl

from tanul.cli import terminal
from tanul.data.delimited import Sheet, read_sheet
from tanul.data.scaling import Floats
from tanul.data.table import Reading, ReadingOptions
from tanul.data.writing import sheet_text
from tanul.errors import TanulError
from tanul.model import Model, load
from tanul.model.kinds.forecast import ForecastSchema
from tanul.model.kinds.table import TableSchema
from tanul.storage import read_file, replacing


def reading(encoding: str | None, decimal: str | None, date_order: str | None) -> ReadingOptions:
    """The options as they were typed. They are checked when they are used."""
    options = {"encoding": encoding, "decimal": decimal, "date_order": date_order}
    return cast(ReadingOptions, options)


def load_model(path: Path, backend: str) -> Model:
    model = load(path, backend=backend)
    if not isinstance(model, Model):
        raise TanulError(f"{path} is a bare network, which cannot read tables. Use it from Python.")
    return model


def model_output(output: Path | None, table: Path) -> Path:
    """Settle where the model goes before training, so that no long run is lost."""
    stem = Path(table.stem).stem if table.suffix.lower() == ".gz" else table.absolute().stem
    output = output or Path(f"{stem}.tanul")
    _check_output(output, inputs=[table])
    if output.is_file() and output.stat().st_size and output.suffix != ".tanul":
        try:
            read_file(output)
        except TanulError as error:
            raise TanulError(f"{output} exists and is no model. Choose another -o.") from error
    return output


def check_table_output(output: Path, inputs: Sequence[Path]) -> None:
    _check_output(output, inputs)
    if output.suffix.lower() not in ("", ".csv", ".tsv", ".txt"):
        raise TanulError(f"Predictions are written as text, so end {output} in .csv or .tsv.")


def check_page_output(output: Path, inputs: Sequence[Path]) -> None:
    _check_output(output, inputs)
    if output.suffix.lower() not in (".html", ".htm"):
        raise TanulError(f"The explanation is written as a web page, so end {output} in .html.")


def _check_output(output: Path, inputs: Sequence[Path]) -> None:
    if output.is_dir():
        raise TanulError(f"{output} is a folder. Give -o the name of a file.")
    if not output.parent.is_dir():
        raise TanulError(f"There is no folder {output.parent}.")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise TanulError(f"{output} is an input of this command. Choose another -o.")


def saved(output: Path) -> str:
    """What to say once `output` is written. Ask before writing it."""
    return f"Saved {output}" + (", in place of the earlier file." if output.exists() else ".")


def answer_file(model: Model, file: Path, reading: Reading) -> tuple[Floats, Sheet]:
    """The answers, and what they stand beside: the file's rows, or else each sample's name."""
    if isinstance(model.schema, TableSchema | ForecastSchema):
        sheet = read_sheet(file, model.schema.needed_names, reading)
        return model.answer(sheet.table, reading)[0], sheet
    answers, table = model.answer(file, reading)
    names = table.cells[:, :1].cast(pl.String)
    return answers, Sheet(None, names, pl.Series([True] * len(names)), table)


def write_predictions(sheet: Sheet, added: pl.DataFrame, output: Path | None) -> None:
    """Write with the input's separator, which is the one that the user's spreadsheet expects."""
    separator = sheet.table.separator or ","
    if sheet.cells.width == 1:  # then the input showed none
        separator = ";" if sheet.table.decimal_mark == "," else ","
    if output is None:
        sys.stdout.buffer.write(sheet_text(sheet, added, separator).encode())
        sys.stdout.buffer.flush()
        return
    text = sheet_text(sheet, added, "\t" if output.suffix.lower() == ".tsv" else separator)
    message = saved(output)
    with replacing(output) as file:
        # Excel shows accents properly only after a byte-order mark.
        file.write(text.encode("utf-8" if text.isascii() else "utf-8-sig"))
    terminal.tell(message)


def write_new(output: Path, data: bytes) -> None:
    """Write a file, unless a different one has its name."""
    if output.is_file() and output.read_bytes() != data:
        raise TanulError(f"{output} exists and holds something else. Choose another -o.")
    with replacing(output) as file:
        file.write(data)
