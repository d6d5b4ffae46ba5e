"""Detect which kernel variants this CPU supports. This module uses no wide instructions."""

cdef extern from "cpu.h":
    int get_vector_bits()


def list_variants():
    """Return the names of the variants that this machine can run, fastest first."""
    bits = get_vector_bits()
    widths = ("avx512", 512), ("avx2", 256), ("baseline", 128)
    return tuple([name for name, width in widths if width <= bits])
