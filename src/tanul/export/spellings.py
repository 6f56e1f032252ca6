"""The other ways to spell a category, for C and ONNX, which know nothing of Unicode."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, partial
from itertools import chain

from tanul.io.cells import EMPTY
from tanul.preprocessing.columns import Field

_SPACE = r"[\pZ\t-\r\x{85}]"
_END_OF_FOLDS = 0x30000  # no later letter has another spelling
BLANKS = (  # which may be typed in wide or bold letters too
    Field("", "", levels=["NA", "N/A", "?"], keep_case=True),
    Field("", "", levels=["n/a", "nan", "null"]),
)


def plain(text: str, keep_case: bool) -> str:
    """As `CategoryColumn` spells it. The two small sigmas are one, as they share a capital."""
    text = unicodedata.normalize("NFKC", text)
    return text if keep_case else text.lower().replace("ς", "σ")


@cache
def _all_folds(keep_case: bool) -> dict[str, str]:
    every = map(chr, chain(range(32, 0xD800), range(0xE000, _END_OF_FOLDS)))
    is_plain = partial(unicodedata.is_normalized, "NFKD")
    letters = [one for one in every if one.isspace() or one != one.lower() or not is_plain(one)]
    letters.append("ς")
    apart = [unicodedata.normalize("NFD", letter) for letter in letters]  # é as e and an accent
    folds = {one: " " if one.isspace() else plain(one, keep_case) for one in letters + apart}
    return {one: folded for one, folded in folds.items() if one != folded}


def folds(levels: Iterable[str], keep_case: bool) -> dict[str, str]:
    """Each spelling of a piece of these categories, such as É or ², and its plain form."""
    text = " " + "\n".join(plain(level, keep_case) for level in levels)
    letters = set(text)
    pairs = _all_folds(keep_case).items()
    return {one: folded for one, folded in pairs if folded[0] in letters and folded in text}


def empty_pattern() -> str:
    return any_of([EMPTY.strip("^$"), *(p for one in BLANKS for p in patterns(one).values())])


def patterns(field: Field) -> dict[int, str]:
    """For each category's code, a regular expression (RE2) for all its spellings."""
    others = defaultdict(list)
    for one, folded in folds(field.levels, field.keep_case).items():
        others[folded].append(_escaped(one))
    pieces = re.compile(
        "|".join([*map(re.escape, sorted(others, key=len, reverse=True)), "(?s:.)"])
    )

    def pattern(piece: str) -> str:
        if piece == " ":
            return f"{_SPACE}+"
        itself = _escaped(piece) if len(piece) == 1 else "".join(map(pattern, piece))
        return f"(?:{'|'.join([itself, *others[piece]])})" if others.get(piece) else itself

    codes: dict[str, int] = {}
    for code, level in enumerate(field.levels):
        codes.setdefault(plain(level, field.keep_case), code)
    return {
        code: "".join(map(pattern, pieces.findall(level)))
        + ("(?:[.,]0+)?" if re.fullmatch(r"-?\d+", level) else "")  # 2.0 is the category 2
        for level, code in codes.items()
    }


def any_of(patterns: Iterable[str]) -> str:
    return f"{_SPACE}*(?:{'|'.join(patterns)}){_SPACE}*"


def _escaped(text: str) -> str:
    return "".join(c if c.isalnum() or not c.isascii() else rf"\x{ord(c):02x}" for c in text)
