"""Measurements of tanul beside its peers. Run them from the root of a checkout."""
