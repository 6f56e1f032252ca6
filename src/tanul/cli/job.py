"""A command as one of several processes, of which only the first speaks and writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from tanul.cli import terminal
from tanul.errors import TanulError
from tanul.training.ranks import Ranks, world

# In which mpiexec and srun tell a process its rank.
_RANK_VARIABLES = "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"


def join(distributed: bool) -> Ranks:
    if not distributed and any(os.environ.get(name) == "1" for name in _RANK_VARIABLES):
        terminal.tell("Note: Each rank trains alone. To train together, add --distributed.")
    return world(distributed)


@contextmanager
def told_once(ranks: Ranks) -> Iterator[None]:
    """For mistakes that all ranks find."""
    try:
        yield
    except TanulError:
        if ranks.rank:
            raise typer.Exit(terminal.MISTAKE) from None
        raise
