"""scikit-learn's and SciPy's threads spin as they wait, which on a busy machine can take many
times longer than a small job itself."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

FEWEST_FOR_THREADS = 100_000  # numbers in the data


def threads_for(numbers: int) -> AbstractContextManager[Any]:
    """One thread for a small job. It holds only for the libraries that are imported by now."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1) if numbers < FEWEST_FOR_THREADS else nullcontext()
