"""Time 10-fold, 100-value cross-validation against LassoCV and against a CVXPY loop, at equal accuracy."""

import argparse
from functools import partial

import by_hand
import cvxpy as cp
import jobs
import numpy as np
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold
from timing import timed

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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only check that the script runs")
    jobs.add_data_options(parser)
    arguments = parser.parse_args()
    main(*((20, 16, 3, 5) if arguments.tiny else (100, 500, 10, 100)), arguments.seed, arguments.distribution)
