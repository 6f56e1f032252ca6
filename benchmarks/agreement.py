"""Writes Keras's outputs and gradients, with which tests/network/test_keras.py compares ours."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import jax
import numpy as np

import keras_graphs
import keras_stacks
from benchmarks.keras_twins import in_keras, keras, keras_model


def references(name):
    (shape, layers), (x, y) = keras_stacks.STACKS[name], keras_stacks.examples(name)
    others = [in_keras(layer, len(shape) - 2) for layer in layers]
    model = keras.Sequential([keras.Input(shape[1:]), *others])
    model.set_weights(keras_stacks.weights_like(model.get_weights()))

    def loss(learned):
        fixed = [variable.value for variable in model.non_trainable_variables]
        return ((model.stateless_call(learned, fixed, x, training=True)[0] - y) ** 2).mean()

    gradients = jax.jit(jax.grad(loss))([variable.value for variable in model.trainable_variables])
    trainable = np.array([weight.trainable for weight in model.weights])
    numbered = zip(np.flatnonzero(trainable), gradients, strict=True)
    found = {"outputs": model.predict(x, verbose=0), "trainable": trainable}
    return found | {f"gradient {k}": gradient for k, gradient in numbered}


def graph_references(name):
    inputs, outputs = keras_graphs.GRAPHS[name]()
    model, (x, y) = keras_model(inputs, outputs), keras_graphs.examples(name, inputs, outputs)
    model.set_weights(keras_stacks.weights_like(model.get_weights()))

    def loss(learned):
        fixed = [variable.value for variable in model.non_trainable_variables]
        found = keras.tree.flatten(model.stateless_call(learned, fixed, x, training=True)[0])
        return sum(((a - b) ** 2).mean() for a, b in zip(found, y, strict=True))

    gradients = jax.jit(jax.grad(loss))([variable.value for variable in model.trainable_variables])
    found = {f"output {k}": one for k, one in enumerate(keras.tree.flatten(model(x)))}
    found["gradients"] = np.concatenate([np.ravel(one) for one in gradients])
    return found | {"trainable": np.array([weight.trainable for weight in model.weights])}


def main() -> None:
    stacks = keras_stacks.REFERENCES, keras_stacks.STACKS, references
    graphs = keras_graphs.GRAPH_REFERENCES, keras_graphs.GRAPHS, graph_references
    for path, names, ask in stacks, graphs:
        arrays = {"made by": f"Keras {keras.__version__} on JAX {jax.__version__}"}
        for name in names:
            arrays |= {f"{name}/{key}": array for key, array in ask(name).items()}
        np.savez_compressed(path, **arrays)
        print(f"Wrote {path}, with {arrays['made by']}.")


if __name__ == "__main__":
    main()
