"""A model of every method and every kind of data, and clusters of every method."""

from functools import partial

import numpy as np
import polars as pl

import tanul
from kept import data
from kept.cases import Saved
from kept.data import CLASSES, FLATS, IMAGES, LENGTHS, SERIES, SIGNALS, STEPS, TYPED, VOLUMES, X, Y
from tanul.model.sandbox import Problem


def answers(model, rows, y=None, *, intervals=True, **given):
    """All that a model says of these rows, and what it says once it has learned from them."""
    found = {"summary": model.summary(), "predict": model.predict(rows, **given)}
    found["evaluate"] = model.evaluate(rows, y, **given)
    if model.task == "classification":
        found["classes"] = model.classes_
    elif intervals:
        found["intervals"] = model.predict_interval(rows, 0.8, **given)
    if model.has_probabilities:
        found["probabilities"] = model.predict_proba(rows, **given)
    if model.method == "hmm":
        found["paths"] = model.paths(rows, **given)
    if model.method == "network":
        model.partial_fit(rows, y, **given)
        answer = model.predict_proba if model.has_probabilities else model.predict
        found["after partial_fit"] = answer(rows, **given)
    return found


def asking(*rows, **given):
    return lambda model: answers(model, *rows, **given)


def small(outputs, *first):
    return [*first, tanul.Dense(4, "tanh"), tanul.Dense(outputs)]


def of_table(table, target, **options):
    ask = asking(table[:6], intervals=options.get("test", True))
    return Saved(partial(tanul.train, table, target=target, **options), ask)


def classic(method, target, **settings):
    return of_table(FLATS[:60], target, method=method, settings=settings)


def of_arrays(x, y, **options):
    given = {"lengths": options["lengths"][:4]} if "lengths" in options else {}
    return Saved(partial(tanul.train, x, y, **options), asking(x[:4], y[:4], **given))


def from_sheet():
    with data.as_file(data.SHEET, ";") as path:
        return tanul.train(path, target="price", network=small(1))


def ask_sheet(model):
    return {"whole": model.predict(data.SHEET[:70])[::10], **answers(model, data.DOUBTFUL)}


def default_for_signals():
    model = tanul.train(SIGNALS[:16], CLASSES[:16], lengths=LENGTHS[:16], test=False)
    model.network.set_weights(model.network.get_weights())  # without Adam's moments, it is small
    return model


def ask_signals(model):
    longer = model.predict_proba(data.numbers(2, 30, 2))
    return {"longer": longer, **answers(model, SIGNALS[:4], CLASSES[:4], lengths=LENGTHS[:4])}


def adapted(**options):
    model = tanul.train(FLATS, **options)
    spoiled = FLATS[20:22].with_columns(pl.lit(None).alias(options["target"]))
    return model.partial_fit(FLATS[10:20], learning_rate=0.002).partial_fit(spoiled)


def large():
    with data.beyond_memory() as path:
        return tanul.train(path, target="price", effort="quick")


def from_playground(target, scaling, last, loss):
    problem = Problem(FLATS, target=target, scaling=scaling, test=0.3)
    layers = [tanul.Dense(3, tanul.Tanh(k=3)), last]
    network = tanul.Network(layers, problem.x.shape[1:], threads=1)
    network.fit(problem.x, problem.y, loss, tanul.Adam(0.01), epochs=20)
    return problem.model(layers, network, epochs=20, batch=32)


def clusters(method, table=data.TABLE, **options):
    def ask(groups):
        found = {"summary": groups.summary(), "data": groups.to_dict()}
        if method == "mixture":
            found["probabilities"] = groups.predict_proba(table[:6])
        return {"predict": groups.predict(table[:24]), **found}

    return Saved(partial(tanul.cluster, table, method=method, **options), ask)


_BOX = {"deviations": 1.5, "overlap": "unclassified", "outside": "unclassified"}
_DECISION = {"priors": [0.5, 0.25, 0.25], "costs": [[0, 9, 1], [1, 0, 1], [1, 4, 0]]}
_FORECAST = {"target": "sales", "forecast": 2, "window": 8}
_SEQUENCES = {"target": "activity", "sequence": "run"}
_WEIGHTED = {"class_weight": {"Eger": 1, "Győr": 4, "Pécs": 2}}
_WIDE = pl.DataFrame(data.numbers(60, 32), orient="row")  # a mixture has only variances of these

MODELS = {
    "minimum-distance": classic("minimum-distance", "town"),
    "minimum-distance-manhattan": classic("minimum-distance", "town", metric="manhattan"),
    "minimum-distance-mahalanobis": classic("minimum-distance", "town", metric="mahalanobis"),
    "box": classic("box", "town"),
    "box-unclassified": Saved(
        partial(tanul.train, FLATS, target="town", method="box", settings=_BOX), asking(FLATS[:40])
    ),
    "maximum-likelihood": classic("maximum-likelihood", "town"),
    "bayes": classic("bayes", "town", **_DECISION),
    "svm-classes": classic("svm", "town"),
    "svm-numbers": classic("svm", "price"),
    "linear-classes": classic("linear", "town"),
    "linear-numbers": classic("linear", "price"),
    "linear-untested": of_table(FLATS, "price", method="linear", test=False),
    "neighbours-classes": classic("neighbours", "town"),
    "neighbours-numbers": classic("neighbours", "price"),
    "boosted-trees-classes": of_table(FLATS[:18], "town", method="boosted-trees"),
    "boosted-trees-two-classes": of_arrays(X[:24], Y[:24] > 0, method="boosted-trees"),
    "boosted-trees-numbers": of_table(FLATS[:12], "price", method="boosted-trees", test=False),
    "hmm-signals": of_arrays(SIGNALS, CLASSES, lengths=LENGTHS, method="hmm"),
    "hmm-sequences": Saved(
        partial(tanul.train, STEPS, method="hmm", settings={"states": 2}, **_SEQUENCES),
        asking(STEPS[:22]),
    ),
    "table-of-text": Saved(from_sheet, ask_sheet),
    "table-several-targets": of_table(TYPED, ["price", "rent"], keep_case=True, network=small(2)),
    "table-bands": of_table(FLATS, "price", bands=[8, 12], network=small(3)),
    "table-boolean-labels": of_table(TYPED, "lift", drop="rent", group="gene", network=small(2)),
    "table-by-time": of_table(TYPED, "price", time="seen", network=small(1)),
    "table-integer-labels": of_arrays(X, np.where(Y > 0, 7, -3), network=small(2)),
    "table-float-labels": of_arrays(
        X, np.where(Y > 0, 0.5, 2.5), task="classification", method="linear"
    ),
    "ensemble": of_table(data.TABLE, "price"),
    "ensemble-class-weights": of_table(FLATS, "town", effort="quick", **_WEIGHTED),
    "ensemble-searched": of_table(FLATS, "price", effort="quick", search=3),
    "ensemble-adapted": Saved(partial(adapted, target="price", effort="quick"), asking(FLATS[:6])),
    "network-adapted": Saved(
        partial(adapted, target="town", network=small(3), **_WEIGHTED), asking(FLATS[:6])
    ),
    "beyond-memory": Saved(large, asking(FLATS[1:7])),
    "distributed": of_table(FLATS, "town", effort="quick", distributed=True),
    "playground-numbers": Saved(
        partial(from_playground, "price", "minmax", tanul.Dense(1), "mse"), asking(FLATS[:6])
    ),
    "playground-classes": Saved(
        partial(from_playground, "town", "standard", tanul.Dense(3, "softmax"), "cross_entropy"),
        asking(FLATS[:6]),
    ),
    "signals": Saved(default_for_signals, ask_signals),
    "images": of_arrays(
        IMAGES,
        np.where(IMAGES[:, 0, 0, 0] > 128, "light", "dark"),
        network=small(2, tanul.Conv(2, 3, "tanh"), tanul.GlobalAveragePool()),
    ),
    "volumes": of_arrays(
        VOLUMES,
        VOLUMES[:, 0, 0, 0, 0],
        network=small(1, tanul.Conv(2, 3, "tanh"), tanul.Flatten()),
    ),
    "sequences": Saved(
        partial(tanul.train, STEPS, network=small(2, tanul.GRU(3)), **_SEQUENCES),
        asking(STEPS[:22]),
    ),
    "forecast": Saved(partial(tanul.train, SERIES, **_FORECAST), asking(SERIES[-12:].reverse())),
    "forecast-of-an-array": Saved(
        partial(tanul.train, SERIES["sales"].to_numpy(), forecast=1, window=4),
        asking(SERIES["sales"].to_numpy()[-8:]),
    ),
    "clusters-k-means": clusters("k-means"),
    "clusters-mixture": clusters("mixture", groups=3),
    "clusters-mixture-wide": clusters("mixture", _WIDE, groups=2),
    "clusters-map": clusters("map", groups=4),
}
