"""One tab's state. Its network learns only when asked, so a closed tab trains no further."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from typing import Any

import numpy as np

from tanul.checks import one_of, whole
from tanul.errors import TanulError
from tanul.io.table import Reading
from tanul.messages import Option
from tanul.model.sandbox.problem import Problem
from tanul.model.sandbox.tables import drawn_columns, toy_table
from tanul.playground import takeaway, views
from tanul.playground.controls import as_control
from tanul.playground.plane import Plane
from tanul.playground.practice import Practice
from tanul.playground.recall import recalled
from tanul.playground.rival import Rival
from tanul.playground.settings import REACH, Settings, read_settings
from tanul.playground.upload import Upload
from tanul.playground.views import Json
from tanul.report.spelling import spelled, spelling

_FOR_PROBLEM = "data", "noise", "points", "target", "task", "scaling", "test", "seed", "reading"
_FOR_NETWORK = "hidden", "activation", "k", "course"


class Session:
    def __init__(self) -> None:
        self.settings: Settings = read_settings({})[0]
        self.upload: Upload | None = None
        self.rival = Rival()
        self._ready: tuple[Practice, Plane] | None = None
        self._parts: dict[str, tuple[object, Any]] = {}

    def answer(self, question: Json) -> Json:
        """`question["ask"]` names one of the methods below. A mistake raises TanulError."""
        asks: dict[str, Callable[[Json], Json]] = {
            "upload": self._upload, "set": self._set, "learn": self._learn, "look": self._look,
            "rival": self._rival, "walk": self._walk, "take": self._take,
        }  # fmt: skip
        # A network on its way to diverging is still drawn.
        with np.errstate(all="ignore"), spelling(lambda option: as_control(self.settings, option)):
            return one_of("question", question.get("ask"), asks)(question)

    def _kept[Part](self, name: str, key: object, make: Callable[[], Part]) -> Part:
        """A part is made again only if what it depends on has changed."""
        if name not in self._parts or self._parts[name][0] != key:
            self._parts[name] = key, make()
        part: Part = self._parts[name][1]
        return part

    @property
    def ready(self) -> tuple[Practice, Plane]:
        if self._ready is None:
            raise TanulError("There are no data to learn from yet.")
        return self._ready

    def _upload(self, question: Json) -> Json:
        """A file that no control could make readable changes nothing."""
        try:
            name, content = str(question["name"])[:255], b64decode(question["content"])
        except KeyError, TypeError, ValueError:
            raise TanulError("An upload needs a name, and its content in base64.") from None
        upload, reading = Upload(name, content), Reading(**read_settings({})[0].reading)
        try:
            table = self._kept("table", (upload, reading), lambda: upload.read(reading))
            if min(table.cells.shape) < 2:
                raise TanulError(f"{name} is no table of two or more columns and rows.")
        except TanulError as error:
            if self._ready and not any(isinstance(part, Option) for part in error.message.parts):
                raise
        self.upload, self._ready = upload, None
        return {}

    def _set(self, question: Json) -> Json:
        """Bad settings change nothing. Data that cannot be learned are told of as `trouble`."""
        earlier = self.settings
        self.settings, texts = read_settings(question.get("settings"))
        settings, reply = self.settings, dict[str, Any](settings=texts)
        has_diverged = self._ready and self._ready[0].diverged
        is_retuned = earlier.data == settings.data and any(
            getattr(earlier, name) != getattr(settings, name)
            for name in ("optimiser", "rate", "batch", "decay")
        )
        if question.get("reset") or (has_diverged and is_retuned):
            self._parts.pop(f"practice of {settings.data}", None)
        self._ready = None
        if settings.data == "file" and self.upload is None:
            return reply | {"waiting": "file"}
        spreads = (len({point[k] for point in settings.points}) for k in range(3))
        if settings.data == "drawn" and min(spreads) < 2:  # across, up, and in their classes
            return reply | {"waiting": "points"}
        try:
            problem = self._problem(reply)
        except TanulError as error:
            return reply | {"trouble": spelled(error.message)}
        wanted, reach = (settings.across, settings.up), REACH if settings.data == "drawn" else 0
        plane = self._kept("plane", (problem, wanted), lambda: Plane(problem, wanted, reach))
        key = problem, settings.values_of(*_FOR_NETWORK)
        practice = self._kept(
            f"practice of {settings.data}", key, lambda: Practice(problem, settings)
        )
        self._ready = practice, plane
        return reply | {"scene": views.scene(plane), "frame": self._look({})}

    def _problem(self, reply: Json) -> Problem:
        """A file's columns go into the reply even if its target is no good, to choose another."""
        settings, upload, task = self.settings, self.upload, None
        data: object
        if settings.data == "file" and upload:
            reading = Reading(**settings.reading)
            data = table = self._kept("table", (upload, reading), lambda: upload.read(reading))
            names = reply["columns"] = table.cells.columns
            target = settings.target if settings.target in names else names[-1]
            reply["settings"]["target"], task = target, settings.task or None
        elif settings.data == "drawn":
            data, target = drawn_columns(settings.points), "class"
        else:
            data = toy = toy_table(settings.data, settings.noise, settings.seed)
            target = toy.columns[-1]
            task = "classification" if target == "class" else "regression"
        key = (
            settings.data == "file" and upload,
            settings.values_of(*_FOR_PROBLEM) | {"target": target},
        )
        options = settings.values_of("scaling", "test", "seed")
        options["independent"] = settings.data != "file"
        return self._kept(
            f"problem of {settings.data}", key, lambda: Problem(data, target, task, **options)
        )

    def _learn(self, question: Json) -> Json:
        practice, _ = self.ready
        practice.learn(self.settings, 1 if question.get("once") else practice.pace())
        return self._look(question)

    def _look(self, question: Json) -> Json:
        practice, plane = self.ready
        frame = views.frame(practice, plane)
        try:
            return frame | {"recall": recalled(practice.twin, plane, question.get("typed", {}))}
        except TanulError as error:  # what is half typed must not stop the training
            return frame | {"recall": None, "unread": spelled(error.message)}

    def _rival(self, _: Json) -> Json:
        view = self.rival.view(self.ready[1], self.settings.rival, self.settings.seed)
        return dict(spelled(view))

    def _walk(self, question: Json) -> Json:
        from tanul.playground.walk import walk

        return walk(*self.ready, whole("row", question.get("row"), least=0), self.settings.lang)

    def _take(self, question: Json) -> Json:
        practice, _ = self.ready
        if question.get("form") == "python":
            file_name = self.upload.name if self.upload else ""
            return {"text": takeaway.python_lines(practice, self.settings, file_name)}
        name, content = takeaway.model_file(practice, question.get("form"))
        return {"name": name, "content": b64encode(content).decode()}
