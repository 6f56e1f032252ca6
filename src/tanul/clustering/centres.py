"""Points that stand for groups. A row joins the group of the centre that costs it least."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tanul.preprocessing.encoding import Encoding
from tanul.storage.records import record
from tanul.typing import Floats, Indices

# Two categories differ in two features, so this puts them as far apart as a number's quartiles.
_CATEGORY_WEIGHT = np.sqrt(0.5)


def weighted(encoding: Encoding, encoded: NDArray[np.float32]) -> Floats:
    """Encoded rows in the space where their distances are measured."""
    weights = np.ones(encoding.width)
    for one, indices in zip(encoding.inputs, encoding.indices, strict=True):
        if one.encoder.levels:
            weights[indices] = _CATEGORY_WEIGHT
    return np.asarray(encoded * weights)


@record("points groups stretches penalties")
@dataclass(frozen=True, eq=False)
class Centres:
    """The cost of centre j is ½ |(x − points[j]) · stretches[j]|² + penalties[j].

    With no stretch and no penalty, the nearest centre wins. For a Gaussian, the cost is
    −log(share × density), apart from a constant.
    """

    points: Floats  # (centres, inputs)
    groups: Indices  # of each centre, from 0. On a map, many centres share a group.
    stretches: Floats  # for each centre, a matrix or only its diagonal
    penalties: Floats

    @classmethod
    def nearest(cls, points: Floats, groups: Indices) -> Centres:
        return cls(points, groups, np.ones_like(points), np.zeros(len(points)))

    def costs(self, x: Floats) -> Floats:
        """Of shape (rows, centres)."""
        costs = np.empty((len(x), len(self.points)))
        for j, (point, stretch) in enumerate(zip(self.points, self.stretches, strict=True)):
            z = (x - point) @ stretch if stretch.ndim == 2 else (x - point) * stretch
            costs[:, j] = np.einsum("ij,ij->i", z, z) / 2 + self.penalties[j]
        return costs

    def assign(self, x: Floats) -> Indices:
        groups: Indices = self.groups[self.costs(x).argmin(axis=1)]
        return groups

    def largest_first(self, found: Indices) -> tuple[Centres, Indices]:
        """Number the groups `found` by their size, and drop any that won no row."""
        sizes = np.bincount(found, minlength=self.groups.max() + 1)
        number = np.argsort(np.argsort(-sizes, kind="stable"))
        renumbered = vars(replace(self, groups=number[self.groups]))
        kept = sizes[self.groups] > 0
        return Centres(**{name: array[kept] for name, array in renumbered.items()}), number[found]

    def check(self, inputs: int, groups: int) -> None:
        """For arrays from a file. Raises ValueError unless they fit each other and the table."""
        count = self.groups.size
        fits = (
            self.points.shape == (count, inputs)
            and self.groups.shape == self.penalties.shape == (count,)
            and self.stretches.shape in ((count, inputs), (count, inputs, inputs))
            and self.groups.dtype.kind == "i"
            and np.array_equal(np.unique(self.groups), np.arange(groups))
        )
        if not fits or not all(np.isfinite(array).all() for array in vars(self).values()):
            raise ValueError("the centres do not fit the columns and the groups")
