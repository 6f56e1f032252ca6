"""What training and inference both stand on.

validation  a user's arrays     -> checked `examples`, for machine code checks nothing
session     a network's weights -> a back end's memory, with the programs that run on them
"""
