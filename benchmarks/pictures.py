"""The two pictures in the README."""

import sys

import matplotlib.pyplot as plt
import numpy as np

from fitline import fit
from timing import format_number

# The label, section and job of each bar, and its peers, of which the fastest is shown. Each job is
# a call with default arguments.
BARS = [
    ("one fit of 50 points", "series", "n = 50", ["SciPy"]),
    ("one fit of a million", "series", "n = 1,000,000", ["SciPy"]),
    ("100,000 fits of 30", "batches", "100,000 rows of 30", ["SciPy", "NumPy"]),
    ("20,000 fits with gaps", "batches", "the cube with 5% NaN", ["SciPy"]),
    ("100,000 groups", "groups", "100,000 integer keys", ["DuckDB", "polars"]),
    (
        "2 million rolling slopes",
        "windows_noise",
        "`fit_rolling(x, y, 20).slope`",
        ["numbagg", "screamer", "pandas", "polars"],
    ),
]


def draw_speed_chart(results, path):
    jobs = [results.get(section, {}).get("jobs", {}).get(name) for _, section, name, _ in BARS]
    if not all(jobs):
        print(f"{path.name} is unchanged: results are missing.", file=sys.stderr)
        return
    figure, ax = plt.subplots(figsize=(7, 2.3), layout="constrained")
    speedups = []
    for (label, _, _, peers), job in zip(BARS, jobs, strict=True):
        speedup, peer = min((job["speedups"][peer], peer) for peer in peers)
        ax.barh(label, speedup - 1, left=1, color="C0" if speedup >= 1 else "C3")
        ax.text(max(speedup, 1), label, f" {format_number(speedup)}x {peer}", va="center")
        speedups.append(speedup)
    kernels = " and ".join(sorted({job["kernel"].replace("avx", "AVX") for job in jobs}))
    ax.set(xscale="log", xlim=(min(1, *speedups), 8 * max(speedups)))
    ax.set_xlabel(f"speedup with default arguments, on one thread, {kernels}")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def draw_example_plot(path):
    days = np.arange("2024-01-01", "2025-01-01", dtype="datetime64[D]")[::9]
    level = 12 + np.arange(len(days)) * 0.07 + np.random.default_rng(3).normal(0, 0.6, len(days))
    figure, ax = plt.subplots(figsize=(7, 3.4), layout="constrained")
    fit(days, level, x_unit="Y").plot(days, level, ax)
    figure.savefig(path, dpi=110)
