"""A model predicts with a network, or with the rule of another method."""

import numpy as np

from tanul.classic.rule import Rule
from tanul.network import Network
from tanul.preprocessing.targets import Classes, Target
from tanul.typing import Floats, Indices

Predictor = Network | Rule


def decide(predictor: Predictor | None, answers: Floats, target: Target) -> Indices:
    """The index of each sample's class, or −1 if a rule leaves it unclassified."""
    if isinstance(target, Classes) and target.threshold:
        is_sought = np.arange(target.width) == target.sought
        answers = np.where(is_sought, np.where(answers >= target.threshold, 2, -1), answers)
        predictor = None
    return predictor.decide(answers) if isinstance(predictor, Rule) else answers.argmax(axis=1)


def has_probabilities(predictor: Predictor | None) -> bool:
    return not isinstance(predictor, Rule) or predictor.gives_probabilities
