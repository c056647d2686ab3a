"""The regressor keeps scikit-learn's contract."""

from inspect import signature

import catalogue
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import ElasticNetCV, Lasso, LassoCV, RANSACRegressor
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import lsvariants as ls
from lsvariants.estimator import _SWEPT, _VARIANTS

A, y = catalogue.data()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "regressor",
    [
        ls.Regressor(),
        ls.Regressor("lasso", gamma=0.1),
        ls.Regressor(loss=ls.Huber(1.0), penalties=[ls.ElasticNet(0.1)], constraints=[ls.Box(-50, 50)]),
        ls.RegressorCV("lasso", points=8),
    ],
    ids=["plain", "variant", "terms", "cross-validated"],
)
def test_check_estimator(regressor):
    assert {result["status"] for result in check_estimator(regressor)} <= {"passed", "skipped"}


def test_it_is_scikit_learns_lasso():
    ours, theirs = ls.Regressor(ls.lasso, gamma=3.0).fit(A, y + 2), Lasso(3.0 / len(y), tol=1e-14).fit(A, y + 2)
    assert_allclose(ours.predict(A), theirs.predict(A))


def test_arguments_of_a_variant_and_parameters_of_terms():
    more = {"groups": np.arange(8) // 2, "gamma": 2.0, "penalties": [ls.TotalVariation(name="smooth")]}
    regressor = clone(ls.Regressor("group_lasso", fit_intercept=False, **more).set_params(smooth=1.0, gamma=4.0))
    assert_allclose(regressor.fit(A, y).coef_, ls.group_lasso(A, y, **more).solve(smooth=1.0, gamma=4.0).x)
    with pytest.raises(ValueError, match="Invalid parameter 'gama'"):
        regressor.set_params(gama=1.0)
    with pytest.raises(ValueError, match="no parameter 'gama'"):
        ls.Regressor("lasso", gamma=1.0, gama=1.0).fit(A, y)
    with pytest.raises(ValueError, match="variant must be"):
        ls.Regressor("laso").fit(A, y)


def test_feature_names_reach_the_terms():
    frame = pd.DataFrame(A, columns=list("abcdefgh"), index=range(100, 130))
    upper = pd.Series(9.0, list("hgfedcba")).mask(lambda bounds: bounds.index == "a", 0.5)
    regressor = ls.Regressor("box", upper=upper).fit(frame, y, pd.Series(1.0, frame.index))
    assert list(regressor.feature_names_in_) == list(frame) and regressor.solution_.to_pandas()["a"] == 0.5
    with pytest.raises(ValueError, match="feature names"):
        regressor.predict(frame.iloc[:, ::-1])


def test_a_search_over_a_pipeline_keeps_the_constraints():
    regressor = ls.Regressor("lasso", constraints=[ls.Nonnegative(), lambda x: x[0] <= x[2]])
    search = GridSearchCV(make_pipeline(StandardScaler(), regressor), {"regressor__gamma": [1e3, 1.0]}, cv=3)
    best = search.fit(A, y).best_estimator_[-1]
    assert best.gamma == 1.0 and best.coef_.any() and best.coef_.min() == 0 and best.coef_[0] <= best.coef_[2]


def test_whole_number_labels_are_labels():
    frame = pd.DataFrame(A[:, :3], columns=[2023, 2022, 2021])
    regressor = ls.Regressor("box", upper=pd.Series({2021: 0.0, 2022: 99, 2023: 99})).fit(frame, frame @ [10, 1, 5])
    assert regressor.coef_[2] == 0 and regressor.coef_[0] > 5
    assert_allclose(regressor.predict(frame.iloc[:, ::-1]), regressor.predict(A[:, :3]))


@pytest.mark.parametrize("kind", ["polars", "sparse"])
def test_other_frames(kind):
    names, thin = list("abcdefgh"), np.where(np.abs(A) > 0.5, A, 0)
    frame = pd.DataFrame(thin, columns=names).astype(pd.SparseDtype(float, 0))
    frame = pl.DataFrame(thin, schema=names) if kind == "polars" else frame
    regressor = ls.Regressor("box", upper=dict.fromkeys(names[::-1], 9.0) | {"a": 0.5}).fit(frame, pl.Series(y))
    assert_allclose(
        regressor.predict(frame), ls.box(thin, y, upper=[0.5, *[9] * 7], intercept=True).solve().predict(thin)
    )


@pytest.mark.parametrize("variant", ["lasso", ls.lasso, lambda A, y, **more: ls.lasso(A, y, **more)])
def test_inside_ransac(variant):
    x, inner = np.arange(8.0), ls.Regressor(variant).set_params(gamma=1e-6)
    spoilt = A @ x + 100 * (np.arange(len(A)) < 3)
    assert_allclose(
        RANSACRegressor(inner, min_samples=12, random_state=0).fit(A, spoilt).estimator_.coef_, x, atol=1e-4
    )


class Passes(ls.Regressor):
    def __init__(self, gamma=1.0):
        super().__init__("lasso", gamma=gamma, fit_intercept=False)


class Keeps(ls.Regressor):
    def __init__(self, gamma=1.0, **more):
        super().__init__("lasso", **more)
        self.gamma = gamma


class Fixes(ls.Regressor):
    def __init__(self, fit_intercept=True):
        super().__init__("lasso", gamma=3.0, fit_intercept=fit_intercept)


class Renames(ls.Regressor):
    def __init__(self, strength=1.0, **more):
        super().__init__("lasso", gamma=strength, **more)
        self.strength = strength


def test_subclasses():
    expected = ls.lasso(A, y, 3.0).solve().x
    for regressor in (
        Passes().set_params(gamma=3.0),
        Keeps(fit_intercept=False).set_params(gamma=3.0),
        Keeps(3.0).set_params(fit_intercept=False),
        Fixes(False),
        Renames(3.0, fit_intercept=False),
    ):
        assert_allclose(regressor.fit(A, y).coef_, expected)
        assert_allclose(clone(regressor).fit(A, y).coef_, expected)
    with pytest.raises(ValueError, match="Invalid parameter"):
        Fixes().set_params(gamma=1.0)


RAW, NOISY = A[:30] * 10.0 ** np.arange(-3, 5), y[:30] + 2 * np.random.default_rng(0).standard_normal(30)
ALPHAS = np.geomspace(3, 0.003, 15)


def test_it_is_scikit_learns_lasso_cv():
    ours = ls.RegressorCV("lasso", gamma=30 * ALPHAS).fit(A[:30], NOISY)
    theirs = LassoCV(alphas=ALPHAS, tol=1e-13, max_iter=10**5).fit(A[:30], NOISY)
    assert_allclose(ours.cross_validation_.errors, theirs.mse_path_, rtol=1e-8)
    assert ours.gamma_ == pytest.approx(30 * theirs.alpha_) and ALPHAS[-1] < theirs.alpha_ < ALPHAS[0]
    assert_allclose(ours.predict(A), theirs.predict(A))


def test_two_parameters_are_elastic_net_cvs():
    ours = ls.RegressorCV("elastic_net", gamma=30 * ALPHAS, l1_ratio=[0.2, 0.9]).fit(A[:30], NOISY)
    theirs = ElasticNetCV(alphas=ALPHAS, l1_ratio=[0.2, 0.9], tol=1e-13, max_iter=10**5).fit(A[:30], NOISY)
    assert ours.best_params_ == pytest.approx({"gamma": 30 * theirs.alpha_, "l1_ratio": theirs.l1_ratio_})
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)


def test_standardising_is_a_pipeline_inside_the_folds():
    pipeline = make_pipeline(StandardScaler(), Lasso(tol=1e-13, max_iter=10**5))
    search = GridSearchCV(pipeline, {"lasso__alpha": ALPHAS}, scoring="neg_mean_squared_error").fit(RAW, NOISY)
    ours = ls.RegressorCV("lasso", gamma=30 * ALPHAS, standardize=True).fit(RAW, NOISY)
    assert_allclose(ours.cross_validation_.mean_error, -search.cv_results_["mean_test_score"], rtol=1e-8)
    assert_allclose(ours.predict(RAW), search.predict(RAW))
    assert_allclose(ls.Regressor("lasso", gamma=ours.gamma_, standardize=True).fit(RAW, NOISY).coef_, ours.coef_)


def test_groups_of_rows_and_of_columns_and_one_standard_error():
    more = {"groups": np.arange(8) // 2, "penalties": [ls.Ridge(name="ridge")]}
    regressor = ls.RegressorCV("group_lasso", cv=GroupKFold(3), one_se=True, points=10, ridge=0.5, **more)
    regressor.fit(A[:30], NOISY, groups=np.arange(30) % 6)
    assert regressor.best_params_ == regressor.cross_validation_.one_se and list(regressor.best_params_) == ["gamma"]
    assert_allclose(
        regressor.coef_, ls.group_lasso(A[:30], NOISY, regressor.gamma_, intercept=True, **more).solve(ridge=0.5).x
    )


@pytest.mark.parametrize("name", _VARIANTS)
def test_every_parameter_of_a_variant_can_have_a_grid(name):
    needed = {"groups": np.arange(8), "G": np.eye(8), "P": np.eye(8)}
    model = _VARIANTS[name](A, y, **{k: needed[k] for k in needed.keys() & signature(_VARIANTS[name]).parameters})
    assert model.specs.keys() <= _SWEPT & signature(_VARIANTS[name]).parameters.keys()
