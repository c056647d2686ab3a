"""CVXPY problems read as pieces, against Clarabel on the same problem."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import lsvariants as ls
from lsvariants.reading import atoms, rewrites

rng = np.random.default_rng(0)
A, y, C = rng.standard_normal((9, 6)), rng.standard_normal(9), rng.standard_normal((2, 3))
Z, S = rng.standard_normal((4, 3)) + 1j * rng.standard_normal((4, 3)), rng.standard_normal((3, 3))
ramp = np.arange(1.0, 7)
TIGHT = {"solver": cp.CLARABEL, "tol_gap_abs": 1e-9, "tol_gap_rel": 1e-9}


def agrees(problem, exact=True, duals=True):
    """Our fit, once its value, its variables and its duals are seen to be Clarabel's."""
    value = problem.solve(method="lsvariants")
    fit, status = problem.solver_stats.extra_stats, problem.status
    points = [variable.value for variable in problem.variables()]
    multipliers = [[dual.value for dual in constraint.dual_variables] for constraint in problem.constraints]
    assert max([0, *(np.max(constraint.violation()) for constraint in problem.constraints)]) < 1e-6
    assert status == cp.OPTIMAL and fit.objective == pytest.approx(value, rel=1e-6, abs=1e-7)
    assert value == pytest.approx(problem.solve(**TIGHT), rel=2e-6, abs=1e-7)
    assert (fit.certificate != "solver's multipliers" and fit.polished) == exact or exact is None
    for variable, ours in zip(problem.variables(), points, strict=True):
        theirs = variable.value
        assert np.shape(ours) == np.shape(theirs) and abs(ours - theirs).max() < 2e-3
    for constraint, ours in zip(problem.constraints if duals else (), multipliers, strict=False):
        for dual, each in zip(constraint.dual_variables, ours, strict=True):
            np.testing.assert_allclose(np.squeeze(each), np.squeeze(dual.value), atol=2e-3, rtol=2e-3)
    return fit


def grid(x):
    return cp.reshape(x, (2, 3), order="F")


SPELLINGS = {
    "norm squared": lambda x: cp.norm(x - 1) ** 2 + cp.sum(cp.square(cp.abs(x))) + cp.power(cp.norm1(x), 2) / 9,
    "quad_form": lambda x: cp.quad_form(x, A[:3].T @ A[:3]) - cp.quad_form(x, -np.diag(ramp - 1)),
    "sparse quad_form": lambda x: cp.quad_form(x, sparse.diags([-1.0, 2, -1], [-1, 0, 1], (6, 6), "csc")),
    "singular sparse quad_form": lambda x: cp.quad_form(x, sparse.block_diag([np.ones((2, 2))] * 3, "csc")),
    "weighted abs": lambda x: (ramp - 1) @ cp.abs(x) / 4 + cp.mean(cp.multiply(ramp, cp.abs(x - 1))),
    "max and min": lambda x: cp.max(x) - cp.min(x) + cp.norm(x, "inf"),
    "maximum of three": lambda x: cp.sum(cp.maximum(x, 0.1, -2 * x)),
    "padded norm": lambda x: cp.norm(cp.abs(A @ x - y) + 0.1 * cp.norm1(x)) / 3,
    "maximum of norms": lambda x: cp.maximum(cp.norm(x[:3]), cp.norm1(x[3:])),
    "minimum": lambda x: -cp.sum(cp.minimum(x, 0.1)) + cp.sum(cp.neg(x)),
    "pinball": lambda x: cp.sum(cp.scalene(x - 0.1, 0.3, 2.0)) + cp.sum(0.5 * cp.abs(x) - 0.3 * x),
    "dead zone": lambda x: cp.sum(cp.pos(cp.abs(x) - 0.1)),
    "squared hinges": lambda x: cp.sum_squares(cp.pos(x)) + 3 * cp.sum(cp.square(cp.neg(x))),
    "sum_largest": lambda x: cp.sum_largest(cp.abs(x), 2) + cp.cvar(x, 0.6),
    "huber": lambda x: ramp @ cp.huber(x, 0.1),
    "norms along an axis": lambda x: ramp[:3] @ cp.norm(grid(x), 2, axis=0) + cp.sum(cp.norm(grid(x), "inf", axis=1)),
    "matrix norms": lambda x: cp.mixed_norm(grid(x), 2, 1) + cp.norm(grid(x), 1) / 3 + cp.norm(grid(x), "fro"),
    "python sum": lambda x: sum((k + 1) / 9 * cp.norm(x[k : k + 2]) + cp.abs(x[k]) / 5 for k in range(5)),
    "tv": lambda x: cp.tv(x) / 2 + cp.tv(grid(x)) / 2,
    "affine atoms": lambda x: cp.norm1(cp.hstack([cp.cumsum(x), cp.convolve(ramp, x) / 9, cp.diff(x, 2), 1])) / 9,
    "matrix products": lambda x: cp.norm1(C.T @ grid(x) @ S + x[0]) / 9 + cp.sum_squares(cp.kron(C, grid(x).T) - 1) / 9,
    "complex": lambda x: cp.norm1(Z @ x[:3] - 1j) / 4 + cp.norm(Z @ x[3:] + 1) + cp.sum(cp.real(Z @ x[:3])),
    "linear and constant": lambda x: ramp @ x - 40,
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_is_exact_in_an_objective_and_in_a_constraint(name):
    x = cp.Variable(6)
    misfit, term = cp.sum_squares(A @ x - 3 * y), SPELLINGS[name](x)
    fit = agrees(cp.Problem(cp.Minimize(misfit + term)))
    bounded = agrees(cp.Problem(cp.Maximize(-misfit), [term <= fit[term]]))
    np.testing.assert_allclose(bounded.x, fit.x, atol=1e-7)
    own = ls.Model(A, 3 * y, penalties=[lambda v: SPELLINGS[name](v) / 2])
    assert own.solve().polished and own.objective(fit.x) == pytest.approx(fit.objective / 2)
    np.testing.assert_allclose(own.solve().x, fit.x, atol=1e-9)
    assert len(own.solve().conditions()) == 2


def random_convex(rng, x, depth):
    """A convex vector of three entries."""
    if not depth:
        return rng.standard_normal((3, 6)) @ x[rng.permutation(6)] + rng.standard_normal(3)
    a, b, z = random_convex(rng, x, depth - 1), random_convex(rng, x, rng.integers(depth)), random_convex(rng, x, 0)
    choices = [
        lambda: cp.abs(z) + a,
        lambda: cp.maximum(a, b),
        lambda: cp.pos(a) - cp.minimum(z, 0.3),
        lambda: cp.square(cp.pos(a)) / 9,
        lambda: cp.huber(z, 0.5) + cp.multiply(rng.random(3), a),
        lambda: cp.norm(cp.vstack([cp.abs(z), cp.pos(a)]), 2, axis=0),
        lambda: cp.hstack([cp.max(a), cp.norm1(z), cp.norm(cp.pos(b))]),
        lambda: rng.random((3, 3)) @ a[::-1] + cp.norm(z, "inf"),
        lambda: cp.logistic(z) + a,
    ]
    return choices[rng.integers(len(choices))]()


@pytest.mark.parametrize("seed", range(30))
def test_a_random_tree(seed):
    rng, x = np.random.default_rng(seed), cp.Variable(6, value=np.zeros(6))
    cost, limited = random_convex(rng, x, 2), random_convex(rng, x, 1 + seed % 2)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(A @ x - 3 * y) + cp.sum(cost)), [limited <= limited.value + 0.3])
    agrees(problem, exact=None)


@pytest.mark.parametrize(
    "attributes",
    [{"nonneg": True}, {"nonpos": True}, {"bounds": [-0.2, None]}, {"symmetric": True}, {"diag": True}, {"PSD": True}]
    + [{"complex": True}, {"hermitian": True}, {"imag": True}],
    ids=str,
)
def test_a_variable_with_attributes(attributes):
    X = cp.Variable((3, 3), **attributes)
    target = Z[:3] if X.is_complex() else S
    agrees(cp.Problem(cp.Minimize(cp.sum_squares(X - target) + cp.sum(cp.abs(X)) / 2)), exact="PSD" not in attributes)


CONSTRAINTS = {
    "matrix sides": (True, lambda X: [X[0] <= 0.1, cp.NonNeg(X[1:] + 0.2), cp.sum(X, axis=0) == [0.1, 0.2, -0.1]]),
    "infinite bounds": (True, lambda X: [X[0] <= np.array([np.inf, -1, np.inf])]),
    "magnitudes": (True, lambda X: [cp.abs(X[:2]) <= 0.3, cp.norm(X[2], "inf") <= 0.2]),
    "norms": (True, lambda X: [cp.norm(X, axis=1) <= ramp[:3] / 9]),
    "concave": (True, lambda X: [cp.minimum(X[0], X[1] / 2) >= 0.1, 0.1 - cp.square(X[2, 0]) >= cp.abs(X[2, 1])]),
    "cones": (True, lambda X: [cp.SOC(X[0] / 9 + 0.3, X[1:])]),
    "a loop": (True, lambda X: [X[i, j] + X[j, i] / 2 <= (i - j) / 9 for i in range(3) for j in range(3)]),
    "semidefinite": (False, lambda X: [X + X.T >> np.eye(3)]),
    "exponential cone": (False, lambda X: [cp.ExpCone(X[0], np.ones(3), X[1])]),
    "no rule": (False, lambda X: [cp.exp(X[0]) <= 0.8, cp.normNuc(X) <= 1.5]),
    "a rule and none": (False, lambda X: [cp.norm1(X) + cp.log_sum_exp(X) <= 3]),
}


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_duals_are_cvxpys(name):
    X, (exact, constraints) = cp.Variable((3, 3)), CONSTRAINTS[name]
    agrees(cp.Problem(cp.Maximize(-cp.sum_squares(X - S)), constraints(X)), exact)


def test_an_indicator_and_what_is_empty():
    x = cp.Variable(6)
    cost = cp.sum_squares(x - 1) + cp.norm1(x[:0]) + cp.transforms.indicator([x <= 0])
    fit = ls.from_cvxpy(cp.Problem(cp.Minimize(cost), [x[:0] >= 1])).solve()
    assert fit.objective == 6 and not fit[x].any()


def test_the_dual_of_a_complex_equality():
    z = cp.Variable(3, complex=True)
    agrees(cp.Problem(cp.Minimize(cp.quad_form(z, Z.conj().T @ Z) + cp.norm1(z)), [Z[:2] @ z == np.array([1, 2j])]))


def test_zeros_are_exact_beside_an_atom_with_no_rule():
    x = cp.Variable(6)
    problem = cp.Problem(cp.Minimize(cp.sum(cp.logistic(A @ x + y)) + cp.norm1(x)))
    fit = agrees(problem, exact=False)
    assert 0 < len(fit.support) < 6 and list(fit.support) == list(np.flatnonzero(np.abs(x.value) > 1e-5))
    assert "No rule     objective: logistic" in ls.from_cvxpy(problem).summary()


def test_a_misread_atom_counts_as_one_with_no_rule(monkeypatch):
    monkeypatch.setitem(rewrites._RULES, "norm1", lambda node, _: cp.norm(node.args[0]))
    monkeypatch.setattr(atoms, "reduced_into", lambda node: np.arange(6) % 2)
    x = cp.Variable(6)
    for term in (cp.norm1(x), cp.sum(cp.norm(grid(x), axis=1))):
        agrees(cp.Problem(cp.Minimize(cp.sum_squares(A @ x - 3 * y) + term)), exact=False)


STEPS = {
    "dynamics": lambda x, t: x[:, t + 1] == 0.5 * S @ x[:, t] + 1,
    "repeated entries": lambda x, t: x[0, t] + x[0, t] - x[[1, 1], t + 1] / 3 <= [-1, 0.5],
    "zeros put in": lambda x, t: cp.diag(x[:, t]) @ ramp[:3] + cp.sum(x[:2, t]) >= 1,
    "inside a norm": lambda x, t: cp.norm(cp.hstack([x[:, t + 1] - x[:, t], cp.cumsum(x[:, t])])) <= 1,
    "through complex numbers": lambda x, t: cp.real(Z[:2] @ x[:, t]) == 1,
    "with a parameter": lambda x, t: x[1:, t] >= cp.Parameter(value=0.1 * t),
}


@pytest.mark.parametrize("name", STEPS)
def test_constraints_from_a_python_loop(name):
    x, before = cp.Variable((3, 21)), cp.Variable(2)
    cost = cp.sum_squares(before - 1) + sum(cp.sum_squares(x[:, t] - np.sin(t + ramp[:3])) for t in range(21))
    agrees(cp.Problem(cp.Minimize(cost), [STEPS[name](x, t) for t in range(20)]))


def test_a_loop_over_a_symmetric_variable_or_a_residual():
    X = cp.Variable((12, 12), symmetric=True)
    agrees(cp.Problem(cp.Minimize(cp.sum_squares(X - np.tri(12))), [X[k + 1, k] <= 0.1 for k in range(11)]))
    B, z = np.tile(A, (3, 1)), np.arange(27.0)
    fit = ls.Model(B, z, loss=lambda w: sum(cp.square(w[k]) for k in range(27))).solve()
    assert fit.certificate == "duality gap" and fit.x == pytest.approx(np.linalg.lstsq(B, z)[0])


@pytest.mark.parametrize("weight", [0.5, 50.0])
def test_a_nonnegative_level_above_a_norm(weight):
    x, t = cp.Variable(6), cp.Variable(nonneg=True)
    fit = agrees(cp.Problem(cp.Minimize(cp.sum_squares(A @ x - y) + weight * t), [cp.norm1(x) <= t]), duals=weight < 1)
    assert fit[t] == pytest.approx(np.abs(fit[x]).sum(), abs=1e-14) and fit[x].any() == (weight < 1)
