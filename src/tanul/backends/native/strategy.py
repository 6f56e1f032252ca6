"""The large choices for a program: what fills the vectors, and how threads share the work."""

import os
from dataclasses import dataclass

from tanul.backends.native.layout import round_up
from tanul.backends.native.processor import Processor
from tanul.program.graph import Program


@dataclass(frozen=True)
class Strategy:
    threads: int
    lanes_are_samples: bool  # or else a layer's units
    block_size: int  # samples
    by_block: bool  # each thread takes whole blocks, or else a share of each kernel


def choose_strategy(
    program: Program, batch_size: int, threads: int | None, processor: Processor
) -> Strategy:
    t, l, b, k = map(int, os.environ.get("S", f"{threads or 1},1,16,1").split(","))
    return Strategy(t, bool(l), b, bool(k))
