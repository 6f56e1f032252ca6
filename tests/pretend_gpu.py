"""Runs generated CUDA on the processor, so that its logic is tested where there is no GPU.

Each block is a thread, and each of its CUDA threads a coroutine that runs until it synchronises.
"""

import contextlib
import ctypes
import re
import subprocess
import tempfile
import types
from pathlib import Path

import numpy as np

from tanul.backends.cuda.plan import DeviceSpecs

RUNTIME = r"""
#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <thread>
#include <ucontext.h>
#include <vector>
#define __device__
#define __global__
#define __launch_bounds__(threads, blocks)
using std::min;
struct Index { unsigned x; };
thread_local Index threadIdx, blockIdx, gridDim;
thread_local float* shared;
thread_local ucontext_t scheduler, *current;
thread_local int finished;
static std::function<void()> kernel;
static void __syncthreads() { swapcontext(current, &scheduler); }
static void __threadfence() { __sync_synchronize(); }
static void atomicAdd(unsigned* to, unsigned n) { __sync_fetch_and_add(to, n); }
static float __uint_as_float(unsigned u) { float f; memcpy(&f, &u, 4); return f; }
static unsigned __float_as_uint(float f) { unsigned u; memcpy(&u, &f, 4); return u; }

static void run_block(unsigned block, unsigned blocks, int threads, int floats) {
  std::vector<float> memory(floats, NAN);
  std::vector<ucontext_t> contexts(threads);
  std::vector<char> stacks(threads << 16);
  shared = memory.data(), blockIdx.x = block, gridDim.x = blocks, finished = 0;
  for (int k = 0; k < threads; k++) {
    getcontext(&contexts[k]);
    contexts[k].uc_stack = {&stacks[k << 16], 0, 1 << 16};
    contexts[k].uc_link = &scheduler;
    makecontext(&contexts[k], [] { kernel(); finished++; }, 0);
  }
  // The order turns round each time, so that a missing synchronisation shows.
  for (int round = 0; !finished; round++)
    for (int k = 0; k < threads; k++) {
      threadIdx.x = round % 2 ? k : threads - 1 - k;
      swapcontext(&scheduler, current = &contexts[threadIdx.x]);
    }
  if (finished != threads) abort();
}

static void run_grid(int blocks, int threads, int floats) {
  std::vector<std::thread> team;
  for (int b = 0; b < blocks; b++) team.emplace_back(run_block, b, blocks, threads, floats);
  for (auto& member : team) member.join();
}
"""


def numbers_at(address, count, is_bfloat16):
    kind = ctypes.c_uint16 if is_bfloat16 else ctypes.c_float
    return np.ctypeslib.as_array((kind * count).from_address(address))


class PretendDevice:
    specs = DeviceSpecs(multiprocessors=5, shared_floats=3000, threads=32)
    memory = 1 << 32
    arrays = types.SimpleNamespace(**vars(np), asnumpy=np.array)
    allocating = own_stream = wait = staticmethod(contextlib.nullcontext)

    def address(self, array):
        return array.ctypes.data

    def compile(self, source, names, shared_bytes):
        source = re.sub(r"extern __shared__.*", "", source)
        source = re.sub(r"asm volatile.*", "number = threadIdx.x;", source)
        source = source.replace("< 0) {}", "< 0) std::this_thread::yield();")
        for name in names:
            count = re.search(rf" {name}\((.*)\)", source)[1].count("void*")
            given = "".join(f", (void*)a[{2 + k}]" for k in range(count))
            source += f"""
                extern "C" void run_{name}(int blocks, int threads, int floats, long long* a) {{
                  kernel = [a] {{ {name}((long long*)a[0], a[1]{given}); }};
                  run_grid(blocks, threads, floats);
                }}"""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "kernels.so"
            command = ["g++", "-shared", "-fPIC", "-pthread", "-w", "-xc++", "-", "-o", path]
            subprocess.run(command, input=RUNTIME + source, text=True, check=True)
            library = ctypes.CDLL(path)
        return {name: library[f"run_{name}"] for name in names}

    def launch(self, kernel, blocks, shared_bytes, arguments, stream):
        packed = (ctypes.c_int64 * len(arguments))(*arguments)
        kernel(blocks, self.specs.threads, shared_bytes // 4, packed)

    def capture(self, launches):
        """Runs each launch as late as it may, so that a missing dependency shows."""
        order, last_on = [], {}
        for k, launch in enumerate(launches):
            launch.after = [*launch.after, *last_on.get(launch.stream, [])]
            last_on[launch.stream] = [k]

        def visit(k):
            if k not in order:
                for earlier in sorted(launches[k].after, reverse=True):
                    visit(earlier)
                order.append(k)

        visit(len(launches) - 1)
        assert len(order) == len(launches)
        return lambda: [launches[k].start(launches[k].stream) for k in order]

    def gemm(self, p, addresses, in_bfloat16, tf32):
        def matrix(k, rows, columns, is_transposed):
            numbers = numbers_at(addresses[k], rows * columns, in_bfloat16[k])
            numbers = (
                (numbers.astype(np.uint32) << 16).view(np.float32) if in_bfloat16[k] else numbers
            )
            return numbers.reshape(rows, columns, order="F" if is_transposed else "C")

        def start(stream):
            a = matrix(0, p.rows, p.depth, p.a_is_transposed)
            c = (a @ matrix(1, p.depth, p.columns, p.b_is_transposed)).ravel()
            c = (c.view(np.uint32) + 0x8000) >> 16 if in_bfloat16[2] else c
            numbers_at(addresses[2], c.size, in_bfloat16[2])[:] = c

        return start
