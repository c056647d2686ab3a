"""Time 10-fold, 100-value cross-validation against LassoCV and against a CVXPY loop, at equal accuracy.

Then time GCV, leave-one-out and the search for a grid against the sweep of the same model.
"""

import argparse
import warnings
from functools import partial

import by_hand
import cvxpy as cp
import jobs
import numpy as np
from scipy import sparse
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold
from timing import duration, ratio, table, timed

import lsvariants as ls

ACCURACY = 1e-6  # of the error curve


def main(m, n, count, points, seed, distribution):
    A, y = jobs.data(m, n, seed, distribution)
    folds, start = list(KFold(count, shuffle=True, random_state=0).split(A)), np.abs(A.T @ y).max()
    grid, smooth = start * np.geomspace(1, 0.01, points), 0.05 * start

    def lasso_cv(tol):
        search = LassoCV(alphas=grid / m, cv=folds, fit_intercept=False, tol=tol, max_iter=10**6)
        return search.fit(A, y).mse_path_.mean(axis=1)

    def loop(tol):
        errors, gamma = np.empty((count, points)), cp.Parameter(nonneg=True)
        options = {"direct_solve_method": "qdldl", "tol_gap_abs": tol, "tol_gap_rel": tol, "tol_feas": tol}
        for row, (train, test) in zip(errors, folds, strict=True):
            share = len(train) / m
            free, x = by_hand.problem("fused_lasso", A[train], y[train], gamma_l1=gamma, gamma_tv=share * smooth)
            problem = cp.Problem(free.objective, [x >= 0])
            for k, value in enumerate(grid):
                gamma.value = share * value
                problem.solve(solver="CLARABEL", **options)
                row[k] = np.mean((A[test] @ x.value - y[test]) ** 2)
        return errors.mean(axis=0)

    fused = ls.fused_lasso(A, y, gamma_tv=smooth, constraints=[ls.Nonnegative()])
    for name, model, swept, rival, tolerances in [
        ("lasso against LassoCV", ls.lasso(A, y), "gamma", lasso_cv, 10.0 ** -np.arange(4, 13)),
        ("nonnegative fused lasso against a CVXPY loop", fused, "gamma_l1", loop, [1e-8, 1e-10]),
    ]:
        our_time, ours = timed(partial(ls.cross_validate, model, folds, **{swept: grid}))
        for tol in tolerances:  # the rival gets the loosest tolerance that is accurate enough
            their_time, theirs = timed(partial(rival, tol))
            if (difference := np.abs(theirs / ours.mean_error - 1).max()) <= ACCURACY:
                break
        times = f"{our_time:.3f} s against {their_time:.3f} s at tolerance {tol:g}"
        print(f"{name}: {their_time / our_time:.1f}× ({times}; the curves differ by {difference:.0e})")


def against_sweeps(shrink, seed, distribution):
    def regression(variant, m, n):
        return partial(variant, *jobs.data(max(m // shrink, 12), max(n // shrink, 16), seed, distribution))

    def denoising(n, penalty):
        n = max(n // shrink, 16)
        y = np.sin(np.linspace(0, 6, n)) + 0.3 * np.random.default_rng(seed).standard_normal(n)
        return partial(ls.Model, None, y, penalties=[penalty(n)])

    def roughness(order, n):
        stencil = np.diff(np.eye(order + 1), order, axis=0)[0]
        return ls.Ridge(matrix=sparse.diags_array(stencil, offsets=range(order + 1), shape=(n - order, n)))

    def row(name, model, is_quadratic):
        finding, (_, grid) = timed(lambda: model().grids())
        sweep, _ = timed(lambda: model().sweep(**grid, progress=False))
        given, _ = timed(lambda: ls.gcv(model(), **grid, progress=False))
        searched, _ = timed(lambda: ls.gcv(model(), progress=False))
        cells = [name, duration(sweep), *map(ratio, (finding / sweep, given / sweep, searched / (finding + sweep)))]
        if not is_quadratic:
            return [*cells, ""]
        rows = model().data.m
        return [*cells, ratio(timed(lambda: ls.cross_validate(model(), rows, **grid, progress=False))[0] / sweep)]

    models = [
        ("lasso, 100×2000", regression(ls.lasso, 100, 2000), False),
        ("ridge, 100×2000", regression(ls.ridge, 100, 2000), True),
        ("ridge, 100,000×40", regression(ls.ridge, 100_000, 40), True),
        ("total variation, 100,000", denoising(100_000, lambda n: ls.TotalVariation()), False),
        ("linear trend, 2,000", denoising(2000, lambda n: ls.TotalVariation(order=2)), False),
        ("smoother of order 2, 3,000", denoising(3000, partial(roughness, 2)), True),
        ("smoother of order 1, 100,000", denoising(100_000, partial(roughness, 1)), True),
    ]
    header = ["Model", "Sweep", "Finding the grid", "GCV on it", "GCV with its search", "Leave-one-out"]
    table("In sweeps of 50 points; the search against a sweep that finds its grid", header, [row(*m) for m in models])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only check that the script runs")
    jobs.add_data_options(parser)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "the best")  # the grids are fixed, wherever the best value lies
    main(*((20, 16, 3, 5) if arguments.tiny else (100, 500, 10, 100)), arguments.seed, arguments.distribution)
    against_sweeps(1000 if arguments.tiny else 1, arguments.seed, arguments.distribution)
