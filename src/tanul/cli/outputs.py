"""The files that commands write. Each is checked before the work, and replaces only its like.

A path of None is a file that was not asked for.
"""

import re
import stat
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import typer

from tanul import export
from tanul.cli import terminal
from tanul.errors import TanulError
from tanul.io.cells import name_key
from tanul.io.files import read_blocks
from tanul.io.table import Reading
from tanul.model import Model
from tanul.model.future import ADDED
from tanul.report.page import is_page
from tanul.storage import read_file, unused_name
from tanul.storage.atomic import WriteError, check_writable, is_read_only

Write = Callable[[Path], object]
_ADDED = re.compile(r"(prediction|lower|upper)(_.+)?|probability_.+|reason_.+", re.DOTALL)
_SAMPLE_NAMES = "sample", "file"  # beside which the answers for arrays and pictures stand


class Outputs:
    """Of one command. With `force`, they may replace any file but its inputs."""

    def __init__(self, *inputs: Path | None, force: bool) -> None:
        self.force = force
        self._taken = {path: "an input" for path in inputs if path}

    def model(self, path: Path | None, kind: str = "model") -> None:
        noun = "model" if kind == "model" else "model of groups"
        self.check(path, noun, lambda earlier: read_file(earlier)[0] == kind)

    def page(self, path: Path | None) -> None:
        self._check_name(path)
        if path and path.suffix.lower() not in (".html", ".htm"):
            raise TanulError(f"This is written as a web page, so end {path} in .html.")
        self.check(path, "page from tanul", is_page)

    def predictions(self, path: Path | None, learned: Collection[str]) -> None:
        """`learned` are the columns of the model's own table, whatever they are called."""
        self._table(
            path, "table of predictions", lambda earlier: _has_predictions(earlier, learned)
        )

    def forecasts(self, path: Path | None) -> None:
        self._table(path, "forecast", _has_forecasts)

    def _table(self, path: Path | None, noun: str, is_alike: Callable[[Path], bool]) -> None:
        self._check_name(path)
        if path and path.suffix.lower() not in ("", ".csv", ".tsv", ".txt", ".xlsx"):
            raise TanulError(f"Predictions are a table, so end {path} in .csv, .tsv or .xlsx.")
        self.check(path, noun, is_alike)

    def export(self, path: Path) -> list[Path]:
        for each in (paths := export.files_for(path)):
            self.check(each, "export", export.is_export)
        return paths

    def checkpoint(self, path: Path | None) -> None:
        """The run itself refuses any file but its own checkpoint."""
        if path:
            self._check_name(path)
            check_writable(path)

    def check(self, path: Path | None, noun: str, is_alike: Callable[[Path], bool]) -> None:
        if path is None:
            return
        self._check_name(path)
        self._taken[path] = "another output"
        if path.is_file() and not self.force:
            advice = "Choose another name, or add --force to replace it."
            if is_read_only(path):
                raise TanulError(f"{path} is read-only. {advice}")
            if path.stat().st_size and not _holds(path, is_alike):
                raise TanulError(f"{path} exists and is no {noun}. {advice}")
        check_writable(path, even_read_only=True)

    def _check_name(self, path: Path | None) -> None:
        if path is None:
            return
        if path.is_dir():
            raise TanulError(f"{path} is a folder. Give the name of a file.")
        if not path.parent.is_dir():
            raise TanulError(f"There is no folder {path.parent}.")
        for other, role in self._taken.items():
            if _same_file(path, other):
                raise TanulError(f"{path} is {role} of this command. Choose another name.")

    @contextmanager
    def unlocked(self, *paths: Path) -> Iterator[None]:
        """With `force`, read-only files can be replaced meanwhile. They stay read-only."""
        locked = [path for path in paths if self.force and path.is_file() and is_read_only(path)]
        modes = {path: path.stat().st_mode for path in locked}
        try:
            for path, mode in modes.items():
                path.chmod(mode | stat.S_IWUSR)
            yield
        finally:
            for path, mode in modes.items():
                path.chmod(mode)

    def write(self, path: Path, write: Write) -> str:
        """Gives a sentence on what was done."""
        done = f"Saved {path}" + (", in place of the earlier file." if path.exists() else ".")
        with self.unlocked(path):
            write(path)
        return done

    def keep(self, path: Path, write: Write) -> str:
        """Write what took long to make. If that fails, it goes wherever there is room."""
        try:
            return self.write(path, write)
        except WriteError as error:
            for folder in (tempfile.gettempdir, Path.home):
                with suppress(OSError, RuntimeError, WriteError), _new_folder(folder()) as new:
                    write(new / path.name)
                    raise TanulError(f"{error} The result is in {new / path.name}.") from error
            raise

    def save(self, path: Path | None, write: Write) -> None:
        """Keep a result if a file was asked for, and tell of it."""
        if path:
            terminal.tell(self.keep(path, write))

    def keep_unfinished(self, path: Path, model: Model) -> Path:
        """Under a name of its own, so that it is not taken for the finished one."""
        self.keep(other := unused_name(path, "unfinished"), model.save)
        terminal.tell(f"The unfinished model is in {other}, and {path} was not written.")
        return other

    def save_trained(self, path: Path, model: Model) -> None:
        if model.run.interrupted:
            self.keep_unfinished(path, model)
            raise typer.Exit(terminal.INTERRUPTED)
        self.save(path, model.save)


@contextmanager
def _new_folder(parent: str | Path) -> Iterator[Path]:
    """One that only this user can read. It stays if anything is put in it."""
    folder = Path(tempfile.mkdtemp(prefix="tanul-", dir=parent))
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()


def _holds(path: Path, is_alike: Callable[[Path], bool]) -> bool:
    try:
        return is_alike(path)
    except TanulError, OSError:
        return False


def _has_predictions(path: Path, learned: Collection[str]) -> bool:
    """Whether the table is like the model's, and ends with the columns that `predict` adds."""
    for sheet in read_blocks(path, (), Reading()):
        has_other_sheets = any("sheet" in note.options for note in sheet.table.notes)
        is_like = set(map(name_key, sheet.cells.columns)) & {
            *map(name_key, learned),
            *_SAMPLE_NAMES,
        }
        if has_other_sheets or not is_like:
            return False
        for name in reversed(sheet.cells.columns):
            if name in learned or not _ADDED.fullmatch(name):
                return False
            if name.startswith("prediction"):
                return True
    return False


def _has_forecasts(path: Path) -> bool:
    sheet = next(read_blocks(path, (), Reading()))
    has_other_sheets = any("sheet" in note.options for note in sheet.table.notes)
    return sheet.cells.columns[-3:] == [*ADDED] and not has_other_sheets


def _same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()
