"""Prediction with weights that are already learned: for many rows, for a few, or step by step."""
