"""scikit-learn's multi-layer perceptrons, in float32."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from benchmarks.contenders import APPROXIMATE, Entries, Settings
from benchmarks.problem import Problem
from benchmarks.workloads import ADAM_EPSILON, Workload


def fit(problem: Problem, settings: Settings) -> Entries:
    work, x, y = problem.workload, problem.x, problem.y.squeeze()
    if not work.is_dense:
        return
    warnings.simplefilter("ignore", ConvergenceWarning)
    model = _model(work).fit(x, y)  # its weights exist only after a fit
    model.coefs_ = [layer[0].copy() for layer in problem.weights]
    model.intercepts_ = [np.zeros_like(bias) for bias in model.intercepts_]
    scale = 2 if work.loss == "mse" else 1  # it reports half the mean squared error

    def train(epochs):
        model.max_iter = epochs
        return [scale * loss for loss in model.fit(x, y).loss_curve_[-epochs:]]

    # It has no summed loss, no sigmoid output for regression and no layer without a bias.
    yield APPROXIMATE if work.loss == "sse" else "fit", train


def _model(work: Workload):
    kind = MLPClassifier if work.loss == "cross_entropy" else MLPRegressor
    return kind(
        hidden_layer_sizes=[layer.units for layer in work.layers[:-1]],
        activation={"relu": "relu", "sigmoid": "logistic"}[work.layers[0].activation],
        solver=work.optimizer,
        learning_rate_init=work.rate,
        epsilon=ADAM_EPSILON,
        momentum=0,
        nesterovs_momentum=False,
        alpha=0,
        batch_size=work.batch,
        shuffle=False,
        max_iter=1,
        n_iter_no_change=np.inf,
        warm_start=True,
        random_state=0,
    )
