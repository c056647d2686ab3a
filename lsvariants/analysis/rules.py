"""Choose a parameter without holding rows out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from .. import inputs
from ..arrays import TINY, Array
from ..errors import SolveError
from ..model import Model
from ..modelling.parameters import Grid
from ..results import Solution
from ..solving.paths.probes import direction_of
from ..terms.base import Role
from .corner import curvatures, has_corner
from .fits import Fit, Fits, Rows, trusted
from .forms import named, penalised
from .search import Search
from .selection import Selection, described
from .strengths import point_at, require_model
from .trade_off import TradeOff, tradeable

PRECISION = 0.05  # of the best value; within it, a score is flat to a few digits


@dataclass(frozen=True, eq=False, repr=False)
class Choice(Selection):
    """The parameters that a rule picks, and the solution there. Axis 0 of `values` and `score` counts the points.

    >>> ls.gcv(ls.ridge(A, y), points=20).score.shape
    (20,)
    """

    rule: str
    best: dict[str, Any]
    solution: Solution
    values: Mapping[str, Array]
    score: Array
    degrees_of_freedom: Array | None = None
    lengths: tuple[int, ...] = ()  # of the grids, if there are several

    @property
    def shape(self) -> tuple[int, ...]:
        """The lengths of the grids, the last of which varies fastest."""
        return self.lengths or self.score.shape

    def _columns(self) -> dict[str, Array]:
        freedom = {} if self.degrees_of_freedom is None else {"degrees_of_freedom": self.degrees_of_freedom}
        return {"score": self.score} | freedom

    def __repr__(self) -> str:
        return f"Choice by {self.rule}: {described(self.best)}"


def gcv(
    model: Model,
    *,
    counts: bool = False,
    points: int = 50,
    progress: bool = True,
    solver: str | None = None,
    **grids: Grid,
) -> Choice:
    """Minimise (‖w‖²/m) / (1 − df/m)², over grids as `sweep` takes them. One that is not given is searched.

    Sample weights are relative precisions: they weigh ‖w‖², and m counts the rows of nonzero weight.
    With `counts`, a weight repeats its row, and m is their sum. Where a fit nearly interpolates, a score
    that is lowest only by chance is set to inf.

    >>> ls.gcv(ls.lasso(A, y), gamma=[10, 1, 0.1, 0])
    Choice by GCV: gamma=0.1
    """
    rows = Rows.of(model, counts, "GCV")

    def score(squares: Array, df: Array) -> Array:
        spare = rows.m - df
        scores = np.divide(rows.m * squares, spare**2, out=np.full(len(df), inf), where=spare > 1e-9 * rows.m)
        return np.where(trusted(scores, spare, rows.m), scores, inf) if rows.can_be_interpolated else scores

    return _by_freedom("GCV", rows, score, Search(model, points, grids, progress), solver)


def aic(
    model: Model,
    noise: float | None = None,
    *,
    counts: bool = False,
    points: int = 50,
    progress: bool = True,
    solver: str | None = None,
    **grids: Grid,
) -> Choice:
    """Minimise −2·log-likelihood + 2·df, for Gaussian errors of standard deviation `noise` in a row of weight 1.

    Without `noise`, each point estimates it as ‖w‖/√m, which needs more rows than coefficients.
    Grids, weights and `counts` are as in `gcv`.

    >>> ls.aic(ls.lasso(A, y), gamma=[10, 1, 0.1, 0]).degrees_of_freedom.round(6)
    array([2., 3., 4., 5.])
    """
    rows = Rows.of(model, counts, "AIC")
    score = _criterion("AIC", rows, noise, 2.0)
    return _by_freedom("AIC", rows, score, Search(model, points, grids, progress), solver)


def bic(
    model: Model,
    noise: float | None = None,
    *,
    counts: bool = False,
    points: int = 50,
    progress: bool = True,
    solver: str | None = None,
    **grids: Grid,
) -> Choice:
    """Minimise −2·log-likelihood + log(m)·df, with `noise` and the other arguments as in `aic`.

    >>> ls.bic(ls.lasso(A, y), noise=1.0).solution.support
    array([0, 1, 4])
    """
    rows = Rows.of(model, counts, "BIC")
    score = _criterion("BIC", rows, noise, np.log(rows.m))
    return _by_freedom("BIC", rows, score, Search(model, points, grids, progress), solver)


def _criterion(rule: str, rows: Rows, noise: float | None, price: float) -> Callable[[Array, Array], Array]:
    if noise is None and rows.can_be_interpolated:
        raise ValueError(
            f"{rule} needs noise= here: with no more rows than coefficients, an exact fit would always win"
        )
    noise = noise if noise is None else _positive(noise, "noise")

    def score(squares: Array, df: Array) -> Array:
        variance = np.maximum(squares / rows.m, TINY) if noise is None else noise**2
        return rows.m * np.log(2 * np.pi * variance) - rows.log_precision + squares / variance + price * df

    return score


def _by_freedom(
    rule: str, rows: Rows, score: Callable[[Array, Array], Array], search: Search[Fit], solver: str | None
) -> Choice:
    def scores(fits: list[Fit]) -> Array:
        return score(np.array([fit.squares for fit in fits]), np.array([fit.freedom for fit in fits]))

    search.run(Fits(search, rule, solver, with_freedom=True).along, scores, PRECISION)
    fits, values, best = search.records, search.values, search.best
    if (chosen := fits[best]) is None or not np.isfinite(search.scores[best]):
        raise ValueError(f"{rule} has no meaning on this grid: every fit has as many degrees of freedom as rows")
    df = np.array([np.nan if fit is None else fit.freedom for fit in fits])
    return Choice(rule, point_at(values, best), chosen.solution, values, search.scores, df, search.shape)


def _positive(value: float, name: str) -> float:
    if not (number := inputs.scalar(value, name)):
        raise ValueError(f"{name} must be positive, not 0")
    return number


def discrepancy(
    model: Model,
    noise: float,
    parameter: str | None = None,
    *,
    counts: bool = False,
    progress: bool = True,
    solver: str | None = None,
) -> Choice:
    """The value of a strength or a bound at which ‖w‖ = noise·√m, for errors of standard deviation `noise`.

    `score` is ‖w‖/√m at the values that were searched. Name the `parameter` if several have no value.
    `noise` is that of a row of weight 1, and m and `counts` are as in `gcv`.

    >>> ls.discrepancy(ls.ridge(None, [3, -3]), noise=1.0)
    Choice by the discrepancy principle: gamma=0.5
    """
    rows, noise = Rows.of(model, counts, rule := "the discrepancy principle"), _positive(noise, "noise")
    search: Search[Fit] = Search(model, 8, {} if parameter is None else {parameter: None}, progress)
    fits = Fits(search, rule, solver)
    name, *more = search.grids
    if more or model.specs[name].role not in (Role.STRENGTH, Role.BOUND, Role.FIT_BOUND):
        raise ValueError(f"{rule} sets one strength or bound, not {' and '.join(search.grids)}; name it as parameter=")

    def misfit(fit: Fit) -> float:
        return float(np.sqrt(fit.squares / rows.m))

    search.run(fits.along, lambda found: np.array([abs(misfit(fit) - noise) for fit in found]), inf)
    direction = direction_of(search.grids[name][0])
    tried = {float(np.max(value)): fit for value, fit in zip(search.grids[name], search.records, strict=True) if fit}

    def excess(size: float) -> float:
        if size not in tried:
            if isinstance(fit := fits.along({name: [size * direction]})[0], SolveError):
                raise fit
            tried[size] = fit
        return misfit(tried[size]) - noise

    sizes = sorted(tried)
    misses = np.array([excess(size) for size in sizes])
    if not (crossed := np.flatnonzero(np.sign(misses[:-1]) * np.sign(misses[1:]) <= 0)).size:
        raise ValueError(
            f"noise is {noise:.6g}, but the root mean square residual only runs from "
            f"{misses.min() + noise:.6g} to {misses.max() + noise:.6g} as {name} varies"
        )
    from scipy.optimize import brentq  # slow to import, and needed only here

    root = brentq(excess, sizes[crossed[0]], sizes[crossed[0] + 1], xtol=TINY, rtol=1e-11, maxiter=200)
    if abs(excess(root)) > 1e-4 * noise:
        raise ValueError(f"the residual jumps past noise = {noise:.6g} at {name} = {root:.6g}; use ls.fit_form")
    values = {name: np.multiply.outer(sorted(tried), direction)}
    scores = np.array([misfit(tried[size]) for size in sorted(tried)])
    return Choice(rule, {name: root * direction}, tried[root].solution, values, scores)


def l_curve(
    model: Model,
    penalty: str | None = None,
    *,
    counts: bool = False,
    points: int = 100,
    progress: bool = True,
    solver: str | None = None,
) -> Choice:
    """The strength at which log(size of the residual) against log(size of the penalty) bends most.

    `score` is the curvature, at `points` strengths along the path, the weakest first. The corner does
    not depend on the number of rows, so `counts`, which the other rules take, changes nothing.

    >>> t = np.linspace(0, 1, 40)
    >>> blur = np.exp(-((t[:, None] - t) ** 2) / 0.02)
    >>> blurred = blur @ np.sin(3 * t) + 0.01 * np.random.default_rng(0).standard_normal(40)
    >>> 1e-5 < ls.l_curve(ls.ridge(blur, blurred)).best["gamma"] < 1e-1
    True
    """
    inputs.flag(counts, "counts")
    model = penalised(require_model(model))
    trade_off = TradeOff(model, named(tradeable(model), penalty))
    search: Search[Fit] = Search(model, inputs.count(points, "points", 5), {trade_off.name: None}, progress)
    fits = Fits(search, rule := "the L-curve", solver)
    search.run(fits.along, lambda found: -curvatures(trade_off, [fit.solution for fit in found]), PRECISION)
    found = {k: fit.solution for k, fit in enumerate(search.records) if fit}
    if not (search.scores[search.best] < 0 and has_corner(trade_off, list(found.values()), found[search.best])):
        raise ValueError(
            "the L-curve has no corner: the problem is not ill-posed enough; use ls.gcv or ls.cross_validate"
        )
    rising, best = list(found)[::-1], point_at(search.values, search.best)
    values = {trade_off.name: search.values[trade_off.name][rising]}
    return Choice(rule, best, found[search.best], values, 0.0 - search.scores[rising])
