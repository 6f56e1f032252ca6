"""Gathers what a model's export needs: its columns, its network, and the formulas around that."""

import os
from functools import partial

from tanul import export
from tanul.export.bundle import Bundle, Field
from tanul.layers.losses import gives_probabilities
from tanul.model.exporting import formulas
from tanul.model.schemas.arrays import ArraySchema
from tanul.model.schemas.base import Schema
from tanul.model.schemas.columns import ColumnSchema
from tanul.model.schemas.forecast import ForecastSchema
from tanul.model.schemas.sequences import SequenceSchema
from tanul.network import Network
from tanul.preprocessing.columns import CategoryColumn, Column, DateColumn, NumberColumn
from tanul.preprocessing.encoders import OneHot
from tanul.preprocessing.targets import Classes


def export_model(
    predictor: Network, schema: Schema, path: str | os.PathLike[str], main: bool = False
) -> None:
    """Write a model that takes raw values and gives answers in the target's own terms."""
    bundle = Bundle(predictor.architecture, predictor.get_weights(), targets=schema.target_names)
    if isinstance(schema.target, Classes):
        bundle.labels = schema.target.labels
        already = gives_probabilities(predictor.architecture.output)
        bundle.decode = partial(formulas.probabilities, already)
    else:
        bundle.decode = partial(formulas.unscaled, schema.target.scaler)
    if isinstance(schema, ColumnSchema):
        _add_columns(bundle, schema)
    elif isinstance(schema, ArraySchema) and not schema.scaled_inside:
        bundle.encode = partial(formulas.scaled, schema.mean, schema.deviation)
    export.write(bundle, path, main)


def _add_columns(bundle: Bundle, schema: ColumnSchema) -> None:
    fields = [
        _field(one.column, one.encoder.levels if isinstance(one.encoder, OneHot) else [])
        for one in schema.inputs
    ]
    bundle.sample, bundle.encode = "row", partial(formulas.encoded_row, schema)
    if isinstance(schema, SequenceSchema | ForecastSchema) and schema.clock:
        bundle.clock = _field(schema.clock, [])
    if isinstance(schema, SequenceSchema):
        bundle.sample, bundle.sequence = "sequence", Field(schema.sequence, "category")
    if isinstance(schema, ForecastSchema):
        bundle.sample, bundle.encode = "window", partial(formulas.encoded_window, schema)
        fields += [bundle.clock] if bundle.clock and schema.periods else []
        fields.append(_field(schema.target.columns[0], []))
        bundle.remarks.append(
            f"From the last {schema.window} rows, the earliest first, it forecasts "
            f"{schema.ahead} ahead."
        )
    bundle.fields = fields


def _field(column: Column, levels: list[str]) -> Field:
    match column:
        case CategoryColumn():
            return Field(column.name, "category", levels, column.keep_case)
        case DateColumn():
            return Field(column.name, "date", custom=column.order or "")
        case NumberColumn():
            return Field(column.name, "number", custom=column.decimal or "")
