"""How far a model's answers move when its weights are rounded to bytes."""

import numpy as np

from tanul.export.bundle import Bundle
from tanul.model import outputs
from tanul.model.run import Run
from tanul.model.schemas.arrays import ArraySchema
from tanul.model.schemas.base import Schema
from tanul.network import Network
from tanul.preprocessing.samples import Samples


def drift(network: Network, bundle: Bundle, schema: Schema, run: Run, given: Samples | None) -> str:
    """In words. A saved model has no rows, so without any it is asked about made-up ones."""
    samples, rounded = given or _made_up(schema, run), network.copy()
    rounded.set_weights(bundle.rounded_weights())
    before, after = (outputs.answers(one, schema.target, samples) for one in (network, rounded))
    which = f"On {len(samples):,} {'' if given else 'made-up '}samples, bytes moved"
    moves = abs(after - before)
    if not schema.has_classes:
        return f"{which} the answers by {moves.mean():.2g}, and {moves.max():.2g} at most."
    changed = np.count_nonzero(before.argmax(axis=1) != after.argmax(axis=1))
    return f"{which} a probability by {moves.max():.2g} at most, and changed {changed:,} answers."


def _made_up(schema: Schema, run: Run) -> Samples:
    if run.typical:
        return Samples(np.array(run.typical, np.float32))
    x = np.random.default_rng(0).normal(size=(32, *schema.shape)).astype(np.float32)
    if isinstance(schema, ArraySchema) and schema.scaled_inside:
        return Samples(x * schema.deviation + schema.mean)
    return Samples(x)
