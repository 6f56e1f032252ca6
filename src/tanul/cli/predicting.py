"""`tanul predict`, a block of rows at a time: read, answer, perhaps learn, and write."""

import codecs
import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl

from tanul.cli import terminal
from tanul.cli.outputs import Outputs
from tanul.clustering import Clusters
from tanul.errors import warn
from tanul.io.files import read_blocks, read_sheet
from tanul.io.sheet import Sheet
from tanul.io.sources import has_names
from tanul.io.table import Reading, Table
from tanul.io.writing import check_fits_excel, sheet_text, sheet_workbook
from tanul.messages import Notebook, counted
from tanul.model import Model
from tanul.model.schemas.forecast import ForecastSchema
from tanul.model.schemas.logs import LogSchema
from tanul.model.schemas.table import TableSchema
from tanul.preprocessing.samples import Samples
from tanul.storage import replacing
from tanul.typing import Floats

Block = tuple[Sheet, pl.DataFrame]  # rows, and the columns to add to them


def answered(
    model: Model | Clusters, file: Path, reading: Reading, adapt: bool
) -> Iterator[tuple[Sheet, Samples, Floats]]:
    """The rows to write, with their answers. Notes are added up, and told once."""
    notebook = Notebook()

    def tell() -> None:
        warn(notebook.take(), stacklevel=2)

    for rows, sheet in _blocks(model, file, reading, tell):
        samples, table = model.schema.read(rows, reading)
        answers = _answers(model, samples, table, adapt)
        notebook.add(table.notes)
        # For samples that are not rows, the answers stand beside their names.
        yield sheet or Sheet.of_table(table, table.cells[:, :1]), samples, answers
    tell()


def _blocks(
    model: Model | Clusters, file: Path, reading: Reading, when_slow: Callable[[], None]
) -> Iterator[tuple[object, Sheet | None]]:
    """What to give the model, and the file's rows if the answers will stand beside them."""
    schema = model.schema
    schema.check_answers_rows()
    if isinstance(schema, TableSchema) and has_names(file):
        holds_numbers = sum(one.column.kind == "number" for one in schema.inputs) > 1
        for sheet in read_blocks(file, schema.needed_names, reading, holds_numbers, when_slow):
            yield sheet.table, sheet
    elif isinstance(schema, TableSchema | ForecastSchema | LogSchema):
        sheet = read_sheet(file, schema.needed_names, reading)
        yield sheet.table if has_names(file) else file, sheet
    else:
        yield file, None


def _answers(model: Model | Clusters, samples: Samples, table: Table, adapt: bool) -> Floats:
    if not (adapt and isinstance(model, Model) and len(samples)):
        return model.answer_samples(samples)
    return model.learner.predict_and_learn(model.learner.read_table(samples, table))


@contextmanager
def keeping(
    model: Model | None, path: Path | None, outputs: Outputs, is_endless: bool
) -> Iterator[None]:
    """Tell what an adapting model learns here, and save it. Ctrl-C is how endless pipes end."""
    if model is None:
        yield
        return
    before = model.learner.adapted.learned

    def keep(is_finished: bool) -> None:
        learned = counted(model.adapted.learned - before, model.schema.sample)
        terminal.tell(f"Learned from {learned}." + ("" if path else " --save-adapted keeps that."))
        if is_finished:
            outputs.save(path, model.save)
        elif path:
            outputs.keep_unfinished(path, model)

    try:
        yield
    except KeyboardInterrupt:
        keep(is_finished=is_endless)
        raise
    keep(is_finished=True)


def as_lists(
    blocks: Iterable[Block], output: Path | None, outputs: Outputs
) -> dict[str, list[object]]:
    """The new columns alone. The rows still go to `output`, if there is one."""
    columns: dict[str, list[object]] = {}

    def noted() -> Iterator[Block]:
        for sheet, added in blocks:
            for column in added:
                columns.setdefault(column.name, []).extend(column.to_list())
            yield sheet, added

    if output:
        write(noted(), output, outputs)
    else:
        deque(noted(), maxlen=0)
    return columns


def write(blocks: Iterable[Block], output: Path | None, outputs: Outputs) -> None:
    """The screen gets each block at once. A file gets its name only when it is complete."""
    if output:
        terminal.tell(outputs.write(output, lambda path: _write_file(blocks, path)))
        return
    for text in _texts(blocks, None):
        with terminal.writing():
            sys.stdout.buffer.write(text.encode())


def _write_file(blocks: Iterable[Block], output: Path) -> None:
    with replacing(output) as file:
        if output.suffix.lower() == ".xlsx":
            file.write(_workbook(blocks))
            return
        is_marked = False
        for text in _texts(blocks, "\t" if output.suffix.lower() == ".tsv" else None):
            if not (is_marked or text.isascii()):
                _put_mark_first(file)
                is_marked = True
            file.write(text.encode())


def _texts(blocks: Iterable[Block], separator: str | None) -> Iterator[str]:
    first = None
    for sheet, added in blocks:
        yield sheet_text(sheet, added, separator or _separator(first or sheet), first)
        first = first or sheet


def _separator(sheet: Sheet) -> str:
    """The input's separator, which is the one that the user's spreadsheet expects."""
    if sheet.table.separator in (None, " ") or sheet.cells.width == 1:  # then it showed none
        return ";" if sheet.table.separator and sheet.table.decimal_mark == "," else ","
    return str(sheet.table.separator)


def _put_mark_first(file: BinaryIO) -> None:
    """Excel shows accents properly only after a byte-order mark, so what is written moves up."""
    file.flush()
    draft = Path(file.name)
    with draft.open("rb") as written, tempfile.TemporaryFile(dir=draft.parent) as copy:
        shutil.copyfileobj(written, copy)
        copy.seek(0)
        file.seek(0)
        file.write(codecs.BOM_UTF8)
        shutil.copyfileobj(copy, file)


def _workbook(blocks: Iterable[Block]) -> bytes:
    sheets, answers, rows = [], [], 0
    for sheet, added in blocks:
        rows += added.height
        check_fits_excel(rows, sheet.cells.width)
        sheets.append(sheet)
        answers.append(added)
    return sheet_workbook(Sheet.joined(sheets), pl.concat(answers, how="vertical_relaxed"))
