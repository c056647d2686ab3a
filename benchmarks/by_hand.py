"""Each variant as an expert writes it in CVXPY: with numbers for one solve, and DPP in the value that a sweep moves."""

import cvxpy as cp
import numpy as np


def problem(variant, A, y, **given):
    """The cvxpy.Problem and its x. Any keyword's value may be a cvxpy.Parameter."""
    x = cp.Variable(A.shape[1])
    w = A @ x - y
    square = 0.5 * cp.sum_squares(w)
    gamma, radius = given.get("gamma"), given.get("radius")

    def spread():
        return radius @ cp.abs(x) if np.ndim(radius) else radius * cp.norm1(x)

    def groups():
        size = len(given["groups"][0])  # equal, consecutive groups
        return cp.sum(cp.norm(cp.reshape(x, (size, x.size // size), order="F"), 2, axis=0))

    def entrywise():
        t = cp.Variable(nonneg=True)
        return cp.norm(cp.abs(w) + t), [spread() <= t]

    def elastic():
        ratio = given["l1_ratio"]
        return square + gamma * ((1 - ratio) / 2 * cp.sum_squares(x) + ratio * cp.norm1(x)), []

    def pursuit():
        exact = isinstance(given["bound"], float) and given["bound"] == 0
        return cp.norm1(x), [w == 0 if exact else cp.norm(w) <= given["bound"]]

    def stochastic():
        return square + 0.5 * cp.sum_squares(cp.multiply(np.sqrt(np.diag(given["P"])), x)), []  # diagonal P

    objective, constraints = {
        "least_squares": lambda: (square, []),
        "nonnegative": lambda: (square, [x >= 0]),
        "box": lambda: (square, [x >= given["lower"], x <= given["upper"]]),
        "simplex": lambda: (square, [x >= 0, cp.sum(x) == given["total"]]),
        "cone": lambda: (square, [given["G"] @ x >= 0]),
        "norm_ball": lambda: (square, [cp.norm(x, given.get("p", 2)) <= radius]),
        "ridge": lambda: (square + gamma * 0.5 * cp.sum_squares(x), []),
        "lasso": lambda: (square + gamma * cp.norm1(x), []),
        "linf": lambda: (square + gamma * cp.norm_inf(x), []),
        "elastic_net": elastic,
        "group_lasso": lambda: (square + gamma * groups(), []),
        "fused_lasso": lambda: (square + given["gamma_l1"] * cp.norm1(x) + given["gamma_tv"] * cp.tv(x), []),
        "total_variation": lambda: (square + gamma * cp.norm1(cp.diff(x, given.get("order", 1))), []),
        "chebyshev": lambda: (cp.max(cp.abs(w)), []),
        "least_absolute": lambda: (cp.norm1(w), []),
        "huber": lambda: (0.5 * cp.sum(cp.huber(w, given["delta"])), []),
        "quantile": lambda: (cp.sum(cp.pos(w)) - given["level"] * cp.sum(w), []),
        "basis_pursuit": pursuit,
        "robust_frobenius": lambda: (cp.norm(w) + radius * cp.norm(x), []),
        "robust_columnwise": lambda: (cp.norm(w) + spread(), []),
        "robust_chebyshev": lambda: (cp.max(cp.abs(w)) + spread(), []),
        "robust_entrywise": entrywise,
        "robust_stochastic": stochastic,
    }[variant]()
    return cp.Problem(cp.Minimize(objective), constraints), x
