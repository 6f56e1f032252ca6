"""The kinds of input. Each has a Schema that reads new data, and a `prepare` for training.

table      each row is a sample
arrays     signals, images and volumes, from arrays or pictures
sequences  a long table, in which a column names the sequence of each row
photos     pictures, for a pretrained network
sounds     recordings
logs       a table with an answer on each row, cut into windows
forecast   a table of series, cut into windows
"""

from tanul.errors import TanulError
from tanul.io.sounds import are_sounds
from tanul.io.table import Reading
from tanul.io.text import as_path
from tanul.messages import Option
from tanul.model.preparing import Choices, Prepared
from tanul.model.schemas import arrays, forecast_preparing, logs, photos, sequences, sounds, table
from tanul.preprocessing.arrays import are_arrays


def prepare(data: object, y: object, choices: Choices, reading: Reading) -> Prepared:
    """See what kind of data these are, and make them ready."""
    if holds_arrays(data, choices):
        return _of_arrays(data, y, choices)
    if choices.pretrained not in ("auto", "none", None):
        _refuse(choices, "a table", "pretrained")
    if choices.forecast is not None:
        _refuse(choices, "a forecast", "sequence", "bands", "group", "groups", "times")
        if not choices.test:
            raise TanulError("A forecast is always tested on its latest rows.")
        return forecast_preparing.prepare(data, y, choices, reading)
    if choices.sequence is not None:
        _refuse(choices, "sequences", "window", "group", "series", "known")
        return sequences.prepare(data, y, choices, reading)
    _refuse(choices, "a table that is no forecast", "series", "known")
    if choices.window is not None:
        _refuse(choices, "a log", "groups", "times")
        return logs.prepare(data, y, choices, reading)
    return table.prepare(data, y, choices, reading)


def _of_arrays(data: object, y: object, choices: Choices) -> Prepared:
    if are_sounds(data):
        return sounds.prepare(data, y, choices)
    raw, cells, kind = arrays.read(data, choices)
    if kind != "images" and choices.pretrained not in ("auto", "none", None):
        _refuse(choices, kind, "pretrained")
    pretrained = photos.find_pretrained(choices, cells.are_photos)
    ready = arrays.prepare_samples(data, y, choices, raw, cells, kind)
    return photos.with_pretrained(ready, pretrained, cells.files or raw.x) if pretrained else ready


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
