"""The processes that train together under MPI. Each must make the same calls, in the same order."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tanul.errors import TanulError, missing_library
from tanul.messages import Message


class Ranks:
    """This process is number `rank` of `size`, and one of `neighbours` on its machine.

    By itself this class is one process with no MPI, so that the same code serves both.
    """

    rank, size, neighbours = 0, 1, 1

    def gather[Item](self, item: Item) -> list[Item]:
        """Every rank's item, by rank, on every rank."""
        return [item]

    def broadcast[Item](self, item: Item) -> Item:
        """Rank 0's item."""
        return item

    def sum_in_place(self, numbers: NDArray[Any]) -> None:
        """Adds up all ranks' arrays, which must agree in shape and type."""

    def sum(self, numbers: ArrayLike) -> NDArray[Any]:
        total = np.array(numbers, order="C")
        self.sum_in_place(total)
        return total

    def checking(self) -> AbstractContextManager[None]:
        """A TanulError or Ctrl-C on any rank is raised on all. Within, the ranks must not talk."""
        return nullcontext()

    def ending_together(self) -> AbstractContextManager[None]:
        """Any other error ends the whole job, as the other ranks would wait for ever."""
        return nullcontext()


ALONE = Ranks()


class MpiRanks(Ranks):
    def __init__(self) -> None:
        try:
            from mpi4py import MPI
        except ModuleNotFoundError:
            raise missing_library("Distributed training", "mpi4py") from None
        except (ImportError, RuntimeError) as error:  # mpi4py found no MPI to load
            raise TanulError(
                "Distributed training needs an MPI library, such as Open MPI."
            ) from error
        self._in_place: Any = MPI.IN_PLACE
        self._all = MPI.COMM_WORLD.Dup()  # so that a user's own messages never mix with ours
        self.rank, self.size = self._all.rank, self._all.size
        self.neighbours = self._all.Split_type(MPI.COMM_TYPE_SHARED).size

    def gather[Item](self, item: Item) -> list[Item]:
        return self._all.allgather(item)

    def broadcast[Item](self, item: Item) -> Item:
        shared: Item = self._all.bcast(item)
        return shared

    def sum_in_place(self, numbers: NDArray[Any]) -> None:
        self._all.Allreduce(self._in_place, numbers)

    @contextmanager
    def checking(self) -> Iterator[None]:
        own: Message | None = None
        is_stopped = False
        try:
            yield
        except TanulError as error:
            own = error.message
        except KeyboardInterrupt:
            is_stopped = True
        complaints, stops = zip(*self.gather((own, is_stopped)), strict=True)
        for rank, complaint in enumerate(complaints):
            if complaint is not None:
                whose = "" if len(set(complaints)) == 1 else f"On rank {rank}: "
                raise on_all_ranks(TanulError(whose, complaint))
        if any(stops):
            raise on_all_ranks(KeyboardInterrupt())

    @contextmanager
    def ending_together(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if self.size == 1 or is_on_all_ranks(error):
                raise
            if isinstance(error, TanulError):
                print(f"Rank {self.rank}: {error}", file=sys.stderr)
            else:
                traceback.print_exc()
                print(f"Rank {self.rank} failed, which ends the job.", file=sys.stderr)
            sys.stderr.flush()
            self._all.Abort(2 if isinstance(error, TanulError) else 1)


def on_all_ranks(error: BaseException) -> BaseException:
    """Marks an error that every rank raises at the same point, so that none is left waiting."""
    vars(error)["is_on_all_ranks"] = True
    return error


def is_on_all_ranks(error: BaseException) -> bool:
    return "is_on_all_ranks" in vars(error)


def world(distributed: bool = True) -> Ranks:
    """All the processes that mpiexec or srun started. Without those, this one alone."""
    return _joined() if distributed else ALONE


_joined = cache(MpiRanks)
