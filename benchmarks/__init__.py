"""Measurements of tanul beside its peers. Run them from the root of a checkout."""

import os

os.environ.setdefault("TANUL_CACHE", "off")  # so that a time includes compiling
