"""The kinds of input. Each has a Schema that reads new data, and a `prepare` for training.

table      each row is a sample
arrays     signals, images and volumes, from arrays or pictures
sequences  a long table, in which a column names the sequence of each row
forecast   a table of series, cut into windows
"""

from tanul.errors import TanulError
from tanul.io.table import Reading
from tanul.io.text import as_path
from tanul.messages import Option
from tanul.model.preparing import Choices, Prepared
from tanul.model.schemas import arrays, forecast_preparing, sequences, table
from tanul.preprocessing.arrays import are_arrays


def prepare(data: object, y: object, choices: Choices, reading: Reading) -> Prepared:
    """See what kind of data these are, and make them ready."""
    if holds_arrays(data, choices):
        return arrays.prepare(data, y, choices)
    if choices.forecast is not None:
        _refuse(choices, "a forecast", "sequence", "bands", "group", "groups", "times")
        if not choices.test:
            raise TanulError("A forecast is always tested on its latest rows.")
        return forecast_preparing.prepare(data, y, choices, reading)
    if choices.sequence is not None:
        _refuse(choices, "sequences", "window", "group", "series", "known")
        return sequences.prepare(data, y, choices, reading)
    _refuse(choices, "a table that is no forecast and no sequences", "window", "series", "known")
    return table.prepare(data, y, choices, reading)


def holds_arrays(data: object, choices: Choices) -> bool:
    if not (choices.kind or choices.lengths is not None or are_arrays(data)):
        return False
    unused: tuple[str, ...] = (
        "target",
        "drop",
        "keep",
        "sequence",
        "time",
        "forecast",
        "window",
        "group",
    )
    unused += "series", "known"
    ending = path.suffix if (path := as_path(data)) else ""
    _refuse(choices, "arrays or pictures" + f", as in a {ending} file" * bool(ending), *unused)
    return True


def _refuse(choices: Choices, what: str, *options: str) -> None:
    for option in options:
        value = getattr(choices, option)
        if value is not None and not (isinstance(value, list | tuple) and not value):
            raise TanulError(
                "There is no use for ",
                Option(option.removesuffix("s") if option in ("groups", "times") else option),
                " with ",
                what,
                ".",
            )
