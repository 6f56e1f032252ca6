"""The kinds of input. Each has a Schema that reads new data, and a `prepare` for training.

table      each row is a sample
arrays     signals, images and volumes, from arrays or pictures
sequences  a long table, in which a column names the sequence of each row
forecast   a table that is one series, cut into windows
large      a table or arrays beyond memory, which `passes` reads in blocks
"""

from tanul.errors import TanulError
from tanul.io.table import Reading
from tanul.model.footprint import mapped
from tanul.model.preparing import Choices, Prepared
from tanul.model.schemas import arrays, forecast, large, sequences, table
from tanul.model.schemas.passes import ArrayPasses, TablePasses
from tanul.preprocessing.arrays import are_arrays


def prepare(data: object, y: object, choices: Choices, reading: Reading) -> Prepared:
    """See what kind of data these are, and make them ready."""
    if _holds_arrays(data, choices):
        return arrays.prepare(data, y, choices)
    if choices.forecast is not None:
        _refuse(choices, "a forecast", "sequence", "bands", "group")
        if not choices.test:
            raise TanulError("A forecast is always tested on its latest rows.")
        return forecast.prepare(data, y, choices, reading)
    if choices.sequence is not None:
        _refuse(choices, "sequences", "window", "group")
        return sequences.prepare(data, y, choices, reading)
    _refuse(choices, "a table without --forecast or --sequence", "window")
    if choices.time is not None:
        _refuse(choices, "--time, which sets the latest rows aside whatever their group", "group")
    return table.prepare(data, y, choices, reading)


def prepare_large(
    data: object, y: object, choices: Choices, reading: Reading, rank: int, ranks: int
) -> Prepared:
    """For data of which `is_large` holds."""
    passes = ArrayPasses if _holds_arrays(data, choices) else TablePasses
    if passes is ArrayPasses and mapped(data) is None:
        raise TanulError("Expected arrays, a .npy or .npz file or pictures, but this is a table.")
    for option in ("sequence", "forecast", "time", "window"):
        if getattr(choices, option) is not None:
            raise large.refusal(f"--{option}")
    return large.prepare(passes(data, y, choices, reading), choices, rank, ranks)


def _holds_arrays(data: object, choices: Choices) -> bool:
    if not (choices.kind or choices.lengths is not None or are_arrays(data)):
        return False
    unused = "target", "drop", "keep", "sequence", "time", "forecast", "window", "group"
    _refuse(choices, "arrays or pictures", *unused)
    return True


def _refuse(choices: Choices, what: str, *options: str) -> None:
    for option in options:
        value = getattr(choices, option)
        if value is not None and not (isinstance(value, list | tuple) and not value):
            raise TanulError(f"There is no use for --{option} with {what}.")
