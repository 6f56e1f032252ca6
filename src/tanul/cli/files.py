"""Where the commands read and write. No command writes over the user's data.

A path of None is a file that was not asked for.
"""

from collections.abc import Callable
from pathlib import Path

from tanul.cli import terminal
from tanul.clustering import Clusters
from tanul.errors import TanulError
from tanul.loading import load
from tanul.model import Model
from tanul.storage import read_file, replacing


def load_model(path: Path, backend: str) -> Model | Clusters:
    model = load(path, backend=backend)
    if not isinstance(model, Model | Clusters):
        raise TanulError(f"{path} is a bare network, which cannot read tables. Use it from Python.")
    return model


def load_model_with_target(path: Path, backend: str, why_not_groups: str) -> Model:
    model = load_model(path, backend)
    if isinstance(model, Clusters):
        raise TanulError(f"{path} holds groups, which have {why_not_groups}.")
    return model


def check_model_output(output: Path | None, *inputs: Path | None) -> None:
    """Settle where the model goes before training, so that no long run is lost."""
    check_output(output, *inputs)
    if output and output.is_file() and output.stat().st_size and output.suffix != ".tanul":
        try:
            read_file(output)
        except TanulError as error:
            raise TanulError(f"{output} exists and is no model. Choose another name.") from error


def model_named_after(table: Path, ending: str = "") -> Path:
    stem = Path(table.stem).stem if table.suffix.lower() == ".gz" else table.absolute().stem
    return Path(f"{stem}{ending}.tanul")


def check_checkpoint(checkpoint: Path | None, *outputs: Path | None) -> None:
    if checkpoint and any(_same_file(checkpoint, path) for path in outputs if path):
        raise TanulError(f"{checkpoint} is an output too. Give the checkpoint its own name.")


def check_table_output(output: Path | None, *inputs: Path | None) -> None:
    check_output(output, *inputs)
    if output and output.suffix.lower() not in ("", ".csv", ".tsv", ".txt", ".xlsx"):
        raise TanulError(f"Predictions are a table, so end {output} in .csv, .tsv or .xlsx.")


def check_page_output(output: Path | None, *inputs: Path | None) -> None:
    check_output(output, *inputs)
    if output and output.suffix.lower() not in (".html", ".htm"):
        raise TanulError(f"This is written as a web page, so end {output} in .html.")


def check_output(output: Path | None, *inputs: Path | None) -> None:
    if output is None:
        return
    if output.is_dir():
        raise TanulError(f"{output} is a folder. Give the name of a file.")
    if not output.parent.is_dir():
        raise TanulError(f"There is no folder {output.parent}.")
    if any(_same_file(output, path) for path in inputs if path):
        raise TanulError(f"{output} is an input of this command. Choose another name.")


def _same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()


def saved(output: Path) -> str:
    """What to say once `output` is written. Ask before writing it."""
    return f"Saved {output}" + (", in place of the earlier file." if output.exists() else ".")


def save(output: Path | None, write: Callable[[Path], object]) -> None:
    """Write a file if one was asked for, and tell of it."""
    if output:
        message = saved(output)
        write(output)
        terminal.tell(message)


def write_new(output: Path, data: bytes) -> None:
    """Write a file, unless a different one has its name."""
    if output.is_file() and output.read_bytes() != data:
        raise TanulError(f"{output} exists and holds something else. Choose another -o.")
    with replacing(output) as file:
        file.write(data)
