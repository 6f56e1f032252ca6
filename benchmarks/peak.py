"""The most that the cores can do: a loop of FMAs that wait neither for memory nor each other."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

import numpy as np

from tanul.backends.native.code import Code
from tanul.backends.native.jit import MachineCode
from tanul.backends.native.processor import host

SUMS, TURNS = 12, 5_000_000


def fma_peak(threads: int) -> float:
    """Floating-point operations a second, with the vectors that tanul itself would use."""
    code, width = Code(), host().width
    factor, *sums = (code.load(code.at("%numbers", k * width), width) for k in range(SUMS + 1))
    with code.loop(0, TURNS, carried=sums):
        sums[:] = [factor.builtin("fmuladd", factor, total) for total in sums]
    sum(sums[1:], sums[0]).store("%numbers")
    text = [*code.declarations, "define void @run(ptr %numbers) {", *code.lines, "ret void", "}"]
    machine_code = MachineCode("\n".join(text), host(), ctypes.c_void_p)
    numbers = [np.zeros((SUMS + 1) * width, np.float32) for _ in range(threads)]

    seconds = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(30):
            started = perf_counter()
            list(pool.map(machine_code.run, [array.ctypes.data for array in numbers]))
            seconds.append(perf_counter() - started)
    return threads * TURNS * SUMS * width * 2 / min(seconds)
