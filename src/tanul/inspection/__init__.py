"""A closer look at a trained model.

predictors  what networks and other methods have in common
metrics     RMSE, mean absolute error, accuracy and log loss, beside those of guessing
held_out    out-of-fold predictions, which the modules below work from
intervals   conformal intervals
importance  permutation importance
dependence  partial dependence
confusion   the confusion matrix
"""
