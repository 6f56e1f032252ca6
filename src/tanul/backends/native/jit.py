"""From LLVM's language to machine code."""

import ctypes
import weakref
from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from tanul.backends.base import compiling
from tanul.backends.native.processor import Processor


def _target(processor: Processor) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.initialize_native_asmparser()
    target = llvm.Target.from_triple(processor.triple)
    return target.create_target_machine(processor.name, processor.features, opt=1, jit=True)


def _parsed(text: str, processor: Processor, context: Any) -> Any:
    module = llvm.parse_assembly(text, context)
    module.triple = processor.triple
    module.verify()  # LLVM would end the whole process on a module that is not well formed
    return module


def assembly(text: str, processor: Processor) -> str:
    """The machine code as text. This works for any processor, not only for this computer's."""
    with compiling, llvm.create_context() as context, _parsed(text, processor, context) as module:
        return str(_target(processor).emit_assembly(module))


class MachineCode:
    """The function `run` of a module, which lives for as long as this object does."""

    def __init__(self, text: str, processor: Processor, *argument_types: Any) -> None:
        with compiling:
            # A context of its own, because a context never gives memory back.
            context = llvm.create_context()
            module = _parsed(text, processor, context)
            engine = llvm.create_mcjit_compiler(module, _target(processor))
            engine.finalize_object()
        self.address: Callable[[str], int] = cache(engine.get_function_address)
        self.addresses: dict[str, int] = {}  # of functions that other modules may call, by body
        self.run = ctypes.CFUNCTYPE(None, *argument_types)(self.address("run"))
        # Giving up Python's lock costs more than a short call, and milliseconds if it is wanted.
        self.run_briefly = ctypes.PYFUNCTYPE(None)(self.address("run"))
        weakref.finalize(self, _close, engine, context).atexit = False


def _close(engine: Any, context: Any) -> None:
    engine.close()
    context.close()
