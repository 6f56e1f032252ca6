"""The model file: a description and named arrays, written so that no earlier file is lost."""

from tanul.storage.atomic import replacing
from tanul.storage.model_file import read_file, write_file

__all__ = ["read_file", "replacing", "write_file"]
