"""Names for the steps inside a layer that names only its weights, as one's own layers may."""

import re

from tanul.program.graph import users_of
from tanul.program.operations import Contract
from tanul.program.values import Map, Value, Variable


def name_sums(values: list[Value]) -> None:
    """As in Dense: W2 takes a2, and with b2 it gives z3. What W1 takes is x."""
    users = users_of(values)
    for bias in values:
        if not (isinstance(bias, Variable) and re.fullmatch(r"b\d+", bias.name)):
            continue
        z: Value = bias
        products: list[Value] = []
        while len(users[z]) == 1 and _is_unnamed_sum(users[z][0]):
            z = users[z][0]
            products += [part for part in z.inputs if isinstance(part, Contract)]
        if not products:
            continue
        depth = int(bias.name[1:])
        z.name = f"z{depth + 1}"
        for part in (part for product in products for part in product.inputs):
            if isinstance(part, Map) and not part.name:
                part.name = f"a{depth}" if depth > 1 else "x"


def _is_unnamed_sum(value: Value) -> bool:
    return isinstance(value, Map) and value.function == "add" and not value.name
