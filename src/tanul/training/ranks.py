"""The processes that train together under MPI. Each must make the same calls, in the same order."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tanul.errors import TanulError

Item = TypeVar("Item")


class Ranks:
    """This process is number `rank` of `size`, and one of `neighbours` on its machine."""

    def __init__(self) -> None:
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:  # the second if there is no MPI to load
            raise TanulError(
                "Distributed training needs mpi4py and an MPI library, such as Open MPI: "
                "pip install 'tanul[mpi]'"
            ) from error
        self._in_place: Any = MPI.IN_PLACE
        self._all = MPI.COMM_WORLD.Dup()  # so that a user's own messages never mix with ours
        self.rank, self.size = self._all.rank, self._all.size
        self.neighbours = self._all.Split_type(MPI.COMM_TYPE_SHARED).size

    def sum(self, numbers: ArrayLike) -> NDArray[Any]:
        """The sum of all ranks' arrays, which must agree in shape and type."""
        total = np.array(numbers, order="C")
        self.sum_in_place(total)
        return total

    def sum_in_place(self, numbers: NDArray[Any]) -> None:
        self._all.Allreduce(self._in_place, numbers)

    def gather(self, item: Item) -> list[Item]:
        """Every rank's item, by rank, on every rank."""
        return self._all.allgather(item)

    def broadcast(self, item: Item) -> Item:
        """Rank 0's item."""
        shared: Item = self._all.bcast(item)
        return shared

    @contextmanager
    def ending_together(self) -> Iterator[None]:
        """An error on one rank ends the whole job, as the others would wait for it for ever."""
        try:
            yield
        except BaseException as error:
            if self.size == 1 or getattr(error, "is_on_all_ranks", False):
                raise
            if isinstance(error, TanulError):
                print(f"Rank {self.rank}: {error}", file=sys.stderr)
            else:
                traceback.print_exc()
                print(f"Rank {self.rank} failed, which ends the job.", file=sys.stderr)
            sys.stderr.flush()
            self._all.Abort(2 if isinstance(error, TanulError) else 1)

    @contextmanager
    def checking(self) -> Iterator[None]:
        """A TanulError on any rank is raised on all. The ranks must not talk within the block."""
        complaint = None
        try:
            yield
        except TanulError as error:
            complaint = str(error)
        complaints = self.gather(complaint)
        for rank, complaint in enumerate(complaints):
            if complaint is not None:
                whose = "" if len(set(complaints)) == 1 else f"On rank {rank}: "
                raise on_all_ranks(TanulError(whose + complaint))


def checking(ranks: Ranks | None) -> AbstractContextManager[None]:
    """`Ranks.checking`, for code that also runs in one process without MPI."""
    return ranks.checking() if ranks else nullcontext()


def ending_together(ranks: Ranks | None) -> AbstractContextManager[None]:
    """The same for `Ranks.ending_together`."""
    return ranks.ending_together() if ranks else nullcontext()


def on_all_ranks(error: BaseException) -> BaseException:
    """Marks an error that every rank raises at the same point, so that none is left waiting."""
    vars(error)["is_on_all_ranks"] = True
    return error


@cache
def world() -> Ranks:
    """All the processes that mpiexec or srun started. Without those, this one alone."""
    return Ranks()
