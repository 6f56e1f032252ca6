"""From cells and arrays to what a network learns from: columns, encoders, targets, splits."""
