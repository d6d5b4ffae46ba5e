"""Default threads against `workers=1`, alone and inside the caller's own pool."""

import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial

from fitline import detrend, fit, fit_groups, fit_rolling
from inputs import ROW_COUNT, make_cube, make_keys, make_line
from timing import Job

TASKS_PER_WORKER = 4


@cache
def get_cube():
    return make_cube()


def fit_cube(workers):
    return fit(*get_cube(), workers=workers).slope[0]


def make_job(name, function):
    return Job(name, partial(function, workers=None), {"`workers=1`": partial(function, workers=1)})


def generate_thread_jobs():
    (x, y), keys = make_line(ROW_COUNT), make_keys(1000, ROW_COUNT)
    yield make_job("the cube", partial(fit, *get_cube()))
    yield make_job("`detrend` of the cube", partial(detrend, *get_cube()))
    yield make_job("one series", partial(fit, x, y))
    yield make_job("1,000 groups", partial(fit_groups, x, y, keys))
    yield make_job("window 20", lambda workers: fit_rolling(x, y, 20, workers=workers).slope)
    yield make_job("60 points", partial(fit, x[:60], y[:60]))

    pool_size = os.process_cpu_count()
    task_count = TASKS_PER_WORKER * pool_size
    for name, executor_type in (
        ("threads", ThreadPoolExecutor),
        ("processes", ProcessPoolExecutor),
    ):
        with executor_type(pool_size, initializer=get_cube) as pool:
            yield make_job(
                f"a pool of {name} that each fit the cube",
                lambda workers: list(pool.map(fit_cube, [workers] * task_count)),
            )
