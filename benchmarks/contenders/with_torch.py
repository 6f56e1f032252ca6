"""PyTorch with a fused optimiser: eager, compiled, and captured as a CUDA graph."""

import torch
from torch.nn import functional

from benchmarks.contenders import Entries, Settings, Train
from benchmarks.contenders.torch_network import build
from benchmarks.layers import Conv
from benchmarks.problem import Problem
from benchmarks.workloads import ADAM_EPSILON, Workload

LOSSES = {
    "mse": functional.mse_loss,
    "sse": lambda output, y: functional.mse_loss(output, y, reduction="sum"),
    "cross_entropy": functional.cross_entropy,
}


def eager(problem: Problem, settings: Settings) -> Entries:
    for setting, channels_last in _layouts(problem.workload):
        yield setting, _trainer(Loop(problem, settings, channels_last).epoch)


def graphed(problem: Problem, settings: Settings) -> Entries:
    for setting, channels_last in _layouts(problem.workload):
        yield setting, _trainer(Loop(problem, settings, channels_last).capture())


def compiled(problem: Problem, settings: Settings) -> Entries:
    torch.compiler.reset()  # after a few networks it would stop compiling and run eagerly
    loop = Loop(problem, settings, channels_last=False)  # the compiler chooses layouts itself
    loop.loss = torch.compile(loop.loss, dynamic=False)
    yield "compiled", _trainer(loop.epoch)
    yield "compiled, in a graph", _trainer(loop.capture())


class Loop:
    """A model, its optimiser and its batches, all on the device."""

    def __init__(self, problem: Problem, settings: Settings, channels_last: bool):
        _configure(settings)
        work, device = problem.workload, settings.device
        model, x = build(problem, channels_last)
        y = torch.tensor(problem.y, dtype=torch.long if work.loss == "cross_entropy" else None)
        self.model = model.to(device)
        self.start = {name: value.clone() for name, value in self.model.state_dict().items()}
        self.batches = list(zip(*(a.to(device).split(work.batch) for a in (x, y)), strict=True))
        self.optimizer = _optimizer(work, self.model, capturable=device == "cuda")
        self.loss = _loss(self.model, LOSSES[work.loss], settings)

    def step(self, x, y):
        self.optimizer.zero_grad()
        loss = self.loss(x, y)
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def epoch(self):
        return torch.stack([self.step(x, y) for x, y in self.batches]).mean()

    def capture(self):
        """Record a whole epoch as one CUDA graph, and return a function that replays it."""
        stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):  # what is set up on first use must not be recorded
            for x, y in self.batches[:4]:
                self.step(x, y)
        torch.cuda.synchronize()
        self.optimizer.zero_grad()
        with torch.cuda.graph(self.graph, stream=stream):
            self.graph_loss = self.epoch()
        self.rewind()
        return self.replay

    def replay(self):
        self.graph.replay()
        return self.graph_loss.clone()

    def rewind(self):
        """Go back to the starting weights in place, since a graph holds their addresses."""
        self.model.load_state_dict(self.start)
        for state in self.optimizer.state.values():
            for value in filter(torch.is_tensor, state.values()):
                value.zero_()


def _trainer(epoch) -> Train:
    return lambda epochs: torch.stack([epoch() for _ in range(epochs)]).tolist()


def _layouts(work: Workload) -> list[tuple[str, bool]]:
    if work.has(Conv):
        return [("channels first", False), ("channels last", True)]
    return [("fused", False)]


def _configure(settings: Settings) -> None:
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = settings.precision != "float32"
    torch.backends.cudnn.allow_tf32 = settings.precision != "float32"


def _optimizer(work: Workload, model, capturable: bool):
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    if work.optimizer == "sgd":
        return torch.optim.SGD(trained, work.rate, fused=True)
    return torch.optim.Adam(trained, work.rate, eps=ADAM_EPSILON, fused=True, capturable=capturable)


def _loss(model, criterion, settings: Settings):
    def plain(x, y):
        return criterion(model(x), y)

    def mixed(x, y):
        # A graph cannot be captured with autocast's cache of weights.
        with torch.autocast(settings.device, torch.bfloat16, cache_enabled=False):
            output = model(x)
        return criterion(output.float(), y)

    return mixed if settings.precision == "bfloat16" else plain
