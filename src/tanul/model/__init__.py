"""From data to a model that holds its own preprocessing."""

from tanul.model.fitting import train
from tanul.model.loading import load
from tanul.model.model import DataWarning, Model

__all__ = ["DataWarning", "Model", "load", "train"]
