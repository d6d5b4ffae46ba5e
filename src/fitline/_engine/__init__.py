"""Running the kernel over the input: in memory, on threads, or on Dask."""
