"""From a program to machine code, and to what that needs around it when it runs."""

import ctypes
import json
from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakValueDictionary

from tanul.backends.base import Types
from tanul.backends.native import disk_cache
from tanul.backends.native.jit import MachineCode
from tanul.backends.native.plan import Plan
from tanul.backends.native.processor import Processor
from tanul.backends.native.steps import ModuleWriter
from tanul.backends.native.thread_tuning import ThreadTuner

_ARGUMENTS = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64
# Where each task's code is, so that predicting can use what validating has compiled already.
_task_code: WeakValueDictionary[tuple[Processor, str], MachineCode] = WeakValueDictionary()


class Needs(NamedTuple):
    """All that is left of a plan once its code is written."""

    sizes: list[int]  # of the buffers that are no variables
    slots: list[int]  # what the code's table points to: the variables, and then those buffers
    settings: list[str]
    threads: int
    has_parts: bool  # for threads to share
    cycles: float
    is_inference: bool
    tasks: list[str]  # the functions that it has
    borrowed: list[str]  # and those that it calls in other modules


class Compiled:
    """A program's machine code. It holds no numbers, so networks of one shape share it."""

    def __init__(
        self,
        needs: Needs,
        source: str | bytes,
        processor: Processor,
        lenders: dict[str, MachineCode],
    ) -> None:
        self.needs, self.lenders = needs, lenders  # which must stay alive
        symbols = {name: code.address(name) for name, code in lenders.items()}
        self.code = MachineCode(source, processor, *_ARGUMENTS, symbols=symbols)
        threads = needs.threads if needs.has_parts else 1
        self.tuner = ThreadTuner(threads, needs.cycles, training=not needs.is_inference)
        for name in needs.tasks:
            _task_code[processor, name] = self.code


def compiled(key: str, plan: Callable[[], Plan], types: Types, processor: Processor) -> Compiled:
    """From the cache on disk, or else planned and compiled, and put there."""
    lenders: dict[str, MachineCode] = {}

    def is_ready(name: str) -> bool:
        if code := _task_code.get((processor, name)):
            lenders[name] = code
        return code is not None

    if kept := disk_cache.read(key):
        described, _, machine_code = kept.partition(b"\0")
        if all(map(is_ready, (needs := Needs(*json.loads(described))).borrowed)):
            return Compiled(needs, machine_code, processor, lenders)
    writer = ModuleWriter(plan(), types, is_ready)
    text = writer.write()
    made = Compiled(needs := _needs(writer), text, processor, lenders)
    disk_cache.write(key, json.dumps(needs).encode() + b"\0" + made.code.object_file)
    return made


def _needs(writer: ModuleWriter) -> Needs:
    plan, variables = writer.plan, set(writer.plan.variables)
    block, threads = plan.blocks.block, plan.strategy.threads
    buffers = [buffer for buffer in plan.buffers if buffer not in variables]
    index = {buffer: k for k, buffer in enumerate([*plan.variables, *buffers])}
    return Needs(
        [buffer.size * (threads if block in buffer.reused else 1) for buffer in buffers],
        [index[buffer] for buffer in writer.slots], plan.settings, threads,
        bool(plan.shared) or block.size > 1, plan.cycles, plan.is_inference,
        [*writer.functions], [*writer.borrowed],
    )  # fmt: skip
