"""Set tanul up in .venv and run its tests. Any arguments go to pytest."""

import sys

from environment import run, set_up

if __name__ == "__main__":
    run(set_up("all", "test") / "python", "-m", "pytest", *sys.argv[1:])
