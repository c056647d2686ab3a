"""A user's own penalties, constraints and losses in a model, against the built-in terms."""

import cvxpy as cp
import numpy as np
import pytest
from catalogue import data

import lsvariants as ls

A, y = data()
weights = np.arange(30.0) % 4


@pytest.mark.parametrize("standardize", [False, True])
def test_an_own_lasso_is_the_built_in_one(standardize):
    options = {"intercept": True, "standardize": standardize}
    path = ls.Model(A, y, penalties=[ls.CustomPenalty(None, cp.norm1)], **options).sweep(points=6)
    np.testing.assert_array_equal(path.x, ls.lasso(A, y, **options).sweep(points=6).x)


def test_own_parameters_are_swept_and_followed():
    floor, tilt = cp.Parameter(name="floor", value=0.0), cp.Parameter(name="tilt", value=1.0)
    model = ls.Model(A, y, penalties=[lambda x: cp.norm1(tilt * x)], constraints=[lambda x: x >= floor])
    assert "Read again  when tilt changes" in model.summary()
    for fit in model.sweep(floor=[-0.5, 0.2], tilt=[-2, 9]):
        right = ls.lasso(A, y, abs(fit.parameters["tilt"]), constraints=[ls.Box(fit.parameters["floor"])]).solve()
        np.testing.assert_allclose(fit.x, right.x, atol=1e-10)
    floor.value, tilt.value = 0.2, 9.0
    np.testing.assert_allclose(model.solve().x, right.x, atol=1e-10)
    np.testing.assert_allclose(model.replace().solve().x, right.x, atol=1e-10)
    assert model.problem.solve(solver=cp.CLARABEL) == pytest.approx(right.objective)


def test_terms_share_a_variable_of_their_own():
    t = cp.Variable()
    model = ls.Model(A, y, penalties=[lambda x: 9 * t], constraints=[lambda x: cp.abs(x) <= t])
    fit, right = model.solve(), ls.linf(A, y, 9).solve()
    np.testing.assert_allclose(fit.x, right.x, atol=1e-10)
    assert model.objective(fit.x) == pytest.approx(right.objective) == fit.conditions()["value"].sum()


def test_terms_may_use_the_intercept():
    terms = {"penalties": [lambda x, b: 3 * cp.abs(b - 1)], "constraints": [lambda x, b: cp.norm(x) <= b]}
    fit, x, b = ls.Model(A + 1, y + 3, intercept=True, **terms).solve(), cp.Variable(8), cp.Variable()
    cost = cp.sum_squares((A + 1) @ x + b - y - 3) / 2 + 3 * cp.abs(b - 1)
    assert fit.objective == pytest.approx(cp.Problem(cp.Minimize(cost), [cp.norm(x) <= b]).solve(solver=cp.CLARABEL))
    assert fit.polished and fit.intercept == pytest.approx(b.value, abs=1e-4)
    with pytest.raises(ValueError, match="intercept=False"):
        ls.Model(A, y, **terms)


LOSSES = {
    "squared": (lambda w: cp.sum_squares(w) / 2, ls.SquaredLoss()),
    "absolute": (cp.abs, ls.L1Loss()),
    "huber": (lambda w: cp.huber(w, 0.3) / 2, ls.Huber(0.3)),
    "2-norm": (cp.norm2, ls.L2Loss()),
    "maximum": (cp.norm_inf, ls.LinfLoss()),
}


@pytest.mark.parametrize("name", LOSSES)
def test_an_own_loss_is_the_built_in_one(name):
    counts = None if name in ("2-norm", "maximum") else weights
    own, right = (ls.lasso(A, y + 5, 0.2, loss=loss, intercept=True, sample_weight=counts) for loss in LOSSES[name])
    fit, expected = own.solve(), right.solve()
    assert fit.polished and fit.objective == pytest.approx(expected.objective) == fit.conditions()["value"].sum()
    np.testing.assert_allclose(fit.x, expected.x, atol=1e-9)
    np.testing.assert_allclose(fit.duals["loss"], expected.duals["loss"], atol=1e-8)
    np.testing.assert_allclose(own.solve(y=-y).x, right.solve(y=-y).x, atol=1e-9)
    scores = [ls.cross_validate(model, folds=3, gamma=[1e-3, 0.05, 50]).mean_error for model in (own, right)]
    np.testing.assert_allclose(*scores, rtol=1e-7)


@pytest.mark.parametrize(
    "loss", [lambda w: cp.logistic(w) + cp.logistic(-w), lambda w: cp.maximum(w, -2 * w, 0.1) + w / 2]
)
def test_an_own_loss_against_its_script(loss):
    model = ls.lasso(A, y, 2.0, loss=loss, intercept=True, sample_weight=weights)
    x, b = cp.Variable(8), cp.Variable()
    right = cp.Problem(cp.Minimize(weights @ loss(A @ x + b - y) + 2 * cp.norm1(x))).solve(solver=cp.CLARABEL)
    exec(model.code(), names := {"A": A, "y": y, "sample_weight": weights, "loss": loss})
    assert model.solve().objective == pytest.approx(right) == names["problem"].value
    assert model.objective(x.value, float(b.value)) == pytest.approx(right)


def test_what_cannot_be_known_of_an_own_loss_is_refused():
    with pytest.raises(ValueError, match="sample_weight means"):
        ls.Model(A, y, loss=cp.norm2, sample_weight=weights)
    for loss in (lambda w: cp.norm2(w) + cp.norm1(w), lambda w: weights @ cp.abs(w)):
        with pytest.raises(ValueError, match="part of the rows is unknown"):
            ls.cross_validate(ls.lasso(A, y, loss=loss), gamma=[1, 2])
    with pytest.raises(ValueError, match="not convex"):
        ls.Model(A, y, loss=cp.sqrt)
