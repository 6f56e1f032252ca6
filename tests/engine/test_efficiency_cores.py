"""Efficiency cores, against stand-ins for what each system reports."""

import ctypes
import os
import struct
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_size_t, c_uint32, c_void_p
from types import SimpleNamespace

import pytest

from tanul.backends.native import efficiency_cores, threads


def write(path, text):
    path.parent.mkdir(parents=True)
    path.write_text(f"{text}\n")


@pytest.mark.parametrize(
    ("allowed", "expected"), [(range(16), 5), (range(2, 8), 2), (range(10, 16), None)]
)
def test_intel_lists_its_fast_cores_on_linux(tmp_path, allowed, expected):
    write(tmp_path / "cpu_core" / "cpus", "0-3,8")
    assert efficiency_cores.on_linux(tmp_path, allowed) == expected


@pytest.mark.parametrize(("allowed", "expected"), [(range(8), 3), (range(5), 5), (range(9), None)])
def test_arm_gives_capacities_on_linux(tmp_path, allowed, expected):
    for core, capacity in enumerate([*[325] * 5, 828, 828, 1024]):
        write(tmp_path / "system" / "cpu" / f"cpu{core}" / "cpu_capacity", capacity)
    assert efficiency_cores.on_linux(tmp_path, allowed) == expected


@pytest.mark.parametrize(
    ("known", "expected"),
    [({b"hw.perflevel0.logicalcpu": 6, b"hw.perflevel1.logicalcpu": 4}, 6), ({}, None)],
)
def test_macos_counts_its_first_level(known, expected):
    @CFUNCTYPE(c_int, c_char_p, POINTER(c_int), POINTER(c_size_t), c_void_p, c_size_t)
    def sysctlbyname(name, value, size, new_value, new_size):
        if name not in known or size[0] < 4:
            return -1
        value[0] = known[name]
        return 0

    assert efficiency_cores.on_macos(SimpleNamespace(sysctlbyname=sysctlbyname)) == expected


@pytest.mark.parametrize(("classes", "expected"), [([1, 1, 0, 0, 0], 2), ([0] * 4, 4), ([], None)])
def test_windows_counts_its_highest_class(classes, expected):
    # Size, Type, Id, Group, four indices, EfficiencyClass, flags, SchedulingClass, AllocationTag
    records = b"".join(
        struct.pack("<IIIH4BBBIQ", 32, 0, 256 + core, 0, core, core, 0, 0, kind, 0, 0, 0)
        for core, kind in enumerate(classes)
    )

    @CFUNCTYPE(c_int, c_void_p, c_uint32, POINTER(c_uint32), c_void_p, c_uint32)
    def information(buffer, room, needed, process, flags):
        needed[0] = len(records)
        if room < len(records):
            return 0
        ctypes.memmove(buffer, records, len(records))
        return 1

    kernel32 = SimpleNamespace(GetSystemCpuSetInformation=information)
    assert efficiency_cores.on_windows(kernel32) == expected


def test_this_system_gives_a_possible_count():
    assert efficiency_cores.performance_cores() in (None, *range(1, os.cpu_count() + 1))


@pytest.mark.parametrize(("reported", "expected"), [(4, 4), (None, 10), (12, 10)])
def test_only_fast_cores_share_a_step(monkeypatch, reported, expected):
    monkeypatch.setattr(threads, "usable_cores", lambda: 10)
    monkeypatch.setattr(threads, "performance_cores", lambda: reported)
    assert threads.fast_cores() == expected
