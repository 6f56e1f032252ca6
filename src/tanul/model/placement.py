"""Settles where the rows are kept, in memory or on disk, and that all ranks have the same."""

from dataclasses import replace
from zlib import crc32

from tanul.errors import TanulError
from tanul.io.forks import check_tables_work
from tanul.io.table import Reading
from tanul.messages import Option
from tanul.model import schemas, streaming
from tanul.model.footprint import is_large
from tanul.model.preparing import Choices, Prepared
from tanul.training.ranks import Ranks


def prepare(
    data: object, y: object, choices: Choices, reading: Reading, ranks: Ranks,
    needs_all_rows: Option | None,
) -> Prepared:  # fmt: skip
    """`needs_all_rows` is an option that was given, and cannot do with rows on disk."""
    check_tables_work()
    with ranks.checking():
        large = is_large(data, choices.target, reading, ranks.neighbours)
    large = any(ranks.gather(large))
    with ranks.checking():
        if not large:
            ready = schemas.prepare(data, y, choices, reading)
        elif needs_all_rows:
            raise streaming.refusal(needs_all_rows)
        else:
            ready = streaming.prepare(data, y, choices, reading, ranks)
    return _agreed(ready, choices.seed, ranks) if ranks.size > 1 else ready


def _agreed(ready: Prepared, seed: int, ranks: Ranks) -> Prepared:
    """Each rank has prepared the same data in the same way, but processors may round apart."""
    outlines = ranks.gather((seed, ready.count(), ready.schema.shape, crc32(ready.truth.tobytes())))
    with ranks.checking():
        if odd := [rank for rank, other in enumerate(outlines) if other != outlines[0]]:
            raise TanulError(
                f"Rank {odd[0]} has other data or options than rank 0. Give each rank the same: "
                "it picks its own share of the work."
            )
    return replace(ready, schema=ranks.broadcast(ready.schema))
