"""A network's layers as a table of text."""

from tanul.layers.architecture import Architecture, labels
from tanul.program.axes import count


def summary(network: Architecture) -> str:
    """Names and sources are shown unless it is a plain list."""
    stages = network.stages[: -1 if network.outputs else None]
    names = {~k: end.name for k, end in enumerate(network.tails)}
    names |= {k: stage.label for k, stage in enumerate(stages)}
    rows = [["layer", "output", "weights", "name", "takes"]]
    rows += [["input", str(end.value.shape), "", end.name, ""] for end in network.tails]
    for stage in stages:
        is_frozen = stage.weights and all(
            network.weights[k] in network.frozen for k in stage.weights
        )
        size = "frozen " * bool(is_frozen) + f"{stage.weight_count:,}"
        sources = ", ".join(names[k] for k in stage.sources)
        rows.append([stage.name, str(stage.output.shape), size, stage.label, sources])
    rows.append(["total", "", f"{sum(count(w.axes) for w in network.weights):,}", "", ""])
    is_list = all(stage.sources == [k - 1] for k, stage in enumerate(stages))
    is_plain = is_list and [s.label for s in stages] == labels([s.name for s in stages])
    rows = [[_printable(cell) for cell in row[: 3 if is_plain else 5]] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    alignments = [f"{'>' if k == 2 else '<'}{n}" for k, n in enumerate(widths)]
    padded = (map(format, row, alignments, strict=True) for row in rows)
    return "\n".join("  ".join(cells).rstrip() for cells in padded)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)
