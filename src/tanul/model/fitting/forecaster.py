"""Fits the default forecaster twice: to the steps before its backtest, and then to all of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.layers import Layer
from tanul.messages import Message
from tanul.model import outputs
from tanul.model.backtest import Backtest, decoded
from tanul.model.fitting.ensemble import Curves
from tanul.model.fitting.trainer import Member, Trainer
from tanul.model.model import Model
from tanul.model.preparing import Answers, Prepared
from tanul.model.run import Run
from tanul.model.schemas.base import Schema
from tanul.model.schemas.forecast import HorizonSchema
from tanul.network import Network
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.split import backtest_starts
from tanul.preprocessing.targets import Quantities
from tanul.recipes import forecast_fitting as fitting
from tanul.recipes.forecast import Blend, Describe, FarthestStep, Learned
from tanul.recipes.forecast_fitting import Cases
from tanul.training import History
from tanul.training.ranks import on_all_ranks
from tanul.typing import Indices

MOST_ORIGINS, MOST_NUMBERS, MOST_TESTED = 120_000, 30_000_000, 20_000
FEW_NUMBERS, YOUNGEST = 150_000, 24


class Forecaster:
    """The steps of `fit_forecaster`, and what they hand on to each other."""

    def __init__(self, trainer: Trainer) -> None:
        ready = trainer.ready
        assert isinstance(ready.schema, HorizonSchema) and ready.series
        self.trainer, self.schema, self.series = trainer, ready.schema, ready.series
        self.panel = panel = self.series.panel
        self.random = np.random.default_rng(trainer.request.seed)
        # For each step, the first of its series that the backtest hides.
        self.cuts = (panel.starts[:-1] + backtest_starts(panel.lengths, self.schema.ahead))[
            panel.series
        ]
        is_past = np.arange(len(self.cuts)) < self.cuts
        self.effects = fitting.effects_of_known(
            self.series.steps, panel, is_past, self.schema.layout
        )
        self.curves = Curves()

    def network(self, layers: Sequence[Layer], shape: tuple[int, ...], rows: int = 0) -> Network:
        """If it is only for a few `rows`, NumPy is done before machine code would be compiled."""
        request, is_small = self.trainer.request, 0 < rows * prod(shape) < FEW_NUMBERS
        backend = "numpy" if is_small else request.backend or "native"
        return Network(layers, shape, request.seed, backend, request.threads)

    def described(self, windows: Samples) -> NDArray[np.float32]:
        layer = Describe(self.schema.layout, self.effects)
        network = self.network([layer], self.schema.shape, len(windows))
        return outputs.in_blocks(network, windows).astype(np.float32, copy=False)

    def cases(self) -> tuple[Cases, Cases]:
        """Windows to learn from, and those at the backtest's origins."""
        panel, layout = self.panel, self.schema.layout
        every = np.arange(len(panel.values))
        is_origin = ~np.isnan(panel.values) & (every < panel.ends[panel.series])
        tested = self._drawn(every[is_origin & (every >= self.cuts - 1)], MOST_TESTED)
        # A series' first steps are seldom an origin in use, but a new one may join several.
        is_ripe = panel.ages >= np.minimum(panel.lengths[panel.series] // 5, YOUNGEST)
        is_ripe |= (
            (panel.ages < 8) & (len(panel.starts) > 2) & (self.random.random(len(every)) < 0.5)
        )
        learned = self._drawn(every[is_origin & is_ripe], MOST_ORIGINS)
        origins = np.union1d(learned, tested)
        described = self.described(self.schema.cut(self.series, origins))
        ahead, target = np.arange(1, layout.horizon + 1), self.schema.target
        later = (panel.later(origins, ahead) - target.mean[0]) / target.deviation[0]
        before = origins[:, None] + ahead < self.cuts[origins, None]
        every_case = Cases(layout, origins, described, later, before, panel.series[origins])
        return every_case[origins.searchsorted(learned)], every_case[origins.searchsorted(tested)]

    def _drawn(self, origins: Indices, most: int) -> Indices:
        most = min(most, MOST_NUMBERS // self.schema.layout.features.stop)
        if len(origins) <= most:
            return origins
        return np.sort(self.random.choice(origins, most, replace=False))

    def leave_out_others(self) -> None:
        schema, ready = self.schema, self.trainer.ready
        why = "its past did not help to forecast"
        ready.left_out.update(dict.fromkeys(schema.input_names[schema.known :], why))
        self.schema = replace(schema, inputs=schema.inputs[: schema.known])
        self.series = self.schema.encoded(replace(self.series.table, notes=[]), self.panel)

    def train(self, early: Cases, every: Cases) -> tuple[list[Network], list[Network]]:
        """The networks for the backtest, and those to keep, all side by side."""
        trainer, request = self.trainer, self.trainer.request
        both = Cases.joined(early, every)
        inner = Trainer(
            _as_table(trainer.ready, both), request, None, trainer.ranks, trainer.checkpoint
        )
        rows = np.split(np.arange(len(both)), [len(early)])
        recipe = fitting.network_recipe(every)
        members = [
            Member(f"{len(own)} windows, seed {k}", recipe, 100 * request.seed + k, own, own[:0])
            for own, count in zip(rows, fitting.MEMBERS, strict=True)
            for k in range(count * fitting.is_worth_a_network(early))
        ]

        def watch(member: Member, history: History, is_news: bool) -> None:
            self.curves.add(member, history)
            if request.progress and is_news:
                request.progress(self.curves, len(members) * recipe.settings.epochs)

        trained = {}
        with inner.interruptible():
            trained = inner.fit(members, watch)
        trainer.interrupted = inner.interrupted
        if inner.interrupted and not trained:
            raise on_all_ranks(KeyboardInterrupt())
        first, second = ([n for m, n in trained.items() if m.learns is own] for own in rows)
        return first or second, second or first


def fit_forecaster(trainer: Trainer) -> Model:
    work = Forecaster(trainer)
    every, tested = work.cases()
    penalty, uses_others = fitting.choose_autoregression(every.early())
    if not uses_others:
        work.leave_out_others()
        every, tested = (replace(one, layout=work.schema.layout) for one in (every, tested))
    early, layout = every.early(), work.schema.layout
    networks = work.train(early, every)
    first, second = (
        Learned(fitting.autoregression(cases, penalty), fitting.stacked(own))
        for cases, own in zip((early, every), networks, strict=True)
    )
    noise = fitting.usual_noise(early if len(early) else every)
    forecasts = fitting.each_forecast(tested, first, networks[0])
    given = [(one, fitting.each_forecast(one, first, networks[0])) for one in _given_cases(work)]

    def blend(learned: Learned, judges: Indices) -> Blend:
        shares = fitting.choose_shares([(tested[judges], forecasts[judges]), *given], learned)
        return Blend(layout, replace(learned, shares=shares), noise)

    # Each half of the backtest is answered with the shares that suit the other.
    halves, answers = fitting.halves(tested), np.empty((len(tested), 2 * layout.horizon))
    for own, other in zip(halves, halves[::-1], strict=True):
        x = tested.described[own, : layout.features.stop]
        answers[own] = work.network([blend(first, other)], x.shape[1:], len(x)).predict(x)
    backtest = Backtest(work.schema, work.series, tested.origins, *decoded(work.schema, answers))
    layers = Describe(layout, work.effects), blend(second, np.arange(len(tested))), FarthestStep()
    network = work.network(layers, work.schema.shape)
    network.history = networks[1][0].history if networks[1] else History()
    return _model(work, network, backtest, (early, every), len(networks[1]))


def _given_cases(work: Forecaster) -> list[Cases]:
    """The user's validation rows, whose answers are those of the farthest step."""
    rows, layout = work.trainer.validation, work.schema.layout
    if rows is None:
        return []
    x, known, later = (
        np.asarray(rows.x),
        2 + 2 * layout.known,
        np.full((len(rows.y), layout.horizon), np.nan),
    )
    if x.shape[2] > work.schema.shape[1]:  # the other columns were left out since
        x = np.concatenate([x[:, :, :known], x[:, :, x.shape[2] - layout.calendar :]], axis=2)
    later[:, -1:], zeros = rows.y, np.zeros(len(x), np.int64)
    cases = Cases(layout, np.arange(len(x)), work.described(Samples(x)), later, later > 0, zeros)
    return [cases]


def _model(
    work: Forecaster, network: Network, backtest: Backtest,
    learned: tuple[Cases, Cases], members: int,
) -> Model:  # fmt: skip
    trainer, schema, ready = work.trainer, work.schema, work.trainer.ready
    held_out = backtest.farthest(network)
    if trainer.interrupted:
        ready.notes.append(Message("Training was interrupted; the best weights so far were kept."))
    widths, residuals = backtest.calibration()
    is_tested = held_out and not trainer.interrupted
    run = Run(
        training_rows=len(learned[0]), validation_rows=0, refit_rows=len(learned[1]),
        test_rows=len(held_out.truth) if held_out else 0, members=0, cross_validated=False,
        batch_size=fitting.BATCH_SIZE if members else 0, left_out=ready.left_out,
        epochs=len(network.history.loss), kept_epoch=len(network.history.loss),
        interrupted=trainer.interrupted, scores=held_out.scores() if held_out and is_tested else {},
        notes=ready.notes, class_weights=[], metric=trainer.request.metric or "",
        residuals=residuals, widths=widths, steps={} if trainer.interrupted else backtest.scores(),
    )  # fmt: skip
    every_row = (held_out, ready.answers.given) if held_out else None
    return Model(network, schema, run, held_out, every_row=every_row, backtest=backtest)


@dataclass(frozen=True)
class _Descriptions(Schema):
    """What the networks learn is a table: a window's features, and a target for each step."""

    width: int

    data_kind, read, recipe, facts = "table", None, None, None  # type: ignore[assignment]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.width,)


def _as_table(ready: Prepared, cases: Cases) -> Prepared:
    assert isinstance(ready.schema.target, Quantities)
    steps, every = cases.layout.horizon, np.arange(len(cases))
    target = Quantities(ready.schema.target.columns * steps, [0.0] * steps, [1.0] * steps)
    values = pl.DataFrame(np.nan_to_num(cases.misses, nan=fitting.UNKNOWN), orient="row")
    answers = Answers(target.columns, values, values, cases.weights, every, len(cases))
    return replace(
        ready, schema=_Descriptions(target, cases.features.shape[1]), answers=answers,
        samples=Samples(cases.features), split=replace(ready.split, training=every),
        slices=0 * every,
    )  # fmt: skip
