"""A term that holds the model's data is refused where rows are held out, and no other term is."""

import catalogue
import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import lsvariants as ls
from lsvariants.analysis.folds import splits
from lsvariants.analysis.leaks import refuse_leaks
from lsvariants.functions import Absolute
from lsvariants.terms import Affine, Penalty, Piece

rng = np.random.default_rng(0)
A, y, w = rng.standard_normal((40, 6)) * [1e-3, 1, 1, 1, 10, 1e5], rng.standard_normal(40), rng.uniform(1, 3, 40)


class OfGlobals(Penalty):
    def scaled_pieces(self, data, strength):
        return [Piece(Absolute(), Affine.of_x(A, data.n), strength)]


class OfItsData(Penalty):
    def scaled_pieces(self, data, strength):
        return [Piece(Absolute(), Affine.of_x(data.A, data.n, data.y), strength)]


def own(function):
    return ls.CustomPenalty(1.0, function)


LEAKS = {
    "residual": own(lambda x: cp.sum_squares(cp.pos(y - A @ x))),
    "row by row": own(lambda x: sum(cp.abs(A[i] @ x) for i in range(5))),
    "transposed": own(lambda x: cp.norm1(x @ A.T)),
    "some columns": own(lambda x: cp.norm1(A[:, :2] @ x[:2])),
    "parameter": own(lambda x: cp.norm1(cp.Parameter(40, value=y) - x[0])),
    "linear function": ls.CustomConstraint(lambda x: [A[::2] @ x <= 5]),
    "matrix": ls.L1(1.0, matrix=A),
    "in a budget": ls.Budget(ls.L1(matrix=-3 * A[5:12]), 1.0),
    "sparse": ls.Cone(sparse.csr_matrix(A)),
    "single precision": ls.Cone(A.astype(np.float32)),
    "weighted subset": ls.Cone((w[:, None] * A)[rng.permutation(40)[:9]]),
    "stacked": ls.Inequality(np.vstack([np.eye(6), A[:4], -A[:4]]), 9.0),
    "standardised": ls.Cone((A - A.mean(axis=0)) / A.std(axis=0)),
    "through a point": ls.Equality(A[3], y[3]),
    "y alone": ls.Inequality(rng.standard_normal((40, 6)), 9 - 2 * y),
    "correlations": own(lambda x: -(A.T @ y / 40) @ x),
    "centre": ls.Ridge(1.0, center=A.T @ y),
    "gram": ls.Quadratic(1.0, P=A.T @ A / 40 + np.eye(6)),
    "factor": ls.Ridge(1.0, matrix=np.linalg.qr(A, mode="r")),
    "class": OfGlobals(1.0),
}


@pytest.mark.parametrize("name", LEAKS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_term_that_holds_the_data_is_refused(name, form):
    model = catalogue.model_with(form(A), y, LEAKS[name], ls.Ridge(name="extra"), sample_weight=w)
    with pytest.raises(ValueError, match="holds .* loss="):
        ls.cross_validate(model, extra=[1.0, 2.0])


@pytest.mark.parametrize(
    "term",
    [
        ls.Ridge(1.0, center=y),
        ls.Box(lower=y - 1),
        ls.Box(upper=np.where(y > 0, y, np.inf)),
        own(lambda x: cp.norm1(x[10:20] - y[10:20])),
        ls.CustomConstraint(lambda x: [x[i] <= y[i] for i in range(8)]),
    ],
)
def test_so_is_one_that_holds_a_signal(term):
    with pytest.raises(ValueError, match="model's y"):
        refuse_leaks(catalogue.model_with(None, y, term))


def test_and_one_that_holds_some_weighted_rows_of_small_integers():
    design, counts = (A[:, :3] > 0) * 1.0, np.rint(10 + 3 * y)
    with pytest.raises(ValueError, match="A and y"):
        refuse_leaks(catalogue.model_with(design, counts, ls.Inequality((w[:, None] * design)[::2], (w * counts)[::2])))


def designs():
    rng, t = np.random.default_rng(1), np.linspace(0, 1, 41)
    pairs = np.eye(8)[rng.integers(8, size=200)] - np.eye(8)[rng.integers(8, size=200)]
    yield from [None, np.eye(8), np.tril(np.ones((8, 8))), np.vander(t, 8), np.eye(8)[np.arange(40) % 8], pairs]
    yield from [rng.integers(2, size=(900, 8)), rng.integers(-2, 3, size=(900, 8)), rng.standard_normal((8, 8))]
    yield from [np.linalg.qr(rng.standard_normal((30, 8)))[0], sparse.random_array((90, 8), density=0.2, rng=rng)]


@pytest.mark.parametrize("design", list(designs()))
def test_innocent_terms_pass(design):
    rng, m = np.random.default_rng(2), 8 if design is None else design.shape[0]
    terms = [term for term in catalogue.terms(catalogue.data()[0]).values() if catalogue.on_rows(term, [0, 1]) is term]
    terms += [ls.L1(1.0, matrix=np.diff(np.eye(8), k, axis=0)) for k in range(3)]
    terms += [ls.Equality(np.vander([0, 1.0], 8), [0, 1]), ls.Quadratic(1.0, P=np.eye(8)), OfItsData(1.0)]
    for target in rng.standard_normal(m), rng.poisson(3, m), np.ones(m), rng.standard_normal(m).round(1):
        for term in [*terms, ls.Box(target.min(), target.max()), ls.Ridge(1.0, center=np.full(8, target.mean()))]:
            refuse_leaks(catalogue.model_with(design, target, term))


def test_a_rising_polynomial_passes():
    powers = np.vander(np.linspace(0, 1, 40), 6, increasing=True)
    refuse_leaks(ls.cone(powers, y, np.roll(powers, 1, axis=1) * np.arange(6)))


def test_so_do_small_models_in_wild_units():
    rng = np.random.default_rng(3)
    for n in [1, 2, 3, 4] * 25:
        design = (rng.standard_normal((30, n)) + rng.choice([0, 1e7], n)) * 10.0 ** rng.integers(-9, 9, n)
        rows = np.vstack([np.eye(n), np.ones(n), rng.integers(-3, 4, (20, n))])
        terms = [ls.Cone(rows), ls.Cone(rows[0]), ls.Box(0, rng.random(n)), ls.Quadratic(1.0, P=np.diag(rows[0]))]
        refuse_leaks(catalogue.model_with(design, rng.standard_normal(30), *terms))


def test_rows_of_no_weight_are_not_data():
    unseen = np.arange(40) >= 30
    model = ls.lasso(A, y, constraints=[ls.Inequality(A[unseen], 9.0)], sample_weight=~unseen)
    assert np.isfinite(ls.cross_validate(model, gamma=[1.0, 2.0]).mean_error).all()


def test_a_fold_of_no_weight_is_skipped():
    rows, data = np.arange(40), ls.lasso(A, y, sample_weight=np.arange(40) >= 10).data
    folds = [(np.setdiff1d(rows, test), test) for test in np.split(rows, 4)]
    assert [test[0] for _, test in splits(data, folds, 0, None)] == [10, 20, 30]
    with pytest.raises(ValueError, match="in every fold"):
        splits(data, folds[:1], 0, None)
