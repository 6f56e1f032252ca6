"""Finding the weights: optimisers, schedules and the loop over epochs."""

from tanul.training.brute_force import BruteForce
from tanul.training.epochs import History
from tanul.training.optimizers import SGD, Adam, Optimizer
from tanul.training.schedules import CosineDecay, ExponentialDecay, StepDecay
from tanul.training.solvers import LBFGS, LevenbergMarquardt, Solver

__all__ = [
    "LBFGS", "SGD", "Adam", "BruteForce", "CosineDecay", "ExponentialDecay", "History",
    "LevenbergMarquardt", "Optimizer", "Solver", "StepDecay",
]  # fmt: skip
