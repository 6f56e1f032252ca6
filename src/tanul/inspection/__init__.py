"""A closer look at a trained model.

intervals   conformal intervals, from the errors on held-out samples
confusion   the confusion matrix
"""
