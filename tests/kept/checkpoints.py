"""Checkpoints of `Network.fit` and of `train`.

A checkpoint holds digests of its data, so those must have the same bits on every processor: class
weights are powers of two. Training itself rounds differently on each, so the fits are gentle: the
ensembles learn classes, whose rates are low. The bold rate for numbers drifts apart by a percent.
"""

import numpy as np

import tanul
from kept import data
from kept.cases import Stopped
from kept.data import CLASSES, FLATS, LENGTHS, SERIES, SIGNALS, X, Y
from kept.models import small
from kept.networks import upper_decile


def fit(layers, x, y, loss, optimizer, stop_at=0.5, **options):
    def run(checkpoint, watch):
        net = tanul.Network(layers, x.shape[1:], seed=2)
        net.fit(x, y, loss, optimizer, 8, 16, callback=watch, checkpoint=checkpoint, **options)
        return net

    def ask(net):
        return {"predict": net.predict(x[:4]), "history": _curves(net.history)}

    return Stopped(run, ask, stop_at)


def _curves(history):
    names = "loss", "validation_loss", "watched", "best_epoch", "stopped"
    return {name: getattr(history, name) for name in names}


def _answers(rows):
    def ask(model):
        answer = model.predict_proba if model.task == "classification" else model.predict
        return {"answers": answer(rows), "interrupted": model.run.interrupted}

    return ask


def train(rows, stop_at, resumes=True, **options):
    def run(checkpoint, watch):
        return tanul.train(rows, checkpoint=checkpoint, progress=watch, threads=1, **options)

    return Stopped(run, _answers(rows[:10]), stop_at, resumes)


def _large(checkpoint, watch):
    with data.beyond_memory() as path:
        options = {"effort": "quick", "threads": 1}
        return tanul.train(path, target="price", checkpoint=checkpoint, progress=watch, **options)


_DEEP = [
    tanul.Conv(3, 3, padding="same", bias=False),
    tanul.BatchNorm(),
    tanul.Dropout(0.25),
    tanul.LSTM(3),
    tanul.Dense(2, "softmax"),
]
_SIGNALS = small(2, tanul.Conv(3, 3, "tanh"), tanul.GlobalAveragePool())
_QUICK = {"target": "price", "effort": "quick"}
_DEAR = FLATS.with_columns(price=FLATS["price"] > 12)

CHECKPOINTS = {
    "fit-deep": fit(
        _DEEP,
        SIGNALS,
        CLASSES,
        "cross_entropy",
        tanul.Adam(0.01, weight_decay=0.1, schedule=tanul.CosineDecay(warmup=0.25)),
        sample_weight=1 + np.arange(40) % 3 / 2,
        lengths=LENGTHS,
        validation=(SIGNALS[:8], CLASSES[:8]),
        patience=5,
    ),
    "fit-balanced": fit(
        small(2),
        X,
        (Y > 0.5).astype(int),
        "cross_entropy",
        tanul.SGD(0.1, 0.5, average=0.75),
        class_weight="balanced",
        rows=np.arange(8, 58),
    ),
    "fit-own-loss": fit(small(1), X, Y, upper_decile, tanul.Adam(0.01)),
    "fit-huber": fit(small(1), X, Y, tanul.Huber(0.5), tanul.SGD(0.05), shuffle=False),
    "fit-ended": fit(small(1), X, Y, "mse", tanul.Adam(0.01), stop_at=None),
    "train-ensemble": train(_DEAR, 0.55, target="price"),
    "train-class-weights": train(_DEAR, 0.75, class_weight={False: 1, True: 4}, **_QUICK),
    "train-search": train(_DEAR, 0.5, search=2, **_QUICK),
    "train-first-fit": train(FLATS, 0.25, target="price", network=small(1)),
    "train-refit": train(FLATS, 0.85, target="price", network=small(1)),
    "train-signals": train(SIGNALS, 0.85, y=CLASSES, lengths=LENGTHS, network=_SIGNALS),
    "train-forecast": train(SERIES, 0.4, target="sales", forecast=2, window=8),
    "train-beyond-memory": Stopped(_large, _answers(FLATS[1:7]), 0.25, resumes=False),
    "train-distributed": train(FLATS, 0.15, resumes=False, distributed=True, **_QUICK),
}
