"""Worst cases lie in their sets, attain their values and beat sampled ones; equivalent strengths give the same x."""

from itertools import product

import catalogue
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import lsvariants as ls

A, y = catalogue.data(7, 4)
TERMS, X = catalogue.terms(A), np.array([1.0, -2, 0, 0.5])
WEIGHTS = np.array([1, 2, 0, 3, 1, 1, 2])
LOSSES = {
    "squared": lambda w, s: 0.5 * s @ w**2,
    "2-norm loss": lambda w, s: np.sqrt(s @ w**2),
    "1-norm loss": lambda w, s: s @ np.abs(w),
    "max loss": lambda w, s: np.max(s * np.abs(w)),
    "huber": lambda w, s: s @ np.where(np.abs(w) < 0.3, w**2 / 2, 0.3 * (np.abs(w) - 0.15)),
    "quantile": lambda w, s: s @ np.maximum(-0.3 * w, 0.7 * w),
    "expectile": lambda w, s: s @ (np.where(w <= 0, 0.7, 0.3) * w**2),
    "deadzone": lambda w, s: s @ np.maximum(np.abs(w) - 0.2, 0),
}
EXCESS = {
    "frobenius": lambda U: np.linalg.norm(U) - 0.8,
    "frobenius with y": lambda U: np.linalg.norm(U) - 0.8,
    "spectral": lambda U: np.linalg.norm(U, 2) - 0.8,
    "columnwise": lambda U: np.max(np.linalg.norm(U[:, :4], axis=0) - np.linspace(0, 1, 4)),
    "entrywise": lambda U: np.abs(U).max() - 0.1,
    "each entry": lambda U: np.max(np.abs(U[:, :4]) - 0.1 * np.abs(A)),
    "rowwise": lambda U: np.linalg.norm(U, axis=1).max() - 0.1,
    "each row": lambda U: np.max(np.linalg.norm(U, axis=1) - np.linspace(0, 0.2, 7)),
    "structured": lambda U: structure_excess(U[:, :4]),
    "scenarios": lambda U: min(np.abs(A + U[:, :4] - B).max() for B in TERMS["scenarios"].matrices),
}
ROW_BY_ROW = ["entrywise", "each entry", "rowwise", "each row", "scenarios"]
PAIRS = [(loss, kind) for loss in LOSSES for kind in ROW_BY_ROW]
PAIRS += [(loss, kind) for loss in list(LOSSES)[:4] for kind in list(EXCESS)[:4]]
PAIRS += [("squared", "structured"), ("2-norm loss", "structured")]


def structure_excess(U):
    basis = np.column_stack([B.ravel() for B in TERMS["structured"].matrices])
    u = np.linalg.lstsq(basis, U.ravel())[0]
    return max(np.linalg.norm(u) - 0.8, np.abs(basis @ u - U.ravel()).max())


@pytest.mark.parametrize("loss, kind", PAIRS)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["", "weighted"])
def test_the_worst_case(loss, kind, weights):
    s = np.ones(7, dtype=int) if weights is None else weights
    repeats = 1 if loss == "max loss" or kind in (*ROW_BY_ROW, "structured") else s
    for x, target in [(X, y), (0 * X, y), (X, A @ X + 2), (0 * X, np.full(7, 2.0))]:
        model = catalogue.model_with(A, target, TERMS[loss], TERMS[kind], sample_weight=weights, intercept=True)
        worst = ls.worst_case(model, x, intercept=2.0)
        U, v = worst.perturbation, worst.y_perturbation
        assert EXCESS[kind](np.repeat(np.column_stack([U, v]), repeats, axis=0)) < 1e-12
        assert worst.value == pytest.approx(LOSSES[loss]((A + U) @ x + 2 - target - v, s), abs=1e-12)
        assert worst.value == pytest.approx(model.objective(x, 2.0), abs=1e-12)
        draw = model.uncertainty.sampler(model.loss, model.data, model.values(), np.random.default_rng(0))
        for U in (draw() for _ in range(25)):
            assert EXCESS[kind](np.repeat(U, repeats, axis=0)) < 1e-12
            assert LOSSES[loss](A @ x + 2 - target + U @ np.append(x, -1)[: U.shape[1]], s) <= worst.value + 1e-12


@pytest.mark.parametrize("loss", LOSSES)
def test_no_corner_of_the_box_is_worse(loss):
    model, t = catalogue.model_with(A, y, TERMS[loss], TERMS["each entry"]), 0.1 * np.abs(A) @ np.abs(X)
    for w, x in (A @ X - y, X), (A @ X / 20 - y, X / 20):
        corners = [LOSSES[loss](w + x[0] * t * signs, np.ones(7)) for signs in product([-1, 1], repeat=7)]
        assert ls.worst_case(model, x).value == pytest.approx(max(corners), rel=1e-12)


@pytest.mark.parametrize("lean", [1.0, 1e-3, 1e-9, 1e-17, 0.0])
@pytest.mark.parametrize("unit", [1e-30, 1.0, 1e30])
def test_the_structured_worst_case_near_and_in_the_hard_case(lean, unit):
    """With no lean, w has no part along the longest axis of the ellipse that Ux fills."""
    w, matrices = unit * np.array([lean, 0.5, 1]), [unit * np.array([[2], [0], [0]]), unit * np.array([[0], [1], [0]])]
    model = ls.Model(np.zeros((3, 1)), -w, uncertainty=ls.Structured(matrices, 1.0))
    angles = np.linspace(0, np.pi / 2, 100_000)
    expected = np.sqrt((lean + 2 * np.cos(angles)) ** 2 + (0.5 + np.sin(angles)) ** 2 + 1).max()
    assert ls.worst_case(model, [1]).value / unit == pytest.approx(expected, rel=1e-9)


def test_any_x_is_scored_without_the_penalties():
    frame = pd.DataFrame(A, columns=list("abcd"))
    model = ls.robust_frobenius(frame, y, penalties=[ls.L1(5.0)])
    expected = np.linalg.norm(A @ X - y) + 0.5 * np.linalg.norm(X)
    assert ls.worst_case(model, pd.Series(X, list("abcd"))[::-1], radius=0.5).value == pytest.approx(expected)
    robust = ls.robust_frobenius(sparse.csr_array(A), y, intercept=True)
    fit = robust.solve(radius=0.5)
    assert ls.worst_case(robust, fit).value == pytest.approx(fit.objective)


def test_a_huge_perturbation_is_refused_but_its_value_is_not():
    worst = ls.worst_case(ls.robust_frobenius(None, np.ones(10**6), 0.5), np.ones(10**6))
    assert worst.value == pytest.approx(500)
    with pytest.raises(ValueError, match="the perturbation would hold"):
        _ = worst.perturbation


@pytest.mark.parametrize("kind", ["stochastic", "gaussian", "uniform", "samples"])
def test_the_mean_of_the_draws_is_the_expected_loss(kind):
    model = catalogue.model_with(A, A @ X, TERMS[kind], sample_weight=WEIGHTS)
    draws = ls.monte_carlo(model, [X, 0.9 * X], samples=3000)
    assert (np.abs(draws.mean - [model.objective(X), model.objective(0.9 * X)]) < 4 * draws.std / np.sqrt(3000)).all()


def test_solutions_meet_the_same_seeded_draws():
    model = ls.robust_entrywise(A, y, 0.2, intercept=True)
    fits = {"robust": model.solve(), "again": model.solve(), "plain": ls.least_squares(A, y).solve()}
    draws = ls.monte_carlo(model, fits, 50, seed=3)
    assert_array_equal(draws.losses, ls.monte_carlo(model, fits, 50, seed=3).losses)
    assert_allclose(draws.losses[:, 0], draws.losses[:, 1])
    assert not np.allclose(draws.losses, ls.monte_carlo(model, fits, 50, seed=4).losses)
    assert (draws.worst <= [ls.worst_case(model, fit).value for fit in fits.values()]).all()
    assert_allclose(ls.monte_carlo(model, fits, 2, scale=0).mean, [np.linalg.norm(f.residual) for f in fits.values()])
    assert list(draws.to_pandas().index) == list(fits)


def test_equivalent_strengths():
    A, y = catalogue.data()
    for robust, plain in [(ls.robust_frobenius, ls.ridge), (ls.robust_columnwise, ls.lasso)]:
        gamma = ls.equivalent_strength(robust(A, y), radius=0.8)
        assert_allclose(plain(A, y, gamma).solve().x, robust(A, y, 0.8).solve().x, atol=1e-9)
    assert ls.equivalent_strength(ls.robust_frobenius(A, y, 1e3)) == np.inf
    assert ls.equivalent_strength(ls.robust_frobenius(None, y, 0.1)) == 0


@pytest.mark.parametrize("loss", ["squared", "2-norm loss"])
@pytest.mark.parametrize("kind", ["frobenius with y", "spectral", "columnwise"])
def test_equivalent_models(loss, kind):
    A, y = catalogue.data()
    terms = catalogue.terms(A)
    others = [ls.TotalVariation(0.3), ls.Unscaled(ls.L2()), ls.Box(upper=1.2)]
    model = catalogue.model_with(A, y, terms[loss], terms[kind], *others, sample_weight=np.resize([1, 2], 30))
    assert_allclose(ls.equivalent_model(model).solve().x, model.solve().x, atol=1e-7)


@pytest.mark.parametrize(
    "ask, message",
    [
        (lambda: ls.worst_case(ls.lasso(A, y, 1.0), X), "no uncertainty"),
        (lambda: ls.worst_case(ls.robust_frobenius(A, y), X), "no value for radius"),
        (lambda: ls.worst_case(ls.robust_frobenius(A, y, 1.0), X[:3]), "x has 3 entries"),
        (lambda: ls.worst_case(ls.robust_stochastic(A, y, np.eye(4)), X), "no worst case"),
        (lambda: ls.monte_carlo(ls.robust_frobenius(A, y, 1.0), []), "solutions is empty"),
        (lambda: ls.monte_carlo(ls.robust_frobenius(A, y, 1.0), X, 10**10), "samples would hold"),
        (lambda: ls.equivalent_strength(ls.robust_entrywise(A, y, 1.0)), "no equivalent"),
    ],
)
def test_bad_requests_are_named(ask, message):
    with pytest.raises(ValueError, match=message):
        ask()


def test_displays_show_the_figures_and_keep_names_as_text():
    model = ls.robust_frobenius(None, [3, 4], radius=0.5)
    assert "<td>value</td><td>5</td>" in ls.worst_case(model, [0, 4])._repr_html_()
    draws = ls.monte_carlo(model, {"<b>": [0, 4]} | dict.fromkeys(range(20), [0, 0]), 5)
    assert "<td>&lt;b&gt;</td><td>3</td>" in draws._repr_html_() and "21 in all" in repr(draws)
