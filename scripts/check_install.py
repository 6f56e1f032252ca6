"""Check that tanul does its main job outside the checkout, from a wheel and from a git URL.

The git URL gives the last commit, without uncommitted changes.
"""

import csv
import sys
from math import isfinite
from pathlib import Path
from tempfile import TemporaryDirectory

from demo import main_job
from environment import ROOT, install, programs_of, run, set_up


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def check(requirement: object, folder: Path) -> None:
    print(f"\nInstalling {requirement}", flush=True)
    install(folder / "venv", requirement)
    main_job(programs_of(folder / "venv"), folder)
    predictions = [float(row["prediction"]) for row in read_rows(folder / "predictions.csv")]
    if len(predictions) != len(read_rows(folder / "diabetes.csv")):
        sys.exit("There is not one prediction for each row.")
    if not all(map(isfinite, predictions)) or len(set(predictions)) < 2:
        sys.exit("The predictions are not finite, or are all the same.")


def main() -> None:
    python = set_up("all", "test") / "python"
    with TemporaryDirectory() as name:
        scratch = Path(name)
        run(python, "-m", "build", "--outdir", scratch / "dist", ROOT, folder=scratch)
        (wheel,) = (scratch / "dist").glob("*.whl")
        check(f"git+{ROOT.as_uri()}", scratch)  # first, while no extra is there
        run(programs_of(scratch / "venv") / "python", "-m", "pip", "uninstall", "-qy", "tanul")
        check(f"{wheel}[all]", scratch)


if __name__ == "__main__":
    main()
