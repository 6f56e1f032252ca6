"""Which weights may learn, and a network's layers as its user sees them."""

from dataclasses import dataclass

from tanul.layers.architecture import Architecture, Stage
from tanul.layers.tracing import Owners


@dataclass
class Switch:
    """Stands in for the layer of a weight that came from a file."""

    trainable: bool


def switches(network: Architecture) -> Owners:
    return [(Switch(w not in network.frozen), [k]) for k, w in enumerate(network.weights)]


def frozen_by(owners: Owners) -> set[int]:
    return {k for one, own in owners if not one.trainable for k in own}


class LayerInNetwork:
    """One entry of `Network.layers`."""

    __slots__ = "_owners", "_stage"  # so that a misspelt attribute is an error

    def __init__(self, stage: Stage, owners: Owners) -> None:
        self._stage, self._owners = stage, owners

    @property
    def name(self) -> str:
        return self._stage.label

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self._stage.output.shape

    @property
    def trainable(self) -> bool:
        """False if all of its weights are frozen."""
        return not (self._stage.weights and frozen_by(self._owners).issuperset(self._stage.weights))

    @trainable.setter
    def trainable(self, may_learn: bool) -> None:
        held = set(self._stage.weights)
        for one, own in self._owners:
            if own and held.issuperset(own):
                one.trainable = may_learn

    def __repr__(self) -> str:
        return f"<{self.name}: {self._stage.name}, in a network>"
