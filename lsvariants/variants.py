"""The named problems. In the formulas w = Ax + intercept − y.

Each also takes `penalties=`, `constraints=`, `sample_weight=`, `intercept=` and `standardize=`, as `Model` does.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from inspect import signature
from typing import Any, Literal, ParamSpec, Unpack

import numpy as np
from scipy import sparse

from . import inputs, terms
from .arrays import Array, MatrixLike, VectorLike
from .labels import as_pandas, is_dict
from .model import Model
from .modelling.composition import Options, listed
from .terms.groups import Groups
from .terms.variation import Edges

__all__ = [
    "least_squares", "nonnegative", "box", "simplex", "cone", "norm_ball", "ridge", "lasso", "linf", "elastic_net",
    "group_lasso", "fused_lasso", "total_variation", "chebyshev", "least_absolute", "huber", "quantile",
    "basis_pursuit", "robust_frobenius", "robust_columnwise", "robust_chebyshev", "robust_entrywise",
    "robust_stochastic",
]  # fmt: skip

Arguments = ParamSpec("Arguments")


def _variant(function: Callable[Arguments, Model]) -> Callable[Arguments, Model]:
    """Refuse a misspelt keyword with the list of real ones, which `**more` would hide."""
    names = dict.fromkeys([*signature(function).parameters, *signature(Model).parameters])
    del names["more"]

    @wraps(function)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Model:
        if unknown := [name for name in keywords if name not in names]:
            raise TypeError(f"{function.__name__} has no argument {unknown[0]!r}; it takes {', '.join(names)}")
        return function(*arguments, **keywords)

    return checked


def _with(A: MatrixLike | None, y: VectorLike, options: Mapping[str, Any], **own: Any) -> Model:
    """The model with a variant's own terms, and then the caller's."""
    more = dict(options)
    for kind in ("penalties", "constraints"):
        own[kind] = listed(own.get(kind)) + listed(more.pop(kind, None))
    if fixed := own.keys() & more.keys():
        raise TypeError(f"this variant has its own {fixed.pop()}; for another, use ls.Model")
    return Model(A, y, **own, **more)


def _weighted(penalty: Any, weights: Any, *arguments: Any, **keywords: Any) -> Any:
    """A penalty that calls its weights `penalty_weights`, in errors and in code."""
    if weights is not None:
        inputs.kept(weights, "penalty_weights", infinite=True)
    return penalty(*arguments, weights=weights, **keywords).changed(weights_keyword="penalty_weights")


@_variant
def least_squares(A: MatrixLike | None, y: VectorLike, **more: Unpack[Options]) -> Model:
    """Minimise ½‖w‖². Where there are many solutions, `solve` returns the one of least norm.

    >>> ls.least_squares([[1, 1]], [2]).solve().x.round(6)
    array([1., 1.])
    """
    return _with(A, y, more)


@_variant
def nonnegative(A: MatrixLike | None, y: VectorLike, **more: Unpack[Options]) -> Model:
    """Minimise ½‖w‖² subject to x ≥ 0.

    >>> ls.nonnegative(None, [1, -2]).solve().x
    array([1., 0.])
    """
    return _with(A, y, more, constraints=terms.Nonnegative())


@_variant
def box(
    A: MatrixLike | None,
    y: VectorLike,
    lower: VectorLike | None = -np.inf,
    upper: VectorLike | None = np.inf,
    **more: Unpack[Options],
) -> Model:
    """Minimise ½‖w‖² subject to lower ≤ x ≤ upper; each is one number or one per column.

    >>> ls.box(None, [5, -2], lower=-1, upper=3).solve().x
    array([ 3., -1.])
    """
    return _with(A, y, more, constraints=terms.Box(lower, upper))


@_variant
def simplex(A: MatrixLike | None, y: VectorLike, total: float | None = 1.0, **more: Unpack[Options]) -> Model:
    """Minimise ½‖w‖² subject to x ≥ 0 and Σ x_j = total.

    >>> ls.simplex(None, [1, 0.5, -1]).solve().x.round(6)
    array([0.75, 0.25, 0.  ])
    """
    return _with(A, y, more, constraints=terms.Simplex(total))


@_variant
def cone(A: MatrixLike | None, y: VectorLike, G: MatrixLike, **more: Unpack[Options]) -> Model:
    """Minimise ½‖w‖² subject to Gx ≥ 0.

    >>> ls.cone(None, [1, 3], G=[[1, -1]]).solve().x.round(6)
    array([2., 2.])
    """
    return _with(A, y, more, constraints=terms.Cone(G))


@_variant
def norm_ball(
    A: MatrixLike | None,
    y: VectorLike,
    radius: float | None = None,
    center: VectorLike = 0.0,
    p: float | Literal["inf"] = 2,
    **more: Unpack[Options],
) -> Model:
    """Minimise ½‖w‖² subject to ‖x − center‖_p ≤ radius, for p = 1, 2 or inf.

    >>> ls.norm_ball(None, [3, 1], radius=1, p=1).solve().x.round(6)
    array([1., 0.])
    """
    return _with(A, y, more, constraints=terms.NormBall(radius, center, p))


@_variant
def ridge(
    A: MatrixLike | None,
    y: VectorLike,
    gamma: float | None = None,
    *,
    penalty_weights: VectorLike | None = None,
    **more: Unpack[Options],
) -> Model:
    """Minimise ½‖w‖² + γ·½‖x‖².

    >>> ls.ridge(None, [2, 4], gamma=1).solve().x.round(6)
    array([1., 2.])
    """
    return _with(A, y, more, penalties=_weighted(terms.Ridge, penalty_weights, gamma))


@_variant
def lasso(
    A: MatrixLike | None,
    y: VectorLike,
    gamma: float | None = None,
    *,
    penalty_weights: VectorLike | None = None,
    **more: Unpack[Options],
) -> Model:
    """Minimise ½‖w‖² + γ‖x‖₁.

    >>> ls.lasso(None, [3, -1], gamma=2).solve().x.round(6)
    array([1., 0.])
    """
    return _with(A, y, more, penalties=_weighted(terms.L1, penalty_weights, gamma))


@_variant
def linf(
    A: MatrixLike | None,
    y: VectorLike,
    gamma: float | None = None,
    *,
    penalty_weights: VectorLike | None = None,
    **more: Unpack[Options],
) -> Model:
    """Minimise ½‖w‖² + γ‖x‖∞.

    >>> ls.linf(None, [4, -3, 1], gamma=3).solve().x.round(6)
    array([ 2., -2.,  1.])
    """
    return _with(A, y, more, penalties=_weighted(terms.Linf, penalty_weights, gamma))


@_variant
def elastic_net(
    A: MatrixLike | None,
    y: VectorLike,
    gamma: float | None = None,
    l1_ratio: float | None = 0.5,
    *,
    penalty_weights: VectorLike | None = None,
    **more: Unpack[Options],
) -> Model:
    """Minimise ½‖w‖² + γ{(1 − α)·½‖x‖² + α‖x‖₁}, with α = l1_ratio.

    >>> ls.elastic_net(None, [5, 0.5], gamma=2, l1_ratio=0.5).solve().x.round(6)
    array([2., 0.])
    """
    return _with(A, y, more, penalties=_weighted(terms.ElasticNet, penalty_weights, gamma, l1_ratio))


@_variant
def group_lasso(
    A: MatrixLike | None,
    y: VectorLike,
    gamma: float | None = None,
    groups: Groups | None = None,
    *,
    penalty_weights: VectorLike | None = None,
    **more: Unpack[Options],
) -> Model:
    """Minimise ½‖w‖² + γ Σ_g ‖x_g‖₂. `groups` is a list of lists of columns, or one label per column.

    >>> ls.group_lasso(None, [3, 4, 1], gamma=2.5, groups=["a", "a", "b"]).solve().x.round(6)
    array([1.5, 2. , 0. ])
    """
    return _with(A, y, more, penalties=_weighted(terms.GroupLasso, penalty_weights, gamma, groups))


@_variant
def fused_lasso(
    A: MatrixLike | None,
    y: VectorLike,
    gamma_l1: float | None = None,
    gamma_tv: float | None = None,
    *,
    penalty_weights: VectorLike | None = None,
    **more: Unpack[Options],
) -> Model:
    """Minimise ½‖w‖² + γ₁‖x‖₁ + γ₂ Σ |x_j − x_{j−1}|. `penalty_weights` acts on the first penalty.

    >>> ls.fused_lasso(None, [0, 1, 5, 6], gamma_l1=2, gamma_tv=2).solve().x.round(6)
    array([0. , 0. , 2.5, 2.5])
    """
    sparse = _weighted(terms.L1, penalty_weights, gamma_l1, name="gamma_l1")
    return _with(A, y, more, penalties=[sparse, terms.TotalVariation(gamma_tv, name="gamma_tv")])


@_variant
def total_variation(
    A: MatrixLike | None,
    y: VectorLike | MatrixLike,
    gamma: float | None = None,
    order: int = 1,
    *,
    shape: Sequence[int] | None = None,
    edges: Edges | None = None,
    positions: VectorLike | None = None,
    isotropic: bool = False,
    **more: Unpack[Options],
) -> Model:
    """Minimise ½‖w‖² + γ‖Dᵏx‖₁, with Dᵏ the k-th difference along x, an image's `shape` or a graph's `edges`.

    `positions`, rising numbers or dates, place uneven samples. `isotropic` takes the 2-norm of each pixel's
    differences. With `A=None`, a 2-D y is an image, as may `sample_weight` be, and x is its fit row by row.

    >>> ls.total_variation(None, [0, 1, 5, 6], gamma=2).solve().x.round(6)
    array([1.5, 1.5, 4.5, 4.5])
    """
    image = inputs.numbers(as_pandas(y, "y"), "y", missing=True) if A is None and not is_dict(y) else np.zeros(0)
    is_image = image.ndim == 2 and 1 not in image.shape
    if is_image and shape is not None and tuple(np.ravel(shape)) != image.shape:
        raise ValueError(f"shape is {shape}, but y is an image of shape {image.shape}")
    if is_image and (edges is not None or positions is not None):
        raise ValueError(f"y is an image of shape {image.shape}, so it takes neither edges nor positions")
    layout: dict[str, Any] = {"shape": image.shape if is_image else shape, "edges": edges, "positions": positions}
    penalty = terms.TotalVariation(gamma, order, isotropic=isotropic, **layout)
    return _of_image(y, image.shape, more, penalty) if is_image else _with(A, y, more, penalties=penalty)


def _of_image(y: Any, shape: tuple[int, ...], options: Mapping[str, Any], penalty: Any) -> Model:
    """The model of the pixels row by row. Its script still expects the images as they were given."""
    images, weights = {"y": y}, options.get("sample_weight", ())
    if np.ndim(weights) == 2:
        if np.shape(weights) != shape:
            raise ValueError(f"sample_weight has shape {np.shape(weights)}, but y is an image of shape {shape}")
        images["sample_weight"] = weights
    flat = {name: _pixels(image, name) for name, image in images.items()}
    model = _with(None, flat.pop("y"), {**options, **flat}, penalties=penalty)
    forms = {name: inputs.Form("sparse" if sparse.issparse(image) else "other", 2) for name, image in images.items()}
    return model.replace(data=replace(model.data, forms={**model.data.forms, **forms}))


def _pixels(image: Any, name: str) -> Array:
    pixels = inputs.numbers(as_pandas(image, name), name, missing=name == "y")
    return np.ravel(pixels.toarray() if sparse.issparse(pixels) else pixels)


@_variant
def chebyshev(A: MatrixLike | None, y: VectorLike, **more: Unpack[Options]) -> Model:
    """Minimise ‖w‖∞.

    >>> ls.chebyshev([[1], [1], [1]], [1, 2, 9]).solve().x.round(6)
    array([5.])
    """
    return _with(A, y, more, loss=terms.LinfLoss())


@_variant
def least_absolute(A: MatrixLike | None, y: VectorLike, **more: Unpack[Options]) -> Model:
    """Minimise ‖w‖₁.

    >>> ls.least_absolute([[1], [1], [1]], [1, 2, 90]).solve().x.round(6)
    array([2.])
    """
    return _with(A, y, more, loss=terms.L1Loss())


@_variant
def huber(A: MatrixLike | None, y: VectorLike, delta: float | None = None, **more: Unpack[Options]) -> Model:
    """Minimise Σ h(w_i), with h(t) = ½t² up to |t| = delta and linear beyond.

    >>> ls.huber([[1], [1], [1]], [1, 2, 90], delta=2).solve().x.round(6)
    array([2.5])
    """
    return _with(A, y, more, loss=terms.Huber(delta))


@_variant
def quantile(A: MatrixLike | None, y: VectorLike, level: float | None = 0.5, **more: Unpack[Options]) -> Model:
    """Minimise Σ max(τr_i, (τ − 1)r_i) for r = −w, which fits the quantile of y at τ = `level`.

    >>> ls.quantile(np.ones((5, 1)), [1, 2, 3, 4, 90]).sweep(level=[0.3, 0.5, 0.9]).x.ravel()
    array([ 2.,  3., 90.])
    """
    return _with(A, y, more, loss=terms.Quantile(level))


@_variant
def basis_pursuit(
    A: MatrixLike | None,
    y: VectorLike,
    bound: float | None = 0.0,
    *,
    penalty_weights: VectorLike | None = None,
    **more: Unpack[Options],
) -> Model:
    """Minimise ‖x‖₁ subject to ‖w‖₂ ≤ bound.

    >>> ls.basis_pursuit([[1, 2]], [4]).solve().x.round(6)
    array([0., 2.])
    """
    size = terms.Unscaled(_weighted(terms.L1, penalty_weights))
    return _with(A, y, more, penalties=size, constraints=terms.FitBound(bound))


@_variant
def robust_frobenius(
    A: MatrixLike | None, y: VectorLike, radius: float | None = None, **more: Unpack[Options]
) -> Model:
    """Minimise the worst ‖(A + U)x − y‖₂ over ‖U‖_F ≤ radius, which is ‖w‖₂ + radius·‖x‖₂.

    >>> ls.robust_frobenius(None, [3, 4], radius=0.5).solve().objective
    2.5
    """
    return _with(A, y, more, uncertainty=terms.FrobeniusBall(radius))


@_variant
def robust_columnwise(
    A: MatrixLike | None, y: VectorLike, radius: VectorLike | None = None, **more: Unpack[Options]
) -> Model:
    """Minimise the worst 2-norm when column j moves by at most radius_j, which is ‖w‖₂ + radiusᵀ|x|.

    >>> ls.robust_columnwise([[1, 1]], [2], radius=[0.5, 0.25]).solve().x.round(6)
    array([0., 2.])
    """
    return _with(A, y, more, uncertainty=terms.Columnwise(radius))


@_variant
def robust_chebyshev(
    A: MatrixLike | None, y: VectorLike, radius: VectorLike | MatrixLike | None = None, **more: Unpack[Options]
) -> Model:
    """Minimise the worst ∞-norm over |U_ij| ≤ radius_j, which is ‖w‖∞ + radiusᵀ|x|.

    `radius` may also hold a number for each entry of A; see `Entrywise`.

    >>> ls.robust_chebyshev([[1, 1]], [2], radius=[0.5, 0.25]).solve().x.round(6)
    array([0., 2.])
    """
    return _with(A, y, more, loss=terms.LinfLoss(), uncertainty=terms.Entrywise(radius))


@_variant
def robust_entrywise(
    A: MatrixLike | None, y: VectorLike, radius: VectorLike | MatrixLike | None = None, **more: Unpack[Options]
) -> Model:
    """Minimise the worst 2-norm over |U_ij| ≤ radius_j, which is ‖ |w| + radiusᵀ|x| ‖₂.

    `radius` may also hold a number for each entry of A, such as 0.05·|A|; see `Entrywise`.

    >>> ls.robust_entrywise([[1, 1]], [2], radius=[0.5, 0.25]).solve().x.round(6)
    array([0., 2.])
    """
    return _with(A, y, more, uncertainty=terms.Entrywise(radius))


@_variant
def robust_stochastic(A: MatrixLike | None, y: VectorLike, P: MatrixLike, **more: Unpack[Options]) -> Model:
    """Minimise ½E‖(A + U)x − y‖² for E U = 0 and E UᵀU = P, which is ½‖w‖² + ½xᵀPx.

    >>> ls.robust_stochastic(None, [2, 2], P=[[1, 0], [0, 3]]).solve().x.round(6)
    array([1. , 0.5])
    """
    return _with(A, y, more, uncertainty=terms.Stochastic(P))
