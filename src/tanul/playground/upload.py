"""A file that was dropped on the page."""

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tanul.errors import TanulError
from tanul.io.sources import read_table
from tanul.io.table import Reading, Table

MOST_BYTES = 20_000_000


@dataclass(frozen=True, eq=False)
class Upload:
    name: str
    content: bytes

    def __post_init__(self) -> None:
        if len(self.content) > MOST_BYTES:
            raise TanulError(f"The playground takes files of up to {MOST_BYTES // 10**6} MB.")

    def read(self, reading: Reading) -> Table:
        """Only the endings of the user's name reach the disk, where they choose the reader."""
        endings = re.search(r"(\.[A-Za-z0-9]{1,8}){0,2}\Z", self.name[-20:])
        with TemporaryDirectory() as folder:
            path = Path(folder, f"table{endings[0] if endings else ''}")
            path.write_bytes(self.content)
            try:
                return read_table(path, (), reading)
            except TanulError as error:
                parts = error.message.parts
                own = (p.replace(str(path), self.name) if isinstance(p, str) else p for p in parts)
                raise TanulError(*own) from None
