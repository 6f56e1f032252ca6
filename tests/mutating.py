"""Alters saved files at random, and keeps their checksums right, as a stranger could."""

import hashlib
import json

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

ODD = [None, True, -1, 0, 1, 2, 3, 10**5, 10**7, 10**9, 10**30, 10**400, 0.5, -1e300, float("nan")]
ODD += [float("inf"), "", "x", "nan", "scramble", "maximum", "Count", "Delay", [], [0], [[]], {}]


def _entries(holder, route=()):
    """Every list or dict within, with each of its keys, and the route there without its numbers."""
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        further = (*route, key if isinstance(key, str) else 0)
        yield further, holder, key
        if isinstance(holder[key], dict | list):
            yield from _entries(holder[key], further)


def _alter_description(description, random):
    kinds = {}  # each kind of entry is as likely as another, however long its list is
    for route, *entry in _entries(description):
        kinds.setdefault(route, []).append(entry)
    alike = [*kinds.values()][random.integers(len(kinds))]
    (holder, key), (other, other_key) = (alike[k] for k in random.integers(len(alike), size=2))
    old, how = holder[key], random.integers(6)
    if how == 0:
        del holder[key]
    elif how == 1 and isinstance(old, list) and old:
        holder[key] = [*old, old[0]] if random.integers(2) else old[::-1]
    elif how == 2 and type(old) is int:
        holder[key] = old + int(random.choice([-1, 1, 2]))
    elif how == 3 and other[other_key] != old:
        holder[key] = other[other_key]
    else:
        holder[key] = ODD[random.integers(len(ODD))]
    return f"{key!r}: {old!r:.60}, way {how}"


def _alter_arrays(arrays, random):
    name, how = str(random.choice([*arrays])), random.integers(7)
    old = arrays.pop(name)
    with np.errstate(all="ignore"):
        new = [old.ravel()[1:], old[None], old.astype(np.int8), old * np.nan, old * -1e30, old > 0]
    if how < len(new):
        arrays[name] = new[how]
    return f"{name!r}, way {how}"


def _checksum(header, arrays):
    digest = hashlib.sha256(json.dumps([header["kind"], header["description"]]).encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def write_altered(source, target, seed):
    """Writes the source with one change, and says which. It keeps its format version."""
    with safe_open(source, framework="np") as file:
        header = json.loads(file.metadata()["tanul"])
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    random = np.random.default_rng(seed)
    if arrays and random.random() < 0.15:
        change = _alter_arrays(arrays, random)
    else:
        change = _alter_description(header["description"], random)
    header["sha256"] = _checksum(header, arrays)
    dense = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    save_file(dense, target, {"tanul": json.dumps(header)})
    return change
