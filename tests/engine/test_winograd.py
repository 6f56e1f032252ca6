"""Convolutions with fewer products, against the plain ones of the NumPy back end."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tanul
from cases import data_for
from helpers import check_against_numpy, jolted
from tanul import Conv, Dense, Network
from tanul.backends.native import winograd
from tanul.program.axes import SAMPLES, count, without
from tanul.program.graph import walk
from tanul.program.operations import Contract


def largest_product(net):
    forward = net.architecture.program([net.architecture.output], padded=False)
    values = walk(net.training_state.backend.with_fewer_products(forward).roots)
    return max(count(without(v.input_axes, [SAMPLES])) for v in values if isinstance(v, Contract))


def test_a_wide_convolution_takes_a_quarter_of_the_products_and_any_batch_gives_the_same_bits():
    net = jolted(Network([Conv(64, 3, "tanh", padding="same")], (8, 8, 64)))
    assert 4 * largest_product(net) == largest_product(net.copy("numpy"))
    x, y = data_for(net, "mse", 40, np.random.default_rng(0))
    np.testing.assert_array_equal(net.predict(x[:1]), net.predict(x)[:1])
    check_against_numpy(net, x, y)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(
    directions=st.lists(
        st.tuples(st.integers(6, 11), st.integers(3, 5), st.sampled_from([1, 1, 2])), max_size=2
    ),
    first=st.tuples(st.integers(9, 14), st.integers(3, 5), st.just(1)),
    padding=st.sampled_from(["valid", "same", "causal"]),
    pool=st.integers(1, 3),
)
def test_any_shape(directions, first, padding, pool):
    sides, taps, strides = zip(first, *directions, strict=True)
    conv = Conv(3, taps, "tanh", strides, padding=padding)
    layers = [Conv(2, 1), conv, tanul.AveragePool([pool] + [1] * len(directions))]
    net = jolted(Network([*layers, tanul.GlobalAveragePool(), Dense(2)], (*sides, 2)))
    x, y = data_for(net, "mse", 5, np.random.default_rng(0))
    lengths = {} if directions else {"lengths": np.array([8, 9, 8, 9, first[0]])}
    with pytest.MonkeyPatch.context() as patch:
        for name in "FEWEST_CHANNELS", "_MOVING", "_FETCHING", "_WORTH_COMPILING":
            patch.setattr(winograd, name, 0)
        patch.setattr(winograd, "_WORTH", 9)
        check_against_numpy(net, x, y, **lengths)
