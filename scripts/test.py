"""Set tanul up in .venv and run its tests. Any arguments go to pytest."""

import sys

from environment import run, set_up

if __name__ == "__main__":
    side_by_side = "--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal"
    run(set_up("all", "test") / "python", "-m", "pytest", *side_by_side, *sys.argv[1:])
