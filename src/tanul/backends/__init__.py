"""Back ends run a program. They are chosen by name, and none falls back to another."""

from tanul.backends.base import Backend
from tanul.errors import TanulError

PRECISIONS = {"cuda": ("float32", "tf32", "bfloat16"), "native": ("float32", "bfloat16")}


def choose_backend(name: str, threads: int | None = None, precision: str = "float32") -> Backend:
    """The back end of this name. Each is imported only when it is asked for."""
    if precision not in (known := PRECISIONS.get(name, ("float32",))):
        raise TanulError(
            f"On the {name} back end, precision is {' or '.join(known)}, not {precision!r}."
        )
    if name == "cuda":
        from tanul.backends.cuda.backend import CudaBackend

        return CudaBackend(threads, precision)
    if name == "native":
        from tanul.backends.native.backend import NativeBackend

        return NativeBackend(threads, precision)
    if name == "numpy":
        from tanul.backends.reference import NumpyBackend

        return NumpyBackend()
    raise TanulError(f"There is no back end {name!r}. Choose 'native', 'numpy' or 'cuda'.")
