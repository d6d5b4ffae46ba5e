"""The kernel, compiled for any processor: SSE2, NEON or plain C."""

include "kernel.pxi"
