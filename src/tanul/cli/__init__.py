"""The `tanul` command. It parses, calls and shows; the work is done on the floors below."""

import sys
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line. A user's mistake is a plain message and exit status 2."""
    try:
        from tanul.cli.app import run  # Ctrl-C may come while that is imported

        sys.exit(run(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt:
        sys.exit(130)
