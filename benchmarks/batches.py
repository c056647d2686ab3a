"""Many right-hand sides, and a multi-task path, against SciPy and scikit-learn at equal accuracy."""

import argparse
import warnings

import cvxpy as cp
import jobs
import numpy as np
from scipy.optimize import nnls
from sklearn.linear_model import Lasso, lasso_path
from specialists import at_equal_accuracy
from timing import duration, environment, ratio, table, timed

import lsvariants as ls

HEAVY = 1e5  # the weight of the row with which `nnls` is made to sum x to 1


def spectra(rng, count):
    """Pixels that mix a few of ten smooth, overlapping spectra."""
    bands = np.linspace(0, 1, 200)[:, None, None]
    A = (rng.random((10, 4)) * np.exp(-(((bands - rng.random((10, 4))) / 0.08) ** 2))).sum(axis=2)
    return A, rng.dirichlet(np.full(10, 0.3), count) @ A.T + 0.02 * rng.standard_normal((count, 200))


def worst_gap(A, Y, gamma, X, axis):
    """The largest relative duality gap of lassos in the columns of Y, or with `axis` None of one multi-task lasso."""
    R = Y - A @ X
    sizes = np.abs if axis is not None else lambda M: np.linalg.norm(M, axis=1)
    squares, t = (R * R).sum(axis), np.minimum(1, gamma / sizes(A.T @ R).max(axis))
    return np.max(1 - (t * (R * Y).sum(axis) - t * t * squares / 2) / (squares / 2 + gamma * sizes(X).sum(axis)))


def unmixing(rng, shrink):
    A, Y = spectra(rng, 10_000 // shrink)
    bordered, long = np.vstack([A, np.full(10, HEAVY)]), np.column_stack([Y, np.full(len(Y), HEAVY)])
    for variant, rival in (ls.nonnegative, (A, Y)), (ls.simplex, (bordered, long)):
        ours, X = timed(lambda variant=variant: variant(A, Y[0]).sweep(y=Y, progress=False).x)
        theirs, found = timed(lambda rival=rival: np.array([nnls(rival[0], y)[0] for y in rival[1]]))
        yield (
            f"{len(Y):,} {variant.__name__} fits of 200×10",
            "a loop over `nnls`",
            ours,
            theirs,
            np.abs(X - found).max(),
        )


def lassos(rng, shrink):
    A, count = jobs.data(80, 24, rng, "student")[0], 3000 // shrink
    Y = A @ (rng.standard_normal((24, count)) * (rng.random((24, count)) < 0.25)) + rng.standard_normal((80, count))
    ours, X = timed(lambda: ls.lasso(A, Y[:, 0], 15.0).sweep(y=Y.T, progress=False).x)

    def rival(tol):
        estimator = Lasso(15 / 80, fit_intercept=False, tol=tol, precompute=True, max_iter=10**5)
        return timed(lambda: estimator.fit(A, Y).coef_)

    theirs, gap = at_equal_accuracy(rival, lambda X: worst_gap(A, Y, 15.0, X.T, 0))
    yield f"{count:,} lassos of 80×24", "`Lasso` on the matrix Y", ours, theirs, gap


def multi_task(rng, shrink):
    A, points = jobs.data(150, 300, rng, "student")[0], max(jobs.POINTS // shrink, 3)
    Y = A[:, rng.choice(300, 15, replace=False)] @ rng.standard_normal((15, 12)) + rng.standard_normal((150, 12))
    grid = np.linalg.norm(A.T @ Y, axis=1).max() * np.geomspace(1, 0.01, points)

    def path():
        X, gamma = cp.Variable((300, 12)), cp.Parameter(nonneg=True, name="gamma")
        problem = cp.Problem(cp.Minimize(cp.sum_squares(A @ X - Y) / 2 + gamma * cp.mixed_norm(X, 2, 1)))
        return ls.from_cvxpy(problem).sweep(gamma=grid, progress=False)[X]

    def gap(path):
        return max(worst_gap(A, Y, gamma, X, None) for gamma, X in zip(grid, path, strict=True))

    ours, found = timed(path)
    assert gap(found) < 1e-10
    theirs, reached = at_equal_accuracy(
        lambda tol: timed(lambda: lasso_path(A, Y, alphas=grid / 150, tol=tol, max_iter=10**5)[1].T), gap
    )
    yield "a path of 12 tasks at 150×300", "`lasso_path`", ours, theirs, reached


JOBS = {"unmixing": unmixing, "lassos": lassos, "multi-task": multi_task}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--tiny", action="store_true", help="only check that the script runs")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    print(environment())
    results = (row for name in given.jobs for row in JOBS[name](np.random.default_rng(given.seed), 100**given.tiny))
    rows = [
        [job, rival, ratio(theirs / ours), duration(ours), f"{error:.0e}"]
        for job, rival, ours, theirs, error in results
    ]
    table("Batches", ["Job", "Against", "Our gain", "Our time", "Their error in x, or gap"], rows)
