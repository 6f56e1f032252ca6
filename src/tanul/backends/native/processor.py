"""The processor to generate code for."""

import functools
import os
from dataclasses import dataclass, replace

import llvmlite.binding as llvm

from tanul.checks import one_of
from tanul.errors import TanulError


@dataclass(frozen=True)
class Processor:
    triple: str
    name: str
    features: str
    width: int  # float32 numbers in a vector
    registers: int
    uses_bfloat16: bool = False  # in the large products of a training step

    @property
    def family(self) -> str:
        return self.triple.split("-")[0].replace("arm64", "aarch64")

    def with_bfloat16(self) -> Processor:
        if "+avx512bf16" not in self.features:
            raise TanulError("precision='bfloat16' needs a GPU, or a processor with AVX-512 BF16.")
        return replace(self, uses_bfloat16=True)

    def width_for(self, size: int) -> int:
        """The narrowest vector that holds `size` numbers, or else the widest."""
        return min(self.width, 1 << (size - 1).bit_length())


NEON = Processor("aarch64-unknown-linux-gnu", "generic", "+neon", 4, 32)

# What TANUL_CPU may ask for: LLVM's name, a feature that the host must have, width and registers.
_LEVELS = {
    "avx512": ("x86-64-v4", "avx512vl", 16, 32),
    "avx2": ("x86-64-v3", "avx2", 8, 16),
    "sse": ("x86-64", "sse2", 4, 16),
}


def host() -> Processor:
    """This computer's processor, or the older one that the variable TANUL_CPU asks for."""
    return _host(os.environ.get("TANUL_CPU", ""))


@functools.cache
def _host(asked: str) -> Processor:
    triple, features = llvm.get_process_triple(), llvm.get_host_cpu_features()
    if asked:
        name, feature, width, registers = one_of("TANUL_CPU", asked, _LEVELS)
        if not features.get(feature):
            raise TanulError(f"TANUL_CPU asks for {asked}, which this processor lacks.")
        return Processor(triple, name, "", width, registers)
    levels = (level[2:] for level in _LEVELS.values() if features.get(level[1]))
    width, registers = next(levels, (NEON.width, NEON.registers))
    return Processor(triple, llvm.get_host_cpu_name(), features.flatten(), width, registers)
