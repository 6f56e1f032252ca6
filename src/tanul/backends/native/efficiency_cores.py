"""Telling performance cores from efficiency cores, as each system reports them."""

import ctypes
import functools
import os
import struct
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

_NEARLY_AS_FAST = 0.7  # of the fastest core's capacity; cores of one kind differ a little
_CPU_SET = struct.Struct("<I14xB")  # the Size and EfficiencyClass of a SYSTEM_CPU_SET_INFORMATION


def performance_cores() -> int | None:
    """How many cores of the fastest kind this process has, or None if the system does not say."""
    if sys.platform == "win32":
        return on_windows(ctypes.windll.kernel32)
    if sys.platform == "darwin":
        return on_macos(ctypes.CDLL(None))
    if sys.platform == "linux":
        return on_linux(Path("/sys/devices"), frozenset(os.sched_getaffinity(0)))
    return None


@functools.cache
def on_linux(devices: Path, allowed: Collection[int]) -> int | None:
    """Intel's hybrid processors list their fast cores, and Arm's give each core a capacity."""
    try:
        if (listed := devices / "cpu_core" / "cpus").exists():
            return len(_cpu_list(listed.read_text()).intersection(allowed)) or None
        files = [devices / "system" / "cpu" / f"cpu{core}" / "cpu_capacity" for core in allowed]
        capacities = [int(file.read_text()) for file in files]
    except OSError, ValueError:
        return None
    return sum(capacity >= _NEARLY_AS_FAST * max(capacities) for capacity in capacities)


def _cpu_list(text: str) -> set[int]:
    """The cores in a list such as "0-3,8"."""
    spans = [part.split("-") for part in text.split(",")]
    return {core for span in spans for core in range(int(span[0]), int(span[-1]) + 1)}


def on_macos(libc: Any) -> int | None:
    """Level 0 is the fastest."""
    count = ctypes.c_int32()
    size = ctypes.c_size_t(ctypes.sizeof(count))
    name = b"hw.perflevel0.logicalcpu"
    failed = libc.sysctlbyname(
        name, ctypes.byref(count), ctypes.byref(size), None, ctypes.c_size_t(0)
    )
    return None if failed else count.value


def on_windows(kernel32: Any) -> int | None:
    """The highest efficiency class is the fastest."""
    size = ctypes.c_uint32()
    kernel32.GetSystemCpuSetInformation(None, 0, ctypes.byref(size), None, 0)  # asks for the size
    records = ctypes.create_string_buffer(size.value)
    if not kernel32.GetSystemCpuSetInformation(records, size, ctypes.byref(size), None, 0):
        return None
    classes, offset = [], 0
    while offset < size.value:
        length, efficiency_class = _CPU_SET.unpack_from(records, offset)
        classes.append(efficiency_class)
        offset += length
    return classes.count(max(classes)) if classes else None
