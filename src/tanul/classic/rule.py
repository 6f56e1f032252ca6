"""What a method learns from, and what it learns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.messages import Message
from tanul.preprocessing.samples import Samples
from tanul.typing import Floats, Indices

NUMBERS_AT_ONCE = 2**22
UNCLASSIFIED = -1


@dataclass(frozen=True)
class Examples:
    x: Floats  # (rows, features), or (sequences, steps, channels)
    y: NDArray[Any]  # indices among the labels, or quantities of shape (rows, targets)
    labels: list[Any]  # none for quantities
    weights: Floats | None = None
    lengths: Indices | None = None
    seed: int = 0
    notes: list[Message] = field(default_factory=list)  # what the user should hear of

    def by_class(self) -> list[Floats]:
        return [self.x[self.y == k] for k in range(len(self.labels))]

    def at_most(self, count: int) -> Indices:
        """About so many rows, drawn at random, with each class among them."""
        order = np.random.default_rng(self.seed).permutation(len(self.x))
        firsts = np.unique(self.y[order], return_index=True)[1] if self.labels else order[:0]
        return np.union1d(order[:count], order[firsts])


@dataclass(frozen=True, eq=False)
class Rule(ABC):
    """It holds arrays and plain settings only, so a saved one depends on no library's insides."""

    # A letter for each axis of each array: d counts the features, and k the classes or targets.
    axes: ClassVar[dict[str, str]]
    holds: ClassVar[str] = ""  # of the training rows' own numbers, in words
    gives_probabilities: ClassVar[bool] = True  # or else a 1 for the class that it chose

    @abstractmethod
    def _answer(self, samples: Samples) -> Floats:
        """A column for each class or target."""

    @abstractmethod
    def about(self) -> str:
        """A line for the summary."""

    def answer(self, samples: Samples) -> Floats:
        """A few samples at a time, which bounds the memory."""
        step = max(1, NUMBERS_AT_ONCE // max(self._room_for_one(), samples.x[0].size))
        parts = np.split(np.arange(len(samples)), range(step, len(samples), step))
        return np.concatenate([self._answer(samples[part]) for part in parts])

    def _room_for_one(self) -> int:
        """How many numbers a sample takes while it is answered."""
        return max(len(getattr(self, name)) for name in self.axes)

    def decide(self, answers: Floats) -> Indices:
        """The index of each sample's class."""
        return np.where(answers.any(axis=1), answers.argmax(axis=1), UNCLASSIFIED)

    @property
    def parameter_count(self) -> int:
        return sum(getattr(self, name).size for name in self.axes)

    def check(self, features: int, outputs: int) -> None:
        """For a rule from a file. Raises ValueError unless every array fits the others."""
        sizes = {"d": features, "k": outputs}
        for name, letters in self.axes.items():
            array = getattr(self, name)
            shape = tuple(map(sizes.setdefault, letters, array.shape, strict=False))
            fits = array.ndim == len(letters) and array.shape == shape and array.size
            if not (fits and array.dtype == np.float64 and np.isfinite(array).all()):
                raise ValueError(f"the array {name!r} has the wrong shape or numbers")


def one_hot(indices: Indices, classes: int) -> Floats:
    """A row of zeros stands for a sample that is unclassified."""
    return np.asarray(indices[:, None] == np.arange(classes), np.float64)


def softmax(logs: Floats) -> Floats:
    powers = np.exp(logs - logs.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def log_losses(logits: Floats, truth: Indices) -> Floats:
    right = logits[np.arange(len(logits)), truth.astype(np.intp)]
    return np.asarray(np.logaddexp.reduce(logits, axis=1) - right)


def check_limit(what: str, count: int, most: int) -> None:
    if count > most:
        raise TanulError(f"This method takes up to {most:,} {what}, but there are {count:,}.")
