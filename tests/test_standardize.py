"""With standardize=True every penalty acts on s∘x, and all else stays in the user's units."""

import pickle
from dataclasses import replace

import catalogue
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lsvariants as ls
from lsvariants.functions import Absolute
from lsvariants.terms import Affine, Penalty, Piece

PLAIN, y = catalogue.data(m=30, n=6)
A = (PLAIN + [0, 3, 1, 0, -2, 0]) * [1e-2, 1, 50, 3, 0.2, 700]
S, WEIGHTS = A.std(axis=0), np.resize([1.0, 3.0, 0.0, 0.5], 30)
TERMS = catalogue.terms(PLAIN)


class Ends(Penalty):
    def scaled_pieces(self, data, strength):
        return [Piece(Absolute(), Affine.of_x(np.array([[1.0, 0, 0, 0, 0, -1]]), data.n), strength)]


PENALTIES = {name: term for name, term in TERMS.items() if isinstance(term, Penalty | ls.Unscaled | ls.Budget)}
PENALTIES |= {"own class": Ends(4.0), "named like x": ls.L1(2.0, name="max x {x}")}


def script_value(model, **names):
    exec(model.code(), names)
    return names["problem"].value


@pytest.mark.parametrize("name", PENALTIES)
def test_a_penalty_acts_as_on_columns_divided_by_their_deviations(name):
    term = PENALTIES[name]
    model, twin = catalogue.model_with(A, y, term, standardize=True), catalogue.model_with(A / S, y, term)
    fit, expected = model.solve(), twin.solve()
    assert_allclose(fit.x * S, expected.x, atol=1e-8 if expected.polished else 1e-4)
    assert fit.polished == expected.polished and model.objective(fit.x) == pytest.approx(expected.objective)
    arrays = {k: v for k, v in vars(term).items() if isinstance(v, np.ndarray)}
    assert script_value(model, A=A, y=y, **arrays) == pytest.approx(fit.objective, rel=1e-5)
    assert twin.latex().split("\n")[1] in model.latex().replace(r"\tilde{x}", "x")
    assert model.latex().count(r"\tilde{x}") > 1 and fit.conditions()["value"].sum() == pytest.approx(fit.objective)


def test_names_and_centres_are_left_alone_in_latex():
    latex = ls.Model(A, y, penalties=ls.Ridge(1, center=S, name="max x"), standardize=True).latex()
    assert r"\mathrm{max\ x}" in latex and r"\tilde{x} - \bar{x}" in latex and "A x - y" in latex


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_scikit_learn_pipelines(weights, convert):
    B = np.c_[A * (PLAIN > -0.5), np.full(30, 0.1), np.zeros(30), 1.7e9 + PLAIN[:, 0]]
    m, same = 30 if weights is None else weights.sum(), {"sample_weight": weights, "intercept": True}
    scaler = StandardScaler().fit(B, sample_weight=weights)
    assert_allclose(ls.ridge(convert(B), y, standardize=True, **same).data.column_scales, scaler.scale_, rtol=1e-7)
    B, scales = B[:, :-1], scaler.scale_[:-1]
    for theirs, ours in [
        (linear_model.Lasso(0.2, tol=1e-14), ls.lasso(convert(B), y, m * 0.2, standardize=True, **same)),
        (linear_model.Ridge(5.0), ls.ridge(convert(B), y, 5.0, standardize=True, **same)),
    ]:
        theirs.fit(B / scales, y, sample_weight=weights)
        fit = ours.solve()
        assert_allclose(fit.x * scales, theirs.coef_, atol=1e-8)
        assert sparse.issparse(ours.data.A) == (convert is sparse.csr_array)
        assert script_value(ours, A=convert(B), y=y, sample_weight=weights) == pytest.approx(fit.objective, rel=1e-6)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_a_column_constant_up_to_rounding_or_in_the_weighted_rows_keeps_its_scale(convert):
    total = np.random.default_rng(0).dirichlet(np.ones(50), 30).sum(axis=1)
    B = np.c_[1e6 * total, np.where(WEIGHTS > 0, 7.3, 1e20), np.where(WEIGHTS > 0, 7.3, 0)]
    assert ls.ridge(convert(B), y, sample_weight=WEIGHTS, standardize=True).data.column_scales.tolist() == [1, 1, 1]


def test_constraints_radii_and_duals_stay_in_the_users_units():
    more = {"constraints": [ls.Box(upper=0.5), ls.NormBall(3.0, name="ball")], "uncertainty": ls.SpectralBall(0.1)}
    fit, expected = ls.lasso(A, y, 1, standardize=True, **more).solve(), ls.lasso(A, y, 1, penalty_weights=S, **more)
    assert_allclose(fit.x, expected.solve().x, atol=1e-9)
    for name, dual in expected.solve().duals.items():
        assert_allclose(fit.duals[name], dual, atol=1e-6)


def test_copies_keep_it_and_other_rows_get_their_own_scales():
    model = ls.lasso(A, y, 3.0, standardize=True)
    for twin in model.replace(), pickle.loads(pickle.dumps(model)):
        assert "standardize" in repr(twin)
        assert_allclose(twin.solve().x, model.solve().x)
    half = model.replace(data=replace(model.data, A=A[:15], y=y[:15]))
    assert_allclose(half.solve().x, ls.lasso(A[:15], y[:15], 3.0, penalty_weights=A[:15].std(axis=0)).solve().x)


def test_each_fold_is_scaled_by_its_own_rows():
    pipeline = make_pipeline(StandardScaler(), linear_model.Lasso(0.1, tol=1e-14))
    expected = -cross_val_score(pipeline, A, y, cv=KFold(5), scoring="neg_mean_squared_error").mean()
    model = ls.lasso(A, y, intercept=True, standardize=True)
    assert ls.cross_validate(model, KFold(5), gamma=[3.0]).mean_error[0] == pytest.approx(expected)


def test_the_grid_and_the_three_forms_agree_with_the_scaled_twin():
    model, twin = ls.lasso(A, y, 8.0, standardize=True), ls.lasso(A / S, y, 8.0)
    assert model.sweep(points=3).values["gamma"][0] == pytest.approx(np.abs(y @ A / S).max())
    fit = model.solve()
    for form in ls.budget_form(model, S @ np.abs(fit.x)), ls.fit_form(model, np.linalg.norm(fit.residual)):
        assert_allclose(form.solve().x, fit.x, atol=1e-8)
        assert form.solve().equivalent_gamma == pytest.approx(8.0)
    assert_allclose(ls.budget_form(model).sweep(points=3).x * S, ls.budget_form(twin).sweep(points=3).x, atol=1e-8)
    assert_allclose(ls.pareto(model, points=5).penalty, ls.pareto(twin, points=5).penalty, atol=1e-7)


@pytest.mark.parametrize("robust", [ls.robust_frobenius, ls.robust_columnwise])
def test_a_penalty_that_stands_for_a_radius_is_not_standardized(robust):
    model = robust(A, y, 0.5, penalties=ls.L1(0.3), standardize=True)
    assert_allclose(ls.equivalent_model(model).solve().x, model.solve().x, atol=1e-8)


def test_a_penalty_that_stands_for_a_norm_ball_is_not_standardized():
    model = ls.norm_ball(A, y, 0.5, standardize=True)
    assert_allclose(ls.budget_form(model, 0.5).solve().x, model.solve().x, atol=1e-8)
