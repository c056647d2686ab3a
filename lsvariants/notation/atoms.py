"""Write out a CVXPY expression that someone else has built."""

from collections.abc import Mapping
from inspect import signature
from typing import Any

import cvxpy as cp
import numpy as np

from .formula import COMPARISON, PRODUCT, Formula, fill, number, total, upright
from .page import Page

_TEMPLATES = {
    "abs": ("cp.abs(#1)", "|#1|"),
    "Sum": ("cp.sum(#1)", r"\operatorname{sum}(#1)"),
    "norm1": ("cp.norm1(#1)", r"\|#1\|_1"),
    "norm_inf": ("cp.norm_inf(#1)", r"\|#1\|_\infty"),
    "QuadForm": ("cp.quad_form(#1, #2)", r"{!1}^\top @2 \, @1"),
    "transpose": ("!1.T", r"{!1}^\top"),
    "Promote": ("#1", "#1"),
}
# Atoms that cvxpy.<name> makes from their arguments alone.
_CALLS = {"max", "min", "maximum", "minimum", "exp", "log", "log1p", "entr", "kl_div", "rel_entr", "logistic"}
_CALLS |= {"log_sum_exp", "quad_over_lin", "cumsum", "psd_wrap"}


class UnknownAtom(NotImplementedError):
    """The expression has a part that we cannot write."""


def transcribed(node: Any, known: Mapping[int, Formula], page: Page) -> Formula:
    """An expression or a constraint, where `known` has the formulas of its variables by their `id`."""
    if id(node) in known:
        return known[id(node)]
    if isinstance(node, cp.Parameter) and node.name() != "y" and page.values.get(node.name()) is not None:
        return page.constant(page.values[node.name()], "c" if node.ndim < 2 else "M")
    if isinstance(node, cp.Constant | cp.Parameter) and node.value is not None:
        return page.constant(node.value, "c" if node.ndim < 2 else "M")
    name, parts = _name_of(node), [transcribed(arg, known, page) for arg in node.args]
    if name == "Inequality":
        return parts[1] >= parts[0] if node.args[0].is_constant() else parts[0] <= parts[1]
    if name == "Equality":
        return parts[0].equals(parts[1])
    if name == "AddExpression":
        return total(parts)
    if name == "NegExpression":
        return -parts[0]
    if name == "MulExpression":
        return parts[0] @ parts[1]
    if name in ("multiply", "DivExpression"):
        if name == "multiply" and not any(arg.size == 1 or type(arg).__name__ == "Promote" for arg in node.args):
            return fill("cp.multiply(#1, #2)", r"@1 \circ @2", *parts, binding=PRODUCT)
        code, latex = ("@1 * !2", r"@1 \cdot @2") if name == "multiply" else ("@1 / !2", "@1 / !2")
        return fill(code, latex, *parts, binding=PRODUCT)
    if name in ("index", "special_index") and node.args[0].ndim == 1:
        return _indexed(node, parts[0])
    if getattr(node, "axis", None) is None and not getattr(node, "keepdims", False) or name == "cumsum":
        return _called(name, node, parts)
    raise UnknownAtom(f"cannot write {name} along an axis")


def _name_of(node: Any) -> str:
    return {"HuberAtom": "huber"}.get(name := type(node).__name__, name.removesuffix("Approx"))


def _called(name: str, node: Any, parts: list[Formula]) -> Formula:
    if name == "Promote" or name == "reshape" and node.size == 1 and not node.ndim and not node.args[0].ndim:
        return parts[0]
    if name == "quad_over_lin" and parts[1] == number(1):
        return fill("cp.sum_squares(#1)", r"\|#1\|_2^2", parts[0])
    if name in _TEMPLATES and all(arg.ndim < 2 for arg in node.args if name.startswith("norm")):
        return fill(*_TEMPLATES[name], *parts)
    if name.lower() == "power":
        return fill("cp.power(#1, #2)", "{!1}^{#2}", parts[0], number(getattr(node.p, "value", node.p)))
    if name == "Pnorm":
        return fill("cp.pnorm(#1, #2)", r"\|#1\|_{#2}", parts[0], number(node.p))
    if name in ("huber", "sum_largest"):
        setting = node.M if name == "huber" else node.k
        parts = [*parts, number(getattr(setting, "value", setting))]
    elif name not in _CALLS or name == "cumsum" and node.ndim != 1:
        raise UnknownAtom(f"cannot write {name}")
    code, latex = (", ".join(side) for side in zip(*((part.code, part.latex) for part in parts), strict=True))
    return Formula(f"cp.{name}({code})", f"{upright(name)}({latex})")


def _indexed(node: Any, vector: Formula) -> Formula:
    """Positions count from 0 in the code and from 1 in LaTeX."""
    positions = np.ravel(np.arange(node.args[0].size)[node.key])
    if node.ndim > 1 or not positions.size:
        raise UnknownAtom("cannot write this index")
    first, last = positions[0], positions[-1]
    if not node.ndim:
        return fill(f"!1[{first}]", f"{{!1}}_{{{first + 1}}}", vector)
    if (np.diff(positions) == 1).all():
        return fill(f"!1[{first}:{last + 1}]", f"{{!1}}_{{{first + 1}:{last + 1}}}", vector)
    return fill(f"!1[{positions.tolist()}]", f"{{!1}}_{{{(positions + 1).tolist()}}}", vector)


def takes_intercept(function: Any) -> bool:
    """Whether a user's function has a second argument that must be given."""
    required = [
        p for p in signature(function).parameters.values() if p.default is p.empty and p.kind < p.VAR_POSITIONAL
    ]
    return len(required) == 2


def called(function: Any, x: Any, intercept: Any) -> Any:
    return function(x, intercept) if takes_intercept(function) else function(x)


def of_own_function(function: Any, page: Page, is_constraint: bool) -> list[Formula]:
    """What a user's function makes of x. If we cannot write that, the script expects the function itself."""
    x, intercept, known = cp.Variable(page.data.n), cp.Variable(), {}
    built, arguments = called(function, x, intercept), "x"
    if takes_intercept(function):
        known[id(intercept)], arguments = page.variable("intercept"), "x, #2"
    try:
        nodes = built if isinstance(built, list | tuple) else [built]
        return [transcribed(node, {id(x): Formula("x", "x"), **known}, page) for node in nodes]
    except UnknownAtom:
        own_name = getattr(function, "__name__", "")
        names = page.expect(own_name if own_name.isidentifier() else "function", function), *known.values()
        if not is_constraint:
            return [fill(f"#1({arguments})", f"#1({arguments})", *names)]
        star = "*" * isinstance(built, list | tuple)
        return [fill(f"{star}#1({arguments})", rf"#1({arguments}) \text{{ holds}}", *names, binding=COMPARISON)]
