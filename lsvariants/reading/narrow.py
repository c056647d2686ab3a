"""A short affine expression in a few entries of long variables, as a Python loop makes by the hundred.

SciPy takes some 50 µs for any sparse sum or product. So the tree is worked out on just the columns that it uses.
"""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..arrays import NO_ROWS, Array
from .forms import Form, NoRule, flat, product
from .operators import COMPLEX_PARTS, is_affine_atom, is_rearrangement, operators, sources_of
from .scope import Scope

SHORT = 32  # entries


class _Narrow(NamedTuple):
    """block @ x[columns] + constant. A column may repeat."""

    columns: Array
    block: Array
    constant: Array


def narrow_form(node: Any, scope: Scope) -> Form | None:
    """None unless the node is such an expression, real and free of parameters."""
    if (
        node.size > SHORT
        or node.is_constant()
        or not node.is_affine()
        or node.is_complex()
        or scope.parameters_in(node)
    ):
        return None
    try:
        columns, block, constant = _read(node, scope)
    except NoRule:
        return None
    rows, places = block.nonzero()
    starts, shape = np.searchsorted(rows, np.arange(node.size + 1)), (node.size, len(scope.probes[0]["x"]))
    matrix = sparse.csr_array((block[rows, places], columns[places], starts), shape)
    matrix.sum_duplicates()
    return Form(node.size, {"x": matrix}, constant)


def _read(node: Any, scope: Scope) -> _Narrow:
    if node.size > SHORT or type(node) in COMPLEX_PARTS:
        raise NoRule
    if node.is_constant():
        return _Narrow(NO_ROWS, np.zeros((node.size, 0)), flat(scope.frozen_value(node)))
    if isinstance(node, cp.Variable):
        return _entries(node, np.arange(node.size), scope)
    if not is_affine_atom(node):
        raise NoRule
    if is_rearrangement(node) and len(node.args) == 1 and isinstance(node.args[0], cp.Variable):
        return _entries(node.args[0], sources_of(node), scope)
    parts = [(matrix, _read(arg, scope)) for arg, matrix in operators(node, scope)]
    return _Narrow(
        np.concatenate([part.columns for _, part in parts]),
        np.concatenate([product(matrix, part.block) for matrix, part in parts], axis=1),
        sum(product(matrix, part.constant) for matrix, part in parts),  # type: ignore[arg-type]
    )


def _entries(variable: cp.Variable, sources: Array, scope: Scope) -> _Narrow:
    """These entries of a variable, where −1 stands for a zero. It must be a part of x, and not a residual."""
    leaf = scope.leaves[variable.id]
    part = leaf.unknowns.parts.get("x")
    if part is None or leaf.unknowns.has_constant or not (isinstance(leaf.expansion, float) and leaf.expansion == 1):
        raise NoRule
    columns, values = (sources, part) if isinstance(part, float) else (part.indices[sources], part.data[sources])
    return _Narrow(columns, np.diag(values * (sources >= 0)), np.zeros(len(sources)))
