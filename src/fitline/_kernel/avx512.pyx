"""The kernel, compiled for AVX-512."""

include "kernel.pxi"
