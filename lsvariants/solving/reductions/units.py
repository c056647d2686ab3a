"""The units in which a problem's numbers are near 1. All are powers of two, so nothing is rounded."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...arrays import TINY, Array, at, largest, norm, power_of_two
from ...functions import Epigraph
from ...modelling.formulation import Formulation
from ...terms.pieces import Piece, Ref
from ..linalg.maps import Map
from ..problem import Block, row_units

# A floor on the columns' norms moves in steps of this factor and stays one step low, so a sweep seldom moves it.
FLOOR_STEP = 2.0**6


def fixed_weight(piece: Piece) -> Any:
    """Units must not depend on the parameters, so a weight that does counts as 1."""
    return piece.weight if isinstance(piece.weight, float | np.ndarray) else 1.0


def data_unit(offsets: Sequence[Array], size: int) -> float:
    """The unit in which a solution of Ax = y has entries of about 1, or 0 if y is zero."""
    typical = max((norm(c) / np.sqrt(min(len(c), size)) for c in offsets), default=0.0)
    return float(power_of_two(typical)) if typical else 0.0


def column_norms(formulation: Formulation, maps: Sequence[Map]) -> Array:
    """As the loss sees them. A term's own scalar has the unit of y.

    Any other entry gets the unit in which it balances the rest of its rows, or else a typical one.
    """
    fitting = [D for piece, D in zip(formulation.pieces, maps, strict=True) if piece.fits_data]
    norms, own = (
        np.max([D.column_norms for D in fitting or maps], axis=0),
        formulation.data.n + formulation.data.intercept,
    )
    for at_scalar in (place for place in formulation.variables.values() if own <= place.start == place.stop - 1):
        norms[at_scalar] = 1.0
    for D in 2 * [D.magnitudes for D in maps if not (norms.all() or D.is_selection)]:  # one may follow another
        rest = D.dot(np.divide(1, norms, out=np.zeros(len(norms)), where=norms > 0))
        shares = np.divide(1, rest, out=np.zeros(len(rest)), where=rest > 0)
        count = D.adjoint(1.0 * (rest > 0))
        balanced = D.adjoint(shares) * D.column_norms**2 / (D.adjoint(np.ones(len(rest))) * count + TINY)
        norms = np.where(norms > 0, norms, balanced)
    if not norms.all():
        norms[norms == 0] = np.median(norms[:own][norms[:own] > 0]) if norms[:own].any() else 1.0
    return power_of_two(norms)


def floored(norms: Array, pieces: Sequence[Piece], blocks: Sequence[Block]) -> Array:
    """The norms, raised for the columns whose coefficients a penalty or a bound keeps far smaller than the loss would.

    A column of norm 1e-27 could fit y only with a coefficient of 1e27. But no penalty exceeds the
    loss at x = 0, which confines |Dx| to the radius r, as a column of norm ‖y‖·|D|/r is confined.
    """
    fitting = [block for block in blocks if block.fits_data]
    y_size = max((norm(block.c[: block.body]) for block in fitting), default=0.0)
    loss = sum(block.function.value(-block.c, block.weight) for block in fitting)
    raised = norms
    for piece, block in zip(pieces, blocks, strict=True):
        if not block.fits_data:
            with np.errstate(divide="ignore", invalid="ignore"):
                radii = _radii(block, np.float64(y_size if piece.defined_variable else loss), piece.defined_variable)
                implied = y_size * block.D.magnitudes.adjoint(np.nan_to_num(1 / radii, posinf=0.0))
                floor = np.minimum(implied, norms[implied > 0].max(initial=0.0))
                raised = np.maximum(raised, FLOOR_STEP ** (np.floor(np.log2(floor) / np.log2(FLOOR_STEP)) - 1))
    return raised


def _radii(block: Block, value: float, level_variable: str | None) -> Array:
    """How far each row can go before the block exceeds `value`, or its own bound."""
    function, D, radii = block.function, block.D, np.full(len(block.c), np.inf)
    if function.is_linear_constraint:  # a total of entries, as on the simplex, is likely to limit each of them
        sums, magnitudes = (each.dot(np.ones(D.shape[1])) for each in (D, D.magnitudes))
        is_total = (np.abs(sums) == magnitudes) & (magnitudes > D.row_norms) & (sums * block.c > 0)
        return np.where(is_total, np.abs(block.c), np.inf)
    if isinstance(function, Epigraph) and (level_variable or not D.row_norms[-1]):
        function, value = function.inner, value if level_variable else abs(block.c[-1])
    if not function.epigraph_rows:
        radii[: block.body] = function.sublevel_radius(value, np.float64(1) * block.weight, block.body)
    return radii


class ScaledMaps:
    """The matrices with unit columns, and with unit rows as far as each function lets its rows differ."""

    def __init__(self, formulation: Formulation, maps: Sequence[Map], norms: Array, y_unit: float) -> None:
        self.formulation, self.norms, self.column_units = formulation, norms, 1 / norms
        self._last_units = 0.0, (0.0, norms)
        self.row_units = [self._row_units(piece, D, y_unit) for piece, D in zip(formulation.pieces, maps, strict=True)]
        self.maps = [D.scaled(1 / units, self.column_units) for D, units in zip(maps, self.row_units, strict=True)]

    def _row_units(self, piece: Piece, D: Map, y_unit: float) -> Any:
        function, body = piece.function, D.shape[0] - piece.function.epigraph_rows
        units = np.ones(D.shape[0]) if piece.fits_data else row_units(function, D.scaled(1.0, self.column_units))
        if isinstance(function, Epigraph):
            # The level gets the unit of the function's typical value.
            typical = power_of_two(function.inner.typical(y_unit * units[:body], fixed_weight(piece), body) / y_unit)
            if (name := piece.defined_variable) is not None:
                level = self.formulation.variables[name]
                if not isinstance(piece.weight, Ref):
                    self.column_units[level] = typical
                units[-1] = self.column_units[level][0]
            elif not D.row_norms[-1]:
                units[-1] = typical
        return float(units[0]) if (units == units[0]).all() else units

    def unit(self, offsets: Sequence[Array]) -> float:
        """The size of x: what y makes it, or a linear term, or what a constraint forces it to be. 0 if none tells."""
        pieces = self.formulation.pieces
        bodies = [c[: len(c) - len(piece.epigraph_rows)] for piece, c in zip(pieces, offsets, strict=True)]
        unit = data_unit([c for piece, c in zip(pieces, bodies, strict=True) if piece.fits_data], self.formulation.size)
        for piece, c, units in zip(pieces, bodies, self.row_units, strict=True):
            if piece.function.is_constraint and not piece.fits_data and c.any():
                c = c / at(units, slice(len(c)))
                needed = largest(c if piece.epigraph_rows else piece.function.nearest_multiplier(-c, 1.0))
                unit = max(unit, float(power_of_two(needed)) if needed else 0.0)
        return unit or self._unit_without_data(bodies)

    def _unit_without_data(self, bodies: Sequence[Array]) -> float:
        """How far a linear term pushes x against a quadratic one, or else how far the constraints let it go."""
        slopes, curvatures, limits = [], [], []
        for piece, c, units in zip(self.formulation.pieces, bodies, self.row_units, strict=True):
            function, weight, units = piece.function, fixed_weight(piece), at(units, slice(len(c)))
            if _is_linear(piece):
                slopes.append(function.typical(units, weight, len(c)))
            elif function.is_quadratic:
                curvatures.append(function.typical(units, weight, len(c)))
            elif c.any():
                limits.append(float(np.median(np.abs(c / units)[c != 0])))
        sizes = [*limits, max(slopes) / max(curvatures)] if slopes and any(curvatures) else limits
        return float(power_of_two(min(sizes))) if slopes and sizes else 0.0

    def units_for(self, unit: float) -> tuple[float, Array]:
        """Of the objective and of each entry of x. They stay the same objects, so that nothing is scaled again."""
        if self._last_units[0] != unit:
            self._last_units = unit, (self._value_unit(unit), unit * self.column_units)
        return self._last_units[1]

    def _value_unit(self, unit: float) -> float:
        """What a typical row adds to the first term of the objective, or to a linear term if that is more."""
        sizes: list[float] = []
        for piece, units, D in zip(self.formulation.pieces, self.row_units, self.maps, strict=True):
            function = piece.function
            if not function.is_constraint and (not sizes or _is_linear(piece)):
                sizes.append(function.typical(unit * units, fixed_weight(piece), D.shape[0]))
        return float(power_of_two(max(sizes, default=1.0)))


def _is_linear(piece: Piece) -> bool:
    return piece.function.is_polyhedral and not piece.function.is_nonnegative
