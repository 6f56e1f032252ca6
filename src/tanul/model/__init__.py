"""From data to a model that holds its own preprocessing.

fitting/     `train`: the one trainer, and the ensemble and search that give it members
placement    where the rows are kept: `footprint` weighs them, and `streaming` puts them on disk
schemas/     how each kind of data is read; `rows` and `preparing` serve them all
model        `Model`, with its `run`; `summary` and `page` tell of it, and `loading` opens it
outputs      from a network's outputs, or those of another of the `methods`, to answers
adapting     `partial_fit`
arguments    checks that the public functions share
sandbox/     a small problem that is trained a few steps at a time, as in the playground
"""

from tanul.model.fitting.pipeline import train
from tanul.model.model import Model

__all__ = ["Model", "train"]
