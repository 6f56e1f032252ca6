"""A network, with what comes before and after it, as C or as ONNX.

Both are printed from the program's few operations, so neither knows anything of layers.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from tanul.checks import one_of
from tanul.errors import TanulError, missing_library
from tanul.export.bundle import C_MARK, Bundle
from tanul.messages import Option
from tanul.storage import replacing

_ONNX_MARK = b"\x12\x05tanul"  # the field producer_name, which follows the version's two bytes


def files_for(path: Path) -> list[Path]:
    return [path, path.with_suffix(".h")] if path.suffix == ".c" else [path]


def is_export(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(len(C_MARK))
    return start == C_MARK.encode() or start[2:].startswith(_ONNX_MARK)


@dataclass(frozen=True)
class Footprint:
    """What an export needs, in bytes."""

    flash: int  # for C, its weights and tables; for ONNX, the file
    ram: int | None = None
    drift: str = ""  # how far int8 weights moved its answers

    def __str__(self) -> str:
        if self.ram is None:
            return f"The file has {self.flash / 1000:,.1f} kB. {self.drift}".strip()
        flash, ram = (f"{size / 1000:,.1f} kB" for size in (self.flash, self.ram))
        return f"It needs {flash} of flash besides its code, and {ram} of RAM. {self.drift}".strip()


def is_int8(weights: str) -> bool:
    return one_of("weights", weights, {"float32": False, "int8": True})


def write(
    bundle: Bundle, path: str | os.PathLike[str], main: bool, force: bool = False
) -> Footprint:
    """The end of the path chooses the format."""
    path = Path(path).expanduser()
    if path.suffix == ".c":
        from tanul.export.c_files import write_c

        for one in files_for(path):
            if one.is_file() and one.stat().st_size and not (force or is_export(one)):
                raise TanulError(f"{one} exists and is not an export. Choose another name.")
        return Footprint(*write_c(bundle, path, main))
    if path.suffix.lower() != ".onnx":
        raise TanulError(f"An export is C or ONNX, so end {path} in .c or .onnx.")
    if main:
        raise TanulError(
            f"A main program is for C, so end {path} in .c, or leave ",
            Option("main", True),
            " out.",
        )
    try:
        from tanul.export.onnx_file import onnx_bytes
    except ImportError:
        raise missing_library("Export to ONNX", "onnx") from None
    data = onnx_bytes(bundle)
    with replacing(path) as file:
        file.write(data)
    return Footprint(len(data))
