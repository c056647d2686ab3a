"""The regressor keeps scikit-learn's contract."""

import catalogue
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import lsvariants as ls

A, y = catalogue.data()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "regressor",
    [
        ls.Regressor(),
        ls.Regressor("lasso", gamma=0.1),
        ls.Regressor(loss=ls.Huber(1.0), penalties=[ls.ElasticNet(0.1)], constraints=[ls.Box(-50, 50)]),
    ],
    ids=["plain", "variant", "terms"],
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
    with pytest.raises(ValueError, match="no parameter 'gama'"):
        regressor.set_params(gama=1.0).fit(A, y)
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
