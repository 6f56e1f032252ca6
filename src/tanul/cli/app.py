"""The list of commands, and where every run of `tanul` starts and ends."""

from collections.abc import Sequence
from typing import Any

import typer

from tanul.cli import terminal
from tanul.cli.commands.cluster import cluster
from tanul.cli.commands.compare import compare
from tanul.cli.commands.evaluate import evaluate
from tanul.cli.commands.example import example
from tanul.cli.commands.explain import explain
from tanul.cli.commands.export import export
from tanul.cli.commands.forecast import forecast
from tanul.cli.commands.playground import playground
from tanul.cli.commands.predict import predict
from tanul.cli.commands.train import train
from tanul.errors import TanulError

app = typer.Typer(
    help="Train a neural network on a table, signals or pictures, and predict with it.\n\n"
    "To see how one learns: tanul explain\n\n"
    "To try it: tanul example diabetes, then tanul train diabetes.csv --target progression",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
COMMANDS = (
    train,
    predict,
    evaluate,
    forecast,
    compare,
    cluster,
    explain,
    playground,
    export,
    example,
)
for command in COMMANDS:
    app.command()(command)

# Typer does not export the class of all mistakes in a command, but this is its child.
UsageError: Any = typer.BadParameter.__base__


def run(arguments: Sequence[str]) -> int | None:
    """Gives the exit status."""
    status: int | None
    try:
        with terminal.plain_output(), terminal.ending_gently():
            status = app(arguments or ["--help"], prog_name="tanul", standalone_mode=False)
    except TanulError as error:
        status = terminal.mistake(error.message)
    except OSError as error:
        status = terminal.mistake(str(error))
    except MemoryError:
        status = terminal.mistake("The data do not fit in memory. Use fewer rows or columns.")
    except UsageError as error:
        status = terminal.mistake(f"{error.format_message()}\nAdd --help to see the options.")
    return status
