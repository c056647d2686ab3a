"""Images, trends, splines, graphs and banded operators, against hand-written CVXPY with Clarabel (qdldl).

Each time runs from building the model to the last point. By hand, a sweep reuses one problem with a Parameter under
the quicker compilation, and one solve has no Parameter.
Our default grid is timed with its search, and the rival is given that grid.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.spatial import KDTree
from skimage import data as photographs
from skimage.transform import resize
from timing import duration, environment, geometric_mean, ratio, table, timed

import lsvariants as ls
from lsvariants.comparison.compilation import ignores_dpp

POINTS = 20
BY_HAND = {"solver": "CLARABEL", "direct_solve_method": "qdldl"}


@dataclass
class Case:
    model: Callable[[], ls.Model]
    stated: Callable  # from x and gamma to the objective and the constraints
    size: int
    grid: np.ndarray | None = None  # None: the default one


def half(w):
    return cp.sum_squares(w) / 2


def differences(n, order=1):
    D = sparse.eye_array(n, format="csr")
    for _ in range(order):
        D = D[1:] - D[:-1]
    return D


def gradient(side):
    D, identity = differences(side), sparse.eye_array(side)
    return sparse.vstack([sparse.kron(D, identity), sparse.kron(identity, D)], format="csr")


def convolution(n, taps):
    return sparse.diags_array(taps / taps.sum(), offsets=np.arange(len(taps)) - len(taps) // 2, shape=(n, n)).tocsr()


def photograph(name, side):
    return resize(getattr(photographs, name)(), (side, side), anti_aliasing=True).ravel()


def down(first, last):
    return np.geomspace(first, last, POINTS)


def denoising(rng, scale):
    side = 36 * scale
    y, G = photograph("camera", side) + 0.08 * rng.standard_normal(side**2), gradient(side)
    return Case(
        lambda: ls.total_variation(None, y, shape=(side, side)),
        lambda x, g: (half(x - y) + g * cp.norm1(G @ x), []),
        side**2,
    )


def salt_and_pepper(rng, scale):
    side, penalty = 30 * scale, ls.TotalVariation(shape=(30 * scale,) * 2)
    y, G = np.round(255 * photograph("coins", side)), gradient(side)
    y = np.where(rng.random(side**2) < 0.15, 255 * rng.integers(0, 2, side**2), y)
    return Case(
        lambda: ls.Model(None, y, loss=ls.L1Loss(), penalties=penalty),
        lambda x, g: (cp.norm1(x - y) + g * cp.norm1(G @ x), []),
        side**2,
        down(2.1, 0.27),
    )


def inpainting(rng, scale):
    side = 32 * scale
    A, G = sparse.eye_array(side**2, format="csr")[rng.random(side**2) < 0.5], gradient(side)
    y = A @ photograph("text", side) + 0.02 * rng.standard_normal(A.shape[0])
    return Case(
        lambda: ls.total_variation(A, y, shape=(side, side)),
        lambda x, g: (half(A @ x - y) + g * cp.norm1(G @ x), []),
        side**2,
        down(0.1, 1e-3),
    )


def deblurring(rng, scale):
    side = 22 * scale
    blur, G = convolution(side, np.array([1.0, 4, 6, 4, 1])), gradient(side)
    A = sparse.kron(blur, blur, format="csr")
    y = A @ photograph("camera", side) + 0.01 * rng.standard_normal(side**2)
    return Case(
        lambda: ls.total_variation(A, y, shape=(side, side), constraints=ls.Box(0, 1)),
        lambda x, g: (half(A @ x - y) + g * cp.norm1(G @ x), [x >= 0, x <= 1]),
        side**2,
        down(0.05, 2e-4),
    )


def isotropic(rng, scale):
    side = 34 * scale
    y, following = 255 * photograph("moon", side) + 8 * rng.standard_normal(side**2), [*range(1, side), side - 1]

    def variation(x):
        X = cp.reshape(x, (side, side), order="C")
        down_and_across = [cp.vec(X[following] - X, order="C"), cp.vec(X[:, following] - X, order="C")]
        return cp.sum(cp.norm(cp.vstack(down_and_across), axis=0))

    return Case(
        lambda: ls.total_variation(None, y, shape=(side, side), isotropic=True),
        lambda x, g: (half(x - y) + g * variation(x), []),
        side**2,
        down(30, 0.5),
    )


def noise_level(rng, scale):
    side = 30 * scale
    y, G = photograph("coins", side) + 0.05 * rng.standard_normal(side**2), gradient(side)
    penalty = ls.Unscaled(ls.TotalVariation(shape=(side, side)))
    return Case(
        lambda: ls.Model(None, y, penalties=penalty, constraints=ls.FitBound(name="gamma")),
        lambda x, g: (cp.norm1(G @ x), [cp.norm(x - y) <= g]),
        side**2,
        side * down(0.1, 0.02),
    )


def graph(rng, scale):
    places = rng.random((700 * scale**2, 2))
    edges = KDTree(places).query_pairs(1.5 / np.sqrt(len(places)), output_type="ndarray")
    y = np.sign(np.sin(7 * places[:, 0]) + places[:, 1] - 0.5) + 0.5 * rng.standard_normal(len(places))
    pairs = edges.tolist()
    return Case(
        lambda: ls.total_variation(None, y, edges=pairs),
        lambda x, g: (half(x - y) + g * cp.norm1(x[edges[:, 0]] - x[edges[:, 1]]), []),
        len(y),
        down(3, 0.01),
    )


def steps(rng, scale):
    y = np.repeat(rng.standard_normal(30), 50 * scale**2) + 0.3 * rng.standard_t(2, 1500 * scale**2)
    return Case(
        lambda: ls.Model(None, y, loss=ls.Huber(0.5), penalties=ls.TotalVariation()),
        lambda x, g: (cp.sum(cp.huber(x - y, 0.5)) / 2 + g * cp.norm1(cp.diff(x)), []),
        len(y),
        down(30, 0.3),
    )


def trend(order):
    def case(rng, scale):
        t = np.linspace(0, 1, 600 * scale**2)
        y = np.abs(np.sin(9 * t**2)) + 0.2 * rng.standard_normal(len(t))
        return Case(
            lambda: ls.total_variation(None, y, order=order),
            lambda x, g: (half(x - y) + g * cp.norm1(cp.diff(x, order)), []),
            len(y),
            None if order == 2 else down(3e4, 10),
        )

    return case


def median_trend(rng, scale):
    y = np.cumsum(0.05 * rng.standard_normal(500 * scale**2)) + 0.2 * rng.standard_cauchy(500 * scale**2)
    return Case(
        lambda: ls.Model(None, y, loss=ls.L1Loss(), penalties=ls.TotalVariation(order=2)),
        lambda x, g: (cp.norm1(x - y) + g * cp.norm1(cp.diff(x, 2)), []),
        len(y),
        down(1000, 2),
    )


def spline_design(rng, scale):
    t, n = np.sort(rng.random(1500 * scale**2)), 100 * scale
    B = sparse.csr_array(BSpline.design_matrix(t, np.arange(-3, n + 1) / (n - 3), 3))
    return B, np.tanh(8 * (t - 0.4)) + 0.3 * rng.standard_normal(len(t)), differences(n, 2)


def smoothing_spline(rng, scale):
    B, y, D = spline_design(rng, scale)
    return Case(
        lambda: ls.Model(B, y, penalties=ls.Ridge(matrix=D)),
        lambda x, g: (half(B @ x - y) + g * half(D @ x), []),
        B.shape[1],
    )


def monotone_spline(rng, scale):
    B, y, D = spline_design(rng, scale)
    return Case(
        lambda: ls.Model(B, y, penalties=ls.Ridge(matrix=D), constraints=ls.Monotone()),
        lambda x, g: (half(B @ x - y) + g * half(D @ x), [cp.diff(x) >= 0]),
        B.shape[1],
        down(1e4, 1e-2),
    )


def spikes(rng, scale):
    n = 800 * scale**2
    A = convolution(n, np.exp(-np.abs(np.arange(-12, 13)) / 3))
    y = A @ (rng.exponential(size=n) * (rng.random(n) < 0.03)) + 0.003 * rng.standard_normal(n)
    return Case(
        lambda: ls.lasso(A, y, constraints=ls.Nonnegative()),
        lambda x, g: (half(A @ x - y) + g * cp.sum(x), [x >= 0]),
        n,
    )


def gravity(rng, scale):
    t = (np.arange(80 * scale) + 0.5) / (80 * scale)
    A = 0.25 / (0.25**2 + (t[:, None] - t) ** 2) ** 1.5 / len(t)
    y = A @ (1.0 * (t > 0.3) - 0.5 * (t > 0.7)) + 1e-3 * rng.standard_normal(len(t))
    return Case(lambda: ls.total_variation(A, y), lambda x, g: (half(A @ x - y) + g * cp.norm1(cp.diff(x)), []), len(t))


def smooth_surface(rng, scale):
    side = 30 * scale
    A, G = sparse.eye_array(side**2, format="csr")[rng.random(side**2) < 0.3], gradient(side)
    y, laplacian = A @ photograph("moon", side), sparse.csr_array(G.T @ G)
    return Case(
        lambda: ls.Model(A, y, penalties=ls.Ridge(matrix=laplacian)),
        lambda x, g: (half(A @ x - y) + g * half(laplacian @ x), []),
        side**2,
        down(100, 1e-3),
    )


CASES = {
    "photograph, total variation": denoising,
    "photograph, 1-norm loss": salt_and_pepper,
    "photograph, isotropic": isotropic,
    "photograph, bounded misfit": noise_level,
    "in-painting": inpainting,
    "deblurring in a box": deblurring,
    "thin-plate surface": smooth_surface,
    "graph, total variation": graph,
    "steps, Huber loss": steps,
    "linear trend": trend(2),
    "quadratic trend": trend(3),
    "median trend": median_trend,
    "smoothing spline": smoothing_spline,
    "monotone spline": monotone_spline,
    "nonnegative spikes": spikes,
    "gravity kernel, total variation": gravity,
}


def problem_of(case, gamma):
    objective, constraints = case.stated(cp.Variable(case.size), gamma)
    return cp.Problem(cp.Minimize(objective), constraints)


def by_hand(case, grid, ignore_dpp):
    gamma, values = cp.Parameter(nonneg=True), []
    problem = problem_of(case, gamma)
    for gamma.value in grid:
        try:
            values.append(problem.solve(ignore_dpp=ignore_dpp, **BY_HAND))
        except cp.SolverError:
            values.append(np.inf)
    return np.array(values)


def measured(case):
    """The gains of a sweep and of one solve, our time for the sweep, and which points were polished."""
    ours, path = timed(lambda: case.model().sweep(gamma=case.grid, points=POINTS, progress=False), 0.3)
    grid = path.values["gamma"]
    ignore_dpp = ignores_dpp(lambda: problem_of(case, cp.Parameter(nonneg=True, value=1.0)), "CLARABEL", POINTS)
    theirs, objectives = timed(lambda: by_hand(case, grid, ignore_dpp), 0.3)
    assert (path.objective <= objectives * (1 + 1e-5) + 1e-8).all(), "a worse objective than Clarabel's"
    middle = float(grid[POINTS // 2])
    once = (
        timed(lambda: problem_of(case, middle).solve(**BY_HAND), 0.15)[0]
        / timed(lambda: case.model().solve(gamma=middle), 0.15)[0]
    )
    return theirs / ours, once, ours, [fit.polished for fit in path]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--scales", type=int, nargs="+", default=[1, 2], help="of an image's side; squared for a signal"
    )
    parser.add_argument("--only", default="", help="a part of a case's name")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(environment())
    rows, results = [], []
    for name in (name for name in CASES if arguments.only in name):
        rows.append([name])
        for scale in arguments.scales:
            case = CASES[name](np.random.default_rng(arguments.seed), scale)
            results.append(measured(case))
            rows[-1] += [
                f"{case.size:,}{'*' if case.grid is None else ''}",
                f"{ratio(results[-1][0])} ({duration(results[-1][2])})",
                ratio(results[-1][1]),
            ]
    table(
        "Structured problems (* on the default grid)",
        ["Problem", *["Unknowns", "Sweep", "One solve"] * len(arguments.scales)],
        rows,
    )
    sweeps, solves, _, polished = zip(*results, strict=True)
    print(f"\nSweeps: {ratio(geometric_mean(sweeps))} as a geometric mean, and {ratio(min(sweeps))} at worst.", end=" ")
    print(f"One solve: {ratio(geometric_mean(solves))} and {ratio(min(solves))}. Polished: {np.mean(polished):.1%}.")
