"""Choose a parameter without holding rows out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import inputs
from ..arrays import Array
from ..errors import InaccurateError, InfeasibleError
from ..model import Model
from ..results import Path, Solution, brief
from ..solving.paths.parallel import solved_points
from ..solving.paths.sweep import point_values, visiting_order
from ..terms import L2Loss, SquaredLoss
from ..terms.base import Role
from .forms import named, penalised
from .freedom import with_freedom
from .strengths import least, parameter_grids, point_at, require_model, simplicity
from .trade_off import TradeOff, tradeable


@dataclass(frozen=True, eq=False, repr=False)
class Choice:
    """The parameters that a rule picks, and the solution there. Axis 0 of `values` and `score` counts the points.

    >>> ls.gcv(ls.ridge(A, y), gamma=[10, 1, 0.1]).score.shape
    (3,)
    """

    rule: str
    best: dict[str, Any]
    solution: Solution
    values: Mapping[str, Array]
    score: Array
    degrees_of_freedom: Array | None = None

    def __repr__(self) -> str:
        return f"Choice by {self.rule}: {', '.join(f'{name}={brief(value)}' for name, value in self.best.items())}"


def gcv(model: Model, *, points: int = 50, **grids: Any) -> Choice:
    """Minimise (‖w‖²/m) / (1 − df/m)², over grids as `sweep` takes them.

    >>> ls.gcv(ls.ridge(A, y), gamma=[10, 1, 0.1])
    Choice by GCV: gamma=0.1
    """

    def score(squares: Array, df: Array, m: float) -> Array:
        return np.divide(m * squares, (m - df) ** 2, out=np.full(len(df), np.inf), where=df < m * (1 - 1e-9))

    return _by_freedom("GCV", model, score, points, grids)


def aic(model: Model, noise: float | None = None, *, points: int = 50, **grids: Any) -> Choice:
    """Minimise −2·log-likelihood + 2·df, for Gaussian errors of standard deviation `noise`.

    Without `noise`, each point estimates it as ‖w‖/√m, which needs more rows than coefficients.

    >>> ls.aic(ls.lasso(A, y), gamma=[10, 1, 0.1]).degrees_of_freedom.round(6)
    array([2., 3., 4.])
    """
    return _by_likelihood("AIC", model, noise, 2.0, points, grids)


def bic(model: Model, noise: float | None = None, *, points: int = 50, **grids: Any) -> Choice:
    """Minimise −2·log-likelihood + log(m)·df, with `noise` as in `aic`.

    >>> ls.bic(ls.lasso(A, y), noise=1.0, gamma=[10, 1, 0.1]).solution.support
    array([0, 1, 4])
    """
    return _by_likelihood("BIC", model, noise, np.log(require_model(model).data.row_count), points, grids)


def _by_likelihood(rule: str, model: Model, noise: Any, price: float, points: int, grids: dict[str, Any]) -> Choice:
    data = require_model(model).data
    rows = data.m if data.sample_weight is None else np.count_nonzero(data.sample_weight)
    if noise is None and rows <= data.n + data.intercept:
        raise ValueError(
            f"{rule} needs noise= here: with no more rows than coefficients, an exact fit would always win"
        )
    noise = noise if noise is None else _positive(noise, "noise")

    def score(squares: Array, df: Array, m: float) -> Array:
        variance = np.maximum(squares / m, np.finfo(float).tiny) if noise is None else noise**2
        return m * np.log(2 * np.pi * variance) + squares / variance + price * df

    return _by_freedom(rule, model, score, points, grids)


def _by_freedom(rule: str, model: Model, score: Callable[..., Array], points: int, grids: dict[str, Any]) -> Choice:
    _require_squares(rule, model)
    fixed, swept = parameter_grids(model, points, grids)
    values, order = point_values(swept), visiting_order(swept, {name: model.specs[name].role for name in swept})
    visited = list(with_freedom(model, [fixed | point_at(values, position) for position in order]))
    fits, freedom = zip(*(visited[k] for k in np.argsort(order)), strict=True)
    df = np.array(freedom)
    scores = score(np.array([_squares(model, fit) for fit in fits]), df, model.data.row_count)
    if not np.isfinite(scores).any():
        raise ValueError(f"{rule} has no meaning on this grid: every fit has as many degrees of freedom as rows")
    best = least(scores, simplicity(model, values))
    return Choice(rule, point_at(values, best), fits[best], values, scores, df)


def _require_squares(rule: str, model: Model) -> None:
    if not isinstance(require_model(model).loss, SquaredLoss | L2Loss):
        raise ValueError(
            f"{rule} judges a fit by its squared residuals, which the loss {type(model.loss).__name__} does not; "
            "use ls.cross_validate"
        )


def _squares(model: Model, fit: Solution) -> float:
    return float(np.average(fit.residual**2, weights=model.data.sample_weight)) * model.data.row_count


def _positive(value: Any, name: str) -> float:
    if not (number := inputs.scalar(value, name)):
        raise ValueError(f"{name} must be positive, not 0")
    return number


def discrepancy(model: Model, noise: float, parameter: str | None = None) -> Choice:
    """The value of a strength or a bound at which ‖w‖ = noise·√m, for errors of standard deviation `noise`.

    `score` is ‖w‖/√m at the values that were searched. Name the `parameter` if several have no value.

    >>> ls.discrepancy(ls.ridge(None, [3, -3]), noise=1.0)
    Choice by the discrepancy principle: gamma=0.5
    """
    _require_squares(rule := "the discrepancy principle", model)
    noise = _positive(noise, "noise")
    fixed, swept = parameter_grids(model, 8, {} if parameter is None else {parameter: None})
    (name, grid), *more = swept.items()
    if more or model.specs[name].role not in (Role.STRENGTH, Role.BOUND, Role.FIT_BOUND):
        raise ValueError(f"{rule} sets one strength or bound, not {' and '.join(swept)}; name it as parameter=")
    model, direction = model.with_values(fixed), grid[0] / (np.max(grid[0]) or 1.0)
    tried: dict[float, Solution] = {}

    def solved(sizes: list[float]) -> Path:
        grids: dict[str, Any] = {name: [size * direction for size in sizes]}
        return model.sweep(**grids, progress=False)

    def excess(size: float) -> float:
        if size not in tried:
            tried[size] = solved([size])[0]
        return float(np.sqrt(_squares(model, tried[size]) / model.data.row_count)) - noise

    sizes = sorted(float(np.max(value)) for value in grid)
    tried.update(zip(sizes, solved(sizes), strict=True))
    for size in [sizes[-1] * 1e6, *(sizes[0] * np.geomspace(1e-2, 1e-14, 7)).tolist()]:
        if min(map(excess, tried)) <= 0 <= max(map(excess, tried)):
            break
        try:  # beyond the usual grid, as far as there are solutions
            excess(size)
        except (InfeasibleError, InaccurateError):
            continue
    sizes = sorted(tried)
    misses = np.array([excess(size) for size in sizes])
    if not (crossed := np.flatnonzero(np.sign(misses[:-1]) * np.sign(misses[1:]) <= 0)).size:
        raise ValueError(
            f"noise is {noise:.6g}, but the root mean square residual only runs from "
            f"{misses.min() + noise:.6g} to {misses.max() + noise:.6g} as {name} varies"
        )
    from scipy.optimize import brentq  # slow to import, and needed only here

    root = brentq(excess, sizes[crossed[0]], sizes[crossed[0] + 1], xtol=1e-300, rtol=1e-11, maxiter=200)
    if abs(excess(root)) > 1e-4 * noise:
        raise ValueError(f"the residual jumps past noise = {noise:.6g} at {name} = {root:.6g}; use ls.fit_form")
    values = {name: np.multiply.outer(sorted(tried), direction)}
    scores = np.array([excess(size) for size in sorted(tried)]) + noise
    return Choice(rule, {name: root * direction}, tried[root], values, scores)


def l_curve(model: Model, penalty: str | None = None, *, points: int = 200) -> Choice:
    """The strength at which log(size of the residual) against log(size of the penalty) bends most.

    `score` is the curvature, at `points` strengths over the twelve decades below the start of the path.

    >>> t = np.linspace(0, 1, 40)
    >>> blur = np.exp(-((t[:, None] - t) ** 2) / 0.02)
    >>> blurred = blur @ np.sin(3 * t) + 0.01 * np.random.default_rng(0).standard_normal(40)
    >>> 1e-5 < ls.l_curve(ls.ridge(blur, blurred)).best["gamma"] < 1e-1
    True
    """
    model = penalised(model)
    trade_off = TradeOff(model, named(tradeable(model), penalty))
    inputs.refuse_huge(inputs.count(points, "points", 5), model.data.m + 3 * model.data.n, "points")
    gammas = trade_off.start() * np.geomspace(1e-12, 1, points)
    # Where the weakest strengths cannot be certified, the curve ends sooner.
    fits, _ = solved_points(model, trade_off.grid(gammas), {})
    gamma, f, g = np.reshape([trade_off.point(gammas[k], fit)[:3] for k, fit in fits.items()], (-1, 3)).T
    kept = np.flatnonzero((f > 1e-24 * f.max(initial=0)) & (g > 1e-24 * g.max(initial=0)))
    # A square is measured by its root, so that both axes are sizes.
    p, q = (
        max(1, *(piece.function.degree for piece in of)) for of in ([model.loss.piece(model.data)], trade_off.pieces)
    )
    gamma, f, g = gamma[kept], f[kept], g[kept]
    angle = np.arctan2(q * gamma * g, p * f)  # exact, since df = −γ·dg
    arc = np.cumsum([0.0, *np.hypot(np.diff(np.log(f)) / p, np.diff(np.log(g)) / q)])
    steps, curvature = arc[2:] - arc[:-2], np.zeros(len(kept))
    moving = steps > 1e-4
    curvature[1:-1] = np.divide(angle[2:] - angle[:-2], steps, out=np.zeros(len(steps)), where=moving)
    if not curvature.max(initial=0) > 0 or (corner := int(np.argmax(curvature))) == np.argmax(moving) + 1:
        raise ValueError(
            "the L-curve has no corner: the problem is not ill-posed enough; use ls.gcv or ls.cross_validate"
        )
    values = {trade_off.name: np.multiply.outer(gamma, trade_off.direction)}
    return Choice("the L-curve", point_at(values, corner), list(fits.values())[kept[corner]], values, curvature)
