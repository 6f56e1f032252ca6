"""Runs a fit that keeps a checkpoint, or that several ranks share, or both."""

from contextlib import nullcontext
from os import PathLike

from tanul.errors import DivergenceError, TanulError
from tanul.training.checkpoints import Checkpoint, Store, store_for
from tanul.training.descent import Descent
from tanul.training.epochs import Fit, says_stop
from tanul.training.identity import Facts, data_of, settings_of
from tanul.training.optimizers import Optimizer
from tanul.training.ranks import Ranks, checking, ending_together, on_all_ranks
from tanul.training.signals import is_forced, signals_held, stop_is_wanted
from tanul.training.solvers import Solver
from tanul.training.together import SharedDescent, SharedFit, joined, sharing_cores


def prepared(
    fit: Fit,
    optimizer: Optimizer | Solver,
    restarts: int,
    checkpoint: str | PathLike[str] | Store | None,
    seconds: float,
    ranks: Ranks | None,
) -> "LongRun":
    with checking(ranks):
        option = "distributed" if ranks else "checkpoint"
        if not isinstance(optimizer, Optimizer):
            name = type(optimizer).__name__
            raise TanulError(f"{name} does not work with {option}=. Use Adam or SGD.")
        if restarts > 1:
            raise TanulError(f"restarts does not work with {option}=. Fit each seed in turn.")
        store = None if checkpoint is None else store_for(checkpoint)
    fit = joined(fit, optimizer, ranks, store is not None) if ranks else fit
    return LongRun(fit, optimizer, store, seconds)


class LongRun:
    def __init__(self, fit: Fit, optimizer: Optimizer, store: Store | None, seconds: float) -> None:
        """Finds the place to go on from, or refuses the checkpoint."""
        self.fit, self.machine = fit, fit.machine
        self.ranks = fit.ranks if isinstance(fit, SharedFit) else None
        self.leads = self.ranks is None or self.ranks.rank == 0
        if isinstance(fit, SharedFit):
            self._follow_rank_0(fit)
            with sharing_cores(self.machine.backend, fit.ranks):
                self.descent: Descent = SharedDescent(fit, optimizer)
        else:
            self.descent = Descent(fit, optimizer)
        self.checkpoint, self._resumed = None, False
        if store is not None:
            self.checkpoint = Checkpoint(store, seconds, self.descent, self._facts(optimizer))
            with checking(self.ranks):
                saved = store.load() if self.leads else None
            saved = self.ranks.broadcast(saved) if self.ranks else saved
            with checking(self.ranks):
                self._resumed = self.checkpoint.resume(saved)
            self._save()  # at once, to find out whether it can be written

    def run(self) -> None:
        fit, ranks = self.fit, self.ranks
        cores = sharing_cores(self.machine.backend, ranks) if ranks else nullcontext()
        # A rank that fails alone must end the job before it tries to finish with the others.
        with cores, signals_held(), fit.keeping_the_best(), ending_together(ranks):
            try:
                self._greet()
                self.descent.run(self._between_stretches)
            except DivergenceError as error:
                raise on_all_ranks(error) from None
            except KeyboardInterrupt as stop:
                # Unless forced, it came between two stretches, or from the callback.
                if not is_forced() and (not ranks or hasattr(stop, "is_on_all_ranks")):
                    self._save()
                raise
            self._save()

    def _greet(self) -> None:
        fit, history = self.fit, self.fit.history
        # A callback may have stopped the fit for a reason that has passed, such as the time.
        was_called_off = history.stopped == "callback"
        if was_called_off and not (fit.callback and says_stop(fit.callback(history))):
            history.stopped = "epochs"
        if self.checkpoint and self._resumed and self.leads:
            self.checkpoint.announce()

    def _between_stretches(self) -> None:
        wishes = [stop_is_wanted(), bool(self.leads and self.checkpoint and self.checkpoint.is_due)]
        stops, saves = self.ranks.sum([*map(int, wishes)]).tolist() if self.ranks else wishes
        if stops:
            raise on_all_ranks(KeyboardInterrupt())
        if saves:
            self._save()

    def _save(self) -> None:
        """No rank goes on, or ends, before the file is whole."""
        if self.checkpoint:
            with checking(self.ranks):
                if self.leads:
                    self.checkpoint.save()

    def _follow_rank_0(self, fit: SharedFit) -> None:
        machine = self.machine
        own = (machine.seed, machine.starts, *machine.state()) if self.leads else None
        shared = fit.ranks.broadcast(own)
        if shared and not self.leads:
            machine.seed, machine.starts, counts, arrays = shared
            machine.restore(counts, arrays)

    def _facts(self, optimizer: Optimizer) -> Facts:
        data = self.ranks.gather(data_of(self.fit)) if self.ranks else [data_of(self.fit)]
        facts = settings_of(self.fit, optimizer)
        facts |= {"seed": self.machine.seed, "the number of ranks": len(data)}
        for rank, own in enumerate(data):
            whose = f"on rank {rank}, " if len(data) > 1 else ""
            facts |= {whose + name: fact for name, fact in own.items()}
        return facts
