"""Runs an exported program on an emulated Cortex-M4."""

import csv
import shutil
import subprocess

import numpy as np
import pytest

# The chip starts from a table at address 0, with its floating-point unit off.
START = """
extern void _start(void);
static void reset(void) { *(volatile unsigned *)0xE000ED88 |= 0xF << 20; _start(); }
__attribute__((section(".vectors"), used)) static void (*const table[])(void) = {
  (void (*)(void))0x20400000, reset};
"""
FLAGS = "-O2 -mcpu=cortex-m4 -mthumb -mfloat-abi=hard --specs=rdimon.specs".split()  # noqa: SIM905


def on_a_cortex_m(source, samples):
    """What its `main` prints for them, without the header."""
    if not (shutil.which("arm-none-eabi-gcc") and shutil.which("qemu-system-arm")):
        pytest.skip("needs arm-none-eabi-gcc and qemu-system-arm")
    folder = source.parent
    (folder / "start.c").write_text(START)
    (folder / "in.csv").write_text("".join(",".join(map(str, np.ravel(x))) + "\n" for x in samples))
    build = [
        "arm-none-eabi-gcc",
        *FLAGS,
        source,
        "start.c",
        "-Wl,--section-start=.vectors=0",
        "-lm",
    ]
    subprocess.run([*build, "-o", "chip.elf"], cwd=folder, check=True)
    board = ["qemu-system-arm", "-M", "mps2-an386", "-nographic", "-kernel", "chip.elf"]
    hosting = "-semihosting-config", "enable=on,target=native,arg=chip,arg=in.csv"
    options = {"stdin": subprocess.DEVNULL, "text": True, "timeout": 600}
    printed = subprocess.check_output([*board, *hosting], cwd=folder, **options)
    return list(csv.reader(printed.splitlines()))[1:]
