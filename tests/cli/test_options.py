"""A message names an option as Python spells it, or as the command line does."""

import ast
import inspect
import re
from pathlib import Path

import pytest
import typer

import tanul
from tanul.cli.app import app
from tanul.cli.terminal import with_dashes
from tanul.io.table import ReadingOptions
from tanul.messages import Option
from tanul.playground.server import serve

SOURCE = Path(tanul.__file__).parent
COMMANDS = typer.main.get_command(app).commands.values()
FLAGS = {flag for command in COMMANDS for option in command.params for flag in option.opts}


def nodes():
    """All of the source outside the command line, where `Option` is Typer's."""
    for path in SOURCE.rglob("*.py"):
        if "cli" not in path.relative_to(SOURCE).parts:
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                yield path.relative_to(SOURCE).as_posix(), node


def test_each_option_in_a_message_exists_at_both_doors():
    functions = [tanul.train, tanul.compare, tanul.cluster, tanul.explain, serve]
    functions += [tanul.Model.export, tanul.Model.predict_interval]
    arguments = {name for one in functions for name in inspect.signature(one).parameters}
    arguments |= set(ReadingOptions.__annotations__)
    named = {
        (path, node.args[0].value)
        for path, node in nodes()
        if isinstance(node, ast.Call)
        and getattr(node.func, "id", "") == "Option"
        and isinstance(node.args[0], ast.Constant)
    }
    assert ("model/fitting/decisions.py", "threshold") in named
    assert {use for use in named if use[1] not in arguments} == set()
    assert {use for use in named if with_dashes(Option(use[1])) not in FLAGS} == set()


def test_no_message_outside_the_command_line_spells_an_option_with_dashes():
    """Python's users would be told of an option that they cannot type."""
    # Old checkpoints have dashes in their keys, which the migrations must spell to read them.
    source = [(path, node) for path, node in nodes() if path != "storage/migrations.py"]
    docstrings = {node.value for _, node in source if isinstance(node, ast.Expr)}
    spelled = {
        f"{path}:{node.lineno} {flag}"
        for path, node in source
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings
        for flag in FLAGS.intersection(re.findall(r"--[a-z][a-z-]*", node.value))
    }
    assert sorted(spelled) == []


@pytest.mark.parametrize("name", ["train", "compare", "cluster", "explain"])
def test_each_option_is_passed_on_by_its_name_or_used_by_the_command(name):
    module = ast.parse((SOURCE / "cli" / "commands" / f"{name}.py").read_text(encoding="utf-8"))
    command = module.body[-1]
    used = {node.id for line in command.body for node in ast.walk(line) if type(node) is ast.Name}
    unused = {argument.arg for argument in command.args.args} - used
    assert "drop" in unused
    assert unused <= set(inspect.getfullargspec(getattr(tanul, name)).kwonlyargs)


@pytest.mark.parametrize(
    ("option", "in_python", "typed"),
    [
        (Option("date_order", "dmy"), "date_order='dmy'", "--date-order dmy"),
        (Option("keep_case", True), "keep_case=True", "--keep-case"),
        (Option("search", 1), "search=1", "--search 1"),
        (Option("y"), "y=", "--labels"),
        (Option("settings"), "settings=", "--setting"),
    ],
)
def test_both_spellings(option, in_python, typed):
    assert (str(option), with_dashes(option)) == (in_python, typed)
