"""Finding the weights.

loop           runs a `fit` by `descent` or with one of the `solvers`, and calls its `callbacks`
descent        steps of an optimiser on batches from the `loaders`; `programs` are its formulas
online         the same steps for rows as they arrive
state          weights, and what the optimiser remembers; `settings` are what it was told
checkpoints    one file for the fits of a run, which is known again by its `facts`
data_parallel  one fit on several MPI `ranks`
"""

from tanul.training.brute_force import BruteForce
from tanul.training.fit import History
from tanul.training.optimizers import SGD, Adam, Optimizer
from tanul.training.schedules import CosineDecay, ExponentialDecay, StepDecay
from tanul.training.solvers import LBFGS, LevenbergMarquardt, Solver

__all__ = [
    "LBFGS", "SGD", "Adam", "BruteForce", "CosineDecay", "ExponentialDecay", "History",
    "LevenbergMarquardt", "Optimizer", "Solver", "StepDecay",
]  # fmt: skip
