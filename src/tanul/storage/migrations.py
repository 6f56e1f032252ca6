"""Brings what an earlier release stored up to today's format, one version at a time.

A migration sees only JSON data and arrays. It calls no other code, which may change.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tanul.typing import Arrays

Json = dict[str, Any]
Migration = Callable[[str, Json, Arrays], None]  # changes the last two in place
_DIGEST_OF_NOTHING = "#e3b0c44298fc1c149afbf4c8996fb924"
_NO_CURVES: Json = {"loss": [], "validation_loss": [], "watched": [], "restart_losses": []}
_NO_CURVES["metrics"] = {}


def _from_version_1(kind: str, description: Json, arrays: Arrays) -> None:
    """Notes became data, a rule one record, and the two kinds of checkpoint one."""
    if kind in ("model", "clusters"):
        told = description["run" if kind == "model" else "findings"]
        told["notes"] = [{"topic": "", "parts": [note]} for note in told["notes"]]
    if method := description.get("method"):
        method["rule"] = {"kind": method["rule"], **method.pop("settings")}
    if kind in ("model", "clusters"):
        _schema_from_version_1(description["schema"])
    if kind == "model":
        description["run"].update(tests={}, metric="", scales=[], clock=None, trees=0, typical=[])
        description["run"].update(steps={}, widths=[], max_size=None)
    if kind == "checkpoint":
        _checkpoint_from_version_1(description, arrays)


def _schema_from_version_1(schema: Json) -> None:
    """Its columns knew no codes, bounds, currencies or zones, and go on reading as they did."""
    added: dict[str, Json] = {
        "number": {"currency": "", "bounds": False},
        "date": {"first_year": 1970, "zone": None, "count": None},
        "category": {"keep_na": False},
    }
    is_class = schema["target"]["task"] == "classification"
    schema["target"] |= dict.fromkeys(["positive", "threshold"]) if is_class else {"bounds": []}
    schema |= {"extent": [], "framing": "stretch"} if "pixels" in schema else {}
    inputs = [one["column"] for one in schema.get("inputs", [])]
    for column in filter(None, [*schema["target"]["columns"], *inputs, schema.get("clock")]):
        column.update(added[column["kind"]], missing=[])
    if "ahead" in schema:  # a forecast was of one series, and each row was a step
        schema["clock"] = schema["clock"] and {
            "column": schema["clock"],
            "parts": [],
            "spelling": "",
        }
        step = {"unit": "row", "size": 1, "slots": []}
        schema.update(step=step, series=[], keep_case=False, wide=[])


def _checkpoint_from_version_1(description: Json, arrays: Arrays) -> None:
    """`Network.fit` kept its one fit at the top, and `train` an entry for each."""
    if "fit" in description:
        facts = {"the call": "Network.fit", **description["fit"]}
        entries = {"": {**description}}
    else:
        facts, entries = _train_facts_from_version_1(description["train"]), description["entries"]
    fits, moved = Json(), Arrays()
    for name, entry in entries.items():
        start = f"{name}/" if name else ""
        own = {key.removeprefix(start): a for key, a in arrays.items() if key.startswith(start)}
        if "at" in entry and not entry["at"]["steps_done"]:
            continue
        fit, own = (_unfinished_fit if "at" in entry else _finished_fit)(entry, own)
        rows = entry.get("fit", {}).get("number of rows")
        new_name = {"": "fit", "unfinished": f"{rows} samples"}.get(name, name)
        fits[new_name] = fit
        moved |= {f"{new_name}/{key}": array for key, array in own.items()}
    description.clear()
    description.update(facts=facts, fits=fits)
    arrays.clear()
    arrays.update(moved)


def _train_facts_from_version_1(old: Json) -> Json:
    facts = {name.removeprefix("--"): fact for name, fact in old.items()}
    facts |= {"the call": "train", "recipe": 1}
    facts["the split"] = facts.pop(next(name for name in old if name.startswith("the split")))
    if "the number of ranks" in old:  # beyond memory or on ranks: other rows were held out
        facts["the model"] = "the plainer one of format version 1"
    if facts.pop("class-weight") == _DIGEST_OF_NOTHING:
        facts["class_weight"] = None
    # Digests of class weights, and of the rows that they weigh, cannot be worked out again.
    if "class_weight" not in facts or facts["the model"] == "a single network":
        del facts["validation"]
    return {name: None if fact == _DIGEST_OF_NOTHING else fact for name, fact in facts.items()}


def _unfinished_fit(entry: Json, arrays: Arrays) -> tuple[Json, Arrays]:
    at, moved = entry["at"], {}
    for key, array in arrays.items():
        first, _, rest = key.partition(" ")
        homes = {"weight": f"network/{key}", "memory": f"network/{rest}"}
        moved[homes.get(first, f"{first}/weight {rest}" if rest else f"history/{key}")] = array
    position = "steps_done", "rows_seen_before", "unfinished_loss", "first_loss"
    return {
        "network": {"steps": at["steps"], "rows_seen": at["rows_seen"]},
        "history": _NO_CURVES | {"best_epoch": at["best_epoch"], "stopped": at["stopped"]},
        "facts": entry["fit"],
        "start": entry["start"],
        "position": {key: at[key] for key in position},
    }, moved


def _finished_fit(entry: Json, arrays: Arrays) -> tuple[Json, Arrays]:
    """An ensemble's member had only its weights, by their numbers."""
    history, counts = entry["history"], entry["network"].get("training", {})
    moved = {
        "history/loss": arrays.pop("curve"),
        "history/validation_loss": np.array(history["validation_loss"], np.float64),
        "history/watched": np.array(history["watched"], np.int64),
    }
    moved |= {"network/" + "weight " * key.isdigit() + key: a for key, a in arrays.items()}
    network = {key: counts.get(key, 0) for key in ("steps", "rows_seen")}
    return {"network": network, "history": history | _NO_CURVES}, moved


MIGRATIONS: list[Migration] = [_from_version_1]
VERSION = len(MIGRATIONS) + 1


def migrate(kind: str, description: Json, arrays: Arrays, version: int) -> None:
    """From that version to today's, in place."""
    if not 1 <= version <= VERSION:
        raise ValueError(f"there is no format version {version}")
    for migration in MIGRATIONS[version - 1 :]:
        migration(kind, description, arrays)
