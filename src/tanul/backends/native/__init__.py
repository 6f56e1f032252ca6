"""The native back end: a program's whole loop as machine code for this processor."""
