"""The GPU itself: everything that is asked of CuPy and cuBLAS."""

import ctypes
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from tanul.backends.base import Array
from tanul.backends.cuda.plan import DeviceSpecs
from tanul.backends.cuda.products import Product
from tanul.errors import TanulError, missing_library

STREAMS = 4
_MOST_SHARED = 128 << 10  # bytes; the rest of that memory is the cache for the weights
_WORKSPACE = 32 << 20  # bytes for cuBLAS, on each stream
_FLOAT32, _BFLOAT16 = 0, 14  # cuBLAS's codes for types of number
_IN_FLOAT32, _IN_TF32 = 68, 77  # and for ways to multiply


@dataclass
class Launch:
    """A piece of a step: `start(stream)` queues it, behind the launches numbered `after`."""

    start: Callable[[int], None]
    stream: int
    after: list[int]


@functools.cache
def find_device() -> Device:
    try:
        import cupy
    except ImportError as error:
        raise missing_library("The cuda back end", "cupy-cuda13x[ctk]") from error
    try:
        _check_versions(cupy.cuda)
        return Device(cupy)
    except RuntimeError as error:  # as are all of CUDA's own errors
        raise TanulError(f"The cuda back end found no NVIDIA GPU to use: {error}") from error


def _check_versions(cuda: Any) -> None:
    driver, needed = cuda.runtime.driverGetVersion() // 1000, cuda.nvrtc.getVersion()[0]
    if 0 < driver < needed:  # 0 is no driver at all, which CUDA's own error names
        raise TanulError(
            f"The NVIDIA driver is for CUDA {driver}, and the installed CuPy needs {needed}. "
            "Update the driver, or use backend='native'."
        )
    card, oldest = int(cuda.Device().compute_capability), min(cuda.nvrtc.getSupportedArchs())
    if card < oldest:
        raise TanulError(
            f"This GPU has compute capability {card / 10}, and CUDA {needed} needs {oldest / 10} "
            "or more. Use backend='native'."
        )


class Device:
    def __init__(self, cupy: Any) -> None:
        self.arrays = cupy
        device = cupy.cuda.Device()
        facts, self.memory = device.attributes, device.mem_info[1]
        shared = min(facts["MaxSharedMemoryPerBlockOptin"], _MOST_SHARED)
        self.specs = DeviceSpecs(facts["MultiProcessorCount"], shared // 4)
        self._streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(STREAMS)]
        self._of_thread = threading.local()

    @contextmanager
    def own_stream(self) -> Iterator[None]:
        """Work inside follows what this thread has queued, and runs beside other threads' work."""
        cuda, own = self.arrays.cuda, vars(self._of_thread)
        if not own:
            own["stream"] = cuda.Stream(non_blocking=True)
        own["stream"].wait_event(cuda.get_current_stream().record())
        with own["stream"]:
            try:
                yield
            finally:
                self.wait()

    def wait(self) -> None:
        self.arrays.cuda.get_current_stream().synchronize()

    @contextmanager
    def allocating(self) -> Iterator[None]:
        try:
            yield
        except self.arrays.cuda.memory.OutOfMemoryError as error:
            raise TanulError(
                f"The GPU has too little memory. {error} Try less data, a smaller batch or a "
                "smaller network, or backend='native'."
            ) from None

    def address(self, array: Array) -> int:
        return int(array.data.ptr)

    def compile(self, source: str, names: Sequence[str], shared_bytes: int) -> dict[str, Any]:
        module = self.arrays.RawModule(code=source, options=("--std=c++14",))
        kernels = {name: module.get_function(name) for name in names}
        for kernel in kernels.values():
            kernel.max_dynamic_shared_size_bytes = shared_bytes
        return kernels

    def launch(
        self,
        kernel: Any,
        blocks: int,
        shared_bytes: int,
        arguments: Sequence[int],
        stream: int | None,
    ) -> None:
        """With no stream, it runs now, with all blocks at once for its grid barriers."""
        kernel.kernel(
            (blocks,),
            (self.specs.threads,),
            tuple(map(np.uint64, arguments)),
            shared_mem=shared_bytes,
            stream=None if stream is None else self._streams[stream],
            enable_cooperative_groups=stream is None,
        )

    def capture(self, launches: Sequence[Launch]) -> Callable[[], None]:
        """A function that replays the launches, as one CUDA graph. The last must follow all."""
        first = self._streams[0]
        first.begin_capture()
        started = first.record()
        done: list[Any] = []
        for launch in launches:
            stream = self._streams[launch.stream]
            for event in [started, *(done[k] for k in launch.after)]:
                stream.wait_event(event)
            launch.start(launch.stream)
            done.append(stream.record())
        replay: Callable[[], None] = first.end_capture().launch
        return replay

    def gemm(
        self, product: Product, addresses: Sequence[int], in_bfloat16: Sequence[bool], tf32: bool
    ) -> Callable[[int], None]:
        """A function that queues the product on a stream. The sequences are for A, B and C."""
        library, handle, workspaces = self._cublas
        pointer, p = ctypes.c_void_p, product
        leading = (
            p.rows if p.a_is_transposed else p.depth,
            p.depth if p.b_is_transposed else p.columns,
        )
        kinds = [_BFLOAT16 if each else _FLOAT32 for each in in_bfloat16]
        a, b, c = (
            (pointer(address), kind, step)
            for address, kind, step in zip(addresses, kinds, [*leading, p.columns], strict=True)
        )
        one, zero = ctypes.byref(ctypes.c_float(1)), ctypes.byref(ctypes.c_float(0))
        # cuBLAS reads columns where we write rows, so it is asked for Cᵀ = Bᵀ Aᵀ.
        shape = int(p.b_is_transposed), int(p.a_is_transposed), p.columns, p.rows, p.depth
        how = _IN_TF32 if tf32 else _IN_FLOAT32, -1

        def start(stream: int) -> None:
            room = pointer(self.address(workspaces[stream])), ctypes.c_size_t(_WORKSPACE)
            _check(library.cublasSetStream_v2(handle, pointer(self._streams[stream].ptr)))
            _check(library.cublasSetWorkspace_v2(handle, *room))
            _check(library.cublasGemmEx(handle, *shape, one, *b, *a, zero, *c, *how))

        return start

    @functools.cached_property
    def _cublas(self) -> tuple[ctypes.CDLL, ctypes.c_void_p, Array]:
        # Called directly, because CuPy's wrappers cannot give it a workspace for each stream.
        from cuda.pathfinder import load_nvidia_dynamic_lib

        library = ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)
        handle = ctypes.c_void_p()
        _check(library.cublasCreate_v2(ctypes.byref(handle)))
        return library, handle, self.arrays.empty((STREAMS, _WORKSPACE), np.uint8)


def _check(status: int) -> None:
    if status:
        raise TanulError(f"cuBLAS failed with status {status}.")
