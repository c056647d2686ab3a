"""Reference answers for small problems: a barrier method in 80-digit decimal arithmetic.

It shares nothing with the package. Each variant is written again here from its formula.
"""

from decimal import Decimal, getcontext

import numpy as np

getcontext().prec = 80
exact = np.vectorize(lambda value: Decimal(float(value)), otypes=[object])
ZERO, ONE = Decimal(0), Decimal(1)


def norm(z):
    return (z @ z).sqrt()


def huber(w, delta):
    return sum(t * t / 2 if abs(t) <= delta else delta * (abs(t) - delta / 2) for t in w)


def evaluate(variant, A, y, given, x):
    """The objective at x, and the largest relative violation of a constraint."""
    A, y, x = exact(A), exact(y), x if x.dtype == object else exact(x)
    g = {name: exact(value)[()] for name, value in given.items() if name != "groups"}
    w, size = A @ x - y, abs(x)
    square, spread = w @ w / 2, np.sum(g.get("radius", 0) * size)
    objective = {
        "ridge": lambda: square + g["gamma"] * (x @ x) / 2,
        "lasso": lambda: square + g["gamma"] * size.sum(),
        "linf": lambda: square + g["gamma"] * size.max(),
        "elastic_net": lambda: square + g["gamma"] * ((1 - g["l1_ratio"]) * (x @ x) / 2 + g["l1_ratio"] * size.sum()),
        "group_lasso": lambda: square + g["gamma"] * sum(norm(x[group]) for group in given["groups"]),
        "fused_lasso": lambda: square + g["gamma_l1"] * size.sum() + g["gamma_tv"] * abs(np.diff(x)).sum(),
        "total_variation": lambda: square + g["gamma"] * abs(np.diff(x)).sum(),
        "chebyshev": lambda: abs(w).max(),
        "least_absolute": lambda: abs(w).sum(),
        "huber": lambda: huber(w, g["delta"]),
        "quantile": lambda: np.maximum(-g["level"] * w, (1 - g["level"]) * w).sum(),
        "basis_pursuit": size.sum,
        "robust_frobenius": lambda: norm(w) + g["radius"] * norm(x),
        "robust_columnwise": lambda: norm(w) + spread,
        "robust_chebyshev": lambda: abs(w).max() + spread,
        "robust_entrywise": lambda: norm(abs(w) + spread),
        "robust_stochastic": lambda: square + x @ g["P"] @ x / 2,
    }.get(variant, lambda: square)()
    scale = size.max() or ONE
    violation = {
        "nonnegative": lambda: -x.min() / scale,
        "box": lambda: max(*(g["lower"] - x), *(x - g["upper"])) / scale,
        "simplex": lambda: max(-x.min(), abs(x.sum() - g["total"])) / g["total"],
        "cone": lambda: max(-(g["G"] @ x) / (abs(g["G"]).sum(axis=1) * scale)),
        "norm_ball": lambda: norm(x) / g["radius"] - 1,
        "basis_pursuit": lambda: norm(w) / g["bound"] - 1,
    }.get(variant, lambda: ZERO)()
    return objective, max(violation, ZERO)


class Program:
    """Minimise Σ ½·weight·‖Dv − c‖² + costᵀv with Gv ≤ h, cones and one equality, from a strictly feasible v."""

    def __init__(self, start, size):
        self.size, self.used = size, len(start)
        self.v, self.cost = self.padded(start[None])[0], np.full(size, ZERO)
        self.squares, self.G, self.h, self.cones, self.equality = [], [], [], [], None

    def padded(self, D):
        return np.hstack([D, np.full((len(D), self.size - D.shape[1]), ZERO)])

    def variable(self, start):
        self.v[self.used], self.used = start, self.used + 1
        return np.array([ONE if k == self.used - 1 else ZERO for k in range(self.size)])

    def at_most(self, D, c):
        self.G += list(D)
        self.h += list(c + np.full(len(D), ZERO))

    def above_max(self, D, c):
        t = self.variable(2 * abs(D @ self.v - c).max() + 1)
        self.at_most(D - t, c)
        self.at_most(-D - t, -c)
        return t

    def above_each(self, D, c):
        return np.array([self.above_max(row[None], offset) for row, offset in zip(D, c + 0 * D[:, 0], strict=True)])

    def above_norm(self, D, c):
        t = self.variable(2 * norm(D @ self.v - c) + 1)
        self.cones.append((D, c, t, ZERO))
        return t

    def derivatives(self, v, mu, G, h, second):
        """The gradient, and the Hessian of the barriers if asked; None outside the domain."""
        slack = h - G @ v
        if (slack <= 0).any():
            return None
        gradient, H = self.cost + (mu / slack) @ G + sum(w * (D @ v - c) @ D for w, D, c in self.squares), None
        if second:
            H = np.full((len(v), len(v)), ZERO)
            for row, s in zip(G, slack, strict=True):
                used = np.flatnonzero(row)
                H[np.ix_(used, used)] += np.outer(row[used] * (mu / s / s), row[used])
        for D, c, t, t0, curvature in self.cones:
            z, level = D @ v - c, t @ v + t0
            if level <= 0 or (room := level * level - z @ z) <= 0:
                return None
            outward = 2 * (z @ D - level * t) / room
            gradient = gradient + mu * outward
            H = H + mu * (np.outer(outward, outward) + 2 * curvature / room) if second else None
        return gradient, H

    def solve(self, mu, last_mu):
        keep = slice(self.used)
        v, self.cost, h = self.v[keep], self.cost[keep], np.array(self.h, dtype=object)
        G = np.array(self.G, dtype=object).reshape(-1, self.size)[:, keep]
        self.squares = [(w, D[:, keep], c) for w, D, c in self.squares]
        self.cones = [
            (D[:, keep], c, t[keep], t0, (D.T @ D - np.outer(t, t))[keep, keep]) for D, c, t, t0 in self.cones
        ]
        fixed = sum(w * D.T @ D for w, D, _ in self.squares)
        while mu > last_mu:
            for _ in range(500):
                gradient, H = self.derivatives(v, mu, G, h, True)
                sides = [-gradient] + ([] if self.equality is None else [self.equality[keep]])
                step, *across = eliminate(H + fixed, sides)
                for direction in across:
                    step = step - direction * (sides[1] @ step) / (sides[1] @ direction)
                if (decrement := -gradient @ step) < mu / 100:
                    break
                while not (trial := self.derivatives(v + step, mu, G, h, False)) or trial[0] @ step > decrement / 4:
                    step, decrement = step * Decimal("0.6"), decrement * Decimal("0.6")
                v = v + step
            else:
                raise RuntimeError("the barrier method stalled")
            mu /= 20
        return v


def eliminate(H, sides):
    """Gaussian elimination for a positive definite H, from the last row up, which keeps it sparse."""
    M = np.column_stack([H, *sides])
    for k in reversed(range(len(H))):
        rows = np.flatnonzero(M[:k, k])
        M[rows] -= np.outer(M[rows, k] / M[k, k], M[k])
    solution = M[:, len(H) :]
    for k in range(len(H)):
        solution[k] = (solution[k] - M[k, :k] @ solution[:k]) / M[k, k]
    return list(solution.T)


def solve(variant, A, y, given):
    """The solution, as decimals."""
    (m, n), scale = A.shape, evaluate(variant, A, y, given, np.zeros(A.shape[1]))[0] + 1
    A, y = exact(A), exact(y)
    g = {name: exact(value)[()] for name, value in given.items() if name != "groups"}
    start = {
        "nonnegative": lambda: np.full(n, ONE),
        "box": lambda: (g["lower"] + g["upper"]) / 2 + np.full(n, ZERO),
        "simplex": lambda: np.full(n, g["total"] / n),
        "cone": lambda: eliminate(g["G"] @ g["G"].T, [np.full(len(g["G"]), ONE)])[0] @ g["G"],
        "basis_pursuit": lambda: eliminate(A.T @ A, [y @ A])[0],
    }.get(variant, lambda: np.full(n, ZERO))()
    p = Program(start, 2 * (m + n))
    A, X = p.padded(A), p.padded(exact(np.eye(n)))
    steps = np.diff(X, axis=0)
    if variant in ("chebyshev", "robust_chebyshev"):
        p.cost += p.above_max(A, y)
    elif variant == "least_absolute":
        p.cost += p.above_each(A, y).sum(axis=0)
    elif variant == "quantile":  # ½|w| tilted by (½ − level)·w
        p.cost += p.above_each(A, y).sum(axis=0) / 2 + (ONE / 2 - g["level"]) * A.sum(axis=0)
    elif variant == "huber":  # w = inlying + outlying, with ½·inlying² + delta·|outlying|
        outlying = np.array([p.variable(ZERO) for _ in range(m)])
        p.squares.append((ONE, A - outlying, y))
        p.cost += g["delta"] * p.above_each(outlying, ZERO).sum(axis=0)
    elif variant == "basis_pursuit":
        p.cones.append((A, y, 0 * X[0], g["bound"]))
        p.cost += p.above_each(X, ZERO).sum(axis=0)
    elif variant in ("robust_frobenius", "robust_columnwise"):
        p.cost += p.above_norm(A, y)
    elif variant == "robust_entrywise":
        spread = (g["radius"] * np.full(n, ONE)) @ p.above_each(X, ZERO)
        p.cost += p.above_norm(p.above_each(A, y) + spread, ZERO)
    else:
        p.squares.append((ONE, A, y))
    if variant in ("nonnegative", "simplex"):
        p.at_most(-X, ZERO)
        p.equality = X.sum(axis=0) if variant == "simplex" else None
    elif variant == "box":
        p.at_most(X, g["upper"])
        p.at_most(-X, -g["lower"])
    elif variant == "cone":
        p.at_most(-p.padded(g["G"]), ZERO)
    elif variant == "norm_ball":
        p.cones.append((X, ZERO, 0 * X[0], g["radius"]))
    elif variant in ("ridge", "lasso", "elastic_net"):
        ratio = {"ridge": ZERO, "lasso": ONE}.get(variant, g.get("l1_ratio"))
        p.squares.append((g["gamma"] * (1 - ratio), X, ZERO))
        p.cost += g["gamma"] * ratio * p.above_each(X, ZERO).sum(axis=0) if ratio else ZERO
    elif variant == "linf":
        p.cost += g["gamma"] * p.above_max(X, ZERO)
    elif variant == "group_lasso":
        p.cost += g["gamma"] * sum(p.above_norm(X[group], ZERO) for group in given["groups"])
    elif variant in ("fused_lasso", "total_variation"):
        p.cost += g.get("gamma_tv", g.get("gamma")) * p.above_each(steps, ZERO).sum(axis=0)
        p.cost += g["gamma_l1"] * p.above_each(X, ZERO).sum(axis=0) if "gamma_l1" in g else ZERO
    elif variant == "robust_frobenius":
        p.cost += g["radius"] * p.above_norm(X, ZERO)
    elif variant in ("robust_columnwise", "robust_chebyshev"):
        p.cost += (g["radius"] * np.full(n, ONE)) @ p.above_each(X, ZERO)
    elif variant == "robust_stochastic":  # P is diagonal
        p.squares += [(g["P"][j, j], X[[j]], ZERO) for j in range(n)]
    return p.solve(100 * scale * (1 + abs(start).sum()), Decimal("1e-24"))[:n]
