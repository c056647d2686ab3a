"""Uneven losses, uneven and isotropic variation, and radii with structure, against independent answers."""

import datetime

import catalogue
import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import KFold
from sklearn.svm import SVR

import lsvariants as ls

A, y = catalogue.data(41, 6)
WEIGHTS, R = np.resize([1.0, 3, 0, 2], 41), 0.05 * np.abs(A)
DRIFTS = [np.linspace(-1, 1, 41)[:, None] * A, np.roll(A, 1, axis=1)]
RNG = np.random.default_rng(0)
TIMES = np.cumsum(RNG.integers(1, 9, 30)).astype(float)
SIGNAL = np.abs(TIMES - 60) + RNG.standard_normal(30)
IMAGE = np.kron([[0, 1], [2, 0.5]], np.ones((3, 4))) + 0.1 * RNG.standard_normal((6, 8))


def least(objective):
    return cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL")


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["", "weighted"])
@pytest.mark.parametrize("alpha", [0, 0.05])
def test_quantiles_are_scikit_learns(alpha, weights):
    gamma, levels = alpha * (len(y) if weights is None else weights.sum()), [0.03, 0.31, 0.5, 0.9]
    path = ls.quantile(A, y, penalties=ls.L1(gamma), intercept=True, sample_weight=weights).sweep(level=levels)
    for level, fit in zip(levels, path, strict=True):
        theirs = QuantileRegressor(quantile=level, alpha=alpha).fit(A, y, weights)
        assert_allclose([*fit.x, fit.intercept], [*theirs.coef_, theirs.intercept_], atol=1e-9)
        assert_array_equal(fit.x == 0, theirs.coef_ == 0)


def test_expectiles_are_scipys_and_the_middle_one_is_the_squared_loss():
    path = ls.Model(np.ones((41, 1)), y, loss=ls.Expectile(), sample_weight=WEIGHTS).sweep(level=[0.01, 0.4, 0.95])
    assert_allclose(path.x[:, 0], [stats.expectile(y, level, weights=WEIGHTS) for level in path.values["level"]])
    middle, squared = ls.Model(A, y, loss=ls.Expectile(0.5), penalties=ls.L1(2.0)).solve(), ls.lasso(A, y, 2.0).solve()
    assert_allclose([*middle.x, middle.objective], [*squared.x, squared.objective], rtol=1e-12)


def test_a_deadzone_with_ridge_is_support_vector_regression():
    model = ls.Model(A, y, loss=ls.Deadzone(0.2), penalties=ls.Ridge(2.0), intercept=True)
    assert_allclose(model.solve().x, SVR(kernel="linear", C=0.5, epsilon=0.2, tol=1e-9).fit(A, y).coef_[0], atol=1e-5)
    assert_allclose(model.solve(width=0).x, model.replace(loss=ls.L1Loss()).solve().x, rtol=1e-10)


def test_a_deadzone_bounded_by_zero_is_a_tube():
    fit = ls.Model(A, y, loss=ls.Deadzone(1.0), penalties=ls.Unscaled(ls.Ridge()), constraints=ls.FitBound(0)).solve()
    assert_allclose(
        fit.x,
        ls.ridge(A, 0 * y, 1e9, constraints=ls.Inequality(np.r_[A, -A], np.r_[y + 1, 1 - y])).solve().x,
        atol=1e-6,
    )


@pytest.mark.parametrize("loss", [ls.Quantile(0.8), ls.Expectile(0.8)], ids=repr)
def test_cross_validation_scores_an_uneven_loss_by_itself(loss):
    def expectile_error(y, guess, sample_weight):
        return np.average(np.where(y > guess, 0.8, 0.2) * (y - guess) ** 2, weights=sample_weight)

    def pinball_error(y, guess, sample_weight):
        return mean_pinball_loss(y, guess, sample_weight=sample_weight, alpha=0.8)

    model = ls.Model(A, y, loss=loss, penalties=ls.L1(), intercept=True, sample_weight=WEIGHTS)
    errors = None, pinball_error if isinstance(loss, ls.Quantile) else expectile_error, "squared"
    default, own, squared = (ls.cross_validate(model, KFold(3), error=e, gamma=[9, 0.5, 0]).errors for e in errors)
    assert_allclose(default, own)
    assert not np.allclose(default, squared)
    assert ls.cross_validate(model.replace(penalties=()), 3).best == {}
    assert_allclose(
        ls.cross_validate(model.replace(loss=type(loss)(0.1)), KFold(3), gamma=[9, 0.5, 0], level=0.8).errors, own
    )
    with pytest.raises(ValueError, match="level says what is estimated"):
        ls.cross_validate(model, gamma=1.0, level=[0.2, 0.5])


def test_default_grids_span_what_matters():
    assert_allclose(ls.quantile(A, y).sweep(points=9).values["level"], np.arange(1, 10) / 10)
    widths = ls.Model(A, y, loss=ls.Deadzone()).sweep()
    assert widths.objective.min() > 0 and widths.values["width"][0] > 0.7 * ls.chebyshev(A, y).solve().objective
    for unit in 1e-6, 1e6:
        path = ls.robust_entrywise(unit * A, y, unit * R).sweep(points=30)
        sizes = unit * np.linalg.norm(path.x, axis=1) / np.linalg.norm(np.linalg.lstsq(A, y)[0])
        assert sizes[0] < 0.02 < sizes[3] and sizes[-1] > 0.99


@pytest.mark.parametrize("order", [1, 2, 3])
def test_uneven_variation_is_its_definition_and_spares_polynomials(order):
    D = np.diff(np.eye(30), axis=0)
    for j in range(1, order):
        D = np.diff((j / (TIMES[j:] - TIMES[:-j]))[:, None] * D, axis=0)
    model, x = ls.total_variation(None, SIGNAL, 3.0, order, positions=TIMES), cp.Variable(30)
    assert model.solve().objective == pytest.approx(least(cp.sum_squares(x - SIGNAL) / 2 + 3 * cp.norm1(D @ x)), 1e-7)
    assert_allclose(model.solve(gamma=1e8).x, np.polyval(np.polyfit(TIMES, SIGNAL, order - 1), TIMES), atol=1e-8)
    even = ls.total_variation(None, SIGNAL, 3.0, order, positions=np.arange(30)).solve()
    assert_allclose(even.x, ls.total_variation(None, SIGNAL, 3.0, order).solve().x)


DATES = pd.Timestamp("2020-03-01") + pd.to_timedelta(TIMES, unit="D")
POSITIONS = {
    "index": DATES,
    "with a zone": DATES.tz_localize("UTC").tz_convert("Europe/Paris"),
    "numpy days": DATES.to_numpy().astype("datetime64[D]"),
    "dates": [datetime.date(*day.timetuple()[:3]) for day in DATES],
    "periods": DATES.to_period("D"),
    "durations": DATES - DATES[0],
    "by label": pd.Series(DATES, DATES)[::-1],
    "dict": dict(zip(DATES[::-1], DATES[::-1], strict=True)),
    "column": TIMES.astype(int)[:, None],
}


@pytest.mark.parametrize("name", POSITIONS)
def test_dates_count_in_days(name):
    fit = ls.total_variation(None, pd.Series(SIGNAL, DATES), 3.0, 2, positions=POSITIONS[name]).solve()
    assert_allclose(fit.x, ls.total_variation(None, SIGNAL, 3.0, 2, positions=TIMES).solve().x)


def test_isotropic_variation_is_its_definition():
    X = cp.Variable((6, 8))
    down, across = X[[*range(1, 6), 5]] - X, X[:, [*range(1, 8), 7]] - X
    variation = cp.sum(cp.norm(cp.vstack([cp.vec(down, "C"), cp.vec(across, "C")]), axis=0))
    fit = ls.total_variation(None, IMAGE, 0.2, isotropic=True).solve()
    assert fit.objective == pytest.approx(least(cp.sum_squares(X - IMAGE) / 2 + 0.2 * variation), rel=1e-7)
    assert_allclose(fit.x.reshape(6, 8), X.value, atol=1e-3)
    assert fit.polished and len(np.unique(fit.x)) == len(np.unique(fit.x.round(9))) < 30


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.ndarray.tolist, pd.DataFrame])
def test_an_image_with_holes_is_its_rows_in_turn(form):
    seen = 1.0 * (IMAGE < 2)
    given = {"y": form(np.where(seen, IMAGE, np.nan)), "sample_weight": form(seen)}
    model = ls.total_variation(None, gamma=0.2, isotropic=True, **given)
    flat = ls.total_variation(None, IMAGE.ravel(), 0.2, shape=(6, 8), isotropic=True, sample_weight=seen.ravel())
    assert (fit := model.solve()).objective == pytest.approx(flat.solve().objective)
    exec(model.code(), given)
    assert given["problem"].value == pytest.approx(fit.objective, rel=1e-6)
    noisy, fitted = (shown.get_array() for shown in ls.plot.image(model, fit, ax=Figure().add_subplot()).images)
    assert_array_equal(noisy.mask, seen == 0)
    assert_array_equal(fitted, fit.x.reshape(6, 8))


def test_equal_radii_are_one_radius():
    for loss in ls.L2Loss(), ls.L1Loss(), ls.LinfLoss(), ls.Huber(0.3), ls.Quantile(0.2):
        for kind, many in (ls.Entrywise, np.full(A.shape, 0.1)), (ls.Rowwise, np.full(41, 0.1)):
            one, each = (ls.Model(A, y, loss=loss, uncertainty=kind(r), intercept=True).solve() for r in (0.1, many))
            assert each.objective == pytest.approx(one.objective, rel=1e-7)


@pytest.mark.parametrize(
    "form", [np.asarray, np.ndarray.tolist, sparse.csr_matrix, lambda R: pd.DataFrame(R).iloc[::-1, ::-1]]
)
def test_a_radius_for_each_entry_in_any_form_and_units(form):
    x, units = cp.Variable(6), np.geomspace(1e-6, 1e6, 6)
    expected = least(cp.norm(cp.abs(A @ x - y) + 4 * R @ cp.abs(x)))
    model = ls.robust_entrywise(pd.DataFrame(A * units), 1e5 * y, form(R * units))
    fit = model.solve(radius=form(4 * R * units))
    assert fit.objective == pytest.approx(1e5 * expected, rel=1e-7) and fit.optimality < 1e-12
    assert_array_equal(fit.x == 0, np.abs(x.value) < 1e-6)
    assert 0 < len(fit.support) < 6
    assert_allclose(model.solve(radius=4 * (R * units).max()).x, fit.x)


def test_radii_for_one_column_and_for_denoising():
    for design, radii in (A[:, :1], R[:, :1]), (None, 0.05 * sparse.eye_array(41)):
        x = cp.Variable(radii.shape[1])
        w = (x if design is None else design @ x) - y
        expected = least(cp.norm(cp.abs(w) + radii @ cp.abs(x)))
        assert ls.robust_entrywise(design, y, radii).solve().objective == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("uncertainty", [ls.Entrywise(R), ls.Structured(DRIFTS, 0.2)], ids=repr)
def test_the_dual_of_the_loss_is_its_slope_in_y(uncertainty):
    model, change = (
        ls.Model(A, y, uncertainty=uncertainty, sample_weight=WEIGHTS, intercept=True),
        np.sin(np.arange(41)),
    )
    up, down = (model.solve(y=y + step * change).objective for step in (1e-4, -1e-4))
    assert -model.solve().duals["loss"] @ change == pytest.approx((up - down) / 2e-4, rel=1e-3)


def test_every_unit_matrix_makes_the_frobenius_ball():
    B, z = catalogue.data(6, 3)
    fit = ls.Model(B, z, uncertainty=ls.Structured(np.eye(18).reshape(18, 6, 3), 0.3)).solve()
    assert fit.objective == pytest.approx(ls.robust_frobenius(B, z, 0.3).solve().objective, rel=1e-7)


def test_a_tall_structured_problem_is_compressed_in_any_units():
    (B, z), units = catalogue.data(5000, 4), np.geomspace(1e-6, 1e6, 4)
    gain = np.linspace(-1, 2, 5000)[:, None] * B
    model = ls.Model(B * units, 1e7 * z, uncertainty=ls.Structured([1e-9 * gain * units], 2e8), intercept=True)
    ends = ls.Model(B, z, uncertainty=ls.Scenarios([B + 0.2 * gain, B - 0.2 * gain]), intercept=True).solve()
    assert (fit := model.solve()).objective == pytest.approx(1e7 * ends.objective, rel=1e-7)
    assert_allclose(fit.x * units / 1e7, ends.x, atol=1e-4)
    assert "semidefinite cone of size 12" in model.summary()


def test_a_cone_split_into_blocks_is_the_textbook_one():
    B, z = catalogue.data(45, 12)
    matrices = list(np.random.default_rng(1).standard_normal((3, 45, 12)))
    model = ls.Model(B, z, uncertainty=ls.Structured(matrices, 0.3))
    exec(model.code(), names := {"A": B, "y": z, "matrices": matrices})
    assert model.solve().objective == pytest.approx(names["problem"].value, rel=1e-6)
    assert "2 semidefinite" in model.summary() or model.summary().count("semidefinite") == 2


@pytest.mark.parametrize(
    "ask, message",
    [
        *[(lambda bad=bad: ls.quantile(A, y, bad), "level must be strictly between") for bad in (0, 1, -0.1, 50)],
        (lambda: ls.Model(A, y, loss=ls.Expectile()).sweep(level=[0.5, 1]), "level must be strictly between"),
        (lambda: ls.Deadzone(-1), "width must be nonnegative"),
        (lambda: ls.total_variation(None, [1, 2, 3], positions=[0, 1, 1]), "positions must rise.*1 to 2"),
        (lambda: ls.total_variation(None, [1, 2, 3], positions=[0, 1]), "positions has 2 entries"),
        (lambda: ls.total_variation(None, [1, 2], positions=[DATES[0], pd.NaT]), "positions has NaN"),
        (lambda: ls.total_variation(None, y, isotropic=True), "isotropic=True needs the shape"),
        (lambda: ls.total_variation(None, IMAGE, order=2, isotropic=True), "order=1"),
        (lambda: ls.total_variation(None, IMAGE, shape=(8, 6)), "shape is"),
        (lambda: ls.total_variation(None, IMAGE, sample_weight=IMAGE.T**2), "sample_weight has shape"),
        (lambda: ls.robust_entrywise(A, y, R.T), r"radius has shape \(6, 41\)"),
        (lambda: ls.Entrywise(A), "radius must be nonnegative"),
        (lambda: ls.robust_entrywise(A, y, R).solve(radius=R + 1), "radius must be one number, or a multiple"),
        (lambda: ls.Model(A, y, uncertainty=ls.Rowwise(R[0])), "radius has 6 entries, but there are 41 rows"),
        (lambda: ls.Model(A, y, uncertainty=ls.Structured([A, A.T], 1.0)), r"matrices\[1\] has shape"),
        (lambda: ls.Model(A, y, loss=ls.L1Loss(), uncertainty=ls.Structured(DRIFTS, 1.0)), "no exact counterpart"),
        (lambda: ls.quantile(A, y, uncertainty=ls.FrobeniusBall(0.1)), "no exact counterpart"),
        (lambda: ls.plot.image(ls.lasso(A, y), np.zeros(6)), "model has no image"),
    ],
)
def test_bad_arguments_are_named(ask, message):
    with pytest.raises(ValueError, match=message):
        ask()
