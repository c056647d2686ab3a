"""Every atom of CVXPY, in a penalty and in a constraint of the user's own, against the plain problem."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import lsvariants as ls

rng = np.random.default_rng(0)
A = rng.standard_normal((12, 4))
y = A @ [1.5, 0.4, 0.6, 2.0] + 0.3 * rng.standard_normal(12)
B, ramp = rng.standard_normal((4, 4)), np.arange(1.0, 5)


def square(x):
    return cp.reshape(x, (2, 2), order="F")


def symmetric(x):
    return square(x) + square(x).T


CONVEX = {
    "abs": lambda x: cp.abs(x - 1),
    "cummax": lambda x: cp.cummax(x),
    "cvar": lambda x: cp.cvar(x, 0.6),
    "dotsort": lambda x: cp.dotsort(x, ramp),
    "entr": lambda x: -cp.entr(x),
    "exp": cp.exp,
    "geo_mean": lambda x: -cp.geo_mean(x),
    "harmonic_mean": lambda x: -cp.harmonic_mean(x),
    "huber": lambda x: cp.huber(x, 0.7),
    "inv_pos": cp.inv_pos,
    "inv_prod": cp.inv_prod,
    "kl_div": lambda x: cp.kl_div(x, ramp),
    "lambda_max": lambda x: cp.lambda_max(symmetric(x)),
    "lambda_min": lambda x: -cp.lambda_min(symmetric(x)),
    "lambda_sum_largest": lambda x: cp.lambda_sum_largest(symmetric(x), 1),
    "lambda_sum_smallest": lambda x: -cp.lambda_sum_smallest(symmetric(x), 1),
    "log": lambda x: -cp.log(x),
    "log1p": lambda x: -cp.log1p(x),
    "log_det": lambda x: -cp.log_det(symmetric(x)),
    "log_normcdf": lambda x: -cp.log_normcdf(x - 1),
    "log_sum_exp": cp.log_sum_exp,
    "loggamma": cp.loggamma,
    "logistic": cp.logistic,
    "matrix_frac": lambda x: cp.matrix_frac(np.ones(2), symmetric(x)),
    "max": cp.max,
    "maximum": lambda x: cp.maximum(x, 0.5, -2 * x),
    "min": lambda x: -cp.min(x),
    "minimum": lambda x: -cp.minimum(x, 1),
    "mixed_norm": lambda x: cp.mixed_norm(square(x), 2, 1),
    "neg": lambda x: cp.neg(x - 1),
    "norm": lambda x: cp.norm(square(x), "fro"),
    "norm1": cp.norm1,
    "norm2": cp.norm2,
    "normNuc": lambda x: cp.normNuc(square(x)),
    "norm_inf": cp.norm_inf,
    "pnorm": lambda x: cp.pnorm(x, 3) - cp.pnorm(x, 0.5) / 20,
    "pos": lambda x: cp.pos(x - 1),
    "power": lambda x: cp.power(x, 1.5) + cp.power(x, -2),
    "ptp": cp.ptp,
    "quad_form": lambda x: cp.quad_form(x, B.T @ B) + cp.quad_form(x, sparse.eye_array(4, format="csc")),
    "quad_over_lin": lambda x: cp.quad_over_lin(x[1:], x[0]),
    "rel_entr": lambda x: cp.rel_entr(x, ramp),
    "scalene": lambda x: cp.scalene(x - 1, 0.3, 2.0),
    "sigma_max": lambda x: cp.sigma_max(square(x)),
    "sqrt": lambda x: -cp.sqrt(x),
    "square": cp.square,
    "std": cp.std,
    "sum_largest": lambda x: cp.sum_largest(x, 2),
    "sum_smallest": lambda x: -cp.sum_smallest(x, 2),
    "sum_squares": cp.sum_squares,
    "tr_inv": lambda x: cp.tr_inv(symmetric(x)),
    "tv": lambda x: cp.tv(x) + cp.tv(square(x)),
    "var": cp.var,
    "von_neumann_entr": lambda x: -cp.von_neumann_entr(cp.hermitian_wrap(symmetric(x))),
    "xexp": lambda x: cp.xexp(cp.pos(x)),
    "complex abs": lambda x: cp.abs(np.exp(1j * B) @ x),
    "affine atoms": lambda x: cp.abs(cp.hstack([cp.cumsum(x), cp.convolve(ramp, x), cp.trace(square(x)), cp.diff(x)])),
    "lambda_max of a general matrix": lambda x: cp.lambda_max(square(x)),
}


def plain(objective, constraints=()):
    return cp.Problem(cp.Minimize(objective), list(constraints)).solve(solver="CLARABEL")


@pytest.mark.parametrize("unit", [1.0, 1e4])
@pytest.mark.parametrize("name", CONVEX)
def test_an_atom_in_a_penalty(name, unit):
    x = cp.Variable(4)
    right = plain(cp.sum_squares(A @ x - y) / 2 + 2 * cp.sum(CONVEX[name](x)))
    fit = ls.Model(A / unit, y, penalties=[lambda v: 2 * cp.sum(CONVEX[name](v / unit))]).solve()
    assert fit.objective == pytest.approx(right, rel=1e-6, abs=1e-6)
    np.testing.assert_allclose(fit.x / unit, x.value, atol=2e-3)


@pytest.mark.parametrize("name", CONVEX)
def test_an_atom_in_a_constraint(name):
    x = cp.Variable(4)
    plain(cp.sum_squares(A @ x - y) / 2 + 2 * (measure := cp.sum(CONVEX[name](x))))
    level, penalised = measure.value + 1e-2, x.value
    right = plain(cp.sum_squares(A @ x - y) / 2, [measure <= level])
    fit = ls.Model(A, y, constraints=[lambda v: cp.sum(CONVEX[name](v)) <= level]).solve()
    assert fit.objective == pytest.approx(right, rel=1e-5) and right <= np.sum((A @ penalised - y) ** 2) / 2 + 1e-6
