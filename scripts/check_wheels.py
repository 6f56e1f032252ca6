"""Check that `tanul[all]` installs with no compiler, on each system and Python that we allow."""

from pathlib import Path
from tempfile import TemporaryDirectory

from environment import run, set_up

PYTHONS = ["3.14", "3.15"]
SYSTEMS = [
    "x86_64-manylinux_2_28", "aarch64-manylinux_2_28", "x86_64-pc-windows-msvc",
    "aarch64-apple-darwin",
]  # fmt: skip


def main() -> None:
    resolve = set_up("all", "test") / "uv", "pip", "compile", "--quiet", "--only-binary=:all:"
    for system in SYSTEMS:
        for python in PYTHONS:
            print(f"Python {python} on {system}", flush=True)
            with TemporaryDirectory() as scratch:
                target = "--python-platform", system, "--python-version", python
                output = "--output-file", Path(scratch) / "requirements.txt"
                run(*resolve, *target, *output, "--extra=all", "pyproject.toml")


if __name__ == "__main__":
    main()
