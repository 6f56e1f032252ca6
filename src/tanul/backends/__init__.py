"""Back ends run a program. They are chosen by name, and none falls back to another."""

from tanul.backends.base import Backend
from tanul.errors import TanulError


def choose_backend(name: str, threads: int | None = None) -> Backend:
    """The back end of this name. Each is imported only when it is asked for."""
    if name == "native":
        from tanul.backends.native.backend import NativeBackend

        return NativeBackend(threads)
    if name == "numpy":
        from tanul.backends.reference import NumpyBackend

        return NumpyBackend()
    raise TanulError(f"There is no back end {name!r}. Choose 'native' or 'numpy'.")
