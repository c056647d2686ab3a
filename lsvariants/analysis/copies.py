"""Tell whether some arrays are a copy of a model's data, or of a part of it.

They are compared through a few random projections, at the cost of a few products with A. What could
agree by chance, such as a constant vector or a row of a few small integers, is no evidence.
"""

from collections.abc import Iterable
from itertools import product

import numpy as np
from scipy import sparse

from ..arrays import TINY, Array, Matrix
from ..data import Data

PROJECTIONS = 4  # two directions that agree in so many random projections are the same
SAME_ROW = 1e-11  # rows of two entries lie on a circle, and come close by chance
SAME_COLUMN = 1e-6  # allows for centring, and for a copy in single precision
MINOR = 1e-3  # with no second entry this large beside its first, a direction is too like an axis to tell
FEWEST_MATCHES = 3  # a constraint at either end of a range shares two rows with A
FEWEST_ROWS = 5  # shorter columns are too easily affine in each other
CHANCE = 1e-4  # values of y that turn up less likely than this were copied


def _finite(array: Matrix) -> Matrix:
    """As a matrix, in which a vector is one row, and with zero for an infinite bound."""
    if sparse.issparse(array):
        return sparse.csr_array(array.reshape(-1, array.shape[-1]), dtype=float)
    array = np.atleast_2d(np.nan_to_num(np.real(array).astype(float), posinf=0, neginf=0))
    return array.reshape(-1, array.shape[-1])


def data_among(constants: Iterable[Matrix], data: Data) -> str | None:
    """What of the data these arrays hold, in words."""
    if not (arrays := [_finite(array) for array in constants if 0 not in np.shape(array)]):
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
    if on_x and _has_equations(on_x, vectors, data.A[counted], data.y[counted], rng):
        return "rows of the model's A and y"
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


def _has_equations(on_x: list[Matrix], vectors: list[Array], A: Matrix, y: Array, rng: np.random.Generator) -> bool:
    """Whether most rows of a matrix, each with its entry of a vector, are multiples of rows of [A y].

    This tells even for small integers, if there are more rows than bounds on each coefficient would need.
    """
    tall = [G for G in on_x if G.shape[0] > 2 * A.shape[1]]
    if not (pairs := [(G, h) for G in tall for h in vectors if len(h) == G.shape[0] and np.ptp(h)]):
        return False
    own = sparse.hstack([sparse.csr_array(A), y[:, None]], format="csr")
    probes = rng.standard_normal((own.shape[1], PROJECTIONS)) / _units(own)[:, None]
    among = _directions(own[y != 0], probes)
    for (G, h), sign in product(pairs, (1, -1)):
        held = _directions(sparse.hstack([sparse.csr_array(G), sign * h[:, None]], format="csr"), probes)
        if _found(held, among, SAME_ROW).sum() >= max(len(_distinct(held)) / 2, FEWEST_ROWS):
            return True
    return False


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
    p, probes = rng.standard_normal(data.n) / units, rng.standard_normal((data.n, PROJECTIONS))

    def moments(v: Array) -> Array:
        weightings = (np.ones(data.m), weights)
        return np.array([A.T @ (s * (v - mean)) for s in weightings for mean in (0, np.average(v, weights=s))])

    def apart_from(rows: Array, *vectors: Array) -> Array:
        """In the columns' units, the rows less their parts along these vectors, where two entries or more are left."""
        rows, basis = rows / units, np.linalg.qr(np.transpose(np.reshape(vectors, (-1, data.n)) / units))[0]
        rest = rows - rows @ basis @ basis.T
        *_, second, first = np.sort(np.abs(rest)).T
        return rest * (second > np.maximum(MINOR * first, SAME_ROW * np.abs(rows).max(axis=1)))[:, None]

    # A multiple of the identity may be added to AᵀA. A balanced design's is no more than that and a constant.
    grams = moments(A @ p)
    grams = grams[apart_from(grams).any(axis=1) & apart_from(grams, p, np.ones(data.n)).any(axis=1)]
    products = [view.T @ (view @ p) for view in on_x if view.shape[0] >= FEWEST_MATCHES]
    products += [view @ p for view in on_x if view.shape[0] == data.n]
    own, held = (_directions(apart_from(np.reshape(rows, (-1, data.n)), p), probes) for rows in (grams, products))
    if _found(own, held, SAME_COLUMN).any():
        return "AᵀA of the model's A, or a factor of it"
    correlations = moments(data.y)
    correlations = correlations[[len(_unround(c / (np.abs(c).max() + TINY))) > 1 for c in correlations]]
    held = np.vstack([_directions(view, probes / units[:, None]) for view in on_x])
    if _found(_directions(apart_from(correlations), probes), held, SAME_ROW).any():
        return "Aᵀy of the model's data"
    return None


def _units(A: Matrix) -> Array:
    """The size of each column. Without it, the largest column alone would decide a direction."""
    sizes = abs(A).sum(axis=0)
    return np.where(sizes > 0, sizes, 1.0)
