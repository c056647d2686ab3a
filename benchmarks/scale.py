"""Time and memory on large problems. Each runs in a process of its own, so that its peak memory is its own."""

import resource
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from scipy import linalg, sparse
from timing import duration, ratio, table, timed

import lsvariants as ls


def steps(n, rng):
    return ls.total_variation(None, np.repeat(rng.standard_normal(n // 500), 500) + 0.3 * rng.standard_normal(n), 5.0)


def trend(n, rng):
    line = np.cumsum(np.repeat(rng.standard_normal(n // 1000), 1000)) / 500
    return ls.total_variation(None, line + 0.3 * rng.standard_normal(n), 100.0, order=2)


def image(n, rng):
    side = round(np.sqrt(n))
    patches = np.kron(rng.standard_normal((16, 16)), np.ones((16, 16)))[:side, :side]
    return ls.total_variation(None, patches.ravel() + 0.3 * rng.standard_normal(side**2), 0.3, shape=(side, side))


def sparse_lasso(n, rng):
    A = sparse.random_array((n // 5, n), density=50 / n, rng=rng, data_sampler=rng.standard_normal, format="csr")
    y = A[:, : n // 500] @ (2 * rng.standard_normal(n // 500)) + 0.1 * rng.standard_normal(n // 5)
    return ls.lasso(A, y, 0.01 * np.abs(A.T @ y).max())


LARGE = {
    "total variation, 200,000 samples": (steps, 200_000),
    "trend filter, 200,000 samples": (trend, 200_000),
    "256×256 image": (image, 256**2),
    "sparse 20,000×100,000 lasso": (sparse_lasso, 100_000),
}


def one_solve(make, n, seed):
    model = make(n, np.random.default_rng(seed))
    seconds, fit = timed(lambda: model.replace().solve(), 1.0, 3)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, fit.optimality


def tall(m, n, seed):
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((m, n))
    y = A[:, :10].sum(axis=1) + rng.standard_normal(m)
    grid = np.abs(A.T @ y).max() * np.geomspace(1, 0.01, 50)
    solve = timed(lambda: ls.lasso(A, y, grid[25]).solve())[0]
    sweep = timed(lambda: len(ls.lasso(A, y).sweep(gamma=grid, progress=False)))[0]
    tracemalloc.start()
    ls.lasso(A, y).sweep(gamma=grid, progress=False)
    extra = tracemalloc.get_traced_memory()[1] / A.nbytes
    tracemalloc.stop()
    return solve, sweep, timed(lambda: linalg.qr(A, mode="raw", check_finite=False)[1])[0], extra


def alone(function, *arguments):
    """A spawned process would inherit this one's peak memory."""
    with ProcessPoolExecutor(1, mp_context=get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def run(seed):
    rows = []
    for name, (make, n) in LARGE.items():
        (seconds, memory, error), tenth = alone(one_solve, make, n, seed), alone(one_solve, make, n // 10, seed)[0]
        rows.append([name, duration(seconds), f"{memory:.2f} GiB", ratio(seconds / tenth), f"{error:.0e}"])
    table(
        "Large problems", ["One solve", "Time", "Peak memory", "Time against a tenth of the size", "Optimality"], rows
    )
    rows = []
    for m, n in [(100_000, 50), (1_000_000, 100)]:
        solve, sweep, qr, extra = alone(tall, m, n, seed)
        rows.append([f"{m:,}×{n}", duration(solve), duration(sweep), f"{sweep / qr:.2f}", f"{extra:.2f}"])
    table("Tall lassos", ["Size", "One solve", "Sweep", "Sweep / one QR of A", "Sweep's extra memory / A"], rows)
