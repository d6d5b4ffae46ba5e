"""Run the benchmarks, and print their tables.

Each result is stored in build/benchmarks.json, where it replaces only the earlier result of the
same job. --write renders the stored results into docs/benchmarks.md, the README and its pictures.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
import traceback
from importlib import import_module
from pathlib import Path

lazy from fitline._kernel import VARIANT
lazy from report import build_table, format_markdown, write_documents
lazy from timing import measure_job

RESULTS_PATH = Path(__file__).parents[1] / "build" / "benchmarks.json"
THREAD_VARIABLES = [
    "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS", "NUMBA_NUM_THREADS",
    "DASK_NUM_WORKERS",
]  # fmt: skip
# A `generate_` function yields Jobs, and a `measure_` function returns a header and rows.
DEFAULT_SECTIONS = {
    "series": "series.generate_series_jobs",
    "batches": "series.generate_batch_jobs",
    "errors": "series.generate_error_jobs",
    "small_calls": "small_calls.generate_small_jobs",
    "windows_noise": "windows.generate_noise_jobs",
    "windows_prices": "windows.generate_price_jobs",
    "windows_other": "windows.generate_other_jobs",
    "groups": "tables.generate_group_jobs",
    "expressions": "tables.generate_expression_jobs",
    "labels": "tables.generate_label_jobs",
    "points": "streams.generate_point_jobs",
    "chunks": "streams.generate_chunk_jobs",
    "cubes": "cubes.generate_cube_jobs",
    "xarray": "cubes.generate_xarray_jobs",
    "threads": "parallel.generate_thread_jobs",
    "accuracy": "accuracy.measure_accuracy",
    "memory": "resources.measure_memory",
    "versions": "resources.measure_versions",
}
SECTIONS = DEFAULT_SECTIONS | {
    "sweep": "sweep.measure_slowdowns",
    "sizes": "scaling.measure_sizes",
    "shapes": "scaling.measure_shapes",
    "conversions": "scaling.measure_conversions",
    "billion": "resources.measure_billion_points",
    "import_time": "resources.measure_import_time",
    "bytes_per_key": "resources.measure_bytes_per_key",
    "parquet_peaks": "resources.measure_parquet_peaks",
}
MULTITHREADED_SECTIONS = {"threads"}


def load_results():
    return json.loads(RESULTS_PATH.read_text(encoding="utf-8")) if RESULTS_PATH.exists() else {}


def run_jobs(jobs, pattern, stored_jobs):
    """Measure the jobs whose names match. Return all results, and whether every job succeeded.

    A job that has no result, because it failed or has never run, maps to None.
    """
    results, has_succeeded = {}, True
    for job in jobs:
        results[job.name] = stored_jobs.get(job.name)
        if re.search(pattern, job.name):
            try:
                results[job.name] = measure_job(job) | {"kernel": VARIANT}
                for peer in results[job.name]["mismatches"]:
                    print(f"{peer} returns other values: {job.name}", file=sys.stderr)
            except Exception:  # One failure must not discard the other jobs.
                print(f"FAILED: {job.name}\n{traceback.format_exc()}", file=sys.stderr)
                results[job.name], has_succeeded = None, False
    return results, has_succeeded


def run_sections(options):
    """Run the sections in this process, and return its exit status."""
    results, status = {} if options.smoke_test else load_results(), 0
    for name in options.sections:
        start = time.perf_counter()
        module, function_name = SECTIONS[name].split(".")
        function = getattr(import_module(module), function_name)
        if function_name.startswith("generate_"):
            stored_jobs = results.get(name, {}).get("jobs", {})
            jobs, has_succeeded = run_jobs(function(), options.job, stored_jobs)
            results[name], status = {"jobs": jobs}, status or int(not has_succeeded)
        else:
            results[name] = {"table": function()}
        table = format_markdown(*build_table(results[name]))
        if options.smoke_test:
            print(f"{name}: {table.count('\n') - 2} rows", flush=True)
            continue
        print(f"## {name} ({time.perf_counter() - start:.0f} s)\n\n{table}", flush=True)
        RESULTS_PATH.parent.mkdir(exist_ok=True)
        RESULTS_PATH.write_text(json.dumps(results, indent=1), encoding="utf-8")
    return status


def run_child_process(sections, options, *, is_multithreaded):
    """Libraries read their thread counts on import, so each setting needs its own process."""
    environment = {  # OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE would slow the peers.
        name: value
        for name, value in os.environ.items()
        if not name.startswith("OPENBLAS_") and name not in THREAD_VARIABLES
    }
    if not is_multithreaded:
        environment |= dict.fromkeys(THREAD_VARIABLES, "1")
    if options.kernel:
        environment["FITLINE_SIMD"] = options.kernel
    command = [sys.executable, __file__, "--child", f"--job={options.job}", *sections]
    if options.smoke_test:
        environment["FITLINE_BENCHMARK_SMOKE_TEST"] = "1"
        command.append("--smoke-test")
    return subprocess.run(command, env=environment, check=False).returncode


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", choices=SECTIONS, metavar="section", help=", ".join(SECTIONS))
    add("--job", default="", metavar="REGEX", help="run only the jobs whose names match")
    add("--kernel", help="the instruction set: avx512, avx2 or baseline")
    add("--write", action="store_true", help="update the documents after the run")
    add("--write-only", action="store_true", help="update the documents, and run nothing")
    add("--smoke-test", action="store_true", help="check the jobs on small inputs; store nothing")
    add("--child", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def main():
    options, status = parse_arguments(), 0
    if options.child:
        return run_sections(options)
    sections = options.sections or [
        name
        for name, target in DEFAULT_SECTIONS.items()
        if not options.job or ".generate_" in target
    ]
    for is_multithreaded in () if options.write_only else (False, True):
        selected = [
            name for name in sections if (name in MULTITHREADED_SECTIONS) == is_multithreaded
        ]
        if selected:
            status |= run_child_process(selected, options, is_multithreaded=is_multithreaded)
    if options.write or options.write_only:
        write_documents(load_results())
    return status


if __name__ == "__main__":
    sys.exit(main())
