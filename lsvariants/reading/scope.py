"""What the leaves of a CVXPY tree stand for, and the tree's own value. The user's objects are never written to."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine import wraps
from scipy import sparse

from ..arrays import Array, Matrix, largest
from ..functions.trees import HUBER, substituted, value_at
from ..quantities import Derived, Ref, Values
from .forms import Form, NoRule, flat, picking

PROBE_SIZES = (0.3, 300.0)  # of the unknowns at which a reading is checked: on either side of the usual kinks
AGREEMENT = 1e-9  # between a reading's value and CVXPY's, relative to the largest entry


class Leaf(NamedTuple):
    """A variable's entries are `expansion` times its real unknowns."""

    variable: cp.Variable
    unknowns: Form
    expansion: Matrix

    def value(self, unknowns: Mapping[str, Array], values: Values) -> Array:
        return self.unknowns.mapped(self.expansion).at(unknowns, values).reshape(self.variable.shape)

    def expression(self, unknowns: cp.Expression) -> cp.Expression:
        """The variable in terms of its unknowns, with all that CVXPY's rules know of it."""
        variable, entries = self.variable, unknowns
        if sparse.issparse(self.expansion):
            entries = self.expansion.real @ unknowns
            entries = entries + 1j * (self.expansion.imag @ unknowns) if variable.is_complex() else entries
        entries = entries if variable.ndim == 1 else cp.reshape(entries, variable.shape, order="C")
        if variable.attributes["hermitian"]:
            return wraps.hermitian_wrap(entries)
        if variable.ndim == 2 and variable.size > 1 and variable.is_symmetric():
            entries = wraps.symmetric_wrap(entries)
        if variable.is_nonneg():
            return wraps.nonneg_wrap(entries)
        return wraps.nonpos_wrap(entries) if variable.is_nonpos() else entries


def expansion_of(variable: cp.Variable) -> tuple[Matrix, int]:
    """From the fewest real unknowns to a variable's entries, and the number of those unknowns."""
    size, has = variable.size, variable.attributes
    if has["boolean"] or has["integer"]:
        raise ValueError(f"variable {variable.name()} is integer or boolean, so the problem is not convex")
    positions = np.arange(size).reshape(variable.shape)
    if has["symmetric"] or has["PSD"] or has["NSD"] or has["hermitian"]:
        mirror = positions.swapaxes(-1, -2)
        upper, columns = np.unique(np.minimum(positions, mirror).ravel(), return_inverse=True)
        real = picking(columns, len(upper), np.ones(size))
        if not variable.is_complex():
            return real, len(upper)
        imaginary = picking(columns, len(upper), 1j * np.sign(mirror - positions).ravel())
        matrix = sparse.hstack([real, imaginary[:, upper != mirror.ravel()[upper]]], format="csr")
        return matrix, matrix.shape[1]
    free = np.diag(positions) if has["diag"] else positions[variable.sparse_idx] if has["sparsity"] else positions
    columns = np.full(size, -1)
    columns[free.ravel()] = np.arange(free.size)
    if has["complex"]:
        return sparse.kron(picking(columns, free.size, np.ones(size)), np.array([[1, 1j]]), "csr"), 2 * free.size
    return picking(columns, free.size, 1j if has["imag"] else 1.0), free.size


def domain_of(variable: cp.Variable, is_kept_nonnegative: bool = False) -> list[cp.Constraint]:
    """The constraints that a variable's attributes stand for."""
    has = variable.attributes
    lower, upper = (None, None) if has["bounds"] is None else variable.bounds
    constraints = [variable >= 0] if (has["nonneg"] or has["pos"]) and not is_kept_nonnegative else []
    if has["nonpos"] or has["neg"]:
        constraints.append(variable <= 0)
    if has["PSD"] or has["NSD"]:
        constraints.append(variable >> 0 if has["PSD"] else variable << 0)
    return constraints if lower is None else [*constraints, variable >= lower, variable <= upper]


class Scope:
    """`names` has the name in `values` of each Parameter by `id`. Any other Parameter counts as a constant."""

    def __init__(self, leaves: Mapping[int, Leaf], names: Mapping[int, str], values: Values) -> None:
        self.leaves, self.names, self.values = leaves, names, values
        self.frozen: set[str] = set()  # the parameters whose present values the reading has built in
        self._numbers = {key: np.asarray(values[name]) for key, name in names.items()}
        self._parameters: dict[int, tuple[Any, frozenset[int]]] = {}
        rng = np.random.default_rng(0)
        widths = {
            name: leaf.unknowns.rows if isinstance(part, float) else part.shape[1]
            for leaf in leaves.values()
            for name, part in leaf.unknowns.parts.items()
        }
        self.probes = [{name: size * rng.standard_normal(n) for name, n in widths.items()} for size in PROBE_SIZES]
        self._at_probes = [(self.leaf_values(probe, values), dict[int, Any]()) for probe in self.probes]

    def leaf_values(self, unknowns: Mapping[str, Array], values: Values) -> dict[int, Any]:
        numbers = {key: np.asarray(values[name]) for key, name in self.names.items()}
        return numbers | {key: leaf.value(unknowns, values) for key, leaf in self.leaves.items()}

    def parameters_in(self, node: Any) -> frozenset[int]:
        if isinstance(node, cp.Parameter):
            return frozenset([node.id] if node.id in self.names else [])
        if self.names and id(node) not in self._parameters:
            below = [*node.args, node.M] if type(node) is HUBER else node.args
            self._parameters[id(node)] = node, frozenset().union(*map(self.parameters_in, below))
        return self._parameters[id(node)][1] if self.names else frozenset()

    def frozen_value(self, node: Any) -> Any:
        """A constant's present value. The reading then holds only as long as that does."""
        self.frozen.update(self.names[key] for key in self.parameters_in(node))
        return value_at(node, self._numbers)

    def frozen_copy(self, node: Any) -> Any:
        """A tree with its parameters' present values."""
        return substituted(node, {p.id: cp.Constant(self.frozen_value(p)) for p in node.parameters()})

    def quantity(self, node: Any, convert: Callable[[Any], Any] = flat) -> Any:
        """A constant's value, for any values of its parameters."""
        keys = sorted(self.parameters_in(node))
        if not keys or not all(np.isfinite(flat(self._numbers[key])).all() for key in keys):
            return convert(self.frozen_value(node))
        return Derived("derived", partial(_converted, convert, node, keys), tuple(Ref(self.names[k]) for k in keys))

    def scalar(self, node: Any) -> Any:
        if isinstance(node, cp.Parameter) and not node.ndim and node.id in self.names:
            return Ref(self.names[node.id])
        return self.quantity(node, lambda value: float(flat(value)[0]))

    def probed(self, node: Any) -> Array:
        """CVXPY's value of the entries, in a row for each probe. It is NaN outside the domain."""
        try:
            with np.errstate(all="ignore"):
                return np.array([flat(value_at(node, leaves, known)) for leaves, known in self._at_probes])
        except (ValueError, np.linalg.LinAlgError):
            return np.full((len(self.probes), node.size), np.nan)

    def at_probes(self, form: Form) -> Array:
        return np.array([form.at(probe, self.values) for probe in self.probes])

    def confirm(self, node: Any, ours: Array, sizes: Array | None = None) -> None:
        """Raise unless a reading's values at the probes are CVXPY's. `sizes` are those of what was summed."""
        theirs = self.probed(node)
        if ours.shape != theirs.shape:
            raise NoRule
        for a, b, size in zip(ours, theirs, theirs if sizes is None else sizes, strict=True):
            finite = np.isfinite(b)
            if not largest(np.abs(a[finite] - b[finite])) <= AGREEMENT * largest(np.abs(size[finite])):
                raise NoRule


def _converted(convert: Callable[[Any], Any], node: Any, keys: list[int], *given: Any) -> Any:
    return convert(value_at(node, dict(zip(keys, map(np.asarray, given), strict=True))))
