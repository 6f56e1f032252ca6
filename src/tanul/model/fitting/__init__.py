"""`train`, and how it fits prepared data.

pipeline  `train`: read, prepare, fit, test, and fit again to all rows
request   what the user asked of the fitting
source    the prepared rows as each member's batches, wherever they lie
trainer   trains members on that source: on threads, on ranks, or from a checkpoint
learners  which members there are: one network, an `ensemble`, or those of a `search`
"""
