"""Read the arrays X and y of a MATLAB file."""

import re
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io.limits import check_size
from tanul.io.text import open_bytes
from tanul.messages import quoted

_DAMAGE = (ValueError, TypeError, IndexError, OSError, zlib.error)


def read_matlab(path: Path) -> dict[str, NDArray[Any]]:
    """The arrays, under the names that they would have in a .npz file."""
    from scipy.io import matlab

    with open_bytes(path) as file, warnings.catch_warnings(action="ignore"):
        try:
            shapes = {name: shape for name, shape, _ in matlab.whosmat(file)}
            names = _wanted(path, list(shapes))
            for name in names.values():
                check_size(f"{name} in {path}", shapes[name])
            stored = matlab.loadmat(file, variable_names=list(names.values()))
        except TanulError:
            raise
        except NotImplementedError as error:
            raise TanulError(f"{path} is of MATLAB's version 7.3. Save it with -v7.") from error
        except (matlab.MatReadError, *_DAMAGE) as error:
            raise TanulError(f"{path} is not a MATLAB file, or it is damaged: {error}.") from error
    return {key: _plain(stored[name], key, f"{name} in {path}") for key, name in names.items()}


def _wanted(path: Path, names: list[str]) -> dict[str, str]:
    """X and y, or else Xtrain and the like, or the only array."""
    keys = {re.sub(r"^([xy])(train|test)$", r"\1_\2", name.lower()): name for name in names}
    for group in ("x", "y"), ("x_train", "y_train", "x_test", "y_test"):
        if group[0] in keys:
            return {key: keys[key] for key in group if key in keys}
    if len(names) != 1:
        raise TanulError(
            f"{path} needs MATLAB arrays named X and y. It has {quoted(names) or 'none'}."
        )
    return {"x": names[0]}


def _plain(stored: Any, key: str, what: str) -> NDArray[Any]:
    from scipy.sparse import issparse

    array: NDArray[Any] = stored.toarray() if issparse(stored) else np.asarray(stored)
    if array.dtype == object and all(np.shape(cell) == (1,) for cell in array.flat):
        array = np.array([cell[0] for cell in array.flat]).reshape(array.shape)  # cells of text
    if array.dtype.kind not in "biufU":
        raise TanulError(f"{what} is not a MATLAB array of real numbers or of labels.")
    is_vector = array.ndim == 2 and 1 in array.shape  # MATLAB has no array of one axis
    return array.ravel() if is_vector and key.startswith("y") else array
