"""An example of every term and of every named variant, for the tests that must miss none."""

import cvxpy as cp
import numpy as np

import lsvariants as ls
from lsvariants.terms.constraints import Constraint
from lsvariants.terms.losses import Loss
from lsvariants.terms.uncertainty import Listed, Uncertainty


def data(m=30, n=8, seed=0):
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((m, n))
    return A, A @ np.resize([1.5, 1.5, 0, 0, -1, -1, 0, 2], n) + 0.3 * rng.standard_normal(m)


def terms(A, seed=1):
    """Examples by name, for a matrix with an even number of columns."""
    rng, (m, n) = np.random.default_rng(seed), A.shape
    B, ramp, weights = rng.standard_normal((3, n)), np.linspace(-1, 1, n), np.linspace(0, 2, n)
    nearby = [A + 0.2 * rng.standard_normal((m, n)) for _ in range(3)]
    return {
        "squared": ls.SquaredLoss(),
        "2-norm loss": ls.L2Loss(),
        "1-norm loss": ls.L1Loss(),
        "max loss": ls.LinfLoss(),
        "huber": ls.Huber(0.3),
        "quantile": ls.Quantile(0.3),
        "expectile": ls.Expectile(0.7),
        "deadzone": ls.Deadzone(0.2),
        "ridge": ls.Ridge(2.0),
        "tikhonov": ls.Ridge(2.0, matrix=B, center=ramp),
        "weighted ridge": ls.Ridge(2.0, weights=weights),
        "l1": ls.L1(3.0),
        "weighted l1": ls.L1(3.0, weights=weights),
        "generalised l1": ls.L1(2.0, matrix=B, center=ramp),
        "l2": ls.L2(3.0),
        "linf": ls.Linf(9.0),
        "weighted linf": ls.Linf(9.0, weights=weights),
        "elastic net": ls.ElasticNet(4.0, 0.7),
        "weighted elastic net": ls.ElasticNet(4.0, 0.7, weights=weights),
        "groups": ls.GroupLasso(6.0, np.arange(n) // 2),
        "overlapping groups": ls.GroupLasso(5.0, [[0, 1, 2], [2, 3], list(range(3, n))], weights=[1, 2, 0.5]),
        "total variation": ls.TotalVariation(3.0),
        "trend": ls.TotalVariation(3.0, order=2),
        "image": ls.TotalVariation(3.0, shape=(2, n // 2)),
        "isotropic image": ls.TotalVariation(3.0, shape=(2, n // 2), isotropic=True),
        "uneven trend": ls.TotalVariation(3.0, order=2, positions=np.arange(n) ** 1.5),
        "graph": ls.TotalVariation(3.0, edges=[(0, 1), (1, 2), (2, 0), (3, n - 1)]),
        "quadratic": ls.Quadratic(2.0, B.T @ B),
        "own penalty": ls.CustomPenalty(2.0, lambda x: cp.norm(cp.pos(x - 0.5), 3)),
        "unscaled": ls.Unscaled(ls.L1()),
        "nonnegative": ls.Nonnegative(),
        "box": ls.Box(np.where(ramp < 0, -np.inf, -0.5), 1.0),
        "simplex": ls.Simplex(2.0),
        "1-ball": ls.NormBall(3.0, p=1),
        "2-ball": ls.NormBall(1.5, center=ramp),
        "max ball": ls.NormBall(0.8, center=ramp / 3, p=np.inf),
        "cone": ls.Cone(B),
        "second-order cone": ls.SecondOrderCone(B, g=[0.1, 0, 0], c=ramp / 4, d=0.7),
        "monotone": ls.Monotone(),
        "equality": ls.Equality(B[:2], [0.1, -0.2]),
        "inequality": ls.Inequality(-B, [0.1, 0.2, 0.3]),
        "own affine constraint": ls.CustomConstraint(lambda x: [x[0] <= x[2], cp.sum(x) == 1]),
        "own convex constraint": ls.CustomConstraint(lambda x: cp.norm(x[:3] + 0.5, 3) <= 1.5),
        "budget": ls.Budget(ls.TotalVariation(), 3.0),
        "budget of two pieces": ls.Budget(ls.ElasticNet(l1_ratio=0.5), 2.0),
        "fit bound": ls.FitBound(5.0),
        "frobenius": ls.FrobeniusBall(0.8),
        "frobenius with y": ls.FrobeniusBall(0.8, perturb_y=True),
        "spectral": ls.SpectralBall(0.8),
        "columnwise": ls.Columnwise(weights / 2),
        "entrywise": ls.Entrywise(0.1),
        "each entry": ls.Entrywise(0.1 * np.abs(A)),
        "rowwise": ls.Rowwise(0.1),
        "each row": ls.Rowwise(np.linspace(0, 0.2, m)),
        "structured": ls.Structured([B - A for B in nearby], 0.8),
        "scenarios": ls.Scenarios(nearby),
        "stochastic": ls.Stochastic(B.T @ B),
        "gaussian": ls.GaussianNoise(0.3),
        "uniform": ls.UniformNoise(weights / 3),
        "samples": ls.Samples(nearby),
    }


def model_with(A, y, *chosen, **keywords):
    """A model of these terms, each put where it belongs."""
    parts = {"penalties": [], "constraints": []}
    for term in chosen:
        if isinstance(term, Loss | Uncertainty):
            parts["loss" if isinstance(term, Loss) else "uncertainty"] = term
        else:
            parts["constraints" if isinstance(term, Constraint) else "penalties"].append(term)
    if any(isinstance(term, ls.FitBound) for term in chosen) and not parts["penalties"]:
        parts["penalties"] = [ls.Unscaled(ls.L1())]
    return ls.Model(A, y, **parts, **keywords)


def on_rows(term, rows):
    """The term as a user would state it for these rows of the data."""
    if isinstance(term, Listed):
        return type(term)([matrix[rows] for matrix in term.matrices], *(spec.value for spec in term.specs().values()))
    return type(term)(term.radii[rows]) if getattr(term, "radii", None) is not None else term


TERM_NAMES = list(terms(data()[0]))
