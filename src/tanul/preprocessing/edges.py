"""Where a table's training range ends, and how far beyond it a row lies."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tanul.preprocessing.encoders import BENT, robust_scale, unbent
from tanul.preprocessing.encoding import Encoding
from tanul.preprocessing.formulas import clipped
from tanul.typing import Floats


@dataclass(frozen=True)
class Edges:
    """Each array has an entry for each of the network's inputs."""

    low: Floats
    high: Floats
    reach: Floats  # of the bend in its scaling
    numbers: dict[int, list[int]]  # the scaled numbers, each with its quantile if it has one

    @classmethod
    def of(cls, encoding: Encoding) -> Self:
        low, high, reach = (np.full(encoding.width, end) for end in (-1e3, 1e3, BENT))
        numbers = {}
        for one, indices in zip(encoding.inputs, encoding.indices, strict=True):
            if (first := one.features[0]).formula is robust_scale:
                k, span = indices[0], np.array(one.encoder.span)
                (low[k], high[k]), reach[k] = (
                    robust_scale(span, *first.parameters),
                    first.parameters[2],
                )
                numbers[k] = [k, *(j for j in indices if encoding.features[j].is_quantile)]
        return cls(low, high, reach, numbers)

    def around(self, x: NDArray[Any]) -> Self:
        """The edges of these rows."""
        return replace(self, low=x.min(axis=0).astype(float), high=x.max(axis=0).astype(float))

    def beyond(self, x: NDArray[Any]) -> Floats:
        """How far each input lies outside, in units of its spread."""
        inside = clipped(x, self.low, self.high)
        return np.asarray(abs(unbent(x, self.reach) - unbent(inside, self.reach)))

    @property
    def ranges(self) -> Floats:
        ranges: Floats = unbent(self.high, self.reach) - unbent(self.low, self.reach)
        return ranges.clip(min=1e-9)
