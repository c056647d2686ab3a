"""Find a penalty or a constraint that holds the model's own data, and so would see the rows that are held out.

Arrays are compared through a few random projections, at the cost of a few products with A. What
could agree by chance, such as a constant vector or a row of a few small integers, is no evidence.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any
from weakref import WeakSet

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..arrays import TINY, Array, Matrix
from ..data import Data
from ..functions import Opaque
from ..model import Model
from ..modelling.composition import listed
from ..terms.base import Term

PROJECTIONS = 4  # two directions that agree in so many random projections are the same
SAME_ROW = 1e-11  # rows of two entries lie on a circle, and come close by chance
SAME_COLUMN = 1e-6  # allows for centring, and for a copy in single precision
FEWEST_MATCHES = 3  # a constraint at either end of a range shares two rows with A
FEWEST_ROWS = 5  # shorter columns are too easily affine in each other
CHANCE = 1e-4  # values of y that turn up less likely than this were copied

_cleared: WeakSet[Model] = WeakSet()


def refuse_leaks(model: Model) -> None:
    """Raise if a term holds y or rows of A. A model is examined once, however many folds ask."""
    if model in _cleared:
        return
    for term in (*model.penalties, *model.constraints):
        if held := _data_among([_finite(array) for array in _constants(term, model.data)], model.data):
            raise ValueError(
                f"{term.label!r} holds {held}, so a fit to some of the rows would still see the others. "
                "Put what depends on the data in loss=, which is restated for each fold or resample"
            )
    _cleared.add(model)


def _constants(term: Term, data: Data) -> Iterator[Matrix]:
    """The arrays that a term keeps whatever rows it is given."""
    for value in vars(term).values():
        if isinstance(value, Term):
            yield from _constants(value, data)
        elif _is_array(value):
            yield value
    if callable(function := vars(term).get("function")) and _is_built_in(term):
        yield from _leaves(function, data.n)
    elif not _is_built_in(term):
        # What a user's class takes from the data it is handed is no leak, so hand it other data.
        for piece in term.pieces(_decoy(data)):
            for row in (piece.argument, *piece.epigraph_rows):
                yield from filter(_is_array, (*row.parts.values(), row.offset))
            if isinstance(piece.function, Opaque):
                yield from _leaves(piece.function.build, piece.argument.rows)


def _decoy(data: Data) -> Data:
    A, rng = data.A.copy(), np.random.default_rng(0)
    entries = A.data if sparse.issparse(A) else A
    entries *= rng.uniform(1, 2, entries.shape)
    return replace(data, A=A, y=rng.random(data.m), fingerprint=None)


def _is_built_in(term: Term) -> bool:
    return type(term).__module__.partition(".")[0] == __name__.partition(".")[0]


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f" or sparse.issparse(value)


def _leaves(function: Callable[[Any], Any], size: int) -> Iterator[Matrix]:
    built = function(cp.Variable(size))
    for tree in [built] if isinstance(built, cp.Expression) else listed(built):
        yield from (leaf.value for leaf in (*tree.constants(), *tree.parameters()) if leaf.value is not None)


def _finite(array: Matrix) -> Matrix:
    """As a matrix, in which a vector is one row, and with zero for an infinite bound."""
    if sparse.issparse(array):
        return sparse.csr_array(array.reshape(-1, array.shape[-1]), dtype=float)
    array = np.atleast_2d(np.nan_to_num(np.real(array).astype(float), posinf=0, neginf=0))
    return array.reshape(-1, array.shape[-1])


def _data_among(arrays: list[Matrix], data: Data) -> str | None:
    """What of the data these arrays hold, in words."""
    if not (arrays := [array for array in arrays if 0 not in array.shape]):
        return None
    weights = np.ones(data.m) if data.sample_weight is None else data.sample_weight
    counted, rng = weights > 0, np.random.default_rng(0)
    views = [view for array in arrays for view in (array, array.T)]
    by_row, on_x = ([view for view in views if view.shape[1] == size] for size in (data.m, data.n))
    entries = [array.data if sparse.issparse(array) else array.ravel() for array in arrays]

    # Projections that sum to zero over the counted rows see a column but not its offset.
    probes = rng.standard_normal((data.m, PROJECTIONS)) * counted[:, None]
    probes[counted] -= probes[counted].mean(axis=0)
    by_row = by_row if counted.sum() >= FEWEST_ROWS else []
    targets = _directions(np.array([data.y, np.sqrt(weights) * data.y, weights * data.y]), probes)
    if np.ptp(data.y[counted]) and any(_found(targets, _directions(v, probes), SAME_COLUMN).any() for v in by_row):
        return "the model's y"
    vectors = [entry for array, entry in zip(arrays, entries, strict=True) if 1 in array.shape]
    if vectors and _has_values_of(data.y[counted], np.concatenate(vectors)):
        return "entries of the model's y"
    if data.denoising:
        return None
    if on_x and _has_rows(on_x, np.concatenate(entries), data.A[counted], data.y[counted], rng):
        return "rows of the model's A"
    if by_row and _has_columns(by_row, data, probes):
        return "columns of the model's A"
    return _moment_among(on_x, data, weights, rng)


def _directions(rows: Matrix, probes: Array) -> Array:
    """A point for each row that its multiples share. Rows that the probes do not see get NaN."""
    keys = rows @ probes
    sizes = np.linalg.norm(keys, axis=1)
    seen = sizes > SAME_ROW * (abs(rows) @ np.abs(probes[:, 0]))
    return keys * (np.sign(keys[:, 0]) / np.where(seen, sizes, np.nan))[:, None]


def _found(points: Array, among: Array, tolerance: float) -> Array:
    """Which of the points have a twin. Of points that are the same, only the first is marked."""
    from scipy.spatial import KDTree

    found = np.zeros(len(points), dtype=bool)
    distinct, others = _distinct(points), among[_distinct(among)]
    if len(distinct) and len(others):
        found[distinct] = np.isfinite(KDTree(others).query(points[distinct], distance_upper_bound=tolerance)[0])
    return found


def _distinct(points: Array) -> Array:
    seen = np.flatnonzero(np.isfinite(points[:, 0]))
    return seen[np.unique(points[seen, 0].round(13), return_index=True)[1]]


def _unround(values: Array) -> Array:
    """The distinct magnitudes that have more than two significant digits, as few that are typed do."""
    values = np.unique(np.abs(values[np.abs(values) > TINY]))
    leading = values / 10 ** (np.floor(np.log10(values)) - 1)
    return values[np.abs(leading - np.rint(leading)) > SAME_ROW]


def _has_values_of(y: Array, held: Array) -> bool:
    from scipy.special import bdtrc

    own, held = _unround(y), _unround(held)
    if (matches := np.isin(held, own).sum()) < FEWEST_MATCHES:
        return False
    # Counts and rounded readings fill much of their lattice, where any other such number meets one of them.
    filled = min(len(own) * np.diff(own).min() / np.ptp(own), 1.0)
    within = ((own[0] <= held) & (held <= own[-1])).sum()
    return bool(bdtrc(matches - 1, within, filled) < CHANCE)


def _has_rows(on_x: list[Matrix], held: Array, A: Matrix, y: Array, rng: np.random.Generator) -> bool:
    """Whether multiples of several rows of A are held, or one with its y."""
    probes = rng.standard_normal((A.shape[1], PROJECTIONS)) / _units(A)[:, None]
    own = _directions(A, probes)
    own[(A != 0).sum(axis=1) < 2] = np.nan  # a bound on one coefficient
    found = _found(own, np.vstack([_directions(view, probes) for view in on_x]), SAME_ROW)
    if found.sum() >= max(len(_distinct(own)) / 2, FEWEST_MATCHES**2):
        return True
    telling = _is_telling(sparse.csr_array(A[found]))
    return bool(telling.sum() >= FEWEST_MATCHES or np.isin(_unround(y[found][telling]), np.abs(held)).any())


def _is_telling(rows: sparse.csr_array) -> Array:
    """Whether each row is more than a sum or a difference: up to four small integers, times one number."""
    lengths = np.diff(rows.indptr)
    largest = np.repeat(np.maximum.reduceat(np.abs(rows.data), rows.indptr[:-1]), lengths)
    sixtieths = 60 * rows.data / largest  # whole, where the integers are at most 6
    uneven = np.abs(sixtieths - np.rint(sixtieths)) > SAME_ROW
    return (lengths > 4) | np.logical_or.reduceat(uneven, rows.indptr[:-1])


def _has_columns(by_row: list[Matrix], data: Data, probes: Array) -> bool:
    """Whether an array is made of columns of A, each in any units and from any origin."""
    own = _directions(data.A.T, probes)
    own[(data.A != 0).sum(axis=0) <= 2] = np.nan  # a column of an identity or of differences
    for view in by_row:
        found = _found(held := _directions(view, probes), own, SAME_COLUMN)
        if len(held) == data.n:  # the derivative of a polynomial has the same columns, but in other places
            found &= np.linalg.norm(held - own, axis=1) < SAME_COLUMN
        # Where A is square, an array with an entry for each row may well be meant for the columns.
        if found.sum() >= (FEWEST_MATCHES if data.m == data.n else np.clip(len(_distinct(held)), 1, FEWEST_MATCHES)):
            return True
    return False


def _moment_among(on_x: list[Matrix], data: Data, weights: Array, rng: np.random.Generator) -> str | None:
    """Whether Aᵀy, AᵀA or a factor of AᵀA is held, with or without the weights and the means."""
    if not on_x or data.n < FEWEST_MATCHES:
        return None
    A, units = data.A, _units(data.A)
    p, gaussian = rng.standard_normal(data.n) / units, rng.standard_normal((data.n, PROJECTIONS))

    def blind_to(*vectors: Array) -> Array:
        basis = np.linalg.qr(np.transpose(vectors / units))[0]
        return (gaussian - basis @ (basis.T @ gaussian)) / units[:, None]

    def moments(v: Array) -> Array:
        weightings = (np.ones(data.m), weights)
        found = np.array([A.T @ (s * (v - mean)) for s in weightings for mean in (0, np.average(v, weights=s))])
        *_, second, first = np.sort(np.abs(found / units)).T
        return found[second > np.sqrt(SAME_COLUMN) * first]  # all but one entry of the others is as good as zero

    # A multiple of the identity may be added to AᵀA. A balanced design's is no more than that and a constant.
    grams, probes = moments(A @ p), blind_to(p)
    grams = grams[np.isfinite(_directions(grams, blind_to(p, np.ones(data.n)))[:, 0])]
    products = [view.T @ (view @ p) for view in on_x if view.shape[0] >= FEWEST_MATCHES]
    products += [view @ p for view in on_x if view.shape[0] == data.n]
    if products and _found(_directions(grams, probes), _directions(np.array(products), probes), SAME_COLUMN).any():
        return "AᵀA of the model's A, or a factor of it"
    correlations, probes = moments(data.y), gaussian / units[:, None]
    correlations = correlations[[len(_unround(c / (np.abs(c).max() + TINY))) > 1 for c in correlations]]
    held = np.vstack([_directions(view, probes) for view in on_x])
    if _found(_directions(correlations, probes), held, SAME_ROW).any():
        return "Aᵀy of the model's data"
    return None


def _units(A: Matrix) -> Array:
    """The size of each column. Without it, the largest column alone would decide a direction."""
    sizes = abs(A).sum(axis=0)
    return np.where(sizes > 0, sizes, 1.0)
