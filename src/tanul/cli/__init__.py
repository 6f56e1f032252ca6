"""The `tanul` command. It parses, calls and shows; the work is done on the floors below."""

import atexit
import gc
import sys
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line. A user's mistake is a plain message and exit status 2."""
    if arguments is None:  # the process is ours, and makes little garbage that has cycles
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)  # or Python would search all objects once more as it ends
    try:
        from tanul.cli.app import run  # Ctrl-C may come while that is imported

        sys.exit(run(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt:
        sys.exit(130)
