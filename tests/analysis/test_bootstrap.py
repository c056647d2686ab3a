"""The bootstrap against closed forms and against loops of other solvers."""

import pickle

import catalogue
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import nnls
from sklearn.linear_model import Lasso
from sklearn.preprocessing import StandardScaler

import lsvariants as ls

rng = np.random.default_rng(0)
A, spread = rng.standard_normal((200, 3)), rng.uniform(0.3, 2, 200)
y = A @ [2, 0, -1] + 1 + spread * rng.standard_normal(200)


def resamples(count, m=200):
    rng = np.random.default_rng(0)
    return [rng.integers(m, size=m) for _ in range(count)]


@pytest.mark.parametrize("weights", [np.ones(200), 1e4 / spread**2], ids=["plain", "precisions"])
def test_least_squares_has_the_sandwich_errors(weights):
    result = ls.bootstrap(ls.least_squares(A, y, sample_weight=weights, intercept=True), 500)
    B = np.column_stack([A, np.ones(200)])
    influence = np.linalg.solve(B.T * weights @ B, B.T * weights)
    expected = np.linalg.norm(influence * (B @ influence @ y - y), axis=1)
    # An estimate from 500 resamples is itself uncertain by 1/√1000, or 3%.
    assert_allclose([*result.standard_error, result.intercept.std()], expected, rtol=0.1)
    assert_allclose(np.diff(result.interval(0.95), axis=0)[0], 2 * 1.96 * expected[:3], rtol=0.15)


def test_counts_give_the_error_of_the_mean_of_all_observations():
    values, counts = np.array([0.0, 1, 5, 99]), np.array([300, 500, 200, 0])
    result = ls.bootstrap(ls.least_squares(np.ones((4, 1)), values, sample_weight=counts), 500, counts=True)
    assert_allclose(result.standard_error, np.repeat(values, counts).std() / np.sqrt(1000), rtol=0.1)


def test_a_standardised_lasso_is_a_loop_over_scikit_learn():
    raw, expected = A * [1e-3, 1, 1e4], []
    for rows in resamples(30):
        scaler = StandardScaler().fit(raw[rows])
        expected.append(Lasso(20 / 200, tol=1e-14).fit(scaler.transform(raw[rows]), y[rows]).coef_ / scaler.scale_)
    result = ls.bootstrap(ls.lasso(raw, y, intercept=True, standardize=True), 30, gamma=20)
    assert_allclose(result.x, expected, rtol=1e-7)
    assert_allclose(result.selected, np.mean(np.array(expected) != 0, axis=0))
    assert 0 < result.selected[1] < 1
    assert_allclose(result.interval(0.8), np.quantile(expected, [0.1, 0.9], axis=0), rtol=1e-7)


def test_a_boundary_is_a_loop_over_scipy_whoever_does_the_work():
    expected, model = [nnls(A[rows], y[rows])[0] for rows in resamples(8)], ls.nonnegative(sparse.csr_array(A), y)
    for options in {}, {"n_jobs": 2}, {"solver": "SCS"}:
        assert_allclose(ls.bootstrap(model, 8, **options).x, expected, atol=1e-9)
    assert not np.allclose(ls.bootstrap(model, 8, seed=1).x, expected)


def test_rows_of_no_weight_change_nothing():
    padded = ls.huber(np.vstack([A[:9], A]), np.append(np.full(9, 1e6), y), 1.0, sample_weight=np.arange(209) >= 9)
    assert_allclose(ls.bootstrap(padded, 5).x, ls.bootstrap(ls.huber(A, y, 1.0), 5).x)


@pytest.mark.parametrize("name", [name for name in catalogue.TERM_NAMES if name != "fit bound"])
def test_every_term_is_refitted_as_it_was_given(name):
    A, y = catalogue.data()
    term, rows = catalogue.terms(A)[name], resamples(1, len(y))[0]
    moved = catalogue.on_rows(term, rows)
    expected = catalogue.model_with(A[rows], y[rows], moved).solve().x
    assert_allclose(ls.bootstrap(catalogue.model_with(A, y, term), 2).x[0], expected, atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_rare_column_is_missing_where_it_was_not_drawn(form):
    rare, absent = np.arange(200) < 1, np.array([0 not in rows for rows in resamples(20)])
    for column, lost in [(rare, [3]), (~rare, [3, 4])]:  # the second is the intercept again, without its rare zero
        model = ls.least_squares(form(np.column_stack([A * 1e6, column])), y, intercept=True)
        with pytest.warns(UserWarning, match=f"column 3 is in {absent.sum()} of 20"):
            result = ls.bootstrap(model, 20)
        table = np.column_stack([result.x, result.intercept])
        assert_array_equal(np.isnan(table), np.outer(absent, np.isin(range(5), lost)))
        assert result.standard_error[3] == pytest.approx(result.x[~absent, 3].std(ddof=1)) and result.selected[3] == 1
    penalised = ls.bootstrap(ls.lasso(form(np.column_stack([A, rare])), y, 0.01), 20)
    assert_array_equal(penalised.x[:, 3] == 0, absent)


def test_infeasible_resamples_are_counted():
    least = np.array([np.sqrt(np.linalg.lstsq(A[rows], y[rows])[1][0]) for rows in resamples(12)])
    bound = 1.01 * np.sqrt(np.linalg.lstsq(A, y)[1][0])
    with pytest.warns(UserWarning, match="infeasible"):
        result = ls.bootstrap(ls.basis_pursuit(A, y, bound), 12)
    assert result.infeasible == (least > bound).sum() == 12 - len(result.x) and "infeasible" in repr(result)


def test_tables_and_the_plot():
    frame = pd.DataFrame(A, columns=["<b>", "$a$", "c"])
    result = pickle.loads(pickle.dumps(ls.bootstrap(ls.lasso(frame, y, 30.0), 20)))
    table = result.to_pandas(0.5)
    assert list(table.index) == list(frame) and "&lt;b&gt;" in result._repr_html_()
    assert_allclose(table[["lower", "upper"]].T, np.quantile(result.x, [0.25, 0.75], axis=0))
    ax = ls.plot.bootstrap(result, 0.5, most=2, ax=Figure().add_subplot())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["<b>", "c"]
    assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 0], table[["lower", "upper"]].iloc[[0, 2]])


@pytest.mark.parametrize(
    "model, options, message",
    [
        (ls.total_variation(None, y, 1.0), {}, "A=None"),
        (ls.lasso(A, y), {}, "gamma"),
        (ls.lasso(A, y, 1.0), {"samples": 1}, "samples must be"),
        (ls.lasso(A, y, 1.0), {"samples": 10**10}, "samples would hold"),
        (ls.lasso(A, y, 1.0, sample_weight=spread), {"counts": True}, "whole numbers"),
        (ls.chebyshev(A, y, sample_weight=np.full(200, 2)), {"counts": True}, "multiply its residual"),
        (ls.cone(A, y, A), {}, "loss="),
        (ls.least_squares(A[:1], y[:1]), {}, "two observations"),
        (ls.least_squares(A[:60].reshape(20, 9)[:10], y[:10]), {"samples": 5}, "too few distinct rows"),
    ],
)
def test_what_cannot_be_resampled_is_refused(model, options, message):
    with pytest.raises(ValueError, match=message):
        ls.bootstrap(model, **options)
