"""Writes Keras's outputs and gradients, with which tests/network/test_keras.py compares ours."""

import os
import runpy
from pathlib import Path

os.environ["KERAS_BACKEND"] = "jax"

import jax
import keras
import numpy as np
from keras import layers as theirs

CASES = runpy.run_path(str(Path(__file__).parent.parent / "tests" / "keras_stacks.py"))


def in_keras(layer, directions):
    """The equal of one of our layers, for inputs with so many directions besides the channels."""
    match name := type(layer).__name__:
        case "Dense":
            return theirs.Dense(layer.units, layer.activation, layer.bias)
        case "Conv":
            return getattr(theirs, f"Conv{directions}D")(
                layer.filters, layer.size, layer.stride, layer.padding,
                dilation_rate=layer.dilation, activation=layer.activation, use_bias=layer.bias,
            )  # fmt: skip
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


def references(name):
    (shape, layers), (x, y) = CASES["STACKS"][name], CASES["examples"](name)
    others = [in_keras(layer, len(shape) - 2) for layer in layers]
    model = keras.Sequential([keras.Input(shape[1:]), *others])
    model.set_weights(CASES["weights_like"](model.get_weights()))

    def loss(learned):
        fixed = [variable.value for variable in model.non_trainable_variables]
        return ((model.stateless_call(learned, fixed, x, training=True)[0] - y) ** 2).mean()

    gradients = jax.jit(jax.grad(loss))([variable.value for variable in model.trainable_variables])
    trainable = np.array([weight.trainable for weight in model.weights])
    numbered = zip(np.flatnonzero(trainable), gradients, strict=True)
    found = {"outputs": model.predict(x, verbose=0), "trainable": trainable}
    return found | {f"gradient {k}": gradient for k, gradient in numbered}


def main() -> None:
    arrays = {"made by": f"Keras {keras.__version__} on JAX {jax.__version__}"}
    for name in CASES["STACKS"]:
        arrays |= {f"{name}/{key}": array for key, array in references(name).items()}
    np.savez_compressed(CASES["REFERENCES"], **arrays)
    print(f"Wrote {CASES['REFERENCES']}, with {arrays['made by']}.")


if __name__ == "__main__":
    main()
