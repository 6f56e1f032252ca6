"""What is fitted to the chosen samples: a classic method, one network, or an ensemble."""

from dataclasses import replace

import numpy as np

from tanul.classic.rule import Examples, log_losses
from tanul.errors import TanulError
from tanul.inspection.calibration import inverse_temperature
from tanul.model.fitting import probing, sizing
from tanul.model.fitting.ensemble import fit_ensemble, scale_last_layer
from tanul.model.fitting.request import Fitted
from tanul.model.fitting.search import Search
from tanul.model.fitting.trainer import Member, Trainer
from tanul.network import Network
from tanul.preprocessing.split import split_rows
from tanul.preprocessing.targets import Classes
from tanul.training import History
from tanul.typing import Indices

_FEWEST_TO_CALIBRATE = 4
_FACTORS = 2.0 ** np.arange(-5, 0.6, 0.25)  # such networks are far too sure, and seldom too shy


def fit(trainer: Trainer, chosen: Indices, first: Fitted | None = None) -> Fitted | None:
    """A second fit takes over what the `first` one chose. None if Ctrl-C left nothing to keep."""
    if trainer.request.method.fit:
        return _fit_rule(trainer, chosen)
    if probing.suits(trainer):
        return probing.fit_probe(trainer, chosen, first)
    if not trainer.ready.is_for_ensemble:
        return _fit_network(trainer, chosen, first)
    if trainer.request.search:
        return Search(trainer, chosen, first.winners if first else ()).fit()
    return fit_ensemble(trainer, chosen)


def _fit_network(trainer: Trainer, chosen: Indices, first: Fitted | None) -> Fitted | None:
    ready, own, progress = trainer.ready, trainer.request.network, trainer.request.progress
    recipe = ready.schema.recipe(ready.count(chosen), ready.rows, chosen)
    if own is not None and not isinstance(own, Network):
        recipe = replace(recipe, layers=list(own))
    elif own is None and trainer.request.recipe > 1:
        recipe = replace(recipe, layers=[*ready.schema.augmentation(ready.count()), *recipe.layers])
    if trainer.request.max_size is not None:
        recipe = sizing.fitting_network(ready.schema, recipe, trainer.request.max_size)
    # The samples that chose the epoch now learn too, so that choice stands.
    if first and first.history.best_epoch and trainer.validation is None:
        recipe = replace(recipe, settings=replace(recipe.settings, epochs=first.history.best_epoch))
    held_out = np.setdiff1d(ready.split.validation, chosen)
    start = own if isinstance(own, Network) else None
    member = Member(f"{len(chosen)} samples", recipe, trainer.request.seed, chosen, held_out, start)

    def watch(_: Member, history: History, is_news: bool) -> None:
        if progress and is_news:
            progress(history, recipe.settings.epochs)

    networks = {}
    with trainer.interruptible():
        networks = trainer.fit([member], watch if progress else None)
    if not networks:
        return None
    factor = first.factor if first else _calibration(trainer, member, networks[member])
    if factor != 1:
        scale_last_layer(networks[member], factor)
    return Fitted(networks[member], recipe.settings.batch_size or 0, factor=factor)


def _calibration(trainer: Trainer, member: Member, network: Network) -> float:
    """The factor for the logits of a default network for classes, from the test samples.

    Those of the data's own test part may choose nothing. Then a shorter fit sets some others aside.
    """
    ready, request, rows = trainer.ready, trainer.request, trainer.ready.split.test
    if request.network is not None or request.recipe == 1 or not ready.schema.has_classes:
        return 1
    if ready.own_test and len(ready.samples) <= ready.schema.most_to_refit:
        split = split_rows(ready.structure.groups, ready.answers.strata(), request.seed, False)
        settings = replace(member.recipe.settings, epochs=-(-member.recipe.settings.epochs // 4))
        brief = replace(member.recipe, settings=settings)
        trial, rows = (
            replace(member, name="calibration", recipe=brief, learns=split.training),
            split.test,
        )
        with trainer.interruptible():
            network = trainer.fit([trial] * (len(rows) >= _FEWEST_TO_CALIBRATE), None).get(
                trial, network
            )
    if len(rows) < _FEWEST_TO_CALIBRATE or trainer.interrupted:
        return 1
    samples, truth = ready.samples[rows], ready.truth[rows]
    logits = network.predict(samples.x, lengths=samples.lengths).astype(np.float64)
    return inverse_temperature(lambda k: log_losses(k * logits, truth).sum(), _FACTORS, doubt=0.5)


def _fit_rule(trainer: Trainer, chosen: Indices) -> Fitted | None:
    ready, request, method = trainer.ready, trainer.request, trainer.request.method
    assert method.fit is not None
    method.check(ready.schema)
    rows, target = ready.rows.map(lambda array: array[chosen]), ready.schema.target
    x, y, weights, lengths = (
        rows if trainer.by_class is None else rows.times_classes(trainer.by_class)
    )
    if np.ptp(weights) and not method.takes_weights:
        raise TanulError(f"The method {method.name!r} has no use for row or class weights.")
    if not weights.all():
        raise TanulError(f"The method {method.name!r} needs class weights above 0.")
    labels = target.labels if isinstance(target, Classes) else []
    examples = Examples(
        x.astype(np.float64), y if labels else y.astype(np.float64), labels,
        weights / weights.mean() if np.ptp(weights) else None, lengths, request.seed, ready.notes,
    )  # fmt: skip
    try:
        return Fitted(method.fit(examples, **request.settings))
    except KeyboardInterrupt:
        trainer.interrupted = True
        return None
