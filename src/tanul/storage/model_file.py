"""A model file is a safetensors file: arrays, and one line of JSON that says what they are.

It holds data only, so opening a stranger's file runs nothing.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.storage.atomic import replacing
from tanul.storage.migrations import VERSION, migrate
from tanul.typing import Arrays

MAX_FILE_BYTES = 4 * 2**30
MAX_DESCRIPTION_BYTES = 32 * 2**20
MAX_DEPTH = 200  # far below Python's recursion limit, so readers may recurse freely


def write_file(
    path: str | os.PathLike[str],
    kind: str,
    description: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
) -> None:
    """Save `description` (JSON data) and `arrays`. `kind` tells the reader what they describe."""
    dense = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    content = json.loads(json.dumps([kind, description]))  # as the reader will see it
    header = {
        "version": VERSION,
        "kind": kind,
        "description": content[1],
        "sha256": _checksum(content, dense),
    }
    text = json.dumps(header)
    _check_description_size(path, text)
    _check_depth(path, header)
    data = safetensors.numpy.save(dense, metadata={"tanul": text})
    _check_file_size(path, len(data))
    with replacing(path) as file:
        file.write(data)


def read_file(path: str | os.PathLike[str]) -> tuple[str, dict[str, Any], Arrays]:
    """Return the kind, the description and the arrays that `write_file` was given.

    Those of an earlier version come as today's would.
    """
    text, arrays = _open(path)
    header = _parse_header(path, text)
    kind, description = header.get("kind"), header.get("description")
    intact = header.get("sha256") == _checksum([kind, description], arrays)
    if not (intact and isinstance(kind, str) and isinstance(description, dict)):
        raise TanulError(f"{path} is damaged: its contents do not match its checksum.")
    with reading(f"{path} is damaged"):
        migrate(kind, description, arrays, header["version"])
    return kind, description, arrays


@contextmanager
def reading(complaint: str) -> Iterator[None]:
    """A file can say anything, so whatever fails while it is taken apart is a refusal."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        why = str(error) if isinstance(error, ValueError) else repr(error)
        raise TanulError(f"{complaint}: {why.rstrip('.'):.300}.") from error


_FROM_KERAS = (
    "a Keras model, which tanul cannot open. Build the same layers in tanul, and bring the "
    "weights over with net.set_weights(keras.saving.load_model(path).get_weights())."
)
_OTHER_FORMATS = {
    ".keras": _FROM_KERAS,
    ".h5": _FROM_KERAS,
    ".onnx": "an ONNX graph, which tanul writes but cannot open. ONNX Runtime runs it. To bring "
    "its weights over, build the same layers, and give net.set_weights the arrays of "
    "onnx.load(path).graph.initializer, transposed to Keras's shapes.",
}


def _open(path: str | os.PathLike[str]) -> tuple[str, Arrays]:
    source = Path(path).expanduser()
    if not source.is_file():
        raise TanulError(f"There is no model file {path}.")
    _check_file_size(path, source.stat().st_size)
    try:
        with safetensors.safe_open(source, framework="np") as file:
            text = (file.metadata() or {}).get("tanul")
            if text is None:
                raise ValueError("another program wrote it")
            return text, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise TanulError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (safetensors.SafetensorError, ValueError, TypeError, AttributeError) as error:
        # The last two come from number types that NumPy lacks.
        if about := _OTHER_FORMATS.get(source.suffix.lower()):
            raise TanulError(f"{path} is {about}") from error
        raise TanulError(f"{path} is not a tanul model file, or it is damaged.") from error


def _parse_header(path: str | os.PathLike[str], text: str) -> dict[str, Any]:
    _check_description_size(path, text)
    try:
        header: dict[str, Any] = json.loads(text)
        version = header["version"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise TanulError(f"{path} is damaged: its description cannot be read.") from error
    if type(version) is not int or version < 1:
        raise TanulError(f"{path} is damaged: it has no valid format version.")
    if version > VERSION:
        raise TanulError(
            f"{path} has format version {version}, and this tanul reads up to version {VERSION}. "
            "Install a newer tanul."
        )
    _check_depth(path, header)
    return header


def _checksum(content: object, arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(content).encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes())
    return digest.hexdigest()


def _check_file_size(path: str | os.PathLike[str], size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise TanulError(f"{path} is too large: the limit is {MAX_FILE_BYTES // 2**30} GiB.")


def _check_description_size(path: str | os.PathLike[str], text: str) -> None:
    if len(text) > MAX_DESCRIPTION_BYTES:
        limit = MAX_DESCRIPTION_BYTES // 2**20
        raise TanulError(f"The description in {path} is too large: the limit is {limit} MiB.")


def _check_depth(path: str | os.PathLike[str], header: dict[str, Any]) -> None:
    level: list[Any] = [header]  # the lists and dicts at one depth
    for _ in range(MAX_DEPTH):
        contents = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for items in contents for child in items if isinstance(child, dict | list)]
    if level:
        raise TanulError(f"The description in {path} is nested more than {MAX_DEPTH} deep.")
