"""A user's loss gets its weights, folds and counterparts from its function, or is refused."""

import catalogue
import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import lsvariants as ls
from lsvariants.analysis.folds import on_rows
from lsvariants.functions import Opaque
from lsvariants.terms.losses import Loss

A, y = catalogue.data()
WEIGHTS = np.resize([1.0, 3, 0, 2], len(y))


def own(function):
    return type("Own", (Loss,), {"function": lambda self: function})()


@pytest.mark.parametrize("built_in", [ls.L2Loss(), ls.SquaredLoss(), ls.L1Loss(), ls.LinfLoss()], ids=repr)
@pytest.mark.parametrize("uncertainty", [None, ls.FrobeniusBall(0.3), ls.Entrywise(0.1)], ids=repr)
def test_it_is_the_built_in_loss_of_the_same_function(built_in, uncertainty):
    more = {"penalties": [ls.L1(0.2)], "uncertainty": uncertainty, "sample_weight": WEIGHTS}
    theirs, ours = (ls.Model(A, y, loss=loss, **more) for loss in (built_in, own(built_in.function())))
    assert ours.code() == theirs.code()
    assert ours.objective(np.ones(8)) == pytest.approx(theirs.objective(np.ones(8)))
    assert on_rows(ours, np.arange(10))[1] == on_rows(theirs, np.arange(10))[1]
    if uncertainty:
        assert ls.worst_case(ours, np.ones(8)).value == pytest.approx(ls.worst_case(theirs, np.ones(8)).value)


def test_its_squares_have_an_expectation():
    noisy = ls.Model(A, y, loss=own(ls.SquaredLoss().function()), uncertainty=ls.GaussianNoise(0.5))
    assert_allclose(noisy.solve().x, np.linalg.solve(A.T @ A + len(y) / 4 * np.eye(8), A.T @ y))


def test_an_uneven_loss_has_no_entrywise_counterpart():
    pinball = own(Opaque(lambda w: cp.sum(cp.maximum(0.9 * w, -0.1 * w)), is_constraint=False))
    with pytest.raises(ValueError, match="is_even"):
        ls.Model(A, y, loss=pinball, uncertainty=ls.Entrywise(0.1))
    assert on_rows(ls.Model(A, y, loss=pinball, penalties=[ls.L1(1.0)]), np.arange(10))[1] == {"gamma": 10 / len(y)}


def test_an_unknown_scaling_is_not_guessed():
    cubic_norm = own(Opaque(lambda w: cp.norm(w, 3), is_constraint=False))
    with pytest.raises(ValueError, match="how it shrinks"):
        on_rows(ls.Model(A, y, loss=cubic_norm), np.arange(10))
    with pytest.raises(ValueError, match="sample_weight"):
        ls.Model(A, y, loss=cubic_norm, sample_weight=WEIGHTS)
