"""Rebuild dataclasses from JSON data, checking every value against its declared type.

A stranger's file can say anything, and the checksum only shows that it arrived whole.
"""

import dataclasses
import sys
import types
from contextlib import suppress
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

Record = TypeVar("Record")
_LARGEST = sys.float_info.max  # JSON can also say NaN, infinity and whole numbers of any length


def restore(kind: type[Record] | types.UnionType, data: object) -> Record:
    """Undo `dataclasses.asdict`. Raises ValueError if the data do not fit the type."""
    record: Record = _build(kind, data)
    return record


def _build(kind: Any, data: object) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        for part in parts:
            with suppress(ValueError):
                return _build(part, data)
    elif origin is Literal and data in parts:
        return data
    elif origin is list and isinstance(data, list):
        return [_build(parts[0], item) for item in data]
    elif origin is dict and isinstance(data, dict):
        return {key: _build(parts[1], item) for key, item in data.items()}
    elif isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(data, dict):
        fields = {field.name: field.type for field in dataclasses.fields(kind)}
        if fields.keys() == data.keys():
            return kind(**{name: _build(fields[name], data[name]) for name in fields})
    elif type(data) is kind and not (isinstance(data, int | float) and not abs(data) <= _LARGEST):
        return data
    raise ValueError(f"{data!r:.60} does not belong where it stands")
