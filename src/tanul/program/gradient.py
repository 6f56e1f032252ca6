"""Backpropagation: the chain rule, from the cost back to the weights."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import add

from tanul.program.graph import after_their_needs, needs, users_of, walk
from tanul.program.operations import Delay, Spread
from tanul.program.values import Value, as_value, expand


def backpropagate(cost: Value, weights: Sequence[Value]) -> dict[Value, Value]:
    """∂cost/∂value for the weights, and for each value on the way from them to the cost."""
    values = walk([cost])
    users = users_of(values)
    on_the_way = set(after_their_needs(weights, users.__getitem__))

    shares: dict[Value, list[Value]] = defaultdict(list, {cost: [as_value(1)]})
    echoes = {v: v.reversed() for v in values if isinstance(v, Delay) and v in on_the_way}
    for delay, echo in echoes.items():
        shares[needs(delay)[0]].append(echo)

    gradients: dict[Value, Value] = {}
    for value in reversed(values):
        if value in on_the_way and shares[value]:
            # A value that is used in several places gets the sum of their gradients.
            gradients[value] = _total(shares[value])
            for source, share in zip(value.inputs, value.gradients(gradients[value]), strict=True):
                if share is not None:
                    shares[source].append(share)

    for value in [*weights, *echoes]:
        gradients.setdefault(value, expand(as_value(0), value.axes))
    for delay, echo in echoes.items():
        echo.follow(gradients[delay])
    return gradients


def _total(shares: list[Value]) -> Value:
    spreads = [share for share in shares if isinstance(share, Spread)]
    if len(spreads) > 1:
        # The gradients of slices go side by side into one array, not each into zeros of its own.
        pieces = tuple(piece for spread in spreads for piece in spread.inputs)
        places = tuple(place for spread in spreads for place in spread.places)
        shares = [share for share in shares if not isinstance(share, Spread)]
        shares.append(Spread(spreads[0].axes, pieces, places=places))
    return reduce(add, shares)
