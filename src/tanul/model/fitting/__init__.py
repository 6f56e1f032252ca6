"""`train`, and the ways in which it fits prepared data.

running        `train`: read, prepare, fit and test
trainers       one network, a table's default ensemble, or a classic method
share_trainer  the same for rows that lie on disk or on other ranks
members        an ensemble's members; `search` tries many settings for them
journal        one checkpoint file for all the networks of a call
"""
