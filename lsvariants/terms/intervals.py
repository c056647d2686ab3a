"""The worst loss when each residual w_i can move by up to t_i, whatever the others do.

For an even loss it is the loss of |w| + t. For an uneven one it is Σ max(f(w_i + t_i), f(w_i − t_i)).
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array, Matrix
from ..functions import Envelope, Function, Nonpositive, Padded, SmoothEnvelope, Uneven
from ..functions.uneven import written_sum
from ..notation import Formula, Page, fill
from ..notation.formula import ONE, SUM
from .losses import Loss
from .pieces import Affine, Derived, Piece, Values, evaluate
from .uncertainty import stacked


def signs(vector: Array) -> Array:
    return np.where(vector < 0, -1.0, 1.0)


def worse_ends(loss: Loss, values: Values, w: Array, t: Array) -> Array:
    """For each row, the sign s that makes the loss of w + s·t larger."""
    function = loss.function().settings(lambda setting: evaluate(setting, values))
    return signs(function.row_values(w + t) - function.row_values(w - t) if isinstance(function, Uneven) else w)


def written_widened(loss: Loss, w: Formula, t: Formula, page: Page) -> Formula:
    if not isinstance(function := loss.function(), Uneven):
        return loss.of(fill("cp.abs(#1) + #2", r"\, |#1| + #2", w, t, binding=SUM), page)
    return written_sum(function.written_sides(t + w, t - w, page), page.sample_weight() or ONE)


def _is_smooth(function: Function) -> bool:
    """Whether it is even, and has no kink but at zero."""
    return function.is_exact and not function.is_polyhedral and not isinstance(function, Uneven)


def with_common_spread(nominal: Piece, t: Affine, shares: Array) -> Piece:
    """The worst case for t_i = shares_i·t, where t is a variable."""
    w, function = nominal.argument, nominal.function
    if function.norm_order == np.inf:  # max s_i·(|w_i| + t_i) is the weighted ∞-norm of w + t stacked on w − t
        parts = {name: stacked([part, part], w.rows) for name, part in w.parts.items()}
        parts |= dict.fromkeys(t.parts, np.append(shares, -shares)[:, None])
        offset = Derived("y_twice", np.tile, (w.offset, 2), (2 * w.rows,))
        return replace(nominal, argument=Affine(2 * w.rows, parts, offset, _twice(w.row_weights)))
    if _is_smooth(function):
        pad = shares if w.row_weights is None else shares * w.row_weights
        return replace(nominal, function=Padded(function, pad), epigraph_rows=(t,))
    return _above(nominal, dict.fromkeys(t.parts, shares[:, None]), 1.0)


def with_row_spreads(nominal: Piece, R: Matrix, radius: Any, name: str) -> list[Piece]:
    """The worst case for t = radius·R|x|.

    A variable p ≥ max(x, 0) gives 2p − x ≥ |x|. Both of its limits hold where x_j = 0, which makes that zero exact.
    """
    n = R.shape[1]
    return [
        _above(nominal, {"x": -R, name: 2 * R}, radius),
        Piece(Nonpositive(), Affine(n, {name: -1.0})),
        Piece(Nonpositive(), Affine(n, {"x": 1.0, name: -1.0}), least=partial(_positive_part, name)),
    ]


def _positive_part(name: str, variables: Mapping[str, Array], values: Values) -> dict[str, Array]:
    return {name: np.maximum(variables["x"], 0.0)}


def _above(nominal: Piece, t: dict[str, Matrix], radius: Any) -> Piece:
    """The envelope of the loss, as a function of w stacked on the t that has these parts."""
    w, parts = nominal.argument, {}
    for name, known in {**w.parts, **t}.items():
        shape = np.shape(known) or (w.rows, w.rows)
        zero = np.zeros(shape) if isinstance(known, np.ndarray) else sparse.csr_array(shape)
        parts[name] = stacked([w.parts.get(name, zero), t.get(name, zero)], w.rows)
    offset = Derived("y_and_zeros", np.append, (w.offset, np.zeros(w.rows)), (2 * w.rows,), _first_half)
    function = (SmoothEnvelope if _is_smooth(nominal.function) else Envelope)(nominal.function, radius)
    return Piece(function, Affine(2 * w.rows, parts, offset, _twice(w.row_weights)), _twice(nominal.weight))


def _twice(weights: Any) -> Any:
    return np.tile(weights, 2) if np.ndim(weights) else weights


def _first_half(u: Array, y: Array) -> Array:
    return u[: len(y)]
