"""From cells and arrays to what a network learns from.

columns/   the kinds of column: how each is recognised, read, encoded and exported
inputs     the plan for each column that the network sees; `few_rows` follows it without a table
encoders   a column's features, each a formula; `encoding` applies them to all columns at once
formulas   what lets one formula serve both NumPy and the export
targets    quantities or classes; `scaling` has the classic scalers
series     rows in time; `arrays` reads signals, images and volumes, as `samples`
structure/ what ties rows together, such as a patient or time
edges      where the training range ends; `blurring` hides the rows' own numbers
split      rows that are held out; `sampling` draws them from a table that passes by in blocks
weights    of rows and of classes
leaks      inputs that give the target away; `feature_ranking` finds those that tell most
"""
