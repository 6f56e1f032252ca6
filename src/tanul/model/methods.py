"""The methods that `train` knows, and what each of them takes."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tanul.checks import one_of
from tanul.classic import baselines, gaussian, markov, simple, svm, trees
from tanul.classic.rule import Rule
from tanul.errors import TanulError
from tanul.messages import quoted
from tanul.model.schemas.base import Schema
from tanul.storage.records import from_record
from tanul.typing import Arrays

CLASSES, NUMBERS = ("classification",), ("regression",)
KINDS = ("table", "sequences", "signals", "images", "volumes", "forecast")


@dataclass(frozen=True)
class Method:
    name: str
    tasks: tuple[str, ...]
    kinds: tuple[str, ...]  # of data, as in `Schema.data_kind`
    fit: Callable[..., Rule] | None = None  # from the examples and the settings; not for networks
    rules: tuple[tuple[type[Rule], str], ...] = ()  # what it may learn, each with its task
    takes_weights: bool = False

    @property
    def is_straight(self) -> bool:
        """A line through inputs whose outliers are bent would be no line in the table's units."""
        return self.fit is baselines.fit_linear

    def check(self, schema: Schema) -> None:
        """Refuse data that the method has no meaning for."""
        task, kind = schema.target.task, schema.data_kind
        if task in self.tasks and kind in self.kinds:
            return
        takes, given = (self.tasks, task) if kind in self.kinds else (self.kinds, kind)
        others = [m.name for m in CONTENDERS.values() if task in m.tasks and kind in m.kinds]
        raise TanulError(
            f"The method {self.name!r} is for {quoted(takes)}, not {given!r}. "
            f"For these data, choose from: {', '.join(others)}."
        )

    def check_settings(self, settings: object) -> None:
        known = list(inspect.signature(self.fit).parameters)[1:] if self.fit else []
        if not isinstance(settings, Mapping):
            raise TanulError(f"settings is a dict, not {settings!r:.60}.")
        if unknown := [name for name in settings if name not in known]:
            raise TanulError(
                f"The method {self.name!r} has no setting {quoted(unknown)}. "
                f"It has {quoted(known) or 'none'}."
            )


def _classic(
    name: str,
    fit: Callable[..., Rule],
    *for_classes: type[Rule],
    for_numbers: type[Rule] | None = None,
    kinds: tuple[str, ...] = ("table",),
    takes_weights: bool = False,
) -> Method:
    rules = [(rule, *CLASSES) for rule in for_classes]
    rules += [(for_numbers, *NUMBERS)] if for_numbers else []
    tasks = tuple(dict.fromkeys(task for _, task in rules))
    return Method(name, tasks, kinds, fit, tuple(rules), takes_weights)


_ALL = [
    Method("network", CLASSES + NUMBERS, KINDS, takes_weights=True),
    _classic("minimum-distance", simple.fit_minimum_distance,
             simple.NearestMean, simple.NearestWhitenedMean),
    _classic("box", simple.fit_boxes, simple.Boxes),
    _classic("maximum-likelihood", gaussian.fit_maximum_likelihood, gaussian.Gaussians),
    _classic("bayes", gaussian.fit_bayes, gaussian.Gaussians),
    _classic("svm", svm.fit_svm, svm.VotingSupportVectors,
             for_numbers=svm.SupportVectors, takes_weights=True),
    _classic("hmm", markov.fit_chains, markov.Chains, kinds=("sequences", "signals")),
    _classic("linear", baselines.fit_linear, baselines.Logistic,
             for_numbers=baselines.Line, takes_weights=True),
    _classic("neighbours", baselines.fit_neighbours, baselines.VotingNeighbours,
             for_numbers=baselines.Neighbours),
]  # fmt: skip
METHODS = {method.name: method for method in _ALL}
_TREES = _classic(
    "boosted-trees", trees.fit_trees, trees.VotingTrees, for_numbers=trees.Trees, takes_weights=True
)
CONTENDERS = {**METHODS, _TREES.name: _TREES}  # with the strongest rival of a network on tables


def restore_rule(saved: dict[str, Any], arrays: Arrays, schema: Schema) -> tuple[str, Rule]:
    """The method's name and its rule. Raises ValueError unless they fit the data."""
    method = one_of("method", saved["name"], CONTENDERS)
    method.check(schema)
    rule: Rule = from_record(Rule, saved["rule"], arrays)
    if (type(rule), schema.target.task) not in method.rules:
        raise ValueError("the rule is of another method")
    rule.check(schema.shape[-1], schema.target.width)
    return method.name, rule
