"""A network, with what comes before and after it, as C or as ONNX.

Both are printed from the program's few operations, so neither knows anything of layers.
"""

import os
from pathlib import Path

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


def write(bundle: Bundle, path: str | os.PathLike[str], main: bool, force: bool = False) -> None:
    """The end of the path chooses the format."""
    path = Path(path).expanduser()
    if path.suffix == ".c":
        from tanul.export.c_files import write_c

        for one in files_for(path):
            if one.is_file() and one.stat().st_size and not (force or is_export(one)):
                raise TanulError(f"{one} exists and is not an export. Choose another name.")
        write_c(bundle, path, main)
    elif path.suffix.lower() != ".onnx":
        raise TanulError(f"An export is C or ONNX, so end {path} in .c or .onnx.")
    elif main:
        raise TanulError(
            f"A main program is for C, so end {path} in .c, or leave ",
            Option("main", True),
            " out.",
        )
    else:
        try:
            from tanul.export.onnx_file import onnx_bytes
        except ImportError:
            raise missing_library("Export to ONNX", "onnx") from None
        data = onnx_bytes(bundle)
        with replacing(path) as file:
            file.write(data)
