"""The arguments and options that several commands share."""

import inspect
import json
from collections.abc import Callable, Collection, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from tanul.errors import TanulError

# For the help alone, which must not wait for the methods to be imported.
METHODS = (
    "network, minimum-distance, box, maximum-likelihood, bayes, svm, hmm, linear, neighbours, "
    "boosted-trees"
)

DataFile = Annotated[
    Path,
    Argument(metavar="FILE", help="A table (CSV, Excel, Parquet, JSON Lines), arrays or pictures."),
]
Labels = Annotated[Path | None, Option(metavar="FILE.npy", help="The answers for a .npy file.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that tanul saved.")]
Json = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
Force = Annotated[
    bool, Option("--force", help="Replace a file even if it is your own, or read-only.")
]
Backend = Annotated[str, Option(metavar="native|numpy|cuda", help="What runs the network.")]
Report = Annotated[
    Path | None, Option(metavar="PAGE.html", help="Write a page on how the model does.")
]
Task = Annotated[
    str | None, Option(metavar="regression|classification", help="Overrides the guess.")
]
Bands = Annotated[
    str | None, Option(metavar="30,50,70,90", help="Cut the target into classes 1, 2... here.")
]
Drop = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="A column to leave out. Repeatable.")
]
Keep = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Use a column that looks like an ID.")
]
KeepCase = Annotated[bool, Option("--keep-case", help="Tell category aa from Aa.")]
Group = Annotated[
    str | None, Option(metavar="COLUMN|FILE.npy", help="A group stays on one side of a split.")
]
Independent = Annotated[
    bool, Option("--independent", help="Look for no subjects, copies or order in time.")
]
Metric = Annotated[str | None, Option(metavar="NAME", help="What matters most, like mae or auc.")]
Positive = Annotated[str | None, Option(metavar="CLASS", help="The class to find.")]
Seed = Annotated[int, Option(help="Decides all that is random.")]
TableFile = Annotated[
    Path, Argument(metavar="FILE", help="A table (CSV, Excel, Parquet, JSON Lines).")
]
Target = Annotated[
    list[str] | None,
    Option("--target", "-t", metavar="COLUMN", help="What to predict in a table. Repeatable."),
]
Kind = Annotated[str | None, Option(metavar="signals|images|volumes", help="What an array holds.")]
SequenceName = Annotated[
    str | None, Option(metavar="COLUMN", help="Names the sequence that each row is a step of.")
]
SeriesNames = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Tells a forecast's series apart. Repeatable.")
]
Known = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Is known ahead, in a forecast. Repeatable.")
]
Window = Annotated[
    int | None, Option(metavar="N", help="Past steps that a forecast or a log sees.")
]

HowToRead = dict[str, Any]  # the options below, as typed. They are checked when they are used.
_Word, _Words = str | None, list[str] | None
_READING = {
    "encoding": (_Word, Option(metavar="NAME", help="The file's encoding, like cp1252.")),
    "separator": (_Word, Option(metavar="MARK", help="Between the cells, like ; or tab.")),
    "header": (int | None, Option(metavar="N", help="The line with the names; 0 if none.")),
    "decimal": (_Word, Option(metavar=".|,", help="The decimal mark, for 1,234.")),
    "date_order": (_Word, Option(metavar="dmy|mdy|ymd", help="The order in 03/04/24.")),
    "sheet": (_Word, Option(metavar="NAME", help="The sheet of an Excel file.")),
    "missing": (_Words, Option(metavar="CODE", help="Stands for an empty cell. Repeatable.")),
    "types": (_Words, Option("--type", metavar="COLUMN=KIND", help="Like zip=category.")),
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading a file, which it gets together as `reading`."""

    @wraps(command)
    def run(**given: Any) -> None:
        reading = {name: given.pop(name) for name in _READING}
        reading["types"] = reading["types"] and _column_types(reading["types"])
        command(**given, reading=reading)

    # Typer finds a command's options in its signature.
    own = dict(inspect.signature(command).parameters)
    reading = own.pop("reading")
    for name, (kind, option) in _READING.items():
        own[name] = reading.replace(name=name, default=None, annotation=Annotated[kind, option])
    run.__dict__["__signature__"] = inspect.Signature(list(own.values()))
    return run


def _column_types(pairs: Sequence[str]) -> dict[str, str]:
    if odd := [pair for pair in pairs if "=" not in pair]:
        raise TanulError(f"--type takes COLUMN=KIND, such as zip=category, not {odd[0]!r}.")
    return {name: kind for name, _, kind in (pair.rpartition("=") for pair in pairs)}


def passed_on(context: Context, function: Callable[..., Any]) -> dict[str, Any]:
    """The command's options that `function` takes as keywords of the same name."""
    parameters = inspect.signature(function).parameters.values()
    keywords = {one.name for one in parameters if one.kind is one.KEYWORD_ONLY}
    return {name: value for name, value in context.params.items() if name in keywords}


def as_typed(context: Context, but: Collection[str]) -> list[str]:
    """The options that the user gave, for another command that takes them too."""
    words = []
    for one in context.command.params:
        given = context.params.get(one.name or "")
        if one.opts[0].startswith("-") and one.name not in but and given != one.default:
            each = given if isinstance(given, list | tuple) else [given]
            words += [one.opts[0] + f"={value}" * (value is not True) for value in each]
    return words


def method_settings(pairs: Sequence[str]) -> dict[str, object]:
    """Read NAME=VALUE, where a value is a number, a list as in JSON, or else a word."""
    settings: dict[str, object] = {}
    for name, sign, value in (pair.partition("=") for pair in pairs):
        if not sign:
            raise TanulError(f"A setting is NAME=VALUE, such as metric=manhattan, not {name!r}.")
        try:
            settings[name] = json.loads(value)
        except ValueError:
            settings[name] = value
    return settings
