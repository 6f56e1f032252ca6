"""A network's working, as numbers and formulas taken from the program that trains it.

formulas     a graph of values            -> a formula for each value worth a name
naming       a layer of one's own         -> names for its sums
working      a network and rows           -> every step forward and backward, with its numbers
checking     those gradients              -> finite differences, and one update
maps         those steps                  -> filters, feature maps and gates, as flat pictures
activations  an activation                -> its curve and its derivative
descents     a network and rows           -> learning curves, paths over the cost, local minima
course       the course's table and starting weights
"""
