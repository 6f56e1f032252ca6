"""The parts that show a sample, a convolution's filters and feature maps, and gates over time."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from tanul.explanation import maps
from tanul.explanation.lesson.result import Draft
from tanul.explanation.working import Step
from tanul.network import Network
from tanul.report.blocks import Chart, Item, Line, Tiles
from tanul.typing import Floats

MOST_TILES, MOST_CHANNELS, MOST_LAYERS, MOST_GATES = 16, 4, 6, 20


def inside(draft: Draft, network: Network, steps: Sequence[Step], length: int) -> None:
    """For one sample. A sequence is shown for its first `length` steps, without its padding."""
    convolutions, gates = maps.convolutions(network, steps), maps.gates(steps)
    share = length / network.input_shape[0]
    if (convolutions or gates) and 2 <= len(network.input_shape) <= 4:
        x = next(step.numbers[0] for step in steps if step.key == "X")
        draft.add(_sample(draft, x[:length]))
    if convolutions:
        draft.section("convolutions")
        draft.tell("convolutions_why")
    for weights, output in convolutions[:MOST_LAYERS]:
        filters = [maps.picture(one) for one in maps.each_last(weights.numbers)]
        title = draft.say("feature_maps", name=output.key)
        draft.add(
            [
                _tiles(
                    draft,
                    draft.say("filters", name=weights.key),
                    filters,
                    weights.numbers.ndim == 5,
                ),
                _channels(draft, title, output.numbers[0], share),
            ]
        )
    if gates:
        draft.section("gates")
        draft.tell("gates_why")
        draft.add([_channels(draft, g.key, g.numbers[0], share) for g in gates[:MOST_GATES]])


def _sample(draft: Draft, x: Floats) -> Item:
    title = draft.say("sample")
    if x.ndim > 2:
        limits, about = (x.min(), x.max()), draft.say("middle") * (x.ndim == 4)
        return Tiles(title, [maps.picture(x)], limits, about, photo=True)
    time = np.arange(1.0, len(x) + 1)
    lines = [
        Line(time, channel, draft.say("channel", number=number))
        for number, channel in enumerate(x.T[:MOST_CHANNELS], 1)
    ]
    return Chart(title, draft.say("time"), "X", lines)


def _channels(draft: Draft, title: str, array: Floats, share: float) -> Tiles:
    """A tile for each channel of an image, or one tile with a line for each channel of a signal."""
    if array.ndim > 2:
        return _tiles(draft, title, maps.each_last(maps.flat(array)), sliced=array.ndim == 4)
    tile = array[: ceil(share * len(array) - 1e-9)].T
    limits, scale = _scale(draft, tile, is_gate="_gate" in title)
    about = f"{draft.say('over_time', count=len(tile))} {scale}"
    return Tiles(title, [tile], limits, about, wide=True)


def _tiles(draft: Draft, title: str, tiles: list[Floats], sliced: bool) -> Tiles:
    shown = tiles[:MOST_TILES]
    limits, scale = _scale(draft, np.array(shown))
    few = draft.say("first_few", shown=len(shown), count=len(tiles)) * (len(shown) < len(tiles))
    return Tiles(
        title, shown, limits, " ".join(filter(None, [few, scale, draft.say("middle") * sliced]))
    )


def _scale(draft: Draft, numbers: Floats, is_gate: bool = False) -> tuple[tuple[float, float], str]:
    high = 1.0 if is_gate else float(abs(numbers).max())
    low = -high if numbers.min() < 0 else 0.0
    return (low, high), draft.say("scale", low=low, high=high)
