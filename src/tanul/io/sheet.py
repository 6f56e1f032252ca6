"""What a file of any format is read into."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass

import polars as pl

from tanul.io.frames import to_frame
from tanul.io.table import Reading, Table
from tanul.messages import Message


@dataclass(frozen=True)
class Sheet:
    """Everything in a file from its header down. `table` is the part that is data."""

    headings: list[str] | None  # as they were typed
    cells: pl.DataFrame
    is_data: pl.Series
    table: Table
    is_text: pl.DataFrame | None = None  # for each cell, if the format tells text from numbers

    @classmethod
    def of_table(cls, table: Table, cells: pl.DataFrame) -> Sheet:
        """For cells that have types, and in which every row is data."""
        every = pl.repeat(True, cells.height, eager=True)
        is_text = pl.DataFrame({one.name: every & (one.dtype == pl.String) for one in cells})
        return cls(None, cells, every, table, is_text)

    @classmethod
    def of_typed(
        cls, cells: pl.DataFrame, reading: Reading, notes: Iterable[Message] = ()
    ) -> Sheet:
        """For a format that stores each cell's type."""
        data = cells.drop("__index_level_0__", strict=False)  # the row labels that pandas saves
        return cls.of_table(Table(to_frame(data, "x"), reading, None, list(notes)), cells)

    @classmethod
    def joined(cls, blocks: list[Sheet]) -> Sheet:
        """The blocks of a file as one. What the first knows of how to read them holds for all."""
        if len(blocks) == 1:
            return blocks[0]
        table = copy(blocks[0].table)
        table.cells = pl.concat(block.table.cells for block in blocks)
        table.notes = [note for block in blocks for note in block.table.notes]
        kinds = [block.is_text for block in blocks if block.is_text is not None]
        cells, is_data = pl.concat(b.cells for b in blocks), pl.concat(b.is_data for b in blocks)
        return cls(blocks[0].headings, cells, is_data, table, pl.concat(kinds) if kinds else None)
