"""Settles where the rows are kept: all in memory, on disk, or a share of them on each rank."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from zlib import crc32

import numpy as np

from tanul.errors import TanulError
from tanul.io.forks import check_tables_work
from tanul.io.table import Reading
from tanul.messages import Message
from tanul.model import schemas
from tanul.model.footprint import is_large
from tanul.model.preparing import Choices, Prepared, Share, check_enough
from tanul.model.schemas.large import refusal
from tanul.preprocessing.split import Split
from tanul.training.ranks import Ranks, on_all_ranks


@contextmanager
def checking(ranks: Ranks | None) -> Iterator[None]:
    """A mistake that one rank finds, or its Ctrl-C, is raised on all."""
    if ranks is None:
        yield
        return
    is_stopped = True
    with ranks.checking(), suppress(KeyboardInterrupt):
        yield
        is_stopped = False
    if any(ranks.gather(is_stopped)):
        raise on_all_ranks(KeyboardInterrupt())


def prepare(
    data: object, y: object, choices: Choices, reading: Reading, ranks: Ranks | None,
    needs_all_rows: str | None,
) -> Prepared:  # fmt: skip
    """`needs_all_rows` names an option that cannot do with a share, if one was given."""
    check_tables_work()
    with checking(ranks):
        if ranks and needs_all_rows:
            raise TanulError(
                f"{needs_all_rows} needs all rows in one process: it cannot be --distributed."
            )
        large = is_large(data, choices.target, reading, ranks.neighbours if ranks else 1)
    if not (large or ranks):
        return schemas.prepare(data, y, choices, reading)

    large = any(ranks.gather(large)) if ranks else large
    place = (ranks.rank, ranks.size) if ranks else (0, 1)
    choices = replace(choices, ensemble=False, ranked=choices.ensemble)
    with checking(ranks):
        if needs_all_rows:
            raise refusal(needs_all_rows)
        if large:
            ready = schemas.prepare_large(data, y, choices, reading, *place)
        else:
            ready = _keep_share(schemas.prepare(data, y, choices, reading), *place)
    return _agreed(ready, choices.seed, ranks) if ranks else ready


def _agreed(ready: Prepared, seed: int, ranks: Ranks) -> Prepared:
    """Each rank has prepared the same data in the same way, but processors may round apart."""
    outline = seed, ready.count, ready.schema.shape, crc32(ready.truth.tobytes())
    outlines = ranks.gather(outline)
    with ranks.checking():
        if odd := [rank for rank, other in enumerate(outlines) if other != outlines[0]]:
            raise TanulError(
                f"Rank {odd[0]} has other data or options than rank 0. Give each rank the same: "
                "it picks its own share of the rows."
            )
    alone = "There is only one rank. To train on several, start them with mpiexec -n 4, or srun."
    ready.notes.append(Message(f"Trained on {ranks.size} ranks." if ranks.size > 1 else alone))
    return replace(ready, schema=ranks.broadcast(ready.schema))


def _keep_share(ready: Prepared, rank: int, ranks: int) -> Prepared:
    """Of the training samples, keep every so many. Every rank keeps the held-out ones."""
    training, validation, test = ready.split.training, ready.split.validation, ready.split.test
    check_enough(len(training), ranks)
    own, held = training[rank::ranks], np.union1d(validation, test)
    samples, target, answers = ready.samples, ready.schema.target, ready.answers
    y = target.encode(ready.truth)
    share = Share(
        samples.x[own],
        y[own],
        answers.weights[own] / answers.weights.mean(),
        None if samples.lengths is None else samples.lengths[own],
        len(training),
        ready.schema.recipe(samples[training].x, y[training]),
        rank,
        ranks,
    )
    kept = samples[held]
    answers = replace(answers[held], weights=answers.weights[held] / answers.weights.mean())
    split = Split(held[:0], np.searchsorted(held, validation), np.searchsorted(held, test))
    kept = replace(kept, x=kept.x.copy())  # a view would keep all samples in memory
    return replace(ready, samples=kept, answers=answers, split=split, share=share)
