"""CUDA source for a whole plan."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from enum import IntEnum
from typing import Any

import numpy as np

from tanul.backends.cuda.plan import Plan
from tanul.backends.cuda.tasks import TaskWriter, Text
from tanul.backends.integers import ceil_div
from tanul.backends.schedule.kernels import Barrier, Buffer, Move, Task
from tanul.backends.schedule.loops import Loop, loop_axes, tasks_in
from tanul.program.axes import Axes, count


class Call(IntEnum):
    """The entries of the array that describes one call. The data and the results follow."""

    ARRIVALS = 0  # at the grid barriers; it has a cache line to itself
    STEP = 16
    STEPS = 17
    ORDER = 18
    FIRST = 19
    ROWS = 20
    SETTINGS = 21
    ARRAYS = 22


_TYPES = {"float32": "float", "float64": "double", "uint8": "unsigned char", "int32": "int"}

_THREAD = "const int thread = thread_number();"

_PRELUDE = """
#ifndef INFINITY
#define INFINITY __uint_as_float(0x7f800000u)
#define NAN __uint_as_float(0x7fffffffu)
#endif
typedef unsigned short bfloat16;
extern __shared__ __align__(16) float shared[];

// Asked for anew by each task. If not, the compiler would work out every task's addresses before
// the first step, and run out of registers.
__device__ inline int thread_number() {
  unsigned number;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(number));
  return number & 1023;
}

__device__ inline float widen(bfloat16 x) { return __uint_as_float((unsigned)x << 16); }

__device__ inline bfloat16 narrow(float x) {  // to the nearest, and in a tie to the even
  const unsigned bits = __float_as_uint(x);
  return x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

__device__ inline int inside(float index, int size) {  // of a table, whatever the data holds
  return index > 0.0f ? min((int)fminf(index, 1e9f), size - 1) : 0;
}

__device__ inline void meet(unsigned* arrivals, unsigned& expected) {  // all threads of all blocks
  __syncthreads();
  if (threadIdx.x == 0) {
    expected += gridDim.x;
    __threadfence();
    atomicAdd(arrivals, 1u);
    while ((int)(*(volatile unsigned*)arrivals - expected) < 0) {}
    __threadfence();
  }
  __syncthreads();
}
"""


class SourceWriter:
    """A kernel's arguments are the call, a time step, and then the buffers in `arguments`."""

    def __init__(self, plan: Plan, types: Sequence[np.dtype[Any]]) -> None:
        self.plan, self.types, self.text = plan, types, Text()
        self.names = {buffer: f"buffer{k}" for k, buffer in enumerate(plan.buffers)}
        self.arguments: dict[str, list[Buffer]] = {}
        self.use_shared = {"all_steps"}  # the others leave that memory to cuBLAS
        self.kernel_of: dict[Task, str] = {}

    def write(self) -> str:
        if self.plan.products:
            self._write_each_task()
        else:
            self._write_all_steps()
        return _PRELUDE + "\n".join(self.text.lines)

    def jobs(self, task: Task) -> int:
        if task in self.plan.mappings and not any(s.add for s in getattr(task, "stores", [])):
            return self.plan.mappings[task].jobs
        return ceil_div(count(task.axes), 4 * self.plan.specs.threads)

    @contextmanager
    def _kernel(self, name: str, tasks: list[Task]) -> Iterator[None]:
        plan, text = self.plan, self.text
        used = list(dict.fromkeys(b for task in tasks for b in task.buffers()))
        self.arguments[name] = [buffer for buffer in used if buffer not in plan.in_shared]
        parameters = [
            "long long* call",
            "long long when",
            *(f"void* {self.names[b]}_" for b in self.arguments[name]),
        ]
        head = f'extern "C" __global__ void __launch_bounds__({plan.specs.threads}, 1) {name}'
        with text.block(f"{head}({', '.join(parameters)})"):
            for buffer in used:
                kind = "bfloat16" if buffer in plan.in_bfloat16 else "float"
                own = self.names[buffer]
                start = f"({kind}*)__builtin_assume_aligned({own}_, 16)"
                if (offset := plan.in_shared.get(buffer)) is not None:
                    start = f"(float*)__builtin_assume_aligned(shared + {offset}, 16)"
                elif plan.blocks.block in buffer.reused:  # one for each block of threads
                    start += f" + (long long)blockIdx.x * {buffer.size}"
                text.add(f"{kind}* const {own} = {start};")
            for move in (task for task in tasks if isinstance(task, Move)):
                self._declare_array(move)
            text.add(f"const long long* order = (long long*)call[{Call.ORDER}];")
            text.add(f"const long long* firsts = (long long*)call[{Call.FIRST}];")
            text.add(f"const long long* row_counts = (long long*)call[{Call.ROWS}];")
            text.add(f"const float* all_settings = (float*)call[{Call.SETTINGS}];")
            yield

    def _declare_array(self, move: Move) -> None:
        if move.target:
            kind, name, before = _TYPES.get(self.types[move.number].name, "long long"), "data", 0
        else:
            kind, name, before = "float", "result", len(self.types)
        entry = Call.ARRAYS + before + move.number
        self.text.add(f"{kind}* const {name}{move.number} = ({kind}*)call[{entry}];")

    def _declare_step(self) -> None:
        self.text.add(
            "const long long first = firsts[step];",
            "const int rows = row_counts[step];",
            f"const float* settings = all_settings + step * {len(self.plan.settings)};",
        )

    def _write_each_task(self) -> None:
        for task, around in loop_axes(self.plan.step).items():
            if task not in self.plan.products:
                self.kernel_of[task] = name = f"task{len(self.kernel_of)}"
                if task in self.plan.mappings and self.plan.mappings[task].split_k > 1:
                    self.use_shared.add(name)
                with self._kernel(name, [task]):
                    self.text.add(f"const int step = call[{Call.STEP}], time = when;")
                    self.text.add("const int member = blockIdx.x, team = gridDim.x;", _THREAD)
                    self._declare_step()
                    TaskWriter(self.plan, self.text, self.names, around).write(task)
        with self._kernel("next_step", []):
            self.text.add(f"if (threadIdx.x == 0) call[{Call.STEP}]++;")

    def _write_all_steps(self) -> None:
        plan, text = self.plan, self.text
        with self._kernel("all_steps", [task for task, _ in tasks_in(plan.step)]):
            each = f"int e = threadIdx.x; e < {plan.shared_size}; e += {plan.specs.threads}"
            text.add(f"for ({each}) shared[e] = 0.0f;", "__syncthreads();")
            text.add("unsigned expected = 0;", f"const int steps = call[{Call.STEPS}];")
            with text.block("for (int step = 0; step < steps; step++)"):
                self._declare_step()
                self._write_items(plan.step, ())

    def _write_items(self, items: Sequence[Task | Loop], around: Axes) -> None:
        text, block, blocks = self.text, self.plan.blocks.block, self.plan.strategy.blocks
        alone = block in around or blocks == 1
        for item in items:
            if isinstance(item, Barrier):
                text.add("__syncthreads();" if alone else "meet((unsigned*)call, expected);")
            elif isinstance(item, Task):
                team = self.plan.teams[item]
                member = "0" if alone else f"blockIdx.x - {team.start}"
                with text.block(f"if ({member} < {len(team)})"):
                    text.add(f"const int member = {member}, team = {len(team)};")
                    text.add("" if item.recurrence else _THREAD)
                    TaskWriter(self.plan, text, self.names, around).write(item)
            elif item.axis is block:
                with text.block(
                    f"for (int block = blockIdx.x; block < {block.size}; block += {blocks})"
                ):
                    self._write_items(item.body, (*around, block))
            else:
                size = item.axis.size
                with text.block(), ExitStack() as stack:
                    text.add(_THREAD)
                    stack.enter_context(text.loop("moment", size, unroll=1))
                    time = f"{size - 1} - moment" if item.backwards else "moment"
                    text.add(f"const int time = {time};")
                    self._write_items(item.body, (*around, item.axis))
