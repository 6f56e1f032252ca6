"""Backpropagation: the chain rule, from the cost back to the weights."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import add

from tanul.program.graph import needs, topological_sort, users_of, walk
from tanul.program.operations import Delay, Spread
from tanul.program.values import Value, as_value, expand


def backpropagate(cost: Value, weights: Sequence[Value]) -> dict[Value, Value]:
    """∂cost/∂value for the weights, and for each value on the way from them to the cost."""
    values = walk([cost])
    users = users_of(values)
    on_the_way = set(topological_sort(weights, users.__getitem__))

    terms: dict[Value, list[Value]] = defaultdict(list, {cost: [as_value(1)]})
    reversed_delays = {v: v.reversed() for v in values if isinstance(v, Delay) and v in on_the_way}
    for delay, reversed_delay in reversed_delays.items():
        terms[needs(delay)[0]].append(reversed_delay)

    gradients: dict[Value, Value] = {}
    for value in reversed(values):
        if value in on_the_way and terms[value]:
            # A value that is used several times gets a term of its gradient from each use.
            gradients[value] = _total(terms[value])
            for source, term in zip(value.inputs, value.gradients(gradients[value]), strict=True):
                if term is not None:
                    terms[source].append(term)

    for value in [*weights, *reversed_delays]:
        gradients.setdefault(value, expand(as_value(0), value.axes))
    for delay, reversed_delay in reversed_delays.items():
        reversed_delay.follow(gradients[delay])
    return gradients


def _total(terms: list[Value]) -> Value:
    spreads = [term for term in terms if isinstance(term, Spread)]
    if len(spreads) > 1:
        # The gradients of slices go side by side into one array, not each into zeros of its own.
        pieces = tuple(piece for spread in spreads for piece in spread.inputs)
        index_maps = tuple(each for spread in spreads for each in spread.index_maps)
        terms = [term for term in terms if not isinstance(term, Spread)]
        terms.append(Spread(spreads[0].axes, pieces, index_maps=index_maps))
    return reduce(add, terms)
