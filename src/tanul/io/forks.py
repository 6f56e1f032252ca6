"""Polars' threads do not come along into a forked process, which would wait for them for ever."""

import os
import threading
from multiprocessing import parent_process

import polars as pl

from tanul.errors import TanulError

SECONDS_TO_ANSWER = 5.0
_works_in = set() if parent_process() else {os.getpid()}  # the IDs of processes


def check_tables_work() -> None:
    """In a forked process, see whether Polars answers. It does if the parent had not used it."""
    if os.getpid() in _works_in:
        return
    trial = threading.Thread(target=lambda: pl.DataFrame({"a": [0, 1]})[[1, 0, 1]], daemon=True)
    trial.start()
    trial.join(SECONDS_TO_ANSWER)
    if trial.is_alive():
        raise TanulError(
            "This process was forked from one that had used Polars, which reads tanul's tables "
            "and cannot work after a fork. Start it with multiprocessing.get_context('spawn'), "
            "or with joblib."
        )
    _works_in.add(os.getpid())
