"""The .c and the .h: templates around the functions that `c_function` prints."""

import re
import unicodedata
import zlib
from collections.abc import Iterable
from itertools import chain
from math import prod
from pathlib import Path
from typing import Any

import jinja2

from tanul.errors import TanulError
from tanul.export import spellings
from tanul.export.bundle import C_MARK, Bundle, Part
from tanul.export.c_function import Constants, Function
from tanul.layers.architecture import starts
from tanul.preprocessing.encoders import UNKNOWN
from tanul.program.stepping import one_step
from tanul.program.values import Input
from tanul.storage import replacing

_LONGEST_LITERAL = 4095  # that C99 promises


def write_c(bundle: Bundle, path: Path, main: bool) -> tuple[int, int]:
    """Gives the bytes of its tables, and of the memory that it works in."""
    header = path.with_suffix(".h")
    if re.search(r"[\"'\\]|\?\?", header.name) or not header.name.isprintable():
        raise TanulError(f"C cannot include a file named {header.name!r}. Choose a plainer name.")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("tanul.export"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"string": string, "remark": remark}
    facts: dict[str, Any] = _facts(bundle, path) | {"header": header.name, "main": main}
    texts = [templates.get_template(name).render(facts).encode() for name in ("model.c", "model.h")]
    with replacing(path) as source_file:
        source_file.write(texts[0])
        source_file.flush()  # so that a full disk leaves both files as they were
        with replacing(header) as header_file:
            header_file.write(texts[1])
    return facts["constants"].size + _text_bytes(facts), facts["ram"]


def flash_bytes(bundle: Bundle) -> int:
    """Of its tables. Equal arrays are stored once, so this counts as if none were."""
    facts = _facts(bundle, Path("model.c"))
    return int(facts["constants"].wanted + _text_bytes(facts))


def _text_bytes(facts: dict[str, Any]) -> int:
    """Each category, and each other spelling of a letter, has its text and three 32-bit words."""
    texts = [*chain(*facts["levels"]), *(f"{a} {b}" for a, b, _ in facts["folds"])]
    return sum(len(text.encode()) + 13 for text in texts)


def _facts(bundle: Bundle, path: Path) -> dict[str, Any]:
    """All that the templates say."""
    constants, parts = Constants(), _parts(bundle)
    functions = {}
    for name, part in parts.items():
        kinds = ["float"] * (len(part.program.inputs) + len(part.program.results))
        if part.double:
            kinds[name == "decode"] = "double"  # the end that faces the user
        functions[name] = Function(name, part, kinds, constants)
    step = parts["forward_reading"].program if "forward_reading" in parts else None
    room = {
        "exact": max((f.work for f in functions.values() if f.double), default=0),
        "work": max(1, *(f.work for f in functions.values() if not f.double)),
        "x": prod(bundle.architecture.x.shape) if bundle.encoder else 0,
        "y": prod(bundle.architecture.output.shape) if bundle.decoder else 0,
    }
    ram, alignment = 4 * (sum(room.values()) + room["exact"]), 8 if room["exact"] else 4
    prefix = _identifiers([path.stem], f"model_{zlib.crc32(path.stem.encode()):x}")[0]
    prefix = prefix if prefix[0].isalpha() else f"model_{prefix}"
    return {
        "mark": C_MARK,
        "bundle": bundle,
        "starts": starts,
        "name": prefix,
        "NAME": prefix.upper(),
        "fields": bundle.fields,
        "enums": _identifiers([field.name.upper() for field in bundle.fields], "COLUMN"),
        "functions": functions,
        "constants": constants,
        "room": room,
        "ram": -(-ram // alignment) * alignment,
        "inputs": prod(bundle.input_shape),
        "outputs": prod(bundle.output_shape),
        "in_kind": "double" if bundle.encoder else "float",
        "out_kind": "double" if bundle.decoder else "float",
        "states": [prod(state.shape) for state in step.inputs[1:]] if step else [],
        "step_outputs": len(bundle.labels) or prod(step.results[0].shape) if step else 0,
        **_texts(bundle),
    }


def _parts(bundle: Bundle) -> dict[str, Part]:
    parts = {
        "encode": bundle.encoder,
        "forward": bundle.network(bundle.has_lengths),
        "decode": bundle.decoder,
    }
    if bundle.has_lengths and (step := _one_step(bundle)):
        encoder = Part.of(bundle.encode, bundle.input_shape[1:]) if bundle.encode else None
        parts |= {"encode_reading": encoder, "forward_reading": step}
    return {name: part for name, part in parts.items() if part}


def _one_step(bundle: Bundle) -> Part | None:
    whole = bundle.network(padded=False)
    x: Input = whole.program.inputs[0]
    try:
        return Part(one_step(whole.program.results[0], x), whole.tables)
    except TanulError:  # it needs the whole sequence at once
        return None


def _texts(bundle: Bundle) -> dict[str, Any]:
    levels = [[spellings.plain(v, f.keep_case) for v in f.levels] for f in bundle.fields]
    folds = []
    for keep_case in (False, True) if any(levels) else ():
        own = [
            v
            for f in (*bundle.fields, *spellings.BLANKS)
            if f.keep_case == keep_case
            for v in f.levels
        ]
        pairs = spellings.folds(own, keep_case).items()
        folds += [(one, folded, int(keep_case)) for one, folded in pairs]
    columns = [*bundle.fields, *(f for f in (bundle.clock, bundle.sequence) if f)]
    headings = [f"prediction_{name}" for name in bundle.targets if len(bundle.targets) > 1]
    return {
        "unknown": UNKNOWN,
        "levels": levels,
        "naming_na": [k for k, field in enumerate(bundle.fields) if field.keep_na],
        "longest": max((len(level.encode()) for own in levels for level in own), default=0),
        "folds": sorted(folds, key=lambda fold: -len(fold[0])),
        "columns": columns,
        "parsers": list(dict.fromkeys(source for field in columns for source in field.sources)),
        "labels": [str(label) for label in bundle.labels],
        "headings": headings or ["prediction", *(f"probability_{v}" for v in bundle.labels)],
    }


def _identifiers(names: Iterable[str], nameless: str) -> list[str]:
    """Distinct names of ASCII letters and digits. With a prefix, none is a keyword."""
    found: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        word = "_".join(re.findall("[A-Za-z0-9]+", letters))[:40].rstrip("_") or nameless
        while word in found:
            word = f"{word}_{number}"
        found[word] = None
    return list(found)


def string(text: str) -> str:
    """A literal in UTF-8. The question mark is escaped because ??/ is a trigraph."""
    data = text.encode(errors="replace")
    if len(data) > _LONGEST_LITERAL:
        return "(const char[]){" + "".join(f"'\\{byte:o}', " for byte in data) + "0}"
    plain = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in data)
    return f'"{"".join(plain)}"'


def remark(text: str) -> str:
    """Quoted text that can neither end a comment nor start one."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", r"\\", repr(text[:200]))
