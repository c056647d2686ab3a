"""Each piece's matrix and offset over the long vector, in the user's units.

With an intercept, A and y are centred. A row of weight zero is emptied, and a tall 2-norm is rotated to its R factor.
"""

from typing import Any

import numpy as np
from scipy import sparse

from ...arrays import EPS, Array, Matrix, Weight
from ...modelling.formulation import Formulation
from ...terms.pieces import Affine, Piece, Values
from ..linalg.maps import ALL, Dense, Map, Selection, as_map
from .qr import Rotation
from .rank import without_rounding_noise

MEDIAN_SAMPLE = 100  # rows; any entry near the middle centres as well as the median
TALL = 1.2  # rows per column, from which the R factor is worth its cost
WIDEST_SPARSE_ROTATION = 1000  # columns, each of which is made dense a chunk at a time


class Assembly:
    def __init__(self, formulation: Formulation, reduce: bool) -> None:
        self.formulation, pieces, data = formulation, formulation.pieces, formulation.data
        counted = np.arange(data.m) if data.sample_weight is None else np.flatnonzero(data.sample_weight)
        self._sample = counted[:: max(len(counted) // MEDIAN_SAMPLE, 1)]
        with_intercept = [p.argument.parts["x"] for p in pieces if "intercept" in p.argument.parts and p.fits_data]
        centred = with_intercept and all(isinstance(part, np.ndarray) for part in (data.A, *with_intercept))
        self.column_shift = self.middle(data.A.T)[:, 0] if centred else np.zeros(data.n)
        self.rotations = [self._rotation(piece) if reduce else None for piece in pieces]
        self.maps = list(map(self._map, pieces, self.rotations))

    def middle(self, values: Array) -> Array:
        """What centring takes: a median along the last axis. It is one of the entries, so a constant becomes zero."""
        half = len(self._sample) // 2
        return np.partition(values[..., self._sample], half)[..., half : half + 1]

    def centre(self, k: int, values: Values) -> Weight:
        """The size of what centring takes from each row of piece number k. A rotation mixes the rows, so has none."""
        piece = self.formulation.pieces[k]
        if "intercept" not in piece.argument.parts or self.rotations[k] is not None:
            return 0.0
        factors = _row_factors(piece)
        shifts = piece.argument.parts["intercept"][:, 0] * self.middle(values["y"])
        return np.append(np.abs(shifts if factors is None else factors * shifts), np.zeros(len(piece.epigraph_rows)))

    def _rows(self, affine: Affine, weights: Array | None, rows: slice = ALL, names: Any = None) -> Matrix:
        """Some rows of an affine map's matrix, over the long vector or over the variables named."""
        variables, parts = self.formulation.variables, []
        for name in names or variables:
            width, part = variables[name].stop - variables[name].start, affine.parts.get(name)
            if part is None:
                part = np.zeros((affine.rows, 1)) if width == 1 else sparse.csr_array((affine.rows, width))
            elif isinstance(part, float):
                part = np.array([[part]]) if width == 1 else part * sparse.eye_array(width, format="csr")
            parts.append(part if rows == ALL else part[rows])
        if "intercept" in affine.parts and self.column_shift.any():
            parts[0] = _dense(parts[0]) - affine.parts["intercept"][rows] * self.column_shift
        matrix = parts[0] if len(parts) == 1 else _joined(parts, axis=1, as_sparse=_is_mostly_sparse(parts))
        if weights is None:
            return matrix
        weighted = matrix * weights[rows, None]
        return sparse.csr_array(weighted) if sparse.issparse(weighted) else weighted

    def _rotation(self, piece: Piece) -> Rotation | None:
        affine, A, data = piece.argument, piece.argument.parts.get("x"), self.formulation.data
        names = ["x", "intercept"][: 1 + data.intercept]
        is_round = piece.fits_data and piece.function.rotation_invariant and not getattr(piece.weight, "shape", ())
        if not is_round or isinstance(A, float) or A is None or affine.parts.keys() - names:
            return None
        n, is_dense = data.n + data.intercept, not sparse.issparse(A)
        if affine.rows < TALL * n + 2 or not (is_dense or n * n <= A.nnz and n <= WIDEST_SPARSE_ROTATION):
            return None

        def rows_of(rows: slice) -> Array:
            return _dense(self._rows(affine, affine.row_weights, rows, names))

        return Rotation(rows_of, (affine.rows, n), self._body_offset(piece, self.formulation.stand_ins), is_dense)

    def _map(self, piece: Piece, rotation: Rotation | None) -> Map:
        affine, weights, size = piece.argument, _row_factors(piece), self.formulation.size
        is_multiple_of_x = list(affine.parts) == ["x"] and isinstance(affine.parts["x"], float)
        if is_multiple_of_x and not any(row.parts for row in piece.epigraph_rows):
            values = affine.parts["x"] * (np.ones(affine.rows) if weights is None else weights)
            empty = np.zeros(len(piece.epigraph_rows), dtype=np.intp)
            return Selection(np.append(np.arange(affine.rows), empty), np.append(values, empty), size)
        body = (
            self._rows(affine, weights)
            if rotation is None
            else np.pad(rotation.R, [(0, 0), (0, size - rotation.shape[1])])
        )
        if piece.fits_data and isinstance(body, np.ndarray):
            body = self._resolved(body)
        below = [self._rows(row, row.row_weights) for row in piece.epigraph_rows]
        return as_map(_joined([body, *below], axis=0, as_sparse=sparse.issparse(body)) if below else body)

    def _resolved(self, body: Array) -> Array:
        """Centring keeps the rounding errors of a column's offset, and single precision has larger ones."""
        data = self.formulation.data
        if not self.column_shift.any() and np.max(data.rounding) <= EPS:
            return body
        intercept = body[:, data.n] if data.intercept else np.zeros(len(body))
        columns = body[:, : data.n]
        stored = np.hypot(Dense(columns).column_norms, np.linalg.norm(intercept) * self.column_shift)
        resolved = without_rounding_noise(columns, intercept, data.rounding * stored)
        return body if resolved is columns else np.hstack([resolved, body[:, data.n :]])

    def _body_offset(self, piece: Piece, values: Values) -> Array:
        affine, weights = piece.argument, _row_factors(piece)
        c = affine.offset_at(values)
        if "intercept" in affine.parts:
            c = c - affine.parts["intercept"][:, 0] * self.middle(values["y"])
        return c if weights is None else weights * c

    def rotated_offset(self, k: int, values: Values) -> Array:
        c, rotation = self._body_offset(self.formulation.pieces[k], values), self.rotations[k]
        return c if rotation is None else rotation.apply(c)

    def offset(self, k: int, values: Values) -> Array:
        below = (row.offset_at(values) for row in self.formulation.pieces[k].epigraph_rows)
        return np.concatenate([self.rotated_offset(k, values), *below])

    def unrotated(self, k: int, u: Array, values: Values) -> Array:
        """A multiplier of piece number k, for the piece's own rows."""
        if (rotation := self.rotations[k]) is None:
            return u
        head, rest = np.split(u, [len(rotation.R)])
        return np.append(rotation.invert(head, self._body_offset(self.formulation.pieces[k], values)), rest)


def _row_factors(piece: Piece) -> Array | None:
    """What multiplies each row: its own weight, and zero where the loss gives it none."""
    weights = piece.argument.row_weights
    if piece.fits_data and isinstance(piece.weight, np.ndarray) and not piece.weight.all():
        return (piece.weight > 0) * (1.0 if weights is None else weights)
    return weights


def _dense(matrix: Matrix) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _is_mostly_sparse(parts: list[Matrix]) -> bool:
    """Whether the first is, or sparse parts would be most of a dense matrix."""
    return sparse.issparse(parts[0]) or sum(p.shape[1] for p in parts if sparse.issparse(p)) > parts[0].shape[1]


def _joined(parts: list[Matrix], axis: int, as_sparse: bool) -> Matrix:
    if as_sparse:
        return (sparse.hstack if axis else sparse.vstack)([sparse.csr_array(part) for part in parts], format="csr")
    return np.concatenate(list(map(_dense, parts)), axis=axis)
