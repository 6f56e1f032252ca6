"""The most that the cores can do: a loop of FMAs that wait neither for memory nor each other."""

import ctypes
from threading import Thread
from time import perf_counter

import numpy as np

from tanul.backends.native.code import Code
from tanul.backends.native.jit import MachineCode
from tanul.backends.native.processor import host

SUMS, ITERATIONS = 12, 100_000_000


def fma_peak(threads: int) -> float:
    """Floating-point operations a second, with the vectors that tanul itself would use."""
    code, width = Code(), host().width
    factor, *sums = (code.load(code.at("%numbers", k * width), width) for k in range(SUMS + 1))
    with code.loop(0, ITERATIONS, carried=sums):
        sums[:] = [factor.intrinsic("fmuladd", factor, total) for total in sums]
    sum(sums[1:], sums[0]).store("%numbers")
    text = [*code.declarations, "define void @run(ptr %numbers) {", *code.lines, "ret void", "}"]
    machine_code = MachineCode("\n".join(text), host(), ctypes.c_void_p)
    numbers = [np.zeros((SUMS + 1) * width, np.float32) for _ in range(threads)]

    seconds = []
    for _ in range(8):
        team = [Thread(target=machine_code.run, args=[array.ctypes.data]) for array in numbers]
        started = perf_counter()
        for thread in team:
            thread.start()
        for thread in team:
            thread.join()
        seconds.append(perf_counter() - started)
    return threads * ITERATIONS * SUMS * width * 2 / min(seconds)
