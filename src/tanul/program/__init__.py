"""The program: a graph of values with named axes, and the gradient of each operation."""
