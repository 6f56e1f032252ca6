"""From files and frames to the arrays that a network learns from.

sources    a file, a frame or an array  -> Table (cells as they were given)
files      a file -> Sheet (its Table, and the rows around it): `delimited`, `excel`, `records`
blocks     a file or a pipe of any length -> Sheets, which `other_blocks` keeps in agreement
large      whether a file or an array fits in `memory`. If not, `drawing` samples and splits
           its blocks, and a `spill` keeps their encoded rows on disk
writing    a Sheet and new columns      -> CSV or Excel
columns    a Table's column             -> numbers, days or categories
encoding   those values                 -> float32 inputs of the network
few_rows   a few dicts or lists         -> the same values, with no Table between
targets    the column to predict        -> scaled numbers or class indices, and back
split      rows                         -> training, validation and test rows
arrays     arrays, `array_files` or `pictures` -> signals, images and volumes
series     a Table of steps in time     -> their order, and their sequences
samples    what all of them become: one array, with the lengths of its sequences
"""
