"""What a file of any format is read into."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tanul.errors import TanulError
from tanul.io.extra_rows import data_rows
from tanul.io.table import Table


@dataclass(frozen=True)
class Sheet:
    """Everything in a file from its header down. `table` is the part that is data."""

    headings: list[str] | None  # as they were typed
    cells: pl.DataFrame
    is_data: pl.Series
    table: Table
    is_text: pl.DataFrame | None = None  # for each cell, if the format tells text from numbers

    @classmethod
    def of_table(cls, table: Table, cells: pl.DataFrame) -> "Sheet":
        """For cells that have types, and in which every row is data."""
        every = pl.repeat(True, cells.height, eager=True)
        is_text = pl.DataFrame({one.name: every & (one.dtype == pl.String) for one in cells})
        return cls(None, cells, every, table, is_text)

    @classmethod
    def joined(cls, blocks: list["Sheet"]) -> "Sheet":
        """The cells of a file's blocks, to be written at once. The table stays the first one's."""
        kinds = [block.is_text for block in blocks if block.is_text is not None]
        cells, is_data = pl.concat(b.cells for b in blocks), pl.concat(b.is_data for b in blocks)
        is_text = pl.concat(kinds) if kinds else None
        return cls(blocks[0].headings, cells, is_data, blocks[0].table, is_text)

    @classmethod
    def of_grid(cls, path: Path, headings: list[str] | None, whole: Table) -> "Sheet":
        """For rows that people typed, among which may be empty ones, units and totals."""
        is_data = data_rows(whole.cells, headings, whole.notes)
        if not is_data.any():
            raise TanulError(f"{path} has no rows of data.")
        return cls(headings, whole.cells, is_data, whole.rows(is_data))
