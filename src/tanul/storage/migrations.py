"""Brings what an earlier release stored up to today's format, one version at a time.

A migration sees only JSON data and arrays. It calls no other code, which may change.
"""

from collections.abc import Callable
from typing import Any

from tanul.typing import Arrays

Migration = Callable[[str, dict[str, Any], Arrays], None]  # changes the last two in place


def _from_version_1(kind: str, description: dict[str, Any], arrays: Arrays) -> None:
    """Notes became data, and a rule became one record."""
    if kind in ("model", "clusters"):
        told = description["run" if kind == "model" else "findings"]
        told["notes"] = [{"topic": "", "parts": [note]} for note in told["notes"]]
    if method := description.get("method"):
        method["rule"] = {"kind": method["rule"], **method.pop("settings")}


MIGRATIONS: list[Migration] = [_from_version_1]
VERSION = len(MIGRATIONS) + 1
