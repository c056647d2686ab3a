"""The measures of a raw answer, against closed forms and SciPy."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import nnls

import lsvariants as ls
from lsvariants.comparison.reference import reference_solutions
from lsvariants.comparison.running import Job

rng = np.random.default_rng(1)
A = rng.standard_normal((30, 8))
y = A @ [1.5, 1.5, 0, 0, -1, -1, 0, 2] + 0.3 * rng.standard_normal(30)


def measure(model, x, intercept=0.0):
    [reference] = reference_solutions(Job(model, model.workspace.parameters.complete({}), {}), 1e-9)
    return reference.measure(np.array(x, dtype=float), intercept)


def table(model, solvers="CLARABEL", **keywords):
    return ls.compare(model, solvers, repeats=1, **keywords).table


def test_a_lasso_worked_by_hand():
    # The solution is (2, 0), with objective 2.625. At (2, 0.5) it is 3.
    model = ls.lasso(None, [3, 0.5], gamma=1)
    found = measure(model, [2, 0.5])
    assert found["optimality"] == pytest.approx(0.375 / 2.625) == found["objective_error"]
    assert (found["x_error"], found["violation"], found["support_right"]) == (0.25, 0, False)
    assert measure(model, [2.1, 1e-9])["support_right"] and not measure(model, [0, 0])["support_right"]


def test_the_errors_are_those_of_the_solvers_own_point():
    model, (best, misfit) = ls.nonnegative(A, y), nnls(A, y)
    model.problem.solve(solver="SCS", eps=1e-2)
    x, row = model.x.value, table(model, "SCS", tolerance=1e-2).iloc[0]
    assert row["objective_error"] == pytest.approx(abs(np.sum((A @ x - y) ** 2) / misfit**2 - 1), rel=1e-4)
    assert row["x_error"] == pytest.approx(np.linalg.norm(x - best) / np.linalg.norm(best), rel=1e-4)


def test_a_loose_solver_is_caught():
    loose = {"tol_gap_abs": 0.1, "tol_gap_rel": 0.1, "tol_feas": 0.1}
    found = table(ls.lasso(A, y, 3.0), ["CLARABEL", ("CLARABEL", loose), ("SCS", {"eps": 0.1})])
    assert (found["status"] == "optimal").all()
    assert found["missed"].tolist() == [False, True, True] == (~found["solved"]).tolist()
    assert "claimed success" in found["reason"][1] and found["reason"][0] == ""


def test_the_bar_is_the_accuracy_or_else_the_tolerance():
    model = ls.lasso(A, y, 3.0)
    assert table(model, tolerance=1e-2)["solved"][0] and table(model, tolerance=1e-2, accuracy=1e-8)["missed"][0]


def test_a_solver_fooled_by_small_units_is_caught():
    found = table(ls.nonnegative(A * 1e-6, y * 1e-6), ["CLARABEL", "lsvariants"])
    assert found["missed"].tolist() == [True, False] and found["optimality"][0] > 1e-2


@pytest.mark.parametrize(
    ("model", "x", "violation"),
    [
        (ls.nonnegative(None, [2, -1]), [2, -0.5], 0.5 / 2),
        (ls.box(None, [5, 0], upper=1), [3, 0], 2 / (3 + 1)),
        (ls.simplex(None, [1, 1]), [1, 1], 1 / (2 + 1)),
        (ls.norm_ball(None, [3, 4], radius=1), [3, 4], 4 / 1),
        (ls.basis_pursuit([[1, 2]], [4]), [0, 1], 2 / (2 + 4)),
    ],
)
def test_a_violation_is_relative_to_its_row_and_counts_in_the_optimality(model, x, violation):
    found = measure(model, x)
    assert found["violation"] == pytest.approx(violation) and found["optimality"] >= found["violation"]


@pytest.mark.parametrize("y_unit", [1e-9, 1e9])
@pytest.mark.parametrize("rows", [slice(None), slice(5)])
def test_the_measures_are_free_of_units(y_unit, rows):
    units, x = np.geomspace(1e-6, 1e6, 8), np.linspace(-0.2, 1, 8)
    scaled_model = ls.box(A[rows] * units, y[rows] * y_unit, lower=0, upper=0.9 * y_unit / units)
    plain, scaled = measure(ls.box(A[rows], y[rows], lower=0, upper=0.9), x), measure(scaled_model, x * y_unit / units)
    for name in ("optimality", "violation", "objective_error", "support_right"):
        assert scaled[name] == pytest.approx(plain[name], rel=1e-6)


def test_a_zero_optimum_is_measured_against_fitting_nothing():
    model = ls.least_squares([[1, 1]], [2])
    assert measure(model, [1, 0])["optimality"] == pytest.approx(0.25)
    assert measure(model, [2, 0])["optimality"] < 1e-12


@pytest.mark.parametrize(
    "model",
    [
        ls.least_absolute(A[:5], y[:5]),
        ls.basis_pursuit(A[:5], y[:5]),
        ls.basis_pursuit(A, y, bound=1e3),
        ls.lasso(A, 0 * y, 1.0),
        ls.lasso(A, y, 1e4),
        ls.ridge(0 * A, y, 1.0),
        ls.lasso(A, y + 1e6, 1.0, intercept=True),
        ls.huber(sparse.csr_array(A), y, 0.3, intercept=True, sample_weight=np.arange(30) % 3),
        ls.simplex(pd.DataFrame(A, columns=list("abcdefgh")), pd.Series(y)),
        ls.total_variation(None, y.tolist(), 1.0),
        ls.Model(A, y, uncertainty=ls.Scenarios([A, A + 0.1])),
        ls.Model(A, y, constraints=[ls.Budget(ls.ElasticNet(l1_ratio=0.5), 2.0)]),
        ls.Model(A, y, penalties=[lambda x: -cp.sum(cp.log(x))], constraints=[lambda x: cp.norm(x) <= 1]),
    ],
    ids=repr,
)
def test_a_right_answer_passes_on_any_kind_of_model(model):
    found = table(model, ["CLARABEL", "lsvariants"])
    assert found["solved"].all() and (found["optimality"] < 1e-6).all() and found["support_right"].all()


@pytest.mark.parametrize("x", [[-1, 1], [np.nan, 1]])
def test_an_answer_outside_the_domain_is_infinitely_wrong(x):
    assert measure(ls.Model(None, [1, 2], penalties=[lambda x: -cp.sum(cp.log(x))]), x)["optimality"] == np.inf


def test_success_on_an_infeasible_model_is_a_miss():
    models = {size: ls.nonnegative(A, y * size, constraints=[ls.Box(upper=-size)]) for size in (1, 1e-12)}
    found = table(models)
    assert found["status"].tolist() == ["infeasible", "optimal"] and found["missed"].tolist() == [False, True]
    assert found["reason"].str.contains("nonnegative, box").all() and not found["solved"].any()


def test_nobody_is_blamed_for_our_own_failure(monkeypatch):
    model = ls.lasso(A, y, 3.0)
    fit = model.solve()
    rough = ls.Solution(**vars(fit) | {"x": fit.x * 1.001, "optimality": 1e-2})
    for best, optimality in [(None, np.nan), (rough, 1e-2)]:

        def fail(*_, best=best, **__):
            raise ls.InaccurateError("could not certify", best)

        monkeypatch.setattr(ls.Model, "solve", fail)
        row = table(model).iloc[0]
        assert row["status"] == "optimal" and not row["missed"] and not row["solved"]
        assert row["optimality"] == pytest.approx(optimality, rel=0.01, nan_ok=True)
        assert "no certified solution" in row["reason"]
