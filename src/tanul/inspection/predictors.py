"""A model predicts with a network, or with the rule of another method."""

from tanul.classic.rule import Rule
from tanul.network import Network
from tanul.typing import Floats, Indices

Predictor = Network | Rule


def decide(predictor: Predictor | None, answers: Floats) -> Indices:
    """The index of each sample's class, or −1 if a rule leaves it unclassified."""
    return predictor.decide(answers) if isinstance(predictor, Rule) else answers.argmax(axis=1)


def has_probabilities(predictor: Predictor | None) -> bool:
    return not isinstance(predictor, Rule) or predictor.gives_probabilities
