"""What the playground shows and gives away. Nothing here knows of a browser.

settings  text from a URL or a control -> checked settings, and the presets
tables    a name, drawn points or a file's bytes -> a table
problem   a table     -> scaled training and test rows; a network for them -> a whole Model
plane     a problem   -> the two inputs to draw, and a grid over them
practice  a problem   -> a network that learns it a few epochs at a time
views     a network or another method -> maps, scores and weights
rival     a problem   -> another method, fitted in the background
walk      one row     -> its way forward and backward, layer by layer
takeaway  a practice  -> files, and the Python lines that repeat it
session   one tab's questions -> answers
"""

from tanul.model.sandbox.problem import Problem
from tanul.model.sandbox.tables import toy_table

__all__ = ["Problem", "toy_table"]
