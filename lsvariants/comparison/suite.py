"""Seeded problems of every named variant, and one with a semidefinite cone."""

import re
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

import numpy as np

from .. import inputs
from .. import variants as named
from ..arrays import Array, largest, norm
from ..model import Model
from ..terms import Structured

SIZES = {"small": (40, 10), "medium": (120, 30), "large": (600, 150)}
CONDITIONING = {"easy": 3.0, "hard": 1e4}  # the condition number of A


def example_data(m: int, n: int, condition: float, seed: int) -> tuple[Array, Array]:
    """A with singular values spread evenly on a log scale, and y from a blocky, sparse x with 10% noise."""
    rng, rank = np.random.default_rng([seed, m, n]), min(m, n)
    left, right = (np.linalg.qr(rng.standard_normal((size, rank)))[0] for size in (m, n))
    A = left * np.geomspace(1, 1 / condition, rank) @ right.T
    A *= np.sqrt(m * n) / np.linalg.norm(A)
    signal = A @ np.array([1.5, 0, -1, 0, 0.5])[np.arange(n) * 5 // n]
    return A, signal + 0.1 * norm(signal) / np.sqrt(m) * rng.standard_normal(m)


def _gamma(A: Array, y: Array) -> float:
    """A tenth of the strength at which the lasso's solution is zero."""
    return 0.1 * largest(A.T @ y)


def _steps(A: Array) -> Array:
    """The rows x_0 and x_j − x_{j−1} + x_0: a cone that is no orthant."""
    n = A.shape[1]
    return np.eye(n) - np.eye(n, k=-1) + np.eye(n)[0]


def _misfit(A: Array, y: Array) -> float:
    """A bound on the residual that some x meets and x = 0 does not."""
    least = norm(A @ np.linalg.lstsq(A, y)[0] - y)
    return least + 0.1 * (norm(y) - least)


def _drifts(A: Array) -> list[Array]:
    """Two ways for A to be wrong: its gain drifts along the rows, or each column leaks into the next."""
    return [np.linspace(-1, 1, len(A))[:, None] * A, np.roll(A, 1, axis=1)]


# The settings follow the data, so that each term matters and none makes the solution zero.
VARIANTS: dict[str, Callable[[Array, Array], dict[str, Any]]] = {
    "least_squares": lambda A, y: {},
    "nonnegative": lambda A, y: {},
    "box": lambda A, y: {"lower": -0.5, "upper": 1.0},
    "simplex": lambda A, y: {"total": 0.2 * A.shape[1]},
    "cone": lambda A, y: {"G": _steps(A)},
    "norm_ball": lambda A, y: {"radius": 0.3 * A.shape[1] ** 0.5},
    "ridge": lambda A, y: {"gamma": 0.1 * len(A)},
    "lasso": lambda A, y: {"gamma": _gamma(A, y)},
    "linf": lambda A, y: {"gamma": 0.1 * np.abs(A.T @ y).sum()},
    "elastic_net": lambda A, y: {"gamma": _gamma(A, y), "l1_ratio": 0.5},
    "group_lasso": lambda A, y: {"gamma": 2 * _gamma(A, y), "groups": np.arange(A.shape[1]) // 2},
    "fused_lasso": lambda A, y: {"gamma_l1": _gamma(A, y) / 2, "gamma_tv": _gamma(A, y) / 2},
    "total_variation": lambda A, y: {"gamma": _gamma(A, y) / 2},
    "chebyshev": lambda A, y: {},
    "least_absolute": lambda A, y: {},
    "huber": lambda A, y: {"delta": 0.05 * y.std()},
    "quantile": lambda A, y: {"level": 0.8},
    "basis_pursuit": lambda A, y: {"bound": _misfit(A, y)},
    "robust_frobenius": lambda A, y: {"radius": 0.3 * norm(A.T @ y) / norm(y)},
    "robust_columnwise": lambda A, y: {"radius": 2 * _gamma(A, y) / norm(y)},
    "robust_chebyshev": lambda A, y: {"radius": _gamma(A, y) / np.abs(y).sum()},
    "robust_entrywise": lambda A, y: {"radius": _gamma(A, y) / np.abs(y).sum()},
    "robust_stochastic": lambda A, y: {"P": 0.05 * len(A) * (np.eye(A.shape[1]) + 1 / A.shape[1])},
    "robust_structured": lambda A, y: {"uncertainty": Structured(_drifts(A), 0.3)},
}


def example_model(variant: str, A: Array, y: Array) -> Model:
    build = getattr(named, variant) if variant in named.__all__ else Model
    return build(A, y, **VARIANTS[variant](A, y))


def problem_suite(
    variants: str | Iterable[str] | None = None,
    sizes: str | Iterable[str] = ("small", "medium"),
    conditioning: str | Iterable[str] = ("easy", "hard"),
    seed: int = 0,
) -> dict[str, Model]:
    """Models for `compare`, one for each of the `variants` (by default all), `sizes` and kinds of `conditioning`.

    A size is "small" (40×10), "medium" (120×30), "large" (600×150), or any other as "300x80".
    The variants are the named ones and "robust_structured", a semidefinite program.
    A has a condition number of 3 if "easy" and of 10,000 if "hard".

    >>> list(ls.problem_suite("lasso", sizes=["small", "20x50"], conditioning="hard"))
    ['lasso 40x10 hard', 'lasso 20x50 hard']
    """
    variants = _chosen(VARIANTS if variants is None else variants, "variants", VARIANTS)
    conditioning = _chosen(conditioning, "conditioning", CONDITIONING)
    shapes = [_shape(size) for size in _chosen(sizes, "sizes")]
    seed = inputs.count(seed, "seed", lowest=0)
    entries = sum((m + n) * n for m, n in shapes)
    inputs.refuse_huge(len(variants) * len(conditioning), entries, "a suite of these sizes")
    data = {(shape, kind): example_data(*shape, CONDITIONING[kind], seed) for shape in shapes for kind in conditioning}
    return {
        f"{variant} {m}x{n} {kind}": example_model(variant, *data[(m, n), kind])
        for variant, (m, n), kind in product(variants, shapes, conditioning)
    }


def _chosen(given: Any, name: str, known: Any = None) -> list[Any]:
    chosen = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not chosen:
        raise ValueError(f"{name} is empty")
    if known and (unknown := [each for each in chosen if not isinstance(each, str) or each not in known]):
        raise ValueError(f"{name} has no {unknown[0]!r}; choose from {', '.join(known)}")
    return chosen


def _shape(size: Any) -> tuple[int, int]:
    if isinstance(size, str) and size in SIZES:
        return SIZES[size]
    match = re.fullmatch(r"(\d+)[x×](\d+)", str(size))
    if not match or min(int(match[1]), int(match[2])) < 2:
        raise ValueError(f"sizes must hold {', '.join(SIZES)} or a shape such as '300x80', from 2x2 up, not {size!r}")
    return int(match[1]), int(match[2])
