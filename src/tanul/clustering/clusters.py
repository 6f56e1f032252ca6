"""Groups that were found in a table, together with the way its rows are read."""

import os
from dataclasses import asdict, dataclass
from typing import Any, Unpack

import numpy as np

from tanul import storage
from tanul.clustering import page
from tanul.clustering.centres import Centres, weighted
from tanul.clustering.findings import Findings
from tanul.errors import TanulError, warn, warn_of_contents
from tanul.io.table import ReadingOptions
from tanul.messages import Option
from tanul.model.rows import samples_of
from tanul.model.schemas.table import TableSchema
from tanul.preprocessing.samples import Samples
from tanul.report.blocks import what_next
from tanul.report.page import save_page
from tanul.report.text import write_items
from tanul.storage.records import from_record, to_record
from tanul.typing import Arrays, Floats, Indices


@dataclass(frozen=True, eq=False)
class Clusters:
    """What `cluster` returns. Groups are numbered from 1, the largest first."""

    schema: TableSchema  # its classes are the groups
    centres: Centres
    findings: Findings
    # These two come from the user's rows, and so are not saved.
    labels_: Indices | None = None  # each row's group
    drawn: page.Drawn | None = None

    def __repr__(self) -> str:
        return f"<Clusters: {len(self.findings.sizes)} groups by {self.findings.method}>"

    def predict(self, rows: object, **reading: Unpack[ReadingOptions]) -> Indices:
        """The group of each row."""
        return self.decide(self._costs(rows, reading))

    def predict_proba(self, rows: object, **reading: Unpack[ReadingOptions]) -> Floats:
        """For a Gaussian mixture, the probability of each group: (rows, groups)."""
        return self.probabilities(self._costs(rows, reading))

    def _costs(self, rows: object, reading: ReadingOptions) -> Floats:
        samples, notes = samples_of(self.schema, rows, reading)
        warn(notes, stacklevel=4)
        return self.answer_samples(samples)

    def answer_samples(self, samples: Samples) -> Floats:
        """What each centre costs each row."""
        return self.centres.costs(weighted(self.schema.encoding, samples.x))

    def decide(self, costs: Floats) -> Indices:
        return np.asarray(self.centres.groups[costs.argmin(axis=1)] + 1)

    def probabilities(self, costs: Floats) -> Floats:
        if self.findings.method != "mixture":
            raise TanulError(
                "Only groups found with ", Option("method", "mixture"), " have probabilities."
            )
        logs = -costs[:, np.argsort(self.centres.groups)]
        return np.asarray(np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)))

    def summary(self, width: int = 100) -> str:
        """How the groups were chosen, and what each is like."""
        return write_items([self.findings.verdict(), self.findings.table()], width)

    def to_dict(self) -> dict[str, Any]:
        """The summary as data."""
        return {"groups": len(self.findings.sizes), **asdict(self.findings)}

    def report(self, path: str | os.PathLike[str], next_step: str = "") -> None:
        """Write one HTML page that describes the groups, and draws them unless they were loaded.

        It ends with the `next_step`, which is by default the Python that assigns rows.
        """
        document = page.document(self.findings, self.centres, self.drawn)
        code = next_step or "groups.predict(rows)"
        document.sections.append(what_next("Give each row its group:", code))
        save_page(document, path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the groups to one file, which `tanul.load` reads."""
        arrays: Arrays = {}
        to_record(self.centres, arrays)
        description = {"schema": to_record(self.schema), "findings": to_record(self.findings)}
        storage.write_file(path, "clusters", description, arrays)
        lone = ["the rows that form a group alone"] if 1 in self.findings.sizes else []
        warn_of_contents(path, self.schema.private_parts() + lone)

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: Arrays) -> Clusters:
        """Undo `save`, checking every part."""
        with storage.reading("The file does not describe valid groups"):
            schema = from_record(TableSchema, description["schema"])
            findings = from_record(Findings, description["findings"])
            centres = from_record(Centres, {}, arrays)
            if schema.quantiles:
                raise ValueError("its inputs are of another kind")
            centres.check(schema.width, len(findings.sizes))
        return cls(schema, centres, findings)
