"""The sweeps of the uneven losses, variations and sets, each beside its nearest relative's, against CVXPY by hand.

Then a path of quantiles against a loop over scikit-learn's. Every time runs from building the model to the last point.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import NamedTuple

import cvxpy as cp
import jobs
import numpy as np
from sklearn.linear_model import QuantileRegressor
from timing import duration, environment, ratio, table, timed

import lsvariants as ls

SECONDS = 0.15  # either side repeats a job until it has spent this long
SIZES = {"small": (100, 20), "tall": (500, 40)}
STRUCTURED_COLUMNS = 8  # by hand the cone has a row for each of A's, so both sides get the smallest data


class Sweep(NamedTuple):
    model: Callable  # of nothing
    swept: str
    grid: np.ndarray
    by_hand: Callable  # of x and a Parameter: the objective, or that and the constraints


def down_from(model, swept, points):
    return model().grids(1, **{swept: None})[1][swept][0] * np.geomspace(1, 0.01, points)


def strength(model, swept, by_hand, points):
    return Sweep(model, swept, down_from(model, swept, points), by_hand)


def losses(A, y, points):
    levels = np.linspace(0.05, 0.95, points)
    widths = ls.chebyshev(A, y).solve().objective * np.geomspace(0.9, 0.01, points)

    def under_l1(loss, by_hand):
        return strength(
            lambda: ls.Model(A, y, loss=loss, penalties=ls.L1()),
            "gamma",
            lambda x, gamma: by_hand(A @ x - y) + gamma * cp.norm1(x),
            points,
        )

    def alone(loss, swept, grid, by_hand):
        return Sweep(lambda: ls.Model(A, y, loss=loss), swept, grid, lambda x, value: by_hand(A @ x - y, value))

    def pinball(w, level):
        return cp.sum(cp.pos(w)) - level * cp.sum(w)

    def expectile(w, level):
        complement = cp.CallbackParam(lambda: 1 - level.value, nonneg=True)
        return complement * cp.sum_squares(cp.pos(w)) + level * cp.sum_squares(cp.neg(w))

    def deadzone(w, width):
        return cp.sum(cp.pos(cp.abs(w) - width))

    # By hand, this spelling of the 1-norm is the quicker: it has one dense copy of A, where `norm1` has two.
    absolute = "L1Loss, gamma", under_l1(ls.L1Loss(), lambda w: 2 * pinball(w, 0.5))
    huber = "Huber, delta", alone(ls.Huber(), "delta", widths, lambda w, delta: 0.5 * cp.sum(cp.huber(w, delta)))
    width = widths[points // 4]
    yield "Quantile, level", alone(ls.Quantile(), "level", levels, pinball), *absolute
    yield "Quantile, gamma", under_l1(ls.Quantile(0.8), lambda w: pinball(w, 0.8)), *absolute
    yield "Deadzone, width", alone(ls.Deadzone(), "width", widths, deadzone), *absolute
    yield "Deadzone, gamma", under_l1(ls.Deadzone(width), lambda w: deadzone(w, width)), *absolute
    yield "Expectile, level", alone(ls.Expectile(), "level", levels, expectile), *huber


def sets(A, y, points):
    shares = np.abs(A) / np.abs(A).max()

    def robust(uncertainty, spread):
        return strength(
            lambda: ls.Model(A, y, uncertainty=uncertainty),
            "radius",
            lambda x, radius: cp.norm(cp.abs(A @ x - y) + radius * spread(x)),
            points,
        )

    entrywise = "Entrywise, one radius", robust(ls.Entrywise(), cp.norm1)
    yield "Entrywise, a matrix", robust(ls.Entrywise(np.abs(A)), lambda x: shares @ cp.abs(x)), *entrywise
    yield "Rowwise", robust(ls.Rowwise(), cp.norm), *entrywise


def structured(A, y, points):
    A, (m, _) = A[:, :STRUCTURED_COLUMNS], A.shape
    matrices = [np.linspace(-1, 1, m)[:, None] * A, np.roll(A, 1, axis=1)]

    def by_hand(x, radius):
        t, multiplier, w = cp.Variable(), cp.Variable(), cp.vstack([A @ x - y])
        P = radius * cp.vstack([B @ x for B in matrices])
        rows = [
            [t * np.eye(m), P.T, w.T],
            [P, multiplier * np.eye(2), np.zeros((2, 1))],
            [w, np.zeros((1, 2)), (t - multiplier) * np.eye(1)],
        ]
        return t, [cp.bmat(rows) >> 0]

    def model():
        return ls.Model(A, y, uncertainty=ls.Structured(matrices))

    yield "Structured", Sweep(model, "radius", np.geomspace(1, 0.01, points), by_hand), "none", None


def variations(m, points, seed):
    rng, side = np.random.default_rng(seed), 2 * int(np.sqrt(m) * 0.6)
    t = np.cumsum(rng.uniform(0.2, 1.8, m))
    signal = np.abs(np.sin(6 * t / m)) + 0.1 * rng.standard_normal(m)
    image = np.kron(rng.random((2, 2)), np.ones((side // 2,) * 2)) + 0.1 * rng.standard_normal((side, side))

    def denoising(y, variation, **keywords):
        return strength(
            lambda: ls.total_variation(None, y, **keywords),
            "gamma",
            lambda x, gamma: 0.5 * cp.sum_squares(x - y.ravel()) + gamma * variation(x),
            points,
        )

    def gradient(x):
        X, following = cp.reshape(x, image.shape, order="C"), [*range(1, side), side - 1]
        return cp.vstack([cp.vec(X[following] - X, order="C"), cp.vec(X[:, following] - X, order="C")])

    uneven = denoising(signal, lambda x: cp.norm1(cp.diff(cp.diff(x) / np.diff(t))), order=2, positions=t)
    yield "uneven trend", uneven, "even trend", denoising(signal, lambda x: cp.norm1(cp.diff(x, 2)), order=2)
    isotropic = denoising(image, lambda x: cp.sum(cp.norm(gradient(x), axis=0)), isotropic=True)
    yield f"isotropic, {side}×{side}", isotropic, "anisotropic", denoising(image, lambda x: cp.sum(cp.abs(gradient(x))))


def compared(sweep):
    """The gain with our time, and how far apart the objectives are."""

    def by_hand():
        value = cp.Parameter(nonneg=True, value=sweep.grid[0])
        stated = sweep.by_hand(cp.Variable(len(path[0].x)), value)
        objective, constraints = stated if isinstance(stated, tuple) else (stated, [])
        problem, objectives = cp.Problem(cp.Minimize(objective), constraints), []
        for value.value in sweep.grid:
            objectives.append(problem.solve(solver="CLARABEL", direct_solve_method="qdldl"))
        return objectives

    ours, path = timed(lambda: sweep.model().sweep(progress=False, **{sweep.swept: sweep.grid}), SECONDS)
    theirs, objectives = timed(by_hand, SECONDS)
    return f"{ratio(theirs / ours)} ({duration(ours)})", f"{np.abs(objectives / path.objective - 1).max():.0e}"


def against_scikit_learn(A, y, points):
    levels = np.linspace(0.05, 0.95, points)
    ours, path = timed(lambda: ls.quantile(A, y, intercept=True).sweep(level=levels, progress=False), SECONDS)
    theirs, X = timed(lambda: [QuantileRegressor(quantile=q, alpha=0).fit(A, y).coef_ for q in levels], SECONDS)
    row = [duration(ours), duration(theirs), ratio(theirs / ours), f"{np.abs(path.x - X).max():.0e}"]
    title = f"{points} quantiles at {A.shape[0]}×{A.shape[1]}"
    table(title, ["lsvariants", "QuantileRegressor", "gain", "largest difference in x"], [row])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    jobs.add_data_options(parser)
    parser.add_argument("--points", type=int, default=jobs.POINTS)
    parser.add_argument("--sizes", nargs="*", choices=SIZES, default=list(SIZES))
    given = parser.parse_args()
    warnings.filterwarnings("ignore", "Solution may be inaccurate")
    print(environment())
    for size in given.sizes:
        (A, y), rows, relatives = jobs.data(*SIZES[size], given.seed, given.distribution), [], {"none": [""]}
        cases = [*losses(A, y, given.points), *sets(A, y, given.points), *variations(len(y), given.points, given.seed)]
        for name, sweep, relative, other in [*cases, *(structured(A, y, given.points) if size == "small" else ())]:
            relatives[relative] = relatives.get(relative) or compared(other)
            rows.append([name, *compared(sweep), relative, relatives[relative][0]])
        title = f"Sweeps of {given.points} points at {A.shape[0]}×{A.shape[1]}, against Clarabel by hand"
        table(title, ["term", "gain", "objectives differ by", "nearest relative", "its gain"], rows)
    A, y = jobs.data(2000, 52, given.seed, given.distribution)  # its columns come in fours
    against_scikit_learn(A[:, :50], y, given.points)


if __name__ == "__main__":
    main()
