"""Fits of Dask arrays and DataFrames. This package is imported on the first such input."""
