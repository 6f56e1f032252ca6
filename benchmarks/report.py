"""Results as a Markdown table."""

from statistics import geometric_mean

from benchmarks.contenders import OURS
from benchmarks.runner import Result
from benchmarks.verdicts import fast_enough
from benchmarks.workloads import WORKLOADS


def report(results: list[Result], peak: float | None) -> str:
    """Each contender at its fastest setting. `peak` is the CPU's FLOP/s, and None on a GPU."""
    contenders = list(dict.fromkeys(r.contender for r in results))
    rows, ratios = [["µs a step", *contenders, "ratio", "of peak", "speed"]], []
    for name, times in _best_times(results).items():
        cells = [_number(times[c]) if c in times else "" for c in contenders]
        ours, verdict = times.pop(OURS, None), ["", "", ""]
        if ours and times:
            ratios.append(min(times.values()) / ours)
            share = WORKLOADS[name].flops / (1e-6 * ours) / peak if peak else None
            verdict = _verdict(ratios[-1], share)
        rows.append([name, *cells, *verdict])
    lines = _table(rows)
    if ratios:
        lines += ["", f"Geometric mean over the fastest peer: {geometric_mean(ratios):.2f}×"]
    if peak:
        lines.append(f"FMA peak: {peak / 1e9:.0f} GFLOP/s")
    return "\n".join(lines)


def _best_times(results: list[Result]) -> dict[str, dict[str, float]]:
    best = {r.workload: {} for r in results}
    for r in sorted((r for r in results if not r.error), key=lambda r: r.microseconds):
        best[r.workload].setdefault(r.contender, r.microseconds)
    return best


def _verdict(ratio: float, share: float | None) -> list[str]:
    word = "pass" if fast_enough(ratio, share) else "miss"
    return [f"{ratio:.2f}×", "" if share is None else f"{share:.0%}", word]


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * (width - 1) + ":" for width in widths]
    return [
        f"| {' | '.join(map(str.rjust, row, widths, strict=True))} |"
        for row in [rows[0], rule, *rows[1:]]
    ]
