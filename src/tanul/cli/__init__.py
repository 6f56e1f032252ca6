"""The `tanul` command. It parses, calls and shows; the work is done on the floors below."""

from tanul.cli.app import main

__all__ = ["main"]
