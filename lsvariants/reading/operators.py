"""The matrix by which an affine atom acts on each of its arguments. Types are matched exactly: atoms are subclassed."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.atom import Atom
from scipy import sparse

from ..arrays import Array, Matrix
from .forms import DENSE_SHARE, NoRule, diagonal, flat, picking, transposed
from .scope import Scope

Operators = list[tuple[Any, Matrix]]  # the atom is Σ matrix @ argument
COMPLEX_PARTS: dict[type, Callable[[Any], Any]] = {cp.real: np.real, cp.imag: np.imag, cp.conj: lambda z: z.conj()}
_REARRANGING = {"index", "special_index", "reshape", "transpose", "Promote", "broadcast_to", "Hstack", "Vstack"}
_REARRANGING |= {"Concatenate", "diag_vec", "diag_mat", "upper_tri"}


def is_affine_atom(node: Any) -> bool:
    return isinstance(node, AffAtom) or isinstance(node, Atom) and node.is_affine() and node.is_atom_affine()


def spread(argument: Any, shape: tuple[int, ...]) -> Array:
    """For each entry of a broadcast, the entry of the argument that it repeats."""
    return np.broadcast_to(np.arange(argument.size).reshape(argument.shape), shape).ravel()


def reduced_into(node: Any) -> Array:
    """For each entry of the argument of a reduction along an axis, the entry of the result that it goes into."""
    shape, axis = node.args[0].shape, node.axis
    if axis is None or node.size == 1:
        return np.zeros(node.args[0].size, dtype=np.intp)
    kept = np.array(shape)
    kept[np.array(axis)] = 1
    return np.broadcast_to(np.arange(node.size).reshape(kept), shape).ravel()


def unpromoted(node: Any) -> Any:
    return node.args[0] if type(node) is Promote else node


def factors_of(node: Any) -> tuple[Any, Any]:
    """The constant factor of a product or a quotient, and the other."""
    left, right = node.args
    if type(node) is DivExpression:
        return 1 / unpromoted(right), left
    return (unpromoted(left), right) if left.is_constant() else (unpromoted(right), left)


def matrix_product(node: Any, constant: Any) -> Matrix:
    """What a product with the value of its constant factor does to the other factor: a Kronecker product."""
    left, right = node.args
    if max(left.ndim, right.ndim) > 2:
        raise NoRule
    matrix = sparse.csr_array(constant) if sparse.issparse(constant) else np.asarray(constant)
    matrix = matrix.astype(np.result_type(matrix.dtype, float), copy=False)
    if left.is_constant():
        matrix, copies = matrix.reshape(-1, right.shape[0]), right.size // right.shape[0]
        return matrix if copies == 1 else sparse.csr_array(sparse.kron(matrix, sparse.eye_array(copies), "csr"))
    matrix, copies = matrix.reshape(left.shape[-1], -1).T, left.size // left.shape[-1]
    return matrix if copies == 1 else sparse.csr_array(sparse.kron(sparse.eye_array(copies), matrix, "csr"))


def operators(node: Any, scope: Scope) -> Operators:
    kind = type(node)
    if kind is AddExpression:
        return [(a, 1.0 if a.shape == node.shape else picking(spread(a, node.shape), a.size)) for a in node.args]
    if kind is NegExpression:
        return [(node.args[0], -1.0)]
    if kind is Sum:
        matrix = transposed(picking(reduced_into(node), node.size))
        return [(node.args[0], matrix if isinstance(matrix, float) else matrix.tocsr())]
    if kind in (cp.multiply, DivExpression):
        constant, other = factors_of(node)
        factors = flat(scope.frozen_value(constant))
        if other.shape == node.shape and constant.size == 1 and constant.is_real():
            return [(other, float(factors[0].real))]
        factors = factors[spread(constant, node.shape)]
        same_shape = other.shape == node.shape
        return [(other, diagonal(factors) if same_shape else picking(spread(other, node.shape), other.size, factors))]
    if kind is MulExpression:
        constant, other = node.args if node.args[0].is_constant() else node.args[::-1]
        return [(other, matrix_product(node, scope.frozen_value(constant)))]
    if kind.__module__.endswith(".wraps"):
        return [(node.args[0], 1.0)]
    return _rearrangement(node) if is_rearrangement(node) else _gradients(node, scope)


def is_rearrangement(node: Any) -> bool:
    return type(node).__name__ in _REARRANGING


def sources_of(node: Any) -> Array:
    """Each entry's place among all the arguments' entries, or −1. The atom is asked where it puts 1, 2, 3, …"""
    ends = accumulate(arg.size for arg in node.args)
    numbered = [np.arange(1 + end - a.size, 1 + end).reshape(a.shape) for a, end in zip(node.args, ends, strict=True)]
    return flat(node.numeric(numbered)).astype(np.intp) - 1


def _rearrangement(node: Any) -> Operators:
    sources, ends = sources_of(node), accumulate(arg.size for arg in node.args)
    return [
        (arg, picking(np.where(sources < end, sources - (end - arg.size), -1), arg.size))
        for arg, end in zip(node.args, ends, strict=True)
    ]


def _gradients(node: Any, scope: Scope) -> Operators:
    """Any other linear atom, such as a convolution or a running sum. CVXPY counts entries down the columns."""
    twins = [
        cp.Constant(scope.frozen_value(a)) if a.is_constant() else cp.Variable(a.shape, value=np.zeros(a.shape))
        for a in node.args
    ]
    if any(twin.is_complex() for twin in twins):
        raise NoRule
    try:
        gradients = node.copy(twins).grad
    except (NotImplementedError, ValueError, TypeError):
        raise NoRule from None
    found = []
    for arg, twin in zip(node.args, twins, strict=True):
        if not arg.is_constant():
            gradient = (
                gradients[twin] if sparse.issparse(gradients[twin]) else np.reshape(gradients[twin], (arg.size, -1))
            )
            matrix = sparse.csr_array(gradient.T)[_down_columns(node)][:, _down_columns(arg)]
            found.append((arg, matrix.toarray() if matrix.nnz > DENSE_SHARE * arg.size * node.size else matrix))
    return found


def _down_columns(node: Any) -> Array:
    return np.arange(node.size).reshape(node.shape, order="F").ravel()
