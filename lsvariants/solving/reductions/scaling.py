"""From a formulation in the user's units to a `Problem` of numbers near 1, reusing what the parameters leave alone."""

from dataclasses import replace
from operator import is_
from typing import Any

import numpy as np

from ...functions import Epigraph, Zero
from ...modelling.formulation import Formulation
from ...terms.pieces import Values, evaluate, names_in
from ..problem import Block, Problem
from .assembly import Assembly
from .outliers import Offset
from .units import FLOOR_STEP, ScaledMaps, column_norms, data_unit, floored


class _Memo:
    """One result, kept while its inputs are the very same objects."""

    def __init__(self) -> None:
        self._inputs: tuple[Any, ...] | None = None
        self.result: Any = None

    def is_stale(self, *inputs: Any) -> bool:
        stale, self._inputs = self._inputs is None or not all(map(is_, inputs, self._inputs)), inputs
        return stale


class Scaling:
    def __init__(self, formulation: Formulation, reduce: bool) -> None:
        self.formulation, self.pieces, self.assembly = formulation, formulation.pieces, Assembly(formulation, reduce)
        self.column_shift = self.assembly.column_shift
        self._names = [
            tuple(name for row in (p.argument, *p.epigraph_rows) for name in names_in(row.offset)) for p in self.pieces
        ]
        self._all_names = [piece.names for piece in self.pieces]
        self._offsets, self._plain, self._blocks = ([_Memo() for _ in self.pieces] for _ in range(3))
        self._units, self._norms = _Memo(), column_norms(formulation, self.assembly.maps)
        self.spread = self._norms.max() / self._norms.min()
        self.is_uneven = self.spread > FLOOR_STEP**2
        fitting = [
            self.assembly.rotated_offset(k, formulation.stand_ins) for k, p in enumerate(self.pieces) if p.fits_data
        ]
        self._y_unit = data_unit(fitting, formulation.size) or 1.0
        self.is_exact = all(piece.function.is_exact for piece in self.pieces)
        self._scaled: ScaledMaps | None = None

    def _offset(self, k: int, values: Values) -> Offset:
        memo = self._offsets[k]
        if memo.is_stale(*(values[name] for name in self._names[k])):
            c = self.assembly.offset(k, values)
            memo.result = Offset(c, len(c) - len(self.pieces[k].epigraph_rows), self.assembly.centre(k, values))
        return memo.result

    def _unscaled(self, k: int, values: Values, spared: float) -> Block:
        if not (memo := self._plain[k]).is_stale(spared, *(values[name] for name in self._all_names[k])):
            return memo.result
        piece, offset = self.pieces[k], self._offset(k, values)
        function = piece.function.settings(lambda setting: evaluate(setting, values))
        c = offset.clipped(function.linear_beyond, spared) if piece.fits_data else offset.c
        memo.result = Block(
            function,
            self.assembly.maps[k],
            c,
            evaluate(piece.weight, values),
            piece.fits_data,
            has_offset=bool(self._names[k]) or offset.is_nonzero,
            rotated=self.assembly.rotations[k] is not None,
            excess=None if c is offset.c else offset.c - c,
            centre=offset.centre,
        )
        return memo.result

    def problem(self, values: Values, spared: float = 0.0, evenly: bool = False) -> Problem:
        """The scaled problem for these values. An entry of y up to `spared` is never taken for an outlier.

        With `evenly`, the entries of x keep about the proportions that they have in the user's units.
        """
        blocks = [self._unscaled(k, values, spared) for k in range(len(self.pieces))]
        norms, scaled = self._norms, self._scaled
        if self.is_uneven:
            norms = np.maximum(norms, norms.max() / FLOOR_STEP) if evenly else floored(norms, self.pieces, blocks)
        if scaled is None or norms is not scaled.norms and (norms != scaled.norms).any():
            scaled = self._scaled = ScaledMaps(self.formulation, self.assembly.maps, norms, self._y_unit)
        if self._units.is_stale(scaled, *(block.c for block in blocks)):
            unit = scaled.unit([block.c for block in blocks]) or self._y_unit
            if not self.is_exact and 1 / FLOOR_STEP < unit / self._y_unit < FLOOR_STEP:
                unit = self._y_unit  # so that an own term, which holds its units, is not built again
            self._units.result = unit
        value_unit, x_units = scaled.units_for(unit := self._units.result)
        for block, memo, D, rows in zip(blocks, self._blocks, scaled.maps, scaled.row_units, strict=True):
            if memo.is_stale(block, x_units):
                memo.result = _as_equality(block.in_units(unit * rows, value_unit, D))
        return Problem([memo.result for memo in self._blocks], x_units, value_unit)


def _as_equality(block: Block) -> Block:
    """‖z‖ ≤ 0 has no interior and no multiplier of its own, and is better said as z = 0."""
    function = block.function
    if not (isinstance(function, Epigraph) and function.inner.is_even) or block.c[-1] or block.D.row_norms[-1]:
        return block
    is_definite = np.all(block.weight > 0) and not np.any(function.inner.sublevel_radius(0.0, 1.0, block.body))
    return replace(block, function=Zero(), weight=1.0) if is_definite else block
