"""Each row of the table in docs/variants.md that converts γ from another scaling."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn import linear_model

import lsvariants as ls

i, j = np.arange(1, 13), np.arange(1, 4)
A, y = np.sin(np.outer(i, j)) + j, 5 * np.sin(i) - 3 * np.sin(3 * i) + i / 2
# From R's glmnet 5.0: coef(glmnet(A, y, alpha=alpha, lambda=0.7, standardize=FALSE, thresh=1e-24)).
GLMNET = {
    1.0: [6.5982641415, 2.6851318765, 0.0, -2.0066138532],
    0.4: [7.3071945522, 2.9187816631, 0.0, -2.3240129972],
    0.0: [8.3370361148, 3.0366583308, -0.3404394315, -2.4837724143],
}


@pytest.mark.parametrize(
    ("l1", "l2", "model"),
    [
        (3, 0, ls.lasso(A, y, 3 / 2)),
        (0, 5, ls.ridge(A, y, 5)),
        (3, 5, ls.elastic_net(A, y, 3 / 2 + 5, 3 / (3 + 2 * 5))),
    ],
)
def test_textbook_scalings(l1, l2, model):
    x = cp.Variable(3)
    objective = cp.sum_squares(A @ x - y) + l1 * cp.norm1(x) + l2 * cp.sum_squares(x)
    cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11)
    np.testing.assert_allclose(model.solve().x, x.value, atol=1e-6)


@pytest.mark.parametrize("weights", [None, 1.0 + i % 3])
def test_scikit_learn_scalings(weights):
    m, same = len(y) if weights is None else weights.sum(), {"sample_weight": weights, "intercept": True}
    for theirs, ours in [
        (linear_model.Lasso(0.2, tol=1e-14), ls.lasso(A, y, m * 0.2, **same)),
        (linear_model.ElasticNet(0.2, l1_ratio=0.3, tol=1e-14), ls.elastic_net(A, y, m * 0.2, 0.3, **same)),
        (linear_model.Ridge(0.2), ls.ridge(A, y, 0.2, **same)),
        (linear_model.QuantileRegressor(alpha=0.07), ls.least_absolute(A, y, penalties=ls.L1(2 * m * 0.07), **same)),
    ]:
        theirs.fit(A, y, sample_weight=weights)
        assert ours.objective(theirs.coef_, theirs.intercept_) == pytest.approx(ours.solve().objective, rel=1e-10)


@pytest.mark.parametrize("alpha", GLMNET)
def test_glmnet_scaling_with_weights(alpha):
    """The rows of glmnet's problem, some split into copies that share their weight."""
    copies = 1 + i % 3
    B, z, w = np.repeat(A, copies, axis=0), np.repeat(y, copies), np.repeat(1 / copies, copies)
    k = alpha + (1 - alpha) / np.sqrt(np.cov(z, aweights=w, bias=True))
    fit = ls.elastic_net(B, z, w.sum() * 0.7 * k, alpha / k, sample_weight=w, intercept=True).solve()
    np.testing.assert_allclose([fit.intercept, *fit.x], GLMNET[alpha], atol=1e-9)


@pytest.mark.parametrize("alpha", GLMNET)
def test_glmnet_scaling(alpha):
    k = alpha + (1 - alpha) / np.std(y)
    fit = ls.elastic_net(A, y, len(y) * 0.7 * k, alpha / k, intercept=True).solve()
    np.testing.assert_allclose([fit.intercept, *fit.x], GLMNET[alpha], atol=1e-9)
