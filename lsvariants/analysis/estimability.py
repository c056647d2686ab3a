"""Which coefficients some of the rows no longer determine, as when a rare category is not among them."""

import numpy as np
from scipy import sparse

from ..arrays import EPS, Array
from ..functions import Zero
from ..model import Model
from ..terms.pieces import evaluate

LARGEST_FACTORED = 2**24  # entries; past this, only a column that has become empty is noticed
NEGLIGIBLE = 1e-10  # of a unit vector's squared length: above rounding, and below any one row's share


class Estimability:
    """A penalty or an equality decides a coefficient that the rows leave open, so only the others can be lost."""

    def __init__(self, model: Model) -> None:
        data, (decided, limited) = model.data, _held_by_terms(model)
        weights = np.ones(data.m) if data.sample_weight is None else data.sample_weight
        self.size, self.undecided = data.n + 1, np.flatnonzero(~decided)
        self.occupied = data.A[:, self.undecided] != 0
        self.in_data = self.occupied[weights > 0].sum(axis=0) > 0

        # The free columns are basis @ inv(coordinates). Rows lose the directions in which the basis has none left.
        free = np.flatnonzero(~decided & ~limited)
        if data.m * len(free) > LARGEST_FACTORED:
            free = free[:0]
        columns = data.A[:, free].toarray() if sparse.issparse(data.A) else data.A[:, free]
        if data.intercept:
            free, columns = np.append(free, data.n), np.column_stack([columns, np.ones(data.m)])
        columns = columns * (weights > 0)[:, None]
        sizes = np.linalg.norm(columns, axis=0)
        U, singular, Vt = np.linalg.svd(columns / np.where(sizes > 0, sizes, 1.0), full_matrices=False)
        kept = singular > max(columns.shape) * EPS * singular.max(initial=0.0)
        self.basis, self.coordinates = U[:, kept], Vt[kept].T / singular[kept]
        # Where all the rows leave a coefficient open too, the estimate is the one of least norm, there as here.
        self.free, self.determined = free, np.square(Vt[kept]).sum(axis=0) > 1 - NEGLIGIBLE

    def lost(self, rows: Array) -> Array:
        """For each coefficient and then the intercept, whether all the rows determine it and these do not."""
        rows, lost = np.unique(rows), np.zeros(self.size, dtype=bool)
        lengths, directions = np.linalg.eigh(self.basis[rows].T @ self.basis[rows])
        moves = np.square(self.coordinates @ directions[:, lengths < NEGLIGIBLE]).sum(axis=1)
        lost[self.free] = self.determined & (moves > NEGLIGIBLE * moves.max(initial=0.0))
        lost[self.undecided] |= self.in_data & (self.occupied[rows].sum(axis=0) == 0)
        return lost


def _held_by_terms(model: Model) -> tuple[Array, Array]:
    """Which coefficients are in a penalty or an equality, and which in another constraint."""
    values, (decided, limited) = model.values(), np.zeros((2, model.data.n), dtype=bool)
    for piece in model.formulation.pieces:
        if piece.fits_data or (part := piece.argument.parts.get("x")) is None:
            continue
        weights = np.ones(piece.argument.rows) * evaluate(piece.weight, values)
        weights *= 1.0 if piece.argument.row_weights is None else piece.argument.row_weights
        touched = (abs(part) * weights if isinstance(part, float) else weights @ abs(part)) > 0
        only_limits = piece.function.is_constraint and not (isinstance(piece.function, Zero) or piece.defined_variable)
        (limited if only_limits else decided)[touched] = True
    return decided, limited
