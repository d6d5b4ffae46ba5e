"""Print the table of docs/errors.md: the false-positive rate of each error model."""

import numpy as np

from fitline import fit

SERIES_COUNT = 20_000
ERROR_MODELS = "independent", "ar1", "hac"


def generate_ar1_noise(rng, row_count, rho):
    noise = rng.normal(size=(row_count, SERIES_COUNT))
    noise[0] /= np.sqrt(1 - rho**2)
    for row in range(1, row_count):
        noise[row] += rho * noise[row - 1]
    return noise


def simulate_series(design, n, rho):
    """Return x, y and weights for series that keep about n points."""
    rng = np.random.default_rng(0)
    row_count = 3 * n if "4 months" in design else n * 5 // 4 if "missing" in design else n
    x, y, weights = np.arange(row_count), generate_ar1_noise(rng, row_count, rho), None
    if design.startswith("seasonal"):
        x = np.sin(x * np.pi / 6)
    elif design.startswith(("red", "white")):
        x = generate_ar1_noise(rng, row_count, 0.7 if design.startswith("red") else 0)
    if "weights" in design:
        weights = rng.uniform(0.2, 5, (row_count, 1))
        y /= np.sqrt(weights)
    elif "missing" in design:
        y[rng.random(y.shape) < 0.2] = np.nan
    elif "4 months" in design:
        y[np.arange(row_count) % 12 >= 4] = np.nan
    return x, y, weights


def main():
    rhos = 0, 0.4, 0.8
    others = [
        "red index", "seasonal", "white", "trend, weights", "trend, 20% missing",
        "trend, 4 months a year", "seasonal, 4 months a year",
    ]  # fmt: skip
    print("| x | points |", " | ".join(f"ρ = {rho}" for rho in rhos), "|")  # noqa: RUF001
    print("|---|---|---|---|---|")
    for design, n in [("trend", n) for n in (10, 20, 40, 120, 360)] + [(d, 40) for d in others]:
        cells = []
        for rho in rhos:
            x, y, weights = simulate_series(design, n, rho)
            fits = [fit(x, y, weights=weights, errors=kind) for kind in ERROR_MODELS]
            plain, ar1, hac = (100 * np.mean(result.pvalue < 0.05) for result in fits)
            cells.append(f"{plain:.0f}, **{ar1:.1f}**, {hac:.0f}")
        print(f"| {design} | {n} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
