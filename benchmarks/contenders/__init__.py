"""Who is timed on each device.

A contender is a function `(problem, settings)` that yields `(setting, train)` for each way of
running it that may be the fastest, and nothing for a network that it is not meant for.
`train(epochs)` carries on training, waits for the device, and returns each epoch's mean batch loss.
The losses may be fetched lazily: reading them is not timed.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

Train = Callable[[int], Iterable[float]]
Entries = Iterator[tuple[str, Train]]

OURS = "tanul"
# The setting of a peer that can only come near the network: it is timed, but its loss differs.
APPROXIMATE = "approximate"

# Given as module:function, so that a library is imported only by the process that times it.
CONTENDERS = {
    "cpu": {
        OURS: "ours:fit",
        "sklearn": "with_sklearn:fit",
        "torch": "with_torch:eager",
        "keras": "with_keras:fit",
        "jax": "with_jax:stepped",
        "jax-scan": "with_jax:scanned",
        "jax-kernel": "with_jax:scanned_in_one_kernel",
    },
    "cuda": {
        OURS: "ours:fit",
        "torch-graph": "with_torch:graphed",
        "torch": "with_torch:eager",
        "jax-scan": "with_jax:scanned",
        "torch-compile": "with_torch:compiled",
    },
}


@dataclass(frozen=True)
class Settings:
    device: str
    precision: str
    threads: int | None  # None leaves each library its own choice
    timeout: float  # seconds for one contender on one workload
