"""Jobs, the check that all implementations of a job agree, and their timing."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from inputs import IS_SMOKE_TEST

type Call = Callable[[], object]
# One call, or several spellings of it, of which the fastest counts.
type Spellings = Call | list[Call]

ROUND_COUNT = 7
BATCH_SECONDS = 0.015  # A short call is repeated for this long in each round.
BUDGET_SECONDS = 0.4  # A call gets no further round after this much time.
PRUNING_RATIO = 1.3  # A spelling that is this much slower than the fastest gets no further round.


@dataclass
class Job:
    """One computation, in fitline and in each peer."""

    name: str
    call: Spellings
    peers: dict[str, Spellings] = field(default_factory=dict)
    baseline: tuple[str, Call] | None = None  # another fitline call, as the unit of cost
    operation_count: int = 1  # The reported time is that of one call divided by this.
    is_ordered: bool = True  # whether all implementations return their values in the same order


def to_list(spellings: Spellings) -> list[Call]:
    return spellings if isinstance(spellings, list) else [spellings]


def extract_values(result) -> np.ndarray:
    """Return the slopes of a result of any library, or its values if it has no slopes."""
    if isinstance(result, tuple):
        result = next((item for item in result if hasattr(item, "slope")), result[0])
    if isinstance(result, list):
        result = np.concatenate([extract_values(item) for item in result])
    elif hasattr(result, "slope"):
        result = result.slope
    elif isinstance(result, dict) or "slope" in getattr(result, "columns", ()):
        result = result["slope"]
    return np.asarray(result, np.float64).ravel()


def values_agree(actual: np.ndarray, expected: np.ndarray) -> bool:
    """Tell whether 99% of the values agree to three digits, which running sums can deliver."""
    tolerance = 1e-3 * np.nanmedian(abs(expected))
    if actual.shape != expected.shape or not np.isfinite(tolerance):
        return False
    return np.isclose(actual, expected, rtol=1e-3, atol=tolerance, equal_nan=True).mean() >= 0.99


def find_mismatches(job: Job) -> list[str]:
    """Call each spelling once, which warms it up. Return the peers that disagree with fitline."""
    expected, mismatches = None, []
    for name, spellings in {"fitline": job.call, **job.peers}.items():
        for call in to_list(spellings):
            result = call()
            if job.peers:
                actual = extract_values(result)
                actual = actual if job.is_ordered else np.sort(actual)
                if expected is None:
                    expected = actual
                elif name not in mismatches and not values_agree(actual, expected):
                    mismatches.append(name)
    return mismatches


def time_batch(call: Call, repeat_count: int) -> float:
    start = time.perf_counter()
    for _ in range(repeat_count):
        call()
    return (time.perf_counter() - start) / repeat_count


def time_calls(
    implementations: Sequence[Spellings],
    round_count: int = ROUND_COUNT,
    batch_seconds: float = BATCH_SECONDS,
) -> list[float]:
    """Return the minimum seconds per call of each, over interleaved rounds."""
    groups = [to_list(spellings) for spellings in implementations]
    best = [[time_batch(call, 1) for call in group] for group in groups]
    elapsed = [list(seconds) for seconds in best]
    for _ in range(0 if IS_SMOKE_TEST else round_count):
        for group, group_best, group_elapsed in zip(groups, best, elapsed, strict=True):
            for index, call in enumerate(group):
                is_pruned = group_best[index] > max(PRUNING_RATIO * min(group_best), batch_seconds)
                if is_pruned or group_elapsed[index] > BUDGET_SECONDS:
                    continue
                repeat_count = math.ceil(batch_seconds / group_best[index])
                seconds = time_batch(call, repeat_count)
                group_best[index] = min(group_best[index], seconds)
                group_elapsed[index] += seconds * repeat_count
    return [min(seconds) for seconds in best]


def measure_job(job: Job) -> dict:
    """Return fitline's time, each peer's time divided by it, and its cost in baseline calls."""
    mismatches = find_mismatches(job)
    baseline_calls = [job.baseline[1]] if job.baseline else []
    seconds, *others = time_calls([job.call, *job.peers.values(), *baseline_calls])
    return {
        "seconds": seconds / job.operation_count,
        "speedups": {peer: other / seconds for peer, other in zip(job.peers, others, strict=False)},
        "cost": job.baseline and [seconds / others[-1], job.baseline[0]],
        "mismatches": mismatches,
    }


def format_duration(seconds: float) -> str:
    for scale, unit in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")):
        if seconds >= scale:
            return f"{format_number(seconds / scale)} {unit}"
    return f"{format_number(seconds / 1e-9)} ns"


def format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
