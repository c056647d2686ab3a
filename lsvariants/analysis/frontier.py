"""The Pareto curve of a loss and a penalty, and the surface of a loss and two."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import inputs
from ..arrays import Array
from ..display import SHOWN, Displayed, Table
from ..model import Model
from ..modelling.composition import listed
from ..results import brief
from .forms import named, penalised
from .trade_off import Point, TradeOff, tradeable

if TYPE_CHECKING:
    import pandas as pd

UNEVEN = 0.05  # of the even spacing is how far a point may lie from its place
MOST_ROUNDS = 60


@dataclass(frozen=True, eq=False, repr=False)
class Pareto(Displayed):
    """Points at which neither `loss` nor `penalty` can fall without the other rising, simplest x first.

    Axis 0 counts the points. `penalty` is without its strength `gamma`, whose name is in `names`.
    On a surface those two have a column for each penalty, and `shape` is that of the grid.

    >>> curve = ls.pareto(ls.lasso(None, [2]), points=2)
    >>> curve.penalty, curve.loss, curve.slope
    (array([0., 2.]), array([2., 0.]), array([-2.,  0.]))
    """

    names: tuple[str, ...]
    shape: tuple[int, ...]
    gamma: Array
    loss: Array
    penalty: Array
    x: Array
    intercept: Array

    @property
    def slope(self) -> Array:
        """d loss / d penalty, which is −gamma."""
        return 0.0 - self.gamma

    def __len__(self) -> int:
        return len(self.loss)

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each point: the strengths, the penalties and the loss."""
        import pandas as pd

        header, table = self._columns()
        return pd.DataFrame(table, columns=header)

    def _columns(self) -> tuple[list[str], Array]:
        penalties = [f"{name} penalty" for name in self.names] if len(self.names) > 1 else ["penalty"]
        return [*self.names, *penalties, "loss"], np.column_stack([self.gamma, self.penalty, self.loss])

    def _table(self) -> Table:
        (header, table), kind = self._columns(), "curve" if len(self.names) == 1 else "surface"
        sample = np.linspace(0, len(self) - 1, min(len(self), SHOWN)).round().astype(int)
        rows = [list(map(brief, row)) for row in table[sample]]
        return Table(f"Pareto {kind} of {len(self)} points", header, rows, len(self), "a sample")


def pareto(
    model: Model, penalty: str | Sequence[str] | None = None, *, points: int | None = None, solver: str | None = None
) -> Pareto:
    """The minimisers of loss + γ·penalty from γ = ∞ to 0, spread evenly along the curve, with both limits exact.

    Two penalties give a surface, with `points` strengths of each (default 15; 50 for a curve).
    `penalty` names one or two; any others keep their strengths and count as part of the loss.

    >>> ls.pareto(ls.lasso([[1, 2]], [4])).x[-1]  # basis pursuit
    array([0., 2.])
    """
    model = penalised(model)
    candidates = tradeable(model)
    names = tuple(named(candidates, name) for name in listed(penalty) or list(candidates) or [None])
    if len(names) > 2 or len(set(names)) < len(names):
        raise ValueError(f"penalty must name one penalty or two different ones, out of {', '.join(candidates)}")
    points = inputs.count((50, 15)[len(names) - 1] if points is None else points, "points", 2)
    inputs.refuse_huge(max(points ** len(names), 8 * points), model.data.m + 3 * model.data.n, "points")
    trade_offs = [TradeOff(model, name, names, solver) for name in names]
    if len(names) == 1:
        return Pareto(names, (points,), *map(np.array, zip(*_curve(trade_offs[0], points), strict=True)))
    grids: dict[str, Any] = {t.name: _finite_strengths(t, points) for t in trade_offs}
    path = model.sweep(**grids, solver=solver, progress=False)
    return Pareto(
        names,
        path.shape,
        np.column_stack([path.values[name] for name in names]),
        np.array([trade_offs[0].loss(fit.x, fit.intercept) for fit in path]),
        np.array([[trade_off.penalty(fit.x) for trade_off in trade_offs] for fit in path]),
        path.x,
        path.intercept,
    )


def _finite_strengths(trade_off: TradeOff, points: int) -> Array:
    """Strengths spread evenly along one penalty's own curve. At zero, x need not have the least penalty."""
    gammas = np.array([point.gamma for point in _curve(trade_off, max(points, 3))])
    gammas[0], gammas[-1] = min(gammas[0], 10 * gammas[1]), gammas[-2] / 10
    return gammas if points > 2 else gammas[[0, -1]]


def _curve(trade_off: TradeOff, points: int) -> list[Point]:
    """Split the curve until a known point lies near each place, or a straight piece runs through it.

    Between two points, γ = −(the chord's slope) gives the point furthest from the chord. If that
    is on the chord, the curve is straight there: no γ lands inside, but every mixture is optimal.
    """
    known = list(trade_off.ends())
    width, height = known[1].penalty - known[0].penalty, known[0].loss - known[1].loss
    rounding = abs(trade_off.loss(known[0].x * (1 + 1e-13), known[0].intercept) - known[0].loss)
    if width <= 1e-10 * abs(known[1].penalty) or height <= 1e-12 * abs(known[0].loss) + rounding:
        raise ValueError(f"there is no trade-off in {trade_off.name}: one x minimises both the loss and that penalty")
    straight = [False]
    for round_ in range(MOST_ROUNDS + 1):
        steps = [np.hypot((b.penalty - a.penalty) / width, (b.loss - a.loss) / height) for a, b in pairwise(known)]
        arc = np.cumsum([0.0, *steps])
        places = np.linspace(0, arc[-1], points)[1:-1]
        segments = np.searchsorted(arc, places) - 1
        misses = np.minimum(places - arc[segments], arc[segments + 1] - places)
        wanted = sorted({k for k in segments[misses > UNEVEN * arc[-1] / (points - 1)].tolist() if not straight[k]})
        if not wanted or round_ == MOST_ROUNDS:
            break
        found = trade_off.points([_chord(known[k], known[k + 1]) for k in wanted])
        for k, point in zip(reversed(wanted), reversed(found), strict=True):
            if _is_below_chord(known[k], point, known[k + 1]):
                known.insert(k + 1, point)
                straight.insert(k, False)
            else:
                straight[k] = True
    inner = []
    for k, share in zip(segments, (places - arc[segments]) / np.diff(arc)[segments], strict=True):
        inner.append(_mixture(trade_off, known[k], known[k + 1], share) if straight[k] else known[k + round(share)])
    return [known[0], *inner, known[-1]]


def _chord(a: Point, b: Point) -> float:
    return max((a.loss - b.loss) / (b.penalty - a.penalty), 0.0)


def _is_below_chord(a: Point, point: Point, b: Point) -> bool:
    depth = a.loss - point.loss + point.gamma * (a.penalty - point.penalty)
    return a.penalty < point.penalty < b.penalty and depth > 1e-9 * (a.loss - b.loss) + 1e-14 * abs(a.loss)


def _mixture(trade_off: TradeOff, a: Point, b: Point, share: float) -> Point:
    x, intercept = a.x + share * (b.x - a.x), a.intercept + share * (b.intercept - a.intercept)
    return Point(_chord(a, b), trade_off.loss(x, intercept), trade_off.penalty(x), x, intercept)
