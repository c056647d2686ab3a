"""The names that the docstring examples take for granted."""

import cvxpy as cp
import numpy as np
import pytest

import lsvariants as ls


@pytest.fixture(autouse=True)
def _example_names(doctest_namespace):
    rng = np.random.default_rng(0)
    A = rng.standard_normal((20, 5))
    y = A @ [2.0, -1.0, 0.0, 0.0, 0.5] + 0.1 * rng.standard_normal(20)
    doctest_namespace.update(ls=ls, np=np, cp=cp, A=A, y=y)
