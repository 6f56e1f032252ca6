"""A comparison as a table and a verdict, for the terminal and for the page."""

from tanul.comparison.ranking import GUESSING, Result
from tanul.messages import Message
from tanul.model.schemas.base import Schema
from tanul.report.blocks import Item, Table, Text
from tanul.report.figures import rounded


def ranking(schema: Schema, results: list[Result], skipped: dict[str, str]) -> list[Item]:
    measure = "wrong" if schema.has_classes else "RMSE"
    caption = (
        f"± is one standard error. Learning is for one fold, and recall for 1,000 {schema.sample}s."
    )
    if len(schema.target_names) > 1:
        caption += " The RMSE is in standard deviations of the targets."
    rows = [_row(result, results, schema.has_classes) for result in results]
    table = Table(["method", measure, "±", "learning", "recall", ""], rows, caption, words=1)
    reasons = [Text(Message(f"Left out {name}: ", reason)) for name, reason in skipped.items()]
    return [table, Text(verdict(results)), *reasons]


def _row(result: Result, results: list[Result], classes: bool) -> list[str]:
    error = [f"{result.error:.1%}", f"{result.standard_error:.1%}"]
    if not classes:
        error = [rounded(result.error), rounded(float(f"{result.standard_error:.2g}"))]
    if result.method == GUESSING:
        return [GUESSING, *error, "", "", "the commonest class" if classes else "the mean"]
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
