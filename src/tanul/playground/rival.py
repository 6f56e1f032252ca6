"""Another method on the same rows, fitted in the background while the network goes on learning."""

from concurrent.futures import Future, wait
from threading import Thread

import numpy as np

from tanul.classic.rule import Examples
from tanul.errors import TanulError
from tanul.model.methods import METHODS
from tanul.playground import views
from tanul.playground.plane import Plane
from tanul.playground.views import Json

_PATIENCE = 0.01  # seconds; many methods are done by then


class Rival:
    """Fits one method at a time, since a fit that is no longer wanted cannot be stopped."""

    def __init__(self) -> None:
        self._asked: tuple[Plane, str, int] | None = None
        self._view: Future[Json] = Future()

    def view(self, plane: Plane, name: str, seed: int) -> Json:
        """The method's map and scores, or else `fitting`, which means: ask again."""
        asked = plane, name, seed
        if self._asked is None or (asked != self._asked and self._view.done()):
            self._asked, self._view = asked, Future()
            Thread(target=self._fit, args=asked, daemon=True).start()  # Ctrl-C need not wait
        is_done = asked == self._asked and wait([self._view], _PATIENCE).done
        return self._view.result() if is_done else {"fitting": True}

    def _fit(self, plane: Plane, name: str, seed: int) -> None:
        try:
            self._view.set_result(_fitted(plane, name, seed))
        except Exception as error:  # it is raised again for whoever asks
            self._view.set_exception(error)


def _fitted(plane: Plane, name: str, seed: int) -> Json:
    """If the chosen method is for another task, a straight line takes its place."""
    problem = plane.problem
    name = name if name in views.rivals(problem) else "linear"
    labels, fit = views.labels(problem), METHODS[name].fit
    assert fit is not None
    y = problem.y if labels else problem.y.astype(np.float64)
    try:
        rule = fit(Examples(problem.x.astype(np.float64), y, labels, seed=seed))
    except TanulError as error:
        return {"name": name, "refusal": error.message}
    return {"name": name} | views.result(rule, plane)
