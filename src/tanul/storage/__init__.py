"""The model file: a description and named arrays, written so that no earlier file is lost."""

from tanul.storage.atomic import remove_drafts, replacing, unused_name
from tanul.storage.model_file import read_file, reading, write_file

__all__ = ["read_file", "reading", "remove_drafts", "replacing", "unused_name", "write_file"]
