"""From a formulation in the user's units to a `Problem` of numbers near 1.

Columns get unit norm, y gets unit size, and each block's rows are brought to unit norm, all by
powers of two, so nothing is rounded. With an intercept, A and y are centred first.
"""

from typing import Any

import numpy as np
from scipy import sparse

from ...arrays import Array, Matrix, at, norm, power_of_two
from ...functions import Epigraph, Zero
from ...modelling.formulation import Formulation
from ...terms.pieces import Affine, Piece, Ref, Values, evaluate, names_in
from ..linalg.maps import Map, Selection, as_map
from ..problem import Block, Problem, row_units
from .compress import Compression


def _middle(values: Array) -> Any:
    """A median of some rows. It is one of the entries, so a constant column becomes exactly zero."""
    sample = np.sort(values[:: max(len(values) // 100, 1)], axis=0)
    return sample[len(sample) // 2]


class Scaling:
    """The work that does not depend on the parameters, done once for a model."""

    def __init__(self, formulation: Formulation, reduce: bool) -> None:
        self.formulation, self.pieces, data = formulation, formulation.pieces, formulation.data
        with_intercept = [p.argument.parts["x"] for p in self.pieces if "intercept" in p.argument.parts]
        centred = with_intercept and all(isinstance(part, np.ndarray) for part in with_intercept)
        self.column_shift = _middle(data.A) if centred and isinstance(data.A, np.ndarray) else np.zeros(data.n)
        self.compressions = [self._compression(piece) if reduce else None for piece in self.pieces]
        maps = [
            self._map(piece, compression) for piece, compression in zip(self.pieces, self.compressions, strict=True)
        ]
        self.column_units = self._column_units(maps)
        self.amplification = np.ones(formulation.size)
        self.amplification[: data.n] += (
            np.abs(self.column_shift) * np.sqrt(data.row_count) * self.column_units[: data.n] / 20
        )
        self.amplification[maps[(self._fitting() or [0])[0]].column_norms == 0] = 1.0  # a constant is centred exactly
        self.default_unit = self._data_unit([self._body_offset(k, {"y": data.y}) for k in self._fitting()]) or 1.0
        self.row_units = [self._row_units(piece, D) for piece, D in zip(self.pieces, maps, strict=True)]
        self.maps = [D.scaled(1 / units, self.column_units) for D, units in zip(maps, self.row_units, strict=True)]
        self._offset_names = [
            tuple(name for row in (p.argument, *p.epigraph_rows) for name in names_in(row.offset)) for p in self.pieces
        ]
        self._offsets: list[Any] = [None] * len(self.pieces)
        self._blocks: list[Any] = [None] * len(self.pieces)
        self._units: Any = None

    def _fitting(self) -> list[int]:
        return [k for k, piece in enumerate(self.pieces) if piece.fits_data]

    def y_shift(self, y: Array) -> float:
        return float(_middle(y)) if self.formulation.data.intercept else 0.0

    def _rows(self, affine: Affine, rows: slice = slice(None), names: Any = None) -> Matrix:
        """Some rows of an affine map's matrix, over the long vector or over the variables named."""
        variables, parts = self.formulation.variables, []
        for name in names or variables:
            width, part = variables[name].stop - variables[name].start, affine.parts.get(name)
            if part is None:
                part = np.zeros((affine.rows, 1)) if width == 1 else sparse.csr_array((affine.rows, width))
            elif isinstance(part, float):
                part = np.array([[part]]) if width == 1 else part * sparse.eye_array(width, format="csr")
            parts.append(part if rows == slice(None) else part[rows])
        if "intercept" in affine.parts and self.column_shift.any():
            parts[0] = parts[0] - affine.parts["intercept"][rows] * self.column_shift
        matrix = parts[0] if len(parts) == 1 else _joined(parts, axis=1, as_sparse=sparse.issparse(parts[0]))
        if affine.row_weights is None:
            return matrix
        weighted = matrix * affine.row_weights[rows, None]
        return sparse.csr_array(weighted) if sparse.issparse(weighted) else weighted

    def _compression(self, piece: Piece) -> Compression | None:
        affine, A = piece.argument, piece.argument.parts.get("x")
        if not (piece.fits_data and piece.function.rotation_invariant) or isinstance(A, float) or A is None:
            return None
        n, is_dense = self.formulation.data.n + self.formulation.data.intercept, not sparse.issparse(A)
        if affine.rows < 1.2 * n + 2 or not (is_dense or n * n <= A.nnz and n <= 1000):
            return None

        def rows_of(rows: slice) -> Array:
            chunk = self._rows(affine, rows, affine.parts)
            return chunk if is_dense else chunk.toarray()

        return Compression(rows_of, (affine.rows, n), self._offset(affine, {"y": self.formulation.data.y}), is_dense)

    def _map(self, piece: Piece, compression: Compression | None) -> Map:
        affine, size = piece.argument, self.formulation.size
        is_multiple_of_x = list(affine.parts) == ["x"] and isinstance(affine.parts["x"], float)
        if is_multiple_of_x and not any(epigraph_row.parts for epigraph_row in piece.epigraph_rows):
            weights = np.ones(affine.rows) if affine.row_weights is None else affine.row_weights
            empty = np.zeros(len(piece.epigraph_rows), dtype=np.intp)
            return Selection(
                np.append(np.arange(affine.rows), empty), np.append(affine.parts["x"] * weights, empty), size
            )
        body = (
            self._rows(affine)
            if compression is None
            else np.pad(compression.R, [(0, 0), (0, size - compression.shape[1])])
        )
        if not piece.epigraph_rows:
            return as_map(body)
        return as_map(_joined([body, *map(self._rows, piece.epigraph_rows)], axis=0, as_sparse=sparse.issparse(body)))

    def _offset(self, affine: Affine, values: Values) -> Array:
        c = affine.offset_at(values)
        if "intercept" in affine.parts:
            c = c - affine.parts["intercept"][:, 0] * self.y_shift(values["y"])
        return c if affine.row_weights is None else affine.row_weights * c

    def _body_offset(self, k: int, values: Values) -> Array:
        c, compression = self._offset(self.pieces[k].argument, values), self.compressions[k]
        return c if compression is None else compression.offset(c)

    def _data_unit(self, offsets: list[Array]) -> float:
        """The unit in which a solution of Ax = y has entries of about 1, or 0 if y is zero."""
        size = max((norm(c) / np.sqrt(min(len(c), self.formulation.size)) for c in offsets), default=0.0)
        return float(power_of_two(size)) if size else 0.0

    def _column_units(self, maps: list[Map]) -> Array:
        seen = [maps[k] for k in self._fitting()] or maps
        norms = np.max([D.column_norms for D in seen], axis=0)
        own = self.formulation.data.n + self.formulation.data.intercept
        if not norms[:own].all():
            norms[:own][norms[:own] == 0] = np.median(norms[:own][norms[:own] > 0]) if norms[:own].any() else 1.0
        norms[own:] = 1.0  # a term's own scalar has the unit of y, unless `_row_units` finds otherwise
        return 1 / power_of_two(norms)

    def _row_units(self, piece: Piece, D: Map) -> Any:
        function, body = piece.function, D.shape[0] - piece.function.epigraph_rows
        if piece.fits_data and not isinstance(function, Epigraph):
            return 1.0
        units = np.ones(D.shape[0]) if piece.fits_data else row_units(function, D.scaled(1.0, self.column_units))
        if isinstance(function, Epigraph):
            # The level gets the unit of the function's typical value.
            typical = function.inner.typical(self.default_unit * units[:body], _fixed_weight(piece), body)
            typical = power_of_two(typical / self.default_unit)
            if (name := piece.defined_variable) is not None:
                if not isinstance(piece.weight, Ref):
                    self.column_units[self.formulation.variables[name]] = typical
                units[-1] = self.column_units[self.formulation.variables[name]][0]
            elif not D.row_norms[-1]:
                units[-1] = typical
        return float(units[0]) if (units == units[0]).all() else units

    def problem(self, values: Values) -> Problem:
        """The scaled problem for these values. Blocks whose parameters are as last time are reused."""
        for k, (piece, names) in enumerate(zip(self.pieces, self._offset_names, strict=True)):
            inputs = [values[name] for name in names]
            if self._offsets[k] is None or any(a is not b for a, b in zip(inputs, self._offsets[k][0], strict=True)):
                c = np.concatenate(
                    [
                        self._body_offset(k, values),
                        *(epigraph_row.offset_at(values) for epigraph_row in piece.epigraph_rows),
                    ]
                )
                self._offsets[k], self._blocks[k], self._units = (inputs, c), None, None
        if self._units is None:
            self._units, self._blocks = self._overall_units(values), [None] * len(self.pieces)
        unit, value_unit, x_units = self._units
        for k, piece in enumerate(self.pieces):
            function = piece.function.settings(lambda setting: evaluate(setting, values))
            weight = evaluate(piece.weight, values)
            if self._blocks[k] is None or self._blocks[k][0] is not function or self._blocks[k][1] is not weight:
                c = self._offsets[k][1]
                moves = bool(self._offset_names[k] or c.any())
                block = Block(
                    function,
                    self.maps[k],
                    c,
                    weight,
                    piece.fits_data,
                    moves,
                    self.compressions[k] is not None,
                )
                block = block.in_units(unit * self.row_units[k], value_unit)
                self._blocks[k] = function, weight, _as_equality(block) if function.epigraph_rows == 1 else block
        return Problem([block for _, _, block in self._blocks], x_units, value_unit, self.amplification)

    def _overall_units(self, values: Values) -> tuple[float, float, Array]:
        """The units of z and of the objective. x is as large as y makes it, or as a constraint forces it to be."""
        bodies = [
            c[: len(c) - len(piece.epigraph_rows)] for piece, (_, c) in zip(self.pieces, self._offsets, strict=True)
        ]
        unit = self._data_unit([bodies[k] for k in self._fitting()])
        for piece, c, units in zip(self.pieces, bodies, self.row_units, strict=True):
            if piece.function.is_constraint and not piece.fits_data and c.any():
                c = c / at(units, slice(len(c)))
                needed = np.abs(c if piece.epigraph_rows else piece.function.nearest_multiplier(-c, 1.0)).max()
                unit = max(unit, float(power_of_two(needed)) if needed else 0.0)
        if not unit or not all(piece.function.is_exact for piece in self.pieces):
            unit = self.default_unit  # a user's own term is compiled with its units
        value_unit = 1.0
        for piece, units, D in zip(self.pieces, self.row_units, self.maps, strict=True):
            if not piece.function.is_constraint:
                value_unit = float(power_of_two(piece.function.typical(unit * units, _fixed_weight(piece), D.shape[0])))
                break
        return unit, value_unit, unit * self.column_units

    def z_units(self, problem: Problem, k: int) -> Any:
        return problem.x_units[0] / self.column_units[0] * self.row_units[k]


def _fixed_weight(piece: Piece) -> Any:
    """Units must not depend on the parameters, so a weight that does counts as 1."""
    return piece.weight if isinstance(piece.weight, float | np.ndarray) else 1.0


def _joined(parts: list[Matrix], axis: int, as_sparse: bool) -> Matrix:
    if as_sparse:
        return (sparse.hstack if axis else sparse.vstack)([sparse.csr_array(part) for part in parts], format="csr")
    return np.concatenate([part.toarray() if sparse.issparse(part) else part for part in parts], axis=axis)


def _as_equality(block: Block) -> Block:
    """φ(z) ≤ 0 has no interior and no multiplier of its own, and is better said as z = 0."""
    flat = isinstance(block.function, Epigraph) and not block.c[-1] and not block.D.row_norms[-1]
    if flat and block.function.is_exact and np.all(block.weight > 0):
        return Block(Zero(), block.D, block.c, 1.0, block.fits_data, block.has_offset, block.rotated)
    return block
