"""The large choices for a program: what fills the vectors, and how threads share the work."""

from dataclasses import dataclass, replace

from tanul.backends.integers import ceil_div, even_size, round_up
from tanul.backends.native.processor import Processor
from tanul.backends.native.split_sums import is_large
from tanul.backends.native.tiles import CACHE
from tanul.program.axes import SAMPLES, count
from tanul.program.graph import Program, walk
from tanul.program.operations import Contract, Delay, View

_THREADS_WORTH = 10_000  # cycles of a step for each thread; with fewer, they mostly wait
_FEWEST_TO_KEEP = 32  # rows in a block, for it to have gradients of its own
MOST_BY_DEFAULT = 8  # threads; beyond that, waiting for each other takes back the gain


@dataclass(frozen=True)
class Strategy:
    threads: int
    lanes_are_samples: bool  # or else a layer's units
    block_size: int  # samples
    by_block: bool  # each thread takes whole blocks, or else a share of each kernel
    keeps_rows: bool = False  # each block's gradients pass between cores, in place of its rows


def useful_threads(program: Program, batch_size: int, cores: int, processor: Processor) -> int:
    cycles = 0.0
    for value in walk(program.roots):
        if value.inputs and not isinstance(value, View):
            axes = value.input_axes if isinstance(value, Contract) else value.axes
            cycles += count(axes) * (batch_size if SAMPLES in axes else 1) / (2 * processor.width)
    # Each further thread makes every barrier longer, so it needs more work than the one before.
    return max(1, min(cores, MOST_BY_DEFAULT, int((2 * cycles / _THREADS_WORTH) ** 0.5 / 1.2)))


def candidates(
    program: Program, batch_size: int, threads: int, processor: Processor
) -> list[Strategy]:
    """The strategies worth planning."""
    cached_rows, width = _cached_rows(program), processor.width_for(batch_size)

    def longest_share(size: int) -> int:
        return round_up(ceil_div(batch_size, threads), size)

    # Two vectors of samples let each weight serve twice for one load.
    # A recurrence needs only one of its time steps in the cache.
    fits = 2 * width <= cached_rows or any(isinstance(v, Delay) for v in walk(program.roots))
    twice = fits and longest_share(2 * width) == longest_share(width)
    lanes = 2 * width if twice else width
    share = longest_share(1)
    even = even_size(share, max(16, min(64, cached_rows)))
    found = [Strategy(threads, False, even, True)]
    if batch_size > 2:
        found.append(Strategy(threads, True, lanes, True))
    is_uneven = longest_share(lanes) * threads > 1.2 * round_up(batch_size, width)
    has_large_weights = any(is_large(variable, batch_size) for variable in program.variables)
    if threads > 1 and batch_size > 2 and (is_uneven or has_large_weights):
        twice = round_up(batch_size, width) % (2 * width) == 0
        found.append(Strategy(threads, True, 2 * width if twice else width, False))
    if threads > 1 and has_large_weights:
        found.append(Strategy(threads, False, even_size(batch_size, 64), False))
    return found


def keeping_rows(
    usual: Strategy, program: Program, batch_size: int, processor: Processor
) -> list[Strategy]:
    """The same with the largest blocks, if those hold more numbers than the weights do."""
    share, cached_rows = ceil_div(batch_size, usual.threads), max(1, _cached_rows(program))
    size = even_size(share, cached_rows)
    weights = sum(count(variable.axes) for variable in program.variables if variable.rate)
    if usual.threads == 1 or not program.updates or size * CACHE // cached_rows < weights // 2:
        return []
    size = round_up(size, processor.width) if usual.lanes_are_samples else size
    if size < _FEWEST_TO_KEEP:
        return []
    return [replace(usual, block_size=size, by_block=True, keeps_rows=True)]


def _cached_rows(program: Program) -> int:
    rows = (v for v in walk(program.roots) if SAMPLES in v.axes and not isinstance(v, View))
    # Fusion keeps about two values in three out of memory.
    return 3 * CACHE // max(1, sum(count(value.axes) for value in rows))
