"""The maths of networks: activations, layers and losses, each as a forward pass only."""

from tanul.layers.activations import Activation, LeakyReLU, Sigmoid, Tanh
from tanul.layers.convolution import AveragePool, Conv, GlobalAveragePool, GlobalMaxPool, MaxPool
from tanul.layers.dense import Dense, Embedding, Residual
from tanul.layers.layer import Layer, Scope
from tanul.layers.losses import Huber, Loss
from tanul.layers.recurrent import GRU, LSTM
from tanul.layers.regularisers import BatchNorm, Dropout, LayerNorm
from tanul.layers.shapes import Flatten, Reshape

__all__ = [
    "GRU", "LSTM", "Activation", "AveragePool", "BatchNorm", "Conv", "Dense", "Dropout",
    "Embedding", "Flatten", "GlobalAveragePool", "GlobalMaxPool", "Huber", "Layer", "LayerNorm",
    "LeakyReLU", "Loss", "MaxPool", "Reshape", "Residual", "Scope", "Sigmoid", "Tanh",
]  # fmt: skip
