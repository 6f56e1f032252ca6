"""The reasons for a table's answers, as numbers and in words."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.inspection.contributions import shapley_values
from tanul.io.table import distinct_names
from tanul.messages import quoted
from tanul.model.run import Run
from tanul.model.schemas.base import Schema
from tanul.model.schemas.table import TableSchema
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.targets import Classes
from tanul.typing import Floats


def contributions(
    schema: Schema, run: Run, answers: Callable[[Samples], Floats], samples: Samples, target: object
) -> pl.DataFrame:
    if not isinstance(schema, TableSchema):
        raise TanulError("Reasons are for tables in which each row is a sample.")
    outputs = _outputs(schema, target, lambda: answers(samples), len(samples))

    def answer(x: NDArray[Any], rows: NDArray[Any]) -> Floats:
        every = answers(Samples(x))
        is_asked = np.arange(every.shape[1]) == outputs[rows, None]
        if not schema.has_classes:
            return np.asarray(every[is_asked])
        return np.asarray(
            np.log((every[is_asked] + 1e-38) / ((every * ~is_asked).sum(axis=1) + 1e-38))
        )

    # A model of format version 1 knows no typical rows. Empty cells get the medians.
    typical = (
        run.typical
        or schema.encoding(np.array([[i.encoder.fill for i in schema.inputs]], float))[0]
    )
    values, base = shapley_values(
        answer, samples.x, np.array(typical, np.float32), schema.encoding.indices
    )
    names = distinct_names([*schema.input_names, "base"])
    return pl.DataFrame(np.column_stack([values, base]), names, orient="row")


def _outputs(
    schema: Schema, asked: object, answers: Callable[[], Floats], count: int
) -> NDArray[Any]:
    """For each row, which target or class is explained."""
    target, names = schema.target, schema.target_names
    if not isinstance(target, Classes):
        index = 0 if asked is None else names.index(str(asked)) if str(asked) in names else None
    elif asked is None and target.sought is None:
        return np.asarray(answers().argmax(axis=1))
    else:
        index = target.sought if asked is None else target.index_of(asked)
        names = [*map(str, target.labels)]
    if index is None:
        raise TanulError(f"of takes one of {quoted(names)}, not {asked!r}.")
    return np.full(count, index)


def in_words(found: pl.DataFrame, count: int) -> pl.DataFrame:
    """Each row's largest contributions, like "size: +12.3"."""
    values, names = found[:, :-1].to_numpy(), found.columns
    order = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :count]
    return pl.DataFrame(
        {
            f"reason_{k}": [
                f"{names[j]}: {_signed(row[j])}" for j, row in zip(own, values, strict=True)
            ]
            for k, own in enumerate(order.T, 1)
        },
        schema={f"reason_{k + 1}": pl.String for k in range(order.shape[1])},
    )


def _signed(value: float) -> str:
    return f"{value:+.0f}" if 1000 <= abs(value) < 1e9 else f"{value:+.3g}"
