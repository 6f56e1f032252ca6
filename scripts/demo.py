"""Set tanul up in .venv, train a network on a real table, and predict from it."""

import os
from pathlib import Path

from environment import ROOT, run, set_up

COMMANDS = [
    "example diabetes",
    "train diabetes.csv --target progression -o diabetes.tanul",
    "predict diabetes.tanul diabetes.csv -o predictions.csv",
]
WRITTEN = ["diabetes.csv", "diabetes.tanul", "predictions.csv"]


def main_job(programs: Path, folder: Path, commands: list[str] = COMMANDS) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in WRITTEN:
        (folder / name).unlink(missing_ok=True)
    for command in commands:
        print(f"\n$ tanul {command}", flush=True)
        run(programs / "tanul", *command.split(), folder=folder)


def main() -> None:
    programs, folder = set_up(), ROOT / "build" / "demo"
    main_job(programs, folder)
    activate = programs.relative_to(ROOT) / "activate"
    print(
        f"\nThe table, the model and its predictions are in {folder.relative_to(ROOT)}.",
        "To go on with your own file, from the root of this checkout:\n",
        f"    {activate}" if os.name == "nt" else f"    source {activate}",
        "    tanul train your.csv --target COLUMN -o your.tanul",
        "    tanul predict your.tanul new-rows.csv -o predictions.csv",
        sep="\n",
    )


if __name__ == "__main__":
    main()
