"""Fit a model, measure its error in each way that the data call for, and keep the most cautious."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tanul.inspection.contributions import typical_rows
from tanul.inspection.held_out import HeldOut
from tanul.inspection.metrics import Scores, badness
from tanul.inspection.predictors import Predictor
from tanul.messages import Message
from tanul.model import intervals, outputs
from tanul.model.fitting import learners
from tanul.model.fitting.decisions import Aim
from tanul.model.fitting.request import Fitted
from tanul.model.fitting.trainer import Trainer
from tanul.model.model import Model
from tanul.model.preparing import Prepared
from tanul.model.run import Run
from tanul.model.schemas.table import TableSchema
from tanul.training.ranks import on_all_ranks
from tanul.typing import Indices

ALIKE = "for more rows like these"


def fit_and_test(trainer: Trainer, aim: Aim, own_test: HeldOut | None) -> Model:
    ready, given = trainer.ready, trainer.validation
    if (tested := learners.fit(trainer, ready.split.training)) is None:
        raise on_all_ranks(KeyboardInterrupt())
    tests = _tests(ready, tested)
    usual = next(iter(tests.values()))
    target = aim.with_threshold(usual, trainer.by_class is not None, ready.notes)
    if own_test:
        tests = {"": replace(own_test, members=[(tested.predictor, np.arange(len(own_test.rows)))])}
    tests = {name: replace(rows, target=target) for name, rows in tests.items() if len(rows.truth)}
    scores = {name: rows.scores() for name, rows in tests.items()}
    order = sorted(scores, key=lambda name: -badness(target, scores[name], aim.metric))
    if ALIKE in order and len(tests[ALIKE].truth) < 100:  # then it is the worst only by bad luck
        order.append(order.pop(order.index(ALIKE)))
    cautious = tests[order[0]] if order else None

    fitted, schema = _learned_again(trainer, tested), replace(ready.schema, target=target)
    if trainer.interrupted:
        ready.notes.append(Message("Training was interrupted; the best weights so far were kept."))
    run = Run(
        training_rows=ready.count(ready.split.training),
        validation_rows=len(given.x if given else ready.split.validation),
        test_rows=len(cautious.truth) if cautious else 0,
        refit_rows=0 if fitted is tested else ready.count(),
        members=fitted.size,
        cross_validated=bool(fitted.size and cautious) and not len(ready.split.test),
        batch_size=fitted.batch_size,
        left_out=ready.left_out,
        epochs=len(fitted.history.loss),
        kept_epoch=fitted.history.best_epoch or len(fitted.history.loss),
        interrupted=trainer.interrupted,
        scores=scores[order[0]] if order else dict[str, Scores](),
        tests={name: scores[name] for name in order if name},
        metric=aim.metric or "",
        trees=fitted.trees,
        max_size=trainer.request.max_size,
        typical=_typical(ready, fitted),
        notes=list(dict.fromkeys(ready.notes)),
        class_weights=[] if trainer.by_class is None else trainer.by_class.tolist(),
    )
    if cautious:
        run = _with_intervals(run, ready, fitted, tests, min(order, key=ALIKE.__eq__))
    rows = replace(usual, target=target), ready.answers.given
    return Model(
        fitted.predictor, schema, run, cautious, trainer.request.method.name, every_row=rows
    )


def _typical(ready: Prepared, fitted: Fitted) -> list[list[float]]:
    if not isinstance(ready.schema, TableSchema):
        return []
    return typical_rows(ready.schema.encoding, ready.samples.x, fitted.predictor.parameter_count)


def _tests(ready: Prepared, fitted: Fitted) -> dict[str, HeldOut]:
    """By what each stands for. The first has the test samples, or those that members held out."""
    split, structure = ready.split, ready.structure
    if fitted.members and not len(split.test):
        each = {structure.new: fitted.members, structure.later: fitted.later, ALIKE: fitted.alike}
    else:
        first = structure.later if split.is_in_time else structure.new
        each = {first: [(fitted.predictor, split.test)]}
        each[ALIKE] = [(fitted.predictor, split.alike)] if len(split.alike) else []
    return {name: held_out(ready, members) for name, members in each.items() if members}


def held_out(ready: Prepared, members: Sequence[tuple[Predictor, Indices]]) -> HeldOut:
    rows = np.unique(np.concatenate([own for _, own in members]))
    members = [(member, np.searchsorted(rows, own)) for member, own in members]
    samples, truth, target = ready.samples[rows], ready.truth[rows], ready.schema.target
    given = ready.answers.rows[rows]
    return HeldOut(target, given, samples, truth, members, outputs.answers, ready.names)


def _learned_again(trainer: Trainer, tested: Fitted) -> Fitted:
    """With the samples that were set aside. A large set misses only its latest."""
    ready = trainer.ready
    most = np.inf if ready.split.is_in_time else ready.schema.most_to_refit
    if trainer.interrupted or not ready.count(ready.split.training) < ready.count() <= most:
        return tested
    second = learners.fit(trainer, np.arange(len(ready.samples)), tested)
    return second if second and not trainer.interrupted else tested


def _with_intervals(
    run: Run, ready: Prepared, fitted: Fitted, tests: dict[str, HeldOut], name: str
) -> Run:
    """From the test of this name. Rows from before the end of training may get narrower ones."""
    structure, schema = ready.structure, ready.schema
    in_stretches = structure.positions is not None and structure.clock
    clock = schema.index_of(in_stretches.name) if in_stretches else None
    earlier = tests.get(ALIKE) if clock is not None else None
    scales, residuals = intervals.learn_scales(schema, tests[name], fitted.doubts, earlier)
    return replace(run, scales=scales, residuals=residuals, clock=clock)
