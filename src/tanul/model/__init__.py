"""From data to a model that holds its own preprocessing.

model        `Model`; `description` is what it knows, `summary` tells that, and `loading` reads it
kinds/       how each kind of data is read; `rows`, `weights` and `preparing` serve them all
fitting/     `train`, with one of the `methods`; `sharing` settles where the rows are kept
outputs      from a network's outputs to answers and errors, which `held_out` rows measure
adapting     `partial_fit`
arguments    checks that the public functions share
judging/     importance and the report; `telling` picks the columns to draw
comparing/, clustering/, lesson/, exporting/, sandbox/
             `compare`, `cluster`, `explain`, `export` and the playground
"""

from tanul.model.fitting.pipeline import train
from tanul.model.model import Model

__all__ = ["Model", "train"]
