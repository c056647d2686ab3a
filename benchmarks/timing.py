"""Timing and tables, shared by the benchmarks."""

import platform
from importlib.metadata import version
from time import perf_counter

import numpy as np


def timed(job, seconds=0.6, most=7):
    """The least time of a few runs, and the last result. A slow job runs once."""
    times = []
    while len(times) < most and sum(times) < seconds:
        start = perf_counter()
        result = job()
        times.append(perf_counter() - start)
    return min(times), result


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"


def ratio(value):
    return f"{value:.0f}×" if value >= 9.95 else f"{value:.1f}×"


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n### {title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)


def environment():
    packages = ", ".join(f"{name} {version(name)}" for name in ("cvxpy", "clarabel", "scs", "numpy", "scipy"))
    return f"Python {platform.python_version()}, {packages}"
