"""A network, with what comes before and after it, as C or as ONNX.

Both are printed from the program's few operations, so neither knows anything of layers.
"""

import os
from pathlib import Path

from tanul.errors import TanulError, missing_library
from tanul.export.bundle import Bundle
from tanul.messages import Option
from tanul.storage import replacing


def write(bundle: Bundle, path: str | os.PathLike[str], main: bool) -> None:
    """The end of the path chooses the format."""
    path = Path(path).expanduser()
    if path.suffix == ".c":
        from tanul.export.c_files import write_c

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
