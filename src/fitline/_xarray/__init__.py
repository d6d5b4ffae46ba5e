"""The parts of fitline.xarray."""
