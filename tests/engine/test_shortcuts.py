"""Programs with shortcuts against the layers as written."""

from unittest.mock import patch

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tanul
from cases import data_for
from helpers import jolted
from tanul import AveragePool, BatchNorm, Conv, Dense, Dropout, Flatten, GlobalMaxPool, MaxPool
from tanul.inference import prediction
from tanul.program.graph import walk
from tanul.program.operations import Contract
from tanul.program.shortcuts import with_shortcuts
from tanul.training import programs

convolutions = st.builds(
    Conv,
    st.integers(1, 3),
    st.integers(1, 3),
    st.sampled_from([None, "relu", "tanh", "sigmoid", "softplus", "gelu", abs]),
    stride=st.sampled_from([1, 1, 2]),
    padding=st.sampled_from(["valid", "valid", "same", "causal"]),
)
between = st.sampled_from(
    [[], [], [Dropout(0.3)], [BatchNorm()], [tanul.Residual([tanul.Activation("relu")])]]
)
pools = st.sampled_from([MaxPool(2), MaxPool(3), MaxPool(3, 2), AveragePool(2)])
stages = st.builds(lambda conv, others, pool: [conv, *others, pool], convolutions, between, pools)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    stages=st.lists(stages, min_size=1, max_size=2),
    extent=st.lists(st.integers(16, 23), min_size=1, max_size=2),
    ending=st.sampled_from([Flatten(), GlobalMaxPool()]),
    padded=st.booleans(),
)
def test_shortcuts_change_no_output_or_gradient(stages, extent, ending, padded):
    layers = [*(layer for stage in stages for layer in stage), ending, Dense(2)]
    try:
        net = jolted(tanul.Network(layers, (*extent, 2), backend="numpy"))
    except tanul.TanulError as error:
        assume("does not fit" not in str(error))
        raise
    x, y = data_for(net, "mse", 3, np.random.default_rng(0))
    lengths = [extent[0], 9, 14] if padded and len(extent) == 1 else None

    def results(net):
        return [net.predict(x, lengths=lengths), *net.gradients(x, y, lengths=lengths)]

    with (
        patch.object(programs, "with_shortcuts", lambda program: program),
        patch.object(prediction, "with_shortcuts", lambda program: program),
    ):
        expected = results(net.copy())
    for found, wanted in zip(results(net), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-10)


def test_edges_that_no_pool_sees_are_not_computed():
    layers = [Conv(4, 3, "relu"), MaxPool(2), Conv(5, 3, "relu"), MaxPool(2)]
    network = tanul.Network(layers, (13, 1)).architecture
    values = walk(with_shortcuts(network.program([network.output], padded=False)).roots)
    # Of 11 and 3 outputs, the last layer's one depends on 8 and 2.
    assert [v.shape for v in values if isinstance(v, Contract)] == [(8, 4), (2, 5)]
    assert [v.shape for v in values if getattr(v, "function", "") == "relu"] == [(4, 4), (1, 5)]
