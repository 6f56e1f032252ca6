"""From LLVM's language to machine code."""

import ctypes
import os
import threading
import weakref
from typing import Any

import llvmlite.binding as llvm

from tanul.backends.native.processor import Processor

_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit LLVM in the midst of compiling
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def _target(processor: Processor) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(processor.triple)
    return target.create_target_machine(processor.name, processor.features, opt=1, jit=True)


def _parsed(text: str, processor: Processor, context: Any) -> Any:
    module = llvm.parse_assembly(text, context)
    module.triple = processor.triple
    module.verify()  # LLVM would end the whole process on a module that is not well formed
    return module


def assembly(text: str, processor: Processor) -> str:
    """The machine code as text. This works for any processor, not only for this computer's."""
    with _lock, llvm.create_context() as context, _parsed(text, processor, context) as module:
        return str(_target(processor).emit_assembly(module))


class MachineCode:
    """The function `run` of a module, which lives for as long as this object does."""

    def __init__(self, text: str, processor: Processor, *argument_types: Any) -> None:
        with _lock:
            # A context of its own, because a context never gives memory back.
            context = llvm.create_context()
            engine = llvm.create_mcjit_compiler(
                _parsed(text, processor, context), _target(processor)
            )
            engine.finalize_object()
            self.run = ctypes.CFUNCTYPE(None, *argument_types)(engine.get_function_address("run"))
        weakref.finalize(self, _close, engine, context).atexit = False


def _close(engine: Any, context: Any) -> None:
    engine.close()
    context.close()
