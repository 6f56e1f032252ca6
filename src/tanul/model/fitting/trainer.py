"""The one trainer. It takes members and a source of batches, and gives trained networks."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial

from tanul.backends import choose_backend
from tanul.errors import DivergenceError
from tanul.model import outputs
from tanul.model.fitting.request import Request
from tanul.model.fitting.source import Source, weights_of_classes
from tanul.model.fitting.workers import Stop, on_threads, through_joblib
from tanul.model.preparing import Prepared
from tanul.model.schemas.base import Schema
from tanul.network import Network
from tanul.recipes.table import Recipe
from tanul.runtime.examples import Rows
from tanul.training import History
from tanul.training.callbacks import Watch
from tanul.training.checkpoints import Checkpoint, SaveProgress
from tanul.training.facts import Facts, digest
from tanul.training.fit import Callback
from tanul.training.ranks import ALONE, Ranks
from tanul.training.signals import signals_held, stop_is_wanted
from tanul.typing import Indices

SAVE_EVERY = 30  # seconds
_MOST_AT_ONCE = 32  # members on this machine


@dataclass(frozen=True, eq=False)
class Member:
    """One network to train. It can be sent to another machine."""

    name: str  # in the checkpoint
    recipe: Recipe
    seed: int
    learns: Indices  # of the prepared samples
    held_out: Indices  # those that choose its epoch, if any
    start: Network | None = None  # the user's own, in place of the recipe's layers
    is_trial: bool = False  # then it may diverge, and runs wherever joblib sends it

    def network(self, schema: Schema, backend: str | None, threads: int | None) -> Network:
        if self.start is None:
            layers = [*schema.first_layers(), *self.recipe.layers]
            network = Network(layers, schema.shape, self.seed, backend or "native", threads)
        else:
            network = self.start.copy(backend, threads)
            # What its optimiser remembers is of other data, scaled in another way.
            network.set_weights(network.get_weights())
        outputs.check_fits(network, schema)
        return network


# Is shown a member's history as it grows, and whether that is news or comes from a checkpoint.
Watcher = Callable[[Member, History, bool], None]
Result = tuple[Member, Network, History]  # a network travels without its history


def learn(
    member: Member, build: Callable[[Member], Network], source: Source, callbacks: list[Callback]
) -> Result:
    network = build(member)
    backend = network.training_state.backend
    examples = source.training(member.learns, backend)
    validation = source.held_out(member.held_out, backend)
    try:
        network.learn(examples, validation, member.recipe.settings, callbacks, source.ranks)
    except KeyboardInterrupt:
        network.history.stopped = "interrupted"
    except DivergenceError:
        if not member.is_trial:
            raise
    return member, network, network.history


class Trainer:
    """A member's result depends only on its rows, recipe and seed, not on where it is trained."""

    def __init__(
        self, ready: Prepared, request: Request, validation: Rows | None = None,
        ranks: Ranks = ALONE, checkpoint: Checkpoint | None = None,
    ) -> None:  # fmt: skip
        self.ready, self.request, self.validation, self.ranks = ready, request, validation, ranks
        self.by_class = weights_of_classes(request.class_weight, ready.schema.target)
        self.interrupted = False
        # Ranks take whole members if each has all rows. Otherwise they share out each batch.
        deals = ready.is_for_ensemble and ready.on_disk is None
        self._dealt, self._sharded = (ranks, ALONE) if deals else (ALONE, ranks)
        self._workers, threads = 1, request.threads
        if ready.is_for_ensemble and self._sharded.size == 1:
            backend = choose_backend(request.backend or "native", threads)
            self._workers, threads = backend.side_by_side(_MOST_AT_ONCE)
        self._build = partial(
            Member.network, schema=ready.schema, backend=request.backend, threads=threads
        )
        self._source: Source | None = None
        self.checkpoint = checkpoint
        self._watching = threading.Lock()

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Ctrl-C ends the block and sets `interrupted`. Signals wait until the work is saved."""
        waits = self.checkpoint is not None or self.ranks.size > 1
        try:
            with signals_held() if waits else nullcontext():
                yield
                with self.ranks.checking():
                    if self.checkpoint:
                        self.checkpoint.save()
        except KeyboardInterrupt:
            self.interrupted = True
        self.interrupted = any(self.ranks.gather(self.interrupted))

    def fit(self, members: Sequence[Member], watch: Watcher | None) -> dict[Member, Network]:
        """In the order given. After Ctrl-C, only those that have learned something."""
        if self.interrupted or not members:
            return {}
        source, done = self._open(members[0]), dict[Member, Network]()
        for member in members:
            if network := self._restored(member):
                done[member] = network
                self._show(watch, member, network.history, is_news=False)
        waiting = [member for member in members if member not in done]
        with self._dealt.checking():
            done |= self._train(waiting[self._dealt.rank :: self._dealt.size], source, watch)
        if self._dealt.size > 1:
            done |= self._from_other_ranks(waiting, done, watch)
        return {member: done[member] for member in members if member in done}

    def _open(self, first: Member) -> Source:
        """The first member shows what all need of the rows, which are checked only then."""
        if self._source is None:
            with self.ranks.checking():
                like, loss = self._build(first), first.recipe.settings.loss
                given = self.ready, self.validation, self.by_class
                self._source = Source.checked(*given, like, loss, self._sharded)
            if self.checkpoint:
                self.checkpoint.claim(self._facts(like))
        return self._source

    def _restored(self, member: Member) -> Network | None:
        if not (self.checkpoint and self.checkpoint.has_finished(member.name)):
            return None
        network = self._build(member)
        with self.ranks.checking():
            history = self.checkpoint.restore(member.name, network.training_state)
        network.remember(member.recipe.settings, history)
        return network

    def _train(
        self, members: Sequence[Member], source: Source, watch: Watcher | None
    ) -> dict[Member, Network]:
        stop, done, by_name = Stop(), {}, {member.name: member for member in members}
        jobs = [(m, self._build, source, self._callbacks(m, stop, watch)) for m in members]
        if any(member.is_trial for member in members):
            results = through_joblib(learn, jobs, self._workers)
        else:
            results = on_threads(learn, jobs, self._workers, stop)
        with closing(results):
            try:
                for sent, network, history in results:
                    member, network.history = by_name[sent.name], history
                    stop.is_set |= history.stopped == "interrupted"
                    if self._keep(member, network):
                        done[member] = network
                    if member.is_trial and member in done:
                        self._show(watch, member, history)
                    if member.is_trial and (stop.is_set or stop_is_wanted()):
                        raise KeyboardInterrupt
                self.interrupted = stop.is_set
            except KeyboardInterrupt:
                self.interrupted = True
            finally:
                stop.is_set = True
        return done

    def _callbacks(self, member: Member, stop: Stop, watch: Watcher | None) -> list[Callback]:
        """Ranks that share a batch have to stop together, which the loop sees to."""
        callbacks: list[Callback] = [stop] if self._sharded.size == 1 else []
        if member.is_trial:
            return callbacks
        if self.checkpoint:
            callbacks.append(SaveProgress(self.checkpoint, member.name, SAVE_EVERY))
        if any(self._sharded.gather(watch is not None)):
            callbacks.append(Watch(partial(self._show, watch, member)))
        return callbacks

    def _keep(self, member: Member, network: Network) -> bool:
        """Whether it is worth keeping. If it has ended, the checkpoint gets it."""
        history = network.history
        if history.stopped == "interrupted":
            return bool(history.loss) and not member.is_trial
        if self.ready.is_for_ensemble:  # only its weights go on, into the joined network
            network.training_state.reset_optimizer()
        if self.checkpoint:
            with self._sharded.checking():
                self.checkpoint.finish(member.name, network.training_state, history)
        return True

    def _show(
        self, watch: Watcher | None, member: Member, history: History, is_news: bool = True
    ) -> None:
        if watch:
            with self._watching:
                watch(member, history, is_news)

    def _from_other_ranks(
        self, members: Sequence[Member], done: dict[Member, Network], watch: Watcher | None
    ) -> dict[Member, Network]:
        own = {
            k: (done[m].get_weights(), done[m].history) for k, m in enumerate(members) if m in done
        }
        self.interrupted = any(self.ranks.gather(self.interrupted))
        theirs = {k: got for rank in self.ranks.gather(own) for k, got in rank.items()}
        networks = {}
        with self.ranks.checking():
            for k in theirs.keys() - own.keys():
                network = networks[members[k]] = self._build(members[k])
                weights, network.history = theirs[k]
                network.set_weights(weights)
                self._keep(members[k], network)
                self._show(watch, members[k], network.history, is_news=False)
        return networks

    def _facts(self, like: Network) -> Facts:
        """What decides the result. Causes stand before their effects, for the first is named."""
        ready, request, schema = self.ready, self.request, self.ready.schema
        layers = digest(json.dumps(like.architecture.to_record()), digest(*like.get_weights()))
        on_disk = ready.on_disk and self.ranks.gather(digest(*ready.on_disk.rows))
        return {
            "the call": "train",
            "recipe": request.recipe,
            "the target": ", ".join(schema.target_names),
            "task": schema.target.task,
            "the number of samples": ready.count(),
            "where the rows are kept": "on disk" if ready.on_disk else "in memory",
            "seed": request.seed,
            "backend": request.backend or "native",
            "the list of columns left out": sorted(ready.left_out),
            "the model": "the default ensemble" if ready.is_for_ensemble else "a single network",
            "the shape of the inputs": [*schema.shape],
            "effort": request.effort.lower(),
            "search": int(request.search),
            "network": layers,
            "the number of ranks that share a batch": self._sharded.size,
            "the target's data": digest(ready.truth),
            "the split": digest(ready.split.training, ready.slices),
            "the input data": digest(ready.samples.x, ready.samples.lengths),
            "sample_weight": digest(ready.answers.weights),
            "the data on disk": on_disk,
            "class_weight": digest(self.by_class),
            "validation": digest(*self.validation or ()),
        }
