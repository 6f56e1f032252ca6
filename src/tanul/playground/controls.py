"""In a note or an error on the page, an option goes by the label of the control that sets it."""

import re
from functools import cache
from importlib.resources import files

from tanul.messages import Option
from tanul.playground.settings import Settings


def as_control(settings: Settings, option: Option) -> str:
    """`date_order='dmy'` reads “Date order: day first”. With no control, it stays as in Python."""
    labels = _labels(settings.lang)
    if option.name not in labels or not hasattr(settings, option.name):
        return str(option)
    choice = labels.get(f"{option.name}_{option.value}", option.value)
    return f"“{labels[option.name]}" + ("”" if choice is None else f": {choice}”")


@cache
def _labels(lang: str) -> dict[str, str]:
    words = files(__package__) / "static" / "words" / f"{lang}.js"
    return dict(re.findall(r'"(.+?)": "(.*)",', words.read_text("utf-8")))
