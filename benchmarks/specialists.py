"""Paths against compiled specialists, each at the loosest tolerance that reaches a relative gap of 1e-8."""

import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import jobs
import numpy as np
from timing import duration, ratio, table, timed

import lsvariants as ls

GAP, GROUP = 1e-8, 4


def worst_gap(A, y, grid, X, l1_ratio=1.0, size=1):
    """The largest relative duality gap along a path, from the rescaled residual. Ridge counts as extra rows."""
    gaps = []
    for gamma, x in zip(grid, X, strict=True):
        l1, l2, r = gamma * l1_ratio, gamma * (1 - l1_ratio), y - A @ x
        squares = r @ r + l2 * x @ x
        primal = squares / 2 + l1 * np.linalg.norm(x.reshape(-1, size), axis=1).sum()
        t = min(1, l1 / np.linalg.norm((A.T @ r - l2 * x).reshape(-1, size), axis=1).max())
        gaps.append(1 - (t * r @ y - t * t * squares / 2) / primal)
    return max(gaps)


def coordinate_descent(A, y, grid, tol, l1_ratio=1.0):
    from sklearn.linear_model import enet_path

    return enet_path(A, y, l1_ratio=l1_ratio, alphas=grid / len(y), tol=tol, max_iter=10**6)[1].T


def celer(A, y, grid, tol, l1_ratio=1.0):
    from celer import celer_path

    return celer_path(A, y, "lasso", alphas=grid / len(y), l1_ratio=l1_ratio, tol=tol, max_iter=200)[1].T


def lars(A, y, grid, tol):
    from sklearn.linear_model import lars_path

    knots, _, X = lars_path(A, y, method="lasso", alpha_min=grid.min() / len(y), max_iter=10**5)
    place = np.interp(-grid / len(y), -knots, np.arange(len(knots)))
    below = np.minimum(place.astype(int), len(knots) - 2)
    return (X[:, below] * (below + 1 - place) + X[:, below + 1] * (place - below)).T


def skglm(A, y, grid, tol):
    from skglm import GroupLasso

    estimator = GroupLasso(GROUP, tol=tol, max_iter=1000, max_epochs=10**5, fit_intercept=False, warm_start=True)
    return np.array([estimator.set_params(alpha=gamma / len(y)).fit(A, y).coef_.copy() for gamma in grid])


def adelie(python, A, y, grid, tol):
    """Its time and its path. It needs an older NumPy, so it runs in an interpreter of its own."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := Path(folder) / "job.npz", A=A, y=y, grid=grid, tol=tol, size=GROUP)
        subprocess.run([python, Path(__file__).with_name("adelie_path.py"), file], check=True)
        with np.load(file) as result:
            return float(result["seconds"]), result["X"]


def at_equal_accuracy(timed_path, gap):
    """The time at the first tolerance that is good enough or takes over 5 s, and the gap reached."""
    for power in range(5, 25):
        seconds, X = timed_path(10.0**-power)
        if gap(X) <= GAP or seconds > 5:
            break
    return seconds, gap(X)


def run(seed, distribution, adelie_python=None):
    warnings.simplefilter("ignore")
    rows = []
    for shape in [(120, 600), (400, 4000)]:
        A, y = jobs.data(*shape, seed, distribution)
        A, half = np.asfortranarray(A), {"l1_ratio": 0.5}
        for variant, fixed, gap_keywords, rivals in [
            ("lasso", {}, {}, {"scikit-learn": coordinate_descent, "celer": celer, "lars_path": lars}),
            (
                "elastic_net",
                half,
                half,
                {"scikit-learn": partial(coordinate_descent, **half), "celer": partial(celer, **half)},
            ),
            ("group_lasso", {"groups": np.arange(shape[1]) // GROUP}, {"size": GROUP}, {"skglm": skglm}),
        ]:
            model = partial(getattr(ls, variant), A, y, **fixed)
            grid = model().sweep(points=1).values["gamma"][0] * np.geomspace(1, 0.01, jobs.POINTS)
            gap = partial(worst_gap, A, y, grid, **gap_keywords)
            ours, X = timed(lambda model=model, grid=grid: model().sweep(gamma=grid, progress=False).x, 1.5)
            runs = {name: partial(_timed_path, rival, A, y, grid) for name, rival in rivals.items()}
            if variant == "group_lasso" and adelie_python:
                runs["adelie"] = partial(adelie, adelie_python, A, y, grid)
            for name, timed_path in runs.items():
                seconds, reached = at_equal_accuracy(timed_path, gap)
                size = "×".join(map(str, shape))
                rows.append(
                    [variant, size, name, ratio(seconds / ours), duration(ours), f"{gap(X):.0e}", f"{reached:.0e}"]
                )
    table(
        "Paths against specialists", ["Path", "Size", "Against", "Our gain", "Our time", "Our gap", "Their gap"], rows
    )


def _timed_path(rival, A, y, grid, tol):
    rival(A, y, grid[:2], tol)  # leaves any just-in-time compilation out
    return timed(partial(rival, A, y, grid, tol), 0.5, 3)
