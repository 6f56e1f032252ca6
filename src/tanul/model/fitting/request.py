"""What the user asked of the fitting, and what comes of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tanul.checks import one_of, whole
from tanul.errors import TanulError
from tanul.inspection.predictors import Predictor
from tanul.layers import Layer
from tanul.messages import Option
from tanul.model import outputs
from tanul.model.arguments import check_progress
from tanul.model.methods import Method
from tanul.model.preparing import RECIPE, Prepared
from tanul.network import Network
from tanul.preprocessing.weights import ClassWeight
from tanul.recipes.ensemble import EFFORTS, Setting
from tanul.recipes.search import MOST_SETTINGS
from tanul.training import History
from tanul.typing import Floats, Indices

Progress = Callable[[History, int], None]
Tested = Sequence[tuple[Predictor, Indices]]


@dataclass(frozen=True, kw_only=True)
class Request:
    """`train` explains each."""

    method: Method
    seed: int
    settings: Mapping[str, Any] = field(default_factory=dict)
    network: Network | Sequence[Layer] | None = None
    effort: str = "normal"
    search: int = 0
    class_weight: ClassWeight = None
    backend: str | None = None
    threads: int | None = None
    progress: Progress | None = None
    recipe: int = RECIPE
    metric: str | None = None
    max_size: int | None = None  # in bytes

    def __post_init__(self) -> None:
        check_progress(self.progress)
        one_of("effort", self.effort, EFFORTS)
        self.method.check_settings(self.settings)
        if whole(Option("search"), self.search, least=0) > MOST_SETTINGS:
            raise TanulError(Option("search"), f" tries up to {MOST_SETTINGS:,} settings.")
        if not isinstance(self.network, Network | list | tuple | None):
            raise TanulError(
                "network is a Network or a list of layers, such as [tanul.Dense(1)], "
                f"not {self.network!r}."
            )

    @property
    def ensemble_options(self) -> list[Option]:
        """Those that were given, and that only a table's default ensemble has a use for."""
        given = {"effort": self.effort.lower() != "normal", "search": self.search}
        return [Option(name) for name, is_given in given.items() if is_given]

    @property
    def needs_all_rows(self) -> Option | None:
        """An option that was given, and works only on rows in the memory of one process."""
        if self.method.fit:
            return Option("method", self.method.name)
        return Option("search") if self.search else None

    def check_data(self, ready: Prepared) -> None:
        """Refuse options that these data have no use for."""
        unused = [
            one for one in self.ensemble_options if not (ready.pretrained and one.name == "effort")
        ]
        if unused and not ready.is_for_ensemble:
            raise TanulError(unused[0], " is for a table's default ensemble.")
        is_default = self.network is None and not (self.search or self.method.fit)
        if self.max_size is not None and not (is_default and ready.schema.data_kind != "forecast"):
            raise TanulError(Option("max_size"), " sizes the default model of all but a forecast.")

    def check_use(self, validation: object, checkpoint: object, distributed: bool) -> None:
        """Refuse options that do not go together."""
        given = {"network": self.network, "validation": validation, "checkpoint": checkpoint}
        for_networks = [Option(name) for name, value in given.items() if value is not None]
        if self.method.fit and (unused := [*for_networks, *self.ensemble_options]):
            raise TanulError(unused[0], f" is for networks, not for {self.method.name!r}.")
        if distributed and (option := self.needs_all_rows):
            why = " needs all rows in one process: it cannot go with "
            raise TanulError(option, why, Option("distributed", True), ".")


@dataclass(frozen=True)
class Fitted:
    predictor: Predictor
    batch_size: int = 0
    size: int = 0  # of an ensemble
    trees: int = field(default=0, kw_only=True)  # beside its members
    # Networks, each with prepared samples that it never saw: whole groups, or the rows after its
    # time, or rows drawn at random.
    members: Tested = ()
    later: Tested = ()
    alike: Tested = ()
    doubts: Floats | None = None  # of the slopes beyond the training range
    factor: float = 1  # that calibrates a single network's logits
    winners: Sequence[Setting] = ()  # of a search
    features: tuple[list[Layer], Any] | None = None  # under a linear head: their layers, and them

    @property
    def history(self) -> History:
        return outputs.history(self.predictor)
