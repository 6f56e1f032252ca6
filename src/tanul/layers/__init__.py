"""The maths of networks: activations, layers and losses, each as a forward pass only."""

from tanul.layers.activations import Activation, LeakyReLU, Sigmoid, Tanh
from tanul.layers.attention import Attention, PositionEmbedding, TransformerBlock
from tanul.layers.convolution import AveragePool, Conv, GlobalAveragePool, GlobalMaxPool, MaxPool
from tanul.layers.dense import Dense, Embedding, Residual
from tanul.layers.graphs import Input
from tanul.layers.layer import Layer, Scope
from tanul.layers.losses import Huber, Loss
from tanul.layers.merging import Add, Concatenate
from tanul.layers.recurrent import GRU, LSTM
from tanul.layers.regularisers import BatchNorm, Dropout, LayerNorm
from tanul.layers.shapes import Flatten, Reshape
from tanul.layers.upsampling import ConvTranspose, UpSampling

__all__ = [
    "GRU",
    "LSTM",
    "Activation",
    "Add",
    "Attention",
    "AveragePool",
    "BatchNorm",
    "Concatenate",
    "Conv",
    "ConvTranspose",
    "Dense",
    "Dropout",
    "Embedding",
    "Flatten",
    "GlobalAveragePool",
    "GlobalMaxPool",
    "Huber",
    "Input",
    "Layer",
    "LayerNorm",
    "LeakyReLU",
    "Loss",
    "MaxPool",
    "PositionEmbedding",
    "Reshape",
    "Residual",
    "Scope",
    "Sigmoid",
    "Tanh",
    "TransformerBlock",
    "UpSampling",
]  # fmt: skip
