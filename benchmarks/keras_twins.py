"""The equal in Keras of our layers and graphs, with the weights in the same order."""

import os

os.environ.setdefault("KERAS_BACKEND", "jax")

import keras
from keras import layers as theirs

from tanul.layers.graphs import Graph


class Positions(keras.Layer):
    def build(self, shape):
        self.table = self.add_weight(shape[1:], "uniform")

    def call(self, x):
        return x + self.table


class Block(keras.Layer):
    """Its parts are made in the order of their use."""

    def __init__(self, ours, channels):
        super().__init__()
        self.causal, self.norm_first = ours.causal, ours.norm_first
        attend = theirs.MultiHeadAttention(ours.heads, ours.key_size)
        hidden = theirs.Dense(ours.hidden or 4 * channels, ours.activation)
        dense = keras.Sequential([hidden, theirs.Dense(channels)])
        one, two = theirs.LayerNormalization(), theirs.LayerNormalization()
        self.parts = [one, attend, two, dense] if ours.norm_first else [attend, one, dense, two]

    def call(self, x):
        if self.norm_first:
            one, attend, two, dense = self.parts
            x = x + attend(y := one(x), y, use_causal_mask=self.causal)
            return x + dense(two(x))
        attend, one, dense, two = self.parts
        x = one(x + attend(x, x, use_causal_mask=self.causal))
        return two(x + dense(x))


def in_keras(layer, directions, channels=0):  # noqa: C901
    """The equal of one of our layers, for inputs with so many directions besides the channels."""
    match name := type(layer).__name__:
        case "Dense":
            return theirs.Dense(layer.units, layer.activation, layer.bias)
        case "Conv":
            return getattr(theirs, f"Conv{directions}D")(
                layer.filters, layer.size, layer.stride, layer.padding,
                dilation_rate=layer.dilation, activation=layer.activation, use_bias=layer.bias,
                groups=layer.groups,
            )  # fmt: skip
        case "ConvTranspose":
            kind, last = getattr(theirs, f"Conv{directions}DTranspose"), layer.activation
            return kind(layer.filters, layer.size, layer.stride, layer.padding, activation=last)
        case "UpSampling":
            return getattr(theirs, f"UpSampling{directions}D")(layer.size)
        case "Activation":
            return theirs.Activation(layer.activation)
        case "Attention":
            attend = theirs.MultiHeadAttention(layer.heads, layer.key_size)
            return lambda x: (
                attend(*x) if type(x) is list else attend(x, x, use_causal_mask=layer.causal)
            )
        case "TransformerBlock":
            return Block(layer, channels)
        case "PositionEmbedding":
            return Positions()
        case "MaxPool" | "AveragePool":
            pool = getattr(theirs, f"{name}ing{directions}D")
            return pool(layer.size, layer.stride, layer.padding)
        case "GlobalMaxPool" | "GlobalAveragePool":
            return getattr(theirs, f"{name}ing{directions}D")()
        case "BatchNorm" | "LayerNorm":
            return getattr(theirs, f"{name}alization")()
        case "LSTM" | "GRU":
            one = getattr(theirs, name)(layer.units, return_sequences=layer.sequences)
            return theirs.Bidirectional(one) if layer.bidirectional else one
        case "Embedding":
            return theirs.Embedding(layer.items, layer.units)
        case "Reshape":
            return theirs.Reshape(layer.shape)
    return getattr(theirs, name)()


def keras_model(inputs, outputs):
    made, twins = {one: keras.Input(one.shape) for one in inputs}, {}
    for node in Graph(inputs, outputs).nodes:
        given = [made[source] for source in node.sources]
        shape = given[0].shape
        twin = twins.setdefault(id(node.layer), in_keras(node.layer, len(shape) - 2, shape[-1]))
        made[node] = twin(given if len(given) > 1 else given[0])
    return keras.Model([made[one] for one in inputs], [made[one] for one in outputs])
