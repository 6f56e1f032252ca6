"""The CUDA back end: the same program on an NVIDIA GPU, through CuPy."""
