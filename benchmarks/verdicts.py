"""The rules that results are judged by."""

from itertools import product

from benchmarks.contenders import APPROXIMATE, OURS
from benchmarks.runner import Result

SPEED_UP = 2
PEAK_SHARE = 0.75
# How far our loss may be from a peer's in any epoch, as a share of how far the peer's fell.
LOSS_TOLERANCE = {"float32": 0.03, "tf32": 0.1, "bfloat16": 0.2}


def fast_enough(ratio: float, peak_share: float | None) -> bool:
    """On a CPU, twice the fastest peer or near the FMA peak. On a GPU (no share), not slower."""
    if peak_share is None:
        return ratio >= 1
    return ratio >= SPEED_UP or peak_share >= PEAK_SHARE


def failures(results: list[Result], precision: str) -> list[str]:
    """What makes a run invalid: a contender that broke, or did not learn as the others did."""
    timed = [r for r in results if not r.error]
    comparable = [r for r in timed if r.setting != APPROXIMATE]
    found = [f"{_name(r)}: {r.error}" for r in results if r.error]
    found += [f"{_name(r)}: loss {_curve(r)} did not fall" for r in timed if not _fall(r) > 0]
    found += [
        f"{_name(ours)}: loss {_curve(ours)}, but {peer.contender} had {_curve(peer)}"
        for ours, peer in product(comparable, repeat=2)
        if ours.workload == peer.workload
        and ours.contender == OURS != peer.contender
        and not agree(ours, peer, precision)
    ]
    return found


def agree(ours: Result, peer: Result, precision: str) -> bool:
    allowed = LOSS_TOLERANCE[precision] * _fall(peer)
    return all(abs(a - b) <= allowed for a, b in zip(ours.losses, peer.losses, strict=True))


def _fall(result: Result) -> float:
    return result.losses[0] - result.losses[-1]


def _name(result: Result) -> str:
    return f"{result.contender} on {result.workload}"


def _curve(result: Result) -> str:
    return " > ".join(f"{loss:.5g}" for loss in result.losses)
