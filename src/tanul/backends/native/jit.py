"""From LLVM IR to machine code."""

import ctypes
import weakref
from collections.abc import Mapping
from typing import Any

import llvmlite.binding as llvm

from tanul.backends.base import compile_lock
from tanul.backends.native.processor import Processor

# A child would hang if it was forked while another thread held llvmlite's own lock. So engines are
# used only within `compile_lock`, for which a fork waits, and not closed by the garbage collector.
_unused: list[tuple[Any, Any]] = []  # engines with their contexts, to be closed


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
    with (
        compile_lock,
        llvm.create_context() as context,
        _parsed(text, processor, context) as module,
    ):
        return str(_target(processor).emit_assembly(module))


class MachineCode:
    """The function `run` of a module, which lives for as long as this object does."""

    def __init__(
        self, source: str | bytes, processor: Processor, *argument_types: Any,
        symbols: Mapping[str, int] | None = None,
    ) -> None:  # fmt: skip
        """From IR, or from the `object_file` that it gave before. It may call the `symbols`."""
        text, made = (source, []) if isinstance(source, str) else ("", [source])
        with compile_lock:
            while _unused:
                for resource in _unused.pop():
                    resource.close()
            # A context of its own, because a context never gives memory back.
            context = llvm.create_context()
            module = _parsed(text, processor, context)
            self._engine = llvm.create_mcjit_compiler(module, _target(processor))
            self._engine.set_object_cache(
                lambda _, code: made.append(code), lambda _: next(iter(made), None)
            )
            for name, address in (symbols or {}).items():
                llvm.add_symbol(name, address)
            self._engine.finalize_object()
        self.object_file = made.pop()
        weakref.finalize(self, _unused.append, (self._engine, context)).atexit = False
        self.entry = self.address("run")
        self.run = ctypes.CFUNCTYPE(None, *argument_types)(self.entry)
        # Giving up the GIL costs more than a short call, and milliseconds if it is wanted.
        self.run_with_gil = ctypes.PYFUNCTYPE(None)(self.entry)

    def address(self, function: str) -> int:
        with compile_lock:
            return int(self._engine.get_function_address(function))
