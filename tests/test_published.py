"""Published results on public data. The data are other people's, so they are not in this repository."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lsvariants as ls

FOLDER = Path(os.environ.get("LSVARIANTS_PUBLISHED", "unset"))
CASES = json.loads((FOLDER / "cases.json").read_text()) if (FOLDER / "cases.json").exists() else []


def standardised(table, ddof):
    return (table - table.mean()) / table.std(ddof=ddof)


def esl(table, solver, s=None, gamma=None):
    X, y, train = standardised(table.iloc[:, :8], 1), table.lpsa, table.train == 1
    if gamma:
        x, intercept = ls.ridge(X[train], y[train] - y[train].mean(), gamma).solve(solver=solver).x, y[train].mean()
    else:
        X = X / (spread := X[train].std())
        fit = ls.least_squares(X[train], y[train], intercept=True).solve(solver=solver)
        if s:
            fit = ls.norm_ball(X[train], y[train], s * np.abs(fit.x).sum(), p=1, intercept=True).solve(solver=solver)
        X, x, intercept = X * spread, fit.x / spread.to_numpy(), fit.intercept
    return {"x": x, "intercept": intercept, "test_mse": np.mean((X[~train] @ x + intercept - y[~train]) ** 2)}


def sqrt_lasso(table, solver, strength):
    fit = ls.robust_columnwise(table.iloc[:, :8], table.lpsa, strength / np.sqrt(97), intercept=True).solve(
        solver=solver
    )
    return {"x": fit.x, "intercept": fit.intercept}


def prostate_gmax(table, solver):
    path = ls.lasso(standardised(table.iloc[:, :8], 0), table.lpsa, intercept=True).sweep(solver=solver, points=2)
    return {"lambda_max": 2 * path.values["gamma"][0]}


def glmnet(table, solver, strength, alpha):
    X, y = table.iloc[:, 1:], table.price
    gamma = len(y) * strength / y.std(ddof=0)
    x = ls.elastic_net(standardised(X, 0), standardised(y, 0), gamma, alpha).solve(solver=solver).x
    x = x * y.std(ddof=0) / X.std(ddof=0).to_numpy()
    return {"x": x, "intercept": y.mean() - X.mean() @ x}


def diabetes(table, solver, knots):
    model, ends = ls.lasso(table.iloc[:, :10], table.y, intercept=True), np.array([2 * knots[0], *knots, 0])
    supports = (model.sweep(gamma=(ends[1:] + ends[:-1]) / 2, solver=solver).x != 0).astype(int)
    return {
        "actions": np.diff(supports, axis=0) @ np.arange(1, 11),
        "gamma_max": model.sweep(points=2).values["gamma"][0],
        "ls_l1_norm": np.abs(model.solve(gamma=0, solver=solver).x).sum(),
    }


def birthwt(table, solver, strength, group_sizes):
    X, y = table.iloc[:, :16].to_numpy(), table.bwt
    factors = [np.linalg.qr(part) for part in np.split(X - X.mean(axis=0), np.cumsum(group_sizes)[:-1], axis=1)]
    Q, labels = np.hstack([Q for Q, _ in factors]), np.repeat(np.arange(8), group_sizes)
    model = ls.group_lasso(Q, y, strength * np.sqrt(189), labels, penalty_weights=np.sqrt(group_sizes), intercept=True)
    z = model.solve(solver=solver).x
    x = np.concatenate([np.linalg.solve(R, z[labels == g]) for g, (_, R) in enumerate(factors)])
    return {"x": x, "intercept": y.mean() - X.mean(axis=0) @ x}


def huron(table, solver, gamma, diff_order):
    return {"x": ls.total_variation(None, table.level, gamma, diff_order).solve(solver=solver).x}


def prop99(table, solver, ridge, intercept):
    assert not ridge
    others, before = table.drop(columns=["Year", "California"]), table.Year < 1989
    fit = ls.simplex(others[before], table.California[before], intercept=intercept).solve(solver=solver)
    return {"x": fit.x, "effect": np.mean(table.California[~before] - fit.predict(others[~before]))}


def nist(table, solver, degree=None):
    A = (
        np.vander(table.x, degree + 1, increasing=True)
        if degree
        else np.column_stack([table.y * 0 + 1, table.iloc[:, 1:]])
    )
    return {"x": ls.least_squares(A, table.y).solve(solver=solver).x}


def lsqlin(table, solver, eq, box):
    rows = {name: (part.iloc[:, 1:5], part.rhs) for name, part in table.groupby("block")}
    constraints = [ls.Inequality(*rows["le"])] + [ls.Equality(*rows["eq"])] * eq + [ls.Box(-0.1, 2)] * box
    fit = ls.Model(*rows["fit"], constraints=constraints).solve(solver=solver)
    return {"x": fit.x, "rss": 2 * fit.objective}


def nonneg(table, solver):
    fit = ls.nonnegative(table[["c1", "c2"]], table.d).solve(solver=solver)
    return {"x": fit.x, "residual_norm": np.linalg.norm(fit.residual)}


def nag(table, solver, p):
    assert p == "inf"
    fit = ls.chebyshev(np.exp(np.outer(table.t, [1, -1, 0])), table.y).solve(solver=solver)
    return {"x": fit.x, "residual_norm": fit.objective}


# A printed zero is a true zero, except in these, where it is a small number rounded.
ROUNDED_TO_ZERO = {"esl_ridge", "prop99_simplex"}


@pytest.mark.skipif(not CASES, reason="set LSVARIANTS_PUBLISHED to a folder with cases.json and its data")
@pytest.mark.parametrize("solver", [None, "SCS"])
@pytest.mark.parametrize("case", CASES or [{"name": "none"}], ids=lambda case: case["name"])
def test_a_published_result_is_reproduced(case, solver):
    table = pd.read_csv(FOLDER / case["file"])
    parameters = {"strength" if name == "lambda" else name: value for name, value in case["parameter"].items()}
    ours = globals()[case["family"]](table, solver, **parameters)
    for name, value in case["published"].items():
        published = np.asarray(table[value["column"]] if isinstance(value, dict) else value)
        scale = {"abs": 1, "rel": np.abs(published), "mixed": 1 + np.abs(published)}[case["error_kind"]]
        assert np.max(np.abs(ours[name] - published) / scale) <= case["tolerance"][name], name
        if name == "x" and case["name"] not in ROUNDED_TO_ZERO:
            np.testing.assert_array_equal(ours[name] != 0, published != 0)
