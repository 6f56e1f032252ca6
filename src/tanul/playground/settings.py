"""The playground's settings. They arrive as text, from a control or a URL, and are checked here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Annotated, Any, get_args

from tanul.errors import TanulError
from tanul.model.methods import METHODS

MOST_LAYERS, MOST_UNITS, MOST_POINTS = 6, 16, 500
REACH = 5  # drawn and made-up points lie this far from the middle

# Each kind of data, with the settings that differ from the usual ones.
PRESETS: dict[str, dict[str, str]] = {
    "circles": {},
    "xor": {},
    "spirals": {"hidden": "12,10,8", "rate": "0.005"},
    "blobs": {"hidden": "5", "noise": "0.3"},
    "curve": {"hidden": "8,6", "rate": "0.01", "noise": "0.2", "rival": "neighbours"},
    "course": {
        "hidden": "3", "activation": "sigmoid", "k": "1", "scaling": "max", "course": "yes",
        "optimiser": "sgd", "rate": "0.5", "batch": "0", "test": "0", "rival": "neighbours",
    },
    "drawn": {"hidden": "8,6", "rate": "0.01", "test": "0"},
    "file": {"hidden": "8,6", "rate": "0.001"},
}  # fmt: skip
RIVALS = [m.name for m in METHODS.values() if m.fit and "table" in m.kinds]


@dataclass(frozen=True)
class Rule:
    usual: str
    read: Callable[[str], Any]  # raises ValueError
    wanted: str


def _among(usual: str, choices: Iterable[str]) -> Rule:
    known = list(choices)
    return Rule(usual, lambda text: known[known.index(text)], f"one of {known}")


def _between(usual: str, low: float, high: float, kind: type = float) -> Rule:
    def read(text: str) -> Any:
        if not low <= kind(text) <= high:
            raise ValueError
        return kind(text)

    noun = "a whole number" if kind is int else "a number"
    return Rule(usual, read, f"{noun} from {low:g} to {high:g}")


def _several(usual: str, each: Callable[[str], Any], most: int, what: str) -> Rule:
    def read(text: str) -> tuple[Any, ...]:
        if text.count(",") >= most:
            raise ValueError
        return tuple(map(each, text.split(","))) if text else ()

    return Rule(usual, read, f"up to {most} {what}")


def _point(text: str) -> tuple[float, float, int]:
    across, up, label = text.split("_")
    coordinate = _between("", -REACH, REACH).read
    return coordinate(across), coordinate(up), _between("", 0, 3, int).read(label)


def _share(text: str) -> float:
    return range(6).index(float(text) * 10) / 10  # type: ignore[arg-type]


_TEXT = Rule("", str, "text")
_TEST = Rule("0.3", _share, "one of 0, 0.1, 0.2, 0.3, 0.4 and 0.5")
_POINTS = _several("", _point, MOST_POINTS, f"points like 1.5_-2_0, within ±{REACH}")
_UNITS = _between("", 1, MOST_UNITS, int).read
_LAYERS = _several("6,4", _UNITS, MOST_LAYERS, f"layers of 1 to {MOST_UNITS}")
_ACTIVATIONS = "tanh", "sigmoid", "relu", "saturating_linear", "step", "linear"


@dataclass(frozen=True)
class Settings:
    """Each has the rule that reads it from text."""

    data: Annotated[str, _among("circles", PRESETS)]
    noise: Annotated[float, _between("0.1", 0, 1)]
    test: Annotated[float, _TEST]  # the share of rows that training never sees
    points: Annotated[tuple[tuple[float, float, int], ...], _POINTS]  # drawn, each with its class
    target: Annotated[str, _TEXT]  # this and the next five are for a file
    task: Annotated[str, _among("", ["", "regression", "classification"])]
    decimal: Annotated[str, _among("", ["", ".", ","])]
    date_order: Annotated[str, _among("", ["", "dmy", "mdy"])]
    sheet: Annotated[str, _TEXT]
    encoding: Annotated[str, _TEXT]
    across: Annotated[str, _TEXT]  # the two inputs to draw
    up: Annotated[str, _TEXT]
    hidden: Annotated[tuple[int, ...], _LAYERS]
    activation: Annotated[str, _among("tanh", _ACTIVATIONS)]
    k: Annotated[float, _between("2", 0.1, 20)]
    # "yes": no biases, and for a number f on the output and J as a sum
    course: Annotated[str, _among("no", ["no", "yes"])]
    scaling: Annotated[str, _among("standard", ["standard", "minmax", "max", "none"])]
    optimiser: Annotated[str, _among("adam", ["adam", "sgd", "momentum"])]
    rate: Annotated[float, _between("0.003", 1e-6, 100)]
    batch: Annotated[int, _between("32", 0, 1024, int)]  # 0 is all rows
    decay: Annotated[float, _between("0", 0, 10)]
    seed: Annotated[int, _between("0", 0, 999_999, int)]
    rival: Annotated[str, _among("bayes", RIVALS)]
    lang: Annotated[str, _among("en", ["en", "hu"])]

    @property
    def reading(self) -> dict[str, Any]:
        given = self.values_of("decimal", "date_order", "sheet", "encoding")
        return {name: value for name, value in given.items() if value}

    def values_of(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}


_RULES: dict[str, Rule] = {field.name: get_args(field.type)[1] for field in fields(Settings)}


def read_settings(given: object) -> tuple[Settings, dict[str, str]]:
    """The settings, and the same as text. What is not given comes from the data's preset."""
    if not isinstance(given, dict) or not all(isinstance(text, str) for text in given.values()):
        raise TanulError("The settings must be names, each with a text.")
    if unknown := [name for name in given if name not in _RULES]:
        raise TanulError(f"There is no setting {unknown[0]!r:.40}.")
    texts = {name: rule.usual for name, rule in _RULES.items()}
    texts |= PRESETS.get(given.get("data", ""), {}) | given
    values = {}
    for name, rule in _RULES.items():
        try:
            values[name] = rule.read(texts[name])
        except ValueError:
            raise TanulError(f"{name} must be {rule.wanted}, not {texts[name]!r:.40}.") from None
    return Settings(**values), texts
