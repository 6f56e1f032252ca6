"""What on_arm.py and on_wine.py share: another machine's Python, and the checks that it runs."""

import argparse
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

from check_install import read_rows
from demo import COMMANDS, main_job
from environment import ROOT, run, set_up

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tanul"
PYTHON = "3.14"
SUITES = ["tests/engine", "tests/network", "tests/storage", "tests/cli"]
TEST_LIBRARIES = ["fastexcel", "hypothesis", "pandas", "pytest"]
TOLERANCE = 1e-5
UNAVAILABLE = 77  # the exit status by which test harnesses mean "skipped"
MICROMAMBA = {"micromamba": "see https://mamba.readthedocs.io; it fetches the other Python"}


class Machine:
    """An emulated computer. `programs` holds a `python` and a `tanul` that start there."""

    name: str
    needs: dict[str, str]  # each program, and where to get it
    conda_platform: str
    conda_packages: tuple[str, ...] = ()
    wheel_platform: str
    site_packages: str
    training_options = ""  # for the demo

    def __init__(self) -> None:
        self.home = CACHE / self.name
        self.prefix, self.programs = self.home / "python", self.home / "programs"

    def prepare(self) -> None:
        """Whatever the emulator needs once, after Python has been fetched."""

    def launcher(self) -> str:
        """Lines of bash that hand their arguments to the emulated Python."""
        raise NotImplementedError

    def set_up(self) -> None:
        if missing := [name for name in self.needs if not shutil.which(name)]:
            give_up("Install these first:", *(f"  {name}: {self.needs[name]}" for name in missing))
        stamp = self.home / f"has-python-{PYTHON}"
        if not stamp.exists():
            self.fetch_python()
            self.prepare()
            stamp.touch()
        self.write_program("python", self.launcher())
        self.write_program("tanul", 'exec "$(dirname "$0")/python" -m tanul "$@"')
        run(
            *(set_up("all", "test") / "uv", "pip", "install", "--quiet", "--only-binary=:all:"),
            *("--python-version", PYTHON, "--python-platform", self.wheel_platform),
            *("--target", self.prefix / self.site_packages, "--reinstall-package=tanul"),
            "--no-binary=tanul",
            *(f"{ROOT}[all]", *TEST_LIBRARIES),
        )

    def fetch_python(self) -> None:
        print(f"Fetching Python {PYTHON} for {self.conda_platform} into {self.home}", flush=True)
        shutil.rmtree(self.prefix, ignore_errors=True)
        create = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge"]
        where = ["--prefix", self.prefix, "--platform", self.conda_platform]
        if subprocess.call([*create, *where, f"python={PYTHON}", *self.conda_packages]):
            give_up("micromamba could not fetch Python.")

    def write_program(self, name: str, lines: str) -> None:
        self.programs.mkdir(exist_ok=True)
        # Without its bytecode, every import would be compiled again at the emulator's speed.
        start = "#!/usr/bin/env bash\nunset PYTHONPATH PYTHONDONTWRITEBYTECODE"
        (self.programs / name).write_text(f"{start}\n{lines}\n")
        (self.programs / name).chmod(0o755)


def give_up(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)
    sys.exit(UNAVAILABLE)


def predictions(programs: Path, demo: Path) -> list[float]:
    """What one machine predicts with the model that some machine's demo left."""
    output = demo / "again.csv"
    output.unlink(missing_ok=True)
    command = "predict", "diabetes.tanul", "diabetes.csv", "-o", output.name
    run(programs / "tanul", *command, folder=demo)
    return read_predictions(output)


def read_predictions(path: Path) -> list[float]:
    return [float(row["prediction"]) for row in read_rows(path)]


def check_agreement(name: str, programs: Path, demo: Path) -> None:
    found, expected = predictions(programs, demo), read_predictions(demo / "predictions.csv")
    gaps = [abs(here / there - 1) for here, there in zip(found, expected, strict=True)]
    print(f"Trained on {demo.parent.name}, run on {name}: the relative gap is {max(gaps):.1e}.")
    if any(math.isnan(gap) or gap > TOLERANCE for gap in gaps):
        sys.exit(f"The predictions differ by more than {TOLERANCE}.")


def check_demo(machine: Machine, trains: bool) -> None:
    """Every machine's model runs on this one, and this one's on the host."""
    host = set_up("all", "test")
    main_job(host, CACHE / "host" / "demo")
    if trains:
        example, train, predict = COMMANDS
        commands = [example, f"{train} {machine.training_options}", predict]
        main_job(machine.programs, machine.home / "demo", commands)
        check_agreement("host", host, machine.home / "demo")
    last_edit = max(path.stat().st_mtime for path in (ROOT / "src").rglob("*.py"))
    for answers in sorted(CACHE.glob("*/demo/predictions.csv")):
        if answers.stat().st_mtime > last_edit and not answers.is_relative_to(machine.home):
            check_agreement(machine.name, machine.programs, answers.parent)


def main(machine: Machine) -> None:
    parser = argparse.ArgumentParser(description=machine.__doc__, allow_abbrev=False)
    parser.epilog = (
        f"Other arguments go to pytest, which by default runs {', '.join(SUITES)}. "
        "There, --every=N runs one test in N."
    )
    parser.add_argument(
        "--demo",
        choices=["train", "predict", "skip"],
        default="train",
        help="train there too (the default), only predict with models from elsewhere, or neither",
    )
    options, for_pytest = parser.parse_known_args()
    machine.set_up()
    if options.demo != "skip":
        check_demo(machine, trains=options.demo == "train")
    settings = "-p", "scripts.spread", "-o", f"testpaths={' '.join(SUITES)}"
    run(machine.programs / "python", "-m", "pytest", *settings, *for_pytest)
