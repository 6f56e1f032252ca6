"""Check that `tanul[all]` installs with no compiler, on each system and Python that we allow."""

from pathlib import Path
from tempfile import TemporaryDirectory

from environment import run, set_up

PYTHONS = ["3.11", "3.12", "3.13", "3.14"]
SYSTEMS = {
    "x86_64-manylinux_2_28": PYTHONS,
    "aarch64-manylinux_2_28": PYTHONS,
    "x86_64-pc-windows-msvc": PYTHONS,
    "aarch64-apple-darwin": PYTHONS,
    "x86_64-apple-darwin": PYTHONS[:-1],  # llvmlite left Intel Macs before Python 3.14
}


def main() -> None:
    resolve = set_up("all", "test") / "uv", "pip", "compile", "--quiet", "--only-binary=:all:"
    for system, pythons in SYSTEMS.items():
        for python in pythons:
            print(f"Python {python} on {system}", flush=True)
            with TemporaryDirectory() as scratch:
                target = "--python-platform", system, "--python-version", python
                output = "--output-file", Path(scratch) / "requirements.txt"
                run(*resolve, *target, *output, "--extra=all", "pyproject.toml")


if __name__ == "__main__":
    main()
