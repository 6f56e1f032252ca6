"""`max_size`: the largest of some models that leaves room for its code on a chip."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tanul.errors import TanulError
from tanul.layers import Layer
from tanul.messages import Option
from tanul.model.schemas.base import Schema
from tanul.network import Network
from tanul.recipes.convolutional import WIDTHS, narrowed
from tanul.recipes.ensemble import EnsembleRecipe
from tanul.recipes.extrapolation import Extrapolating
from tanul.recipes.table import Recipe
from tanul.recipes.table_network import TableNetworks

CODE_BYTES = 8000  # that the compiled formulas are taken to need
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "ki": 2**10, "mi": 2**20}
# For a table: the members after the first two, and the units in a layer.
_ENSEMBLES = (
    (4, 128),
    (4, 96),
    (4, 64),
    (4, 48),
    (4, 32),
    (2, 32),
    (2, 24),
    (1, 16),
    (0, 16),
    (0, 8),
)


def bytes_of(given: object) -> int | None:
    if given is None:
        return None
    if not (
        found := re.fullmatch(r"(\d{1,12}(?:\.\d*)?) ?([km]i?)?b?", str(given).strip().lower())
    ):
        raise TanulError(Option("max_size"), f" is like 64kB, 256KiB or 1.5MB, not {given!r}.")
    return int(float(found[1]) * _UNITS[found[2] or ""])


def _largest[Choice](
    schema: Schema, most: int, choices: Iterable[tuple[Choice, Sequence[Layer]]]
) -> Choice:
    """The weights' values make no difference, so nothing is trained for this."""
    size = 0
    for choice, layers in choices:
        if (size := needed(schema, Network(layers, schema.shape, backend="numpy"))) <= most:
            return choice
    raise too_small(most, size)


def needed(schema: Schema, network: Network) -> int:
    from tanul.export.c_files import flash_bytes  # its templates take long to import

    return flash_bytes(replace(schema.bundle(network), int8=True)) + CODE_BYTES


def too_small(most: int, size: int) -> TanulError:
    told = f" is {most / 1000:g} kB, but the smallest model here needs {-(-size // 1000):,} kB."
    return TanulError(Option("max_size"), told)


def fitting_network(schema: Schema, recipe: Recipe, most: int) -> Recipe:
    each = (narrowed(recipe.layers, share) for share in WIDTHS)
    layers = _largest(schema, most, ((own, [*schema.first_layers(), *own]) for own in each))
    return replace(recipe, layers=layers)


def fitting_ensemble(schema: Schema, recipe: EnsembleRecipe, most: int) -> EnsembleRecipe:
    """Trees give way first, for their thresholds cannot be bytes."""

    def layers(own: EnsembleRecipe) -> list[Layer]:
        assert schema.edges
        sizes = own.followers + 2, own.width, own.activation, own.outputs, own.quantiles
        return [Extrapolating(TableNetworks(*sizes), schema.edges, None)]

    smaller = [(f, w) for f, w in _ENSEMBLES if w <= recipe.width]
    each = [
        replace(recipe, followers=min(f, recipe.followers), width=w, trees=0) for f, w in smaller
    ]
    trends = 8 * schema.shape[0] * recipe.outputs
    if most > 10_000_000 * recipe.outputs:
        return recipe
    return _largest(schema, most - trends, ((own, layers(own)) for own in each))
