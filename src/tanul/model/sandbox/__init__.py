"""The playground's tables, for Python: `toy_table` makes one up, and `Problem` scales any."""

from tanul.model.sandbox.problem import Problem
from tanul.model.sandbox.tables import toy_table

__all__ = ["Problem", "toy_table"]
