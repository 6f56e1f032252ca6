"""How a dataclass is stored: as a record whose keys are spelled out, whatever the code calls them.

Reading checks every value against its field's type, for a stranger's file can say anything, and
the checksum only shows that it arrived whole.
"""

import dataclasses
import sys
import types
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from tanul.messages import Count, Message, Option
from tanul.typing import Arrays

_LARGEST = sys.float_info.max  # JSON can also say NaN, infinity and whole numbers of any length


TABLE = "table "  # how the name of a `Stored` array starts


@dataclasses.dataclass(frozen=True, eq=False)
class Stored:
    """An array deep within a record. The record holds only its name among the file's `tables`."""

    array: NDArray[Any]


class Record(NamedTuple):
    fields: dict[str, dataclasses.Field[Any]]  # by their keys in the file
    tag: Mapping[str, str]  # tells it from other records that may stand in its place


_RECORDS: dict[type, Record] = {}


def record[Kind](
    keys: str = "", tag: Mapping[str, str] | None = None, **renamed: str
) -> Callable[[type[Kind]], type[Kind]]:
    """Declares how a dataclass is stored. Each of the `keys` holds the field of that name.

    A field that is renamed keeps its key with `key="field"`. To change a key, or to add one, write
    a migration.
    """

    def declare(kind: Any) -> Any:
        fields = {field.name: field for field in dataclasses.fields(kind)}
        names = {key: key for key in keys.split()} | renamed
        if sorted(names.values()) != sorted(fields):
            raise TypeError(f"The record of {kind.__name__} must have a key for each field.")
        _RECORDS[kind] = Record({key: fields[name] for key, name in names.items()}, tag or {})
        return kind

    return declare


def has_record(item: object) -> bool:
    return type(item) in _RECORDS


def to_record(item: Any, arrays: Arrays | None = None, tables: Arrays | None = None) -> Any:
    """The item as JSON data. Fields that are arrays go to `arrays`, under their keys."""
    if isinstance(item, Message):
        return {"topic": item.topic, "parts": to_record(item.unquoted().parts)}
    if isinstance(item, Stored) and tables is not None:
        tables[name := f"{TABLE}{len(tables)}"] = item.array
        return name
    if isinstance(item, list | tuple):
        return [to_record(part, tables=tables) for part in item]
    if isinstance(item, dict):
        return {key: to_record(part, tables=tables) for key, part in item.items()}
    if not dataclasses.is_dataclass(item):
        return item.item() if isinstance(item, np.generic) else item
    fields, tag = _RECORDS[type(item)]
    values = {key: getattr(item, field.name) for key, field in fields.items()}
    if arrays is not None:
        arrays |= {key: values.pop(key) for key, field in fields.items() if _is_array(field.type)}
    return {**tag, **to_record(values, tables=tables)}


def from_record(
    kind: Any, data: object, arrays: Arrays | None = None, tables: Arrays | None = None
) -> Any:
    """Undoes `to_record`. Raises ValueError if the data do not fit the type.

    The type may be a union, or a base class that has no record itself: then it is any that fits.
    """
    origin, parts = get_origin(kind), get_args(kind)
    if choices := _choices(kind):
        for choice in choices:
            with suppress(ValueError):
                return from_record(choice, data, arrays, tables)
    elif origin is list and isinstance(data, list):
        return [from_record(parts[0], item, tables=tables) for item in data]
    elif origin is tuple and isinstance(data, list):
        return tuple(from_record(parts[0], item) for item in data)
    elif origin is dict and isinstance(data, dict):
        return {key: from_record(parts[1], item) for key, item in data.items()}
    elif kind is Message and isinstance(data, dict):
        topic = from_record(str, data.get("topic"))
        return Message(*from_record(list[str | Option | Count], data.get("parts")), topic=topic)
    elif kind is Stored and isinstance(data, str) and tables and data in tables:
        return Stored(tables[data])
    elif kind in _RECORDS and isinstance(data, dict) and _has_keys(kind, data, arrays or {}):
        return _build(kind, data, arrays or {}, tables)
    elif (origin is Literal and data in parts) or _is_plain(kind, data):
        return data
    raise ValueError(f"{data!r:.60} does not belong where it stands")


def _choices(kind: Any) -> tuple[Any, ...]:
    if get_origin(kind) in (Union, types.UnionType):
        return get_args(kind)
    is_base = isinstance(kind, type) and kind not in _RECORDS
    return tuple(known for known in _RECORDS if kind in known.__mro__) if is_base else ()


def _has_keys(kind: type, data: dict[str, Any], arrays: Arrays) -> bool:
    fields, tag = _RECORDS[kind]
    in_arrays = {key for key, field in fields.items() if _is_array(field.type)}
    in_data = fields.keys() - in_arrays | tag.keys()
    return (set(data), set(arrays)) == (in_data, in_arrays) and tag.items() <= data.items()


def _build(kind: type, data: dict[str, Any], arrays: Arrays, tables: Arrays | None) -> Any:
    given = {
        field.name: arrays[key]
        if key in arrays
        else from_record(field.type, data[key], tables=tables)
        for key, field in _RECORDS[kind].fields.items()
    }
    return kind(**given)


def _is_array(kind: Any) -> bool:
    return get_origin(kind) in (np.ndarray, NDArray)


def _is_plain(kind: Any, data: object) -> bool:
    fits = type(data) is kind or (kind is float and type(data) is int)
    return fits and not (isinstance(data, int | float) and not abs(data) <= _LARGEST)


record("name value", {"kind": "option"})(Option)
record("number thing", {"kind": "count"})(Count)
