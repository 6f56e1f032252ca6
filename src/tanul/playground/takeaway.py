"""What a user takes away: the model as a file, C or ONNX, or the Python that repeats the run."""

from pathlib import Path
from shutil import make_archive
from tempfile import TemporaryDirectory
from textwrap import fill

from tanul.checks import one_of
from tanul.layers import Dense
from tanul.model.sandbox.tables import drawn_columns
from tanul.playground.practice import Practice, Stretch
from tanul.playground.settings import Settings

FILES = {"model": "model.tanul", "onnx": "model.onnx", "c": "model.zip"}


def model_file(practice: Practice, form: object) -> tuple[str, bytes]:
    """A file's name and content. C comes as a .zip, with its header and a main program."""
    name, model = one_of("download", form, FILES), practice.model()
    with TemporaryDirectory() as folder:
        path = Path(folder, name)
        if path.suffix == ".tanul":
            model.save(path)
        elif path.suffix == ".onnx":
            model.export(path)
        else:
            (sources := Path(folder, "sources")).mkdir()
            model.export(sources / "model.c", main=True)
            make_archive(str(path.with_suffix("")), "zip", sources)
        return name, path.read_bytes()


def python_lines(practice: Practice, settings: Settings, file_name: str) -> str:
    """All text from the user goes through repr, and none into a comment."""
    problem, network = practice.problem, practice.network
    options: dict[str, object] = {
        "target": problem.schema.target_names[0],
        "task": problem.target.task,
    }
    options |= settings.values_of("scaling", "test", "seed")
    imports, data = "Problem", repr(file_name)
    if settings.data == "file":
        options |= {"independent": False, **settings.reading}
    elif settings.data == "drawn":
        data = fill(repr(drawn_columns(settings.points)), 90, subsequent_indent="    ",
                    break_on_hyphens=False)  # fmt: skip
    else:
        imports += ", toy_table"
        data = f"toy_table({settings.data!r}, noise={settings.noise}, seed={settings.seed})"
    lines = [
        "import tanul",
        f"from tanul.model.sandbox import {imports}",
        "",
        f"data = {data}",
        "problem = Problem(",
        f"    data, {', '.join(f'{name}={value!r}' for name, value in options.items())}",
        ")",
        "layers = [",
        *(f"    {_layer(layer)}," for layer in practice.layers),
        "]",
        f"network = tanul.Network(layers, {network.input_shape}, seed={network.seed}, threads=1)",
        *([f"network.set_weights({practice.start})"] if practice.start else []),
        *(_fit(stretch, practice.loss) for stretch in practice.stretches),
        f"model = problem.model(layers, network, epochs={practice.epochs}, batch={practice.batch})",
        "print(model.summary())",
    ]
    return "\n".join(lines) + "\n"


def _layer(layer: Dense) -> str:
    f = layer.activation
    activation = "" if f is None else f", {f!r}" if isinstance(f, str) else f", tanul.{f!r}"
    return f"tanul.Dense({layer.units}{activation}{'' if layer.bias else ', bias=False'})"


def _fit(stretch: Stretch, loss: str) -> str:
    optimizer = stretch.optimizer
    extras = {name: getattr(optimizer, name, 0) for name in ("momentum", "weight_decay")}
    options = "".join(f", {name}={value}" for name, value in extras.items() if value)
    return (
        f"network.fit(\n    problem.x, problem.y, {loss!r}, "
        f"tanul.{type(optimizer).__name__}({optimizer.learning_rate}{options}), "
        f"epochs={stretch.epochs}, batch_size={stretch.batch_size}\n)"
    )
