"""A comparison as a table and a verdict, for the terminal and for the page."""

from tanul.comparison.ranking import GUESSING, Result
from tanul.inspection.metrics import FOR_CLASSES, METRICS
from tanul.messages import Message
from tanul.model.schemas.base import Schema
from tanul.report.blocks import Item, Table, Text
from tanul.report.figures import rounded


def ranking(
    schema: Schema, results: list[Result], skipped: dict[str, str], metric: str
) -> list[Item]:
    measure = "wrong" if metric == "accuracy" else METRICS[metric][0]
    more: list[str] = [
        key for key in ("precision", "recall") if key in results[0].scores and key != metric
    ]
    caption = f"± is one standard error. Times are for a fold, and for 1,000 {schema.sample}s."
    if len(schema.target_names) > 1:
        caption += f" The {measure} is in standard deviations of the targets."
    rows = [_row(result, results, metric, more) for result in results]
    headings = ["method", measure, "±", *more, "learning", "answering", ""]
    table = Table(headings, rows, caption, words=1)
    reasons = [Text(Message(f"Left out {name}: ", reason)) for name, reason in skipped.items()]
    return [table, Text(verdict(results)), *reasons]


def _row(result: Result, results: list[Result], metric: str, more: list[str]) -> list[str]:
    error = [f"{result.error:.1%}", f"{result.standard_error:.1%}"]
    if metric != "accuracy":
        shown = 1 - result.error if METRICS[metric][1] else result.error
        error = [rounded(shown), rounded(float(f"{result.standard_error:.2g}"))]
    error += [f"{result.scores[key]:.1%}" for key in more]
    if result.method == GUESSING:
        return [
            GUESSING,
            *error,
            "",
            "",
            "the commonest class" if metric in FOR_CLASSES else "the mean",
        ]
    times = f"{result.learning_seconds:,.3f} s", f"{1000 * result.recall_seconds:,.1f} ms"
    return [result.method, *error, *times, _remark(result, results)]


def _remark(result: Result, results: list[Result]) -> str:
    if result.beats_guessing:
        return "best" if result is results[0] else "within noise of the best" * result.near_best
    guessing = next(other for other in results if other.method == GUESSING)
    is_ahead = result.error < guessing.error
    return "not clearly above guessing" if is_ahead else "no better than guessing"


def verdict(results: list[Result]) -> str:
    best = next((result for result in results if result.beats_guessing), None)
    if best is None:
        return "No method is clearly better than guessing, so there is no winner."
    others = [result for result in results if result.method not in (best.method, GUESSING)]
    if close := [result.method for result in others if result.near_best]:
        return (
            f"The winner is {best.method}, but its lead over {', '.join(close)} "
            "is only noise. Choose among these by speed or simplicity."
        )
    lead = "lead" if others else "lead over guessing"
    return f"The winner is {best.method}, and its {lead} is more than noise."
