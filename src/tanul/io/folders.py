"""A folder of files, with a sub-folder for each class, and perhaps one for each part."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tanul.errors import TanulError
from tanul.io.cells import sound_text
from tanul.io.table import Table
from tanul.messages import Count, Message, Quotes

PICTURES = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
_PARTS = {"train": "train(ing)?", "test": "test(ing)?", "validation": "val(id(ation)?)?"}


@dataclass(frozen=True)
class Listing:
    """The files of one part."""

    root: Path
    files: list[Path]
    notes: list[Message]

    @classmethod
    def of(cls, path: Path, part: str) -> Listing:
        if not path.exists():
            raise TanulError(f"There is no file {path}.")
        notes = list[Message]()
        root = _root(path, part, notes)
        return cls(root, files_in(root) if path.is_dir() else [path], notes)

    def table(self, read: list[Path], lacking: str) -> Table:
        """Each file that was `read`, with its class. A note names the others."""
        names = [file.relative_to(self.root) for file in read]
        classes = [sound_text(name.parts[0]) if len(name.parts) > 1 else None for name in names]
        cells = {"file": [sound_text(name.as_posix()) for name in names], "class": classes}
        frame = pl.DataFrame(cells, schema=dict.fromkeys(cells, pl.String))
        table = Table(frame, notes=[*self.notes], is_typed=False, files=read)
        if strays := sorted({file.relative_to(self.root) for file in self.files}.difference(names)):
            count, listed = (
                Count(len(strays), "file"),
                Quotes.of(map(sound_text, map(str, strays)), 5),
            )
            table.notes.append(Message("Skipped ", count, f" with {lacking}: ", listed, "."))
        return table


def has_test_folder(path: Path) -> bool:
    parts = _parts(path)
    return any(_folders_in(folder) for part, folder in parts.items() if part != "train")


def _parts(path: Path) -> dict[str, Path]:
    """The folders of a data set that comes split: for training, for testing, for validation."""
    folders = _folders_in(path)
    parts = {
        part: folder
        for part, name in _PARTS.items()
        for folder in folders
        if re.fullmatch(f"{name}([ _-]?(set|data|images))?", folder.name.lower())
    }
    # Beside cars and boats, train is a class.
    is_split = "train" in parts and (
        len(parts) > 1 or len(folders) == 1 <= len(_folders_in(folders[0]))
    )
    return parts if is_split else {}


def _folders_in(path: Path) -> list[Path]:
    inside = sorted(path.iterdir()) if path.is_dir() else []
    return [one for one in inside if one.is_dir() and not one.name.startswith((".", "__"))]


def _root(path: Path, part: str, notes: list[Message]) -> Path:
    """The folder of the `part`. Validation stands in for a test part that has no classes."""
    if not (parts := _parts(path)):
        return path if path.is_dir() else path.parent
    training, *held_out = parts.values()
    held_out.sort(key=lambda folder: not _folders_in(folder))
    if part == "train" and len(held_out) > 1:
        notes.append(Message(f"The folder {held_out[1].name!r} is neither learned nor tested on."))
    return held_out[0] if held_out and part != "train" else training


def files_in(root: Path) -> list[Path]:
    """All but hidden files, which operating systems leave behind."""
    tops = sorted(root.iterdir())  # one by one, since a class's folder may be a link
    found = (file for top in tops for file in (sorted(top.rglob("*")) if top.is_dir() else [top]))
    return [
        file
        for file in found
        if file.is_file() and not any(p.startswith(".") for p in file.relative_to(root).parts)
    ]
