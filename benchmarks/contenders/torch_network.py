"""A problem as a PyTorch module and its input, in either memory layout."""

from math import prod

import torch
from torch import nn

from benchmarks.layers import LSTM, BatchNorm, Conv, Dense, Flatten, MaxPool
from benchmarks.problem import Problem
from benchmarks.workloads import NORM_EPSILON

ACTIVATIONS = {"linear": nn.Identity, "relu": lambda: nn.ReLU(inplace=True), "sigmoid": nn.Sigmoid}


class LastOutput(nn.Module):
    def __init__(self, lstm: nn.LSTM):
        super().__init__()
        self.lstm = lstm

    def forward(self, x):
        return self.lstm(x)[1][0].squeeze(0)


class FlattenChannelsLast(nn.Module):
    def forward(self, x):
        return x.movedim(1, -1).flatten(1)


def build(problem: Problem, channels_last: bool) -> tuple[nn.Module, torch.Tensor]:
    work, x = problem.workload, torch.tensor(problem.x)
    modules, flattened = [], None
    for (layer, shape), arrays in zip(work.walk(), problem.weights, strict=True):
        weights = [torch.tensor(array) for array in arrays]
        if flattened and not channels_last:
            weights[0] = _channels_first_rows(weights[0], flattened)
        flattened = shape if isinstance(layer, Flatten) else None
        modules += _modules(layer, weights, len(shape) - 1, channels_last)
    model = nn.Sequential(*(m for m in modules if not isinstance(m, nn.Identity)))
    if not work.has(Conv):
        return model, x
    x = x.movedim(-1, 1)
    if not channels_last:
        return model, x.clone(memory_format=torch.contiguous_format)
    layout = torch.channels_last_3d if x.ndim == 5 else torch.channels_last
    x = x.unsqueeze(2) if x.ndim == 3 else x
    return model.to(memory_format=layout), x.clone(memory_format=layout)


def _channels_first_rows(kernel, flattened):
    """Reorder a dense kernel once, so that flattening needs no transpose in each step."""
    return kernel.reshape(prod(flattened[:-1]), flattened[-1], -1).transpose(0, 1).flatten(0, 1)


def _modules(layer, weights, rank: int, channels_last: bool) -> list[nn.Module]:
    # Signals have no channels-last layout, so they pass as images of height 1.
    height = (1,) if channels_last and rank == 1 else ()
    suffix = f"{rank + len(height)}d"
    match layer:
        case Dense(units, activation, bias):
            linear = nn.Linear(len(weights[0]), units, bias)
            return [_load(linear, weights[0].T, *weights[1:]), ACTIVATIONS[activation]()]
        case Conv(filters, size, activation):
            kernel = weights[0].movedim((-1, -2), (0, 1))
            conv = getattr(nn, f"Conv{suffix}")(kernel.shape[1], filters, height + (size,) * rank)
            return [_load(conv, kernel, weights[1]), ACTIVATIONS[activation]()]
        case MaxPool(size):
            return [getattr(nn, f"MaxPool{suffix}")(height + (size,) * rank)]
        case Flatten():
            return [FlattenChannelsLast() if channels_last else nn.Flatten()]
        case BatchNorm():
            norm = getattr(nn, f"BatchNorm{suffix}")(len(weights[0]), NORM_EPSILON, momentum=0.01)
            return [_load(norm, *weights[:2])]
        case LSTM(units):
            kernel, recurrent, bias = weights
            lstm = nn.LSTM(len(kernel), units, batch_first=True)
            lstm.bias_hh_l0.requires_grad_(False)  # Keras's LSTM has one bias, PyTorch's two
            return [LastOutput(_load(lstm, kernel.T, recurrent.T, bias, torch.zeros_like(bias)))]
    raise NotImplementedError(layer)


@torch.no_grad()
def _load(module: nn.Module, *values: torch.Tensor) -> nn.Module:
    for parameter, value in zip(module.parameters(), values, strict=True):
        parameter.copy_(value.reshape(parameter.shape))
    return module
