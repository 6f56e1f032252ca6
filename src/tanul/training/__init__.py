"""Finding the weights: optimisers, schedules and the loop over epochs."""

from tanul.training.epochs import History
from tanul.training.optimizers import SGD, Adam, Optimizer
from tanul.training.schedules import CosineDecay, ExponentialDecay, StepDecay

__all__ = ["SGD", "Adam", "CosineDecay", "ExponentialDecay", "History", "Optimizer", "StepDecay"]
