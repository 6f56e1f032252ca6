"""Virtual environments for the scripts beside this file, made with the standard library alone."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OLDEST_PYTHON = (3, 14)


def run(*command: object, folder: Path = ROOT) -> None:
    """Run a command, and leave with its exit status if it fails."""
    status = subprocess.call([str(part) for part in command], cwd=folder)
    if status:
        sys.exit(status)


def programs_of(home: Path) -> Path:
    return home / ("Scripts" if os.name == "nt" else "bin")


def install(home: Path, *requirements: object) -> None:
    """Install into the environment at `home`, which is made if need be."""
    programs = programs_of(home)
    if not any(programs.glob("pip*")):
        if sys.version_info < OLDEST_PYTHON:
            sys.exit(f"tanul needs Python 3.14 or newer, and this is {sys.version.split()[0]}.")
        venv.create(home, with_pip=True, symlinks=os.name != "nt")
    pip = [programs / "python", "-m", "pip", "--disable-pip-version-check"]
    run(*pip, "install", "--quiet", "--no-compile", *requirements)  # most is never imported


def set_up(*extras: str) -> Path:
    """Install this checkout in .venv unless it is there already, and return its programs."""
    home = ROOT / ".venv"
    wanted = f".[{','.join(extras)}]" if extras else "."
    recipe = (ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT) + wanted.encode()
    stamp = home / f"installed-{hashlib.sha256(recipe).hexdigest()[:16]}"
    if not stamp.exists():
        print("Installing tanul in .venv. The first time takes about a minute.", flush=True)
        install(home, "--editable", wanted)
        stamp.touch()
    return programs_of(home)


if __name__ == "__main__":
    set_up(*sys.argv[1:])
