"""The kernel, compiled for AVX2 with FMA."""

include "kernel.pxi"
