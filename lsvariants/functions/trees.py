"""Evaluate and copy CVXPY's expression trees without writing to their variables or parameters."""

from collections.abc import Mapping
from typing import Any

import cvxpy as cp
from cvxpy.atoms.atom import Atom

HUBER = type(cp.huber(0))  # its threshold is no argument, but may be a Parameter


def value_at(node: Any, leaves: Mapping[int, Any], known: dict[int, Any] | None = None) -> Any:
    """CVXPY's own value of a tree, with these values of its variables and parameters by `id`."""
    if isinstance(node, cp.Variable | cp.Parameter):
        return leaves.get(node.id, node.value)
    if not node.args:
        return node.value
    if not isinstance(node, Atom):
        raise ValueError(f"{type(node).__name__} has no value apart from a solve")
    known = {} if known is None else known
    if id(node) not in known:
        atom = node
        if type(node) is HUBER and node.M.parameters():
            atom = cp.huber(node.args[0], value_at(node.M, leaves))
        known[id(node)] = node, atom.numeric([value_at(arg, leaves, known) for arg in node.args])
    return known[id(node)][1]


def substituted(node: Any, leaves: Mapping[int, Any]) -> Any:
    """A copy of a tree or a constraint, with these expressions for its variables and parameters by `id`."""
    if isinstance(node, cp.Variable | cp.Parameter):
        return leaves.get(node.id, node)
    if not node.args:
        return node
    if isinstance(node, cp.Expression) and not isinstance(node, Atom):
        raise ValueError(f"cannot read {type(node).__name__} here; state its variables and constraints in the problem")
    arguments = [substituted(arg, leaves) for arg in node.args]
    if type(node) is HUBER:
        return cp.huber(arguments[0], substituted(node.M, leaves), *arguments[1:])
    return node.copy(arguments)
