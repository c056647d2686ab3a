"""The accuracy grid: every variant on awkward data, by lsvariants and by plain CVXPY.

    python benchmarks/accuracy.py [--seeds 0 1] [--cache FOLDER]

Right means the objective within 1e-6, the constraints within 1e-6, and x within 1e-3 where the
condition number is at most 1e6. Where moving the exact solution by one unit in its last place
already changes the objective by more, ten times that change is allowed instead.
"""

import argparse
import warnings
from collections import Counter, defaultdict
from decimal import Decimal

import by_hand
import cvxpy as cp
import joblib
import numpy as np
import reference

import lsvariants as ls

M, N = 20, 8
# The power of A's unit and of y's unit in the unit of each keyword.
X_UNIT, FORCE, CURVATURE = (-1, 1), (1, 1), (2, 0)


def keywords(A, y, strength, rng):
    """For each variant, its keywords and their units."""
    gamma, plain = 3 * strength, np.linalg.lstsq(A, y, rcond=0)[0]
    misfit = np.linalg.norm(A @ plain - y)
    return {
        "least_squares": {},
        "nonnegative": {},
        "box": {"lower": (-0.3 / strength, X_UNIT), "upper": (1.2 / strength, X_UNIT)},
        "simplex": {"total": (2 / strength, X_UNIT)},
        "cone": {"G": (rng.standard_normal((3, N)), (0, 0))},
        "norm_ball": {"radius": (1.5 / strength, X_UNIT)},
        "ridge": {"gamma": (gamma * strength, CURVATURE)},
        "lasso": {"gamma": (gamma, FORCE)},
        "linf": {"gamma": (4 * gamma, FORCE)},
        "elastic_net": {"gamma": (gamma, None), "l1_ratio": (0.5, None)},
        "group_lasso": {"gamma": (gamma, FORCE), "groups": (np.arange(N).reshape(-1, 2).tolist(), None)},
        "fused_lasso": {"gamma_l1": (gamma, FORCE), "gamma_tv": (gamma, FORCE)},
        "total_variation": {"gamma": (gamma, FORCE)},
        "chebyshev": {},
        "least_absolute": {},
        "huber": {"delta": (0.05, (0, 1))},
        "quantile": {"level": (0.73, None)},
        "basis_pursuit": {"bound": (1.2 * misfit + 0.3, (0, 1))},
        "robust_frobenius": {"radius": (0.5 * strength, (1, 0))},
        "robust_columnwise": {"radius": (0.5 * strength, (1, 0))},
        "robust_chebyshev": {"radius": (0.05 * strength, (1, 0))},
        "robust_entrywise": {"radius": (0.05 * strength, (1, 0))},
        "robust_stochastic": {"P": (np.diag(np.linspace(1, 3, N)) * strength**2, CURVATURE)},
    }


def in_units(variant, given, a, b):
    """The same problem with A multiplied by a and y by b."""
    if variant == "elastic_net":
        gamma, ratio = given["gamma"][0], given["l1_ratio"][0]
        l1, l2 = gamma * ratio * a * b, gamma * (1 - ratio) * a * a
        return {"gamma": l1 + l2, "l1_ratio": l1 / (l1 + l2)}
    return {
        name: value if unit is None else value * a ** unit[0] * b ** unit[1] for name, (value, unit) in given.items()
    }


def datasets(seed):
    """Yield the kind of trouble, A, y, a factor on the strengths, the units to try, and whether x is determined."""
    rng, same = np.random.default_rng(seed), [(1.0, 1.0)]
    A, x, noise = rng.standard_normal((M, N)), np.array([1, 1, 0, 0, -0.5, -0.5, 2, 0]), 0.1 * rng.standard_normal(M)
    units = [pair for s in (1e-8, 1e-4, 1e4, 1e8) for pair in ((s, 1.0), (1.0, s), (s, s))]
    yield "A, y or both times 1e-8 to 1e8", A, A @ x + noise, 1.0, same + units, True
    for power in (3, 6):
        for strength in (1.0, 10.0**-power):
            spread = rng.permutation(np.logspace(-power, power, N))
            yield "columns spread to 1e±6", A * spread, A @ x + noise, strength, same, True
    U, _, Vt = np.linalg.svd(A, full_matrices=False)
    for power in (6, 9, 12):
        B = (U * np.logspace(0, -power, N) * np.sqrt(M)) @ Vt
        for strength in (1.0, 10.0 ** (-power / 2)):
            yield "condition numbers to 1e12", B, B @ x + noise, strength, same, power <= 6
    B = np.column_stack([np.ones(M), A[:, 1:]])
    for offset in (1e3, 1e6, 1e9):
        yield "offsets in y to 1e9", B, B @ x + noise + offset, 1.0, same, True
    for strength in (1.0, 1e-6):
        yield "zero residuals", A, A @ abs(x) / 2, strength, same, True


def by_us(solver):
    return lambda variant, A, y, given: getattr(ls, variant)(A, y, **given).solve(solver=solver).x


def plain(solver):
    def solve(variant, A, y, given):
        problem, x = by_hand.problem(variant, A, y, **given)
        problem.solve(solver=solver)
        if problem.status != cp.OPTIMAL:
            raise cp.SolverError(problem.status)
        return x.value

    return solve


CONTESTANTS = {
    "lsvariants": by_us(None),
    'lsvariants, solver="SCS"': by_us("SCS"),
    "CVXPY, Clarabel": plain("CLARABEL"),
    "CVXPY, SCS": plain("SCS"),
}


def is_right(variant, A, y, given, x, best, determined):
    objective, violation = reference.evaluate(variant, A, y, given, x)
    least, rounded = reference.evaluate(variant, A, y, given, best)[0], best.astype(float)
    nudges = np.random.default_rng(0).choice([-1, 1], (4, N)) * np.spacing(rounded)
    nudged = [reference.evaluate(variant, A, y, given, rounded + nudge) for nudge in nudges]
    at_zero = reference.evaluate(variant, A, y, given, np.zeros(N))[0]
    allowed = max(least / 10**6, 10 * max(abs(value - least) for value, _ in nudged), at_zero * Decimal("1e-24"))
    close = all(
        np.linalg.norm(unit * (x - rounded))
        <= 1e-3 * np.linalg.norm(unit * rounded) + 1e-9 * np.linalg.norm(unit * zero)
        for unit in (1.0, np.linalg.norm(A, axis=0))
        for zero in [np.linalg.norm(y) / np.linalg.norm(A, axis=0).max() * np.ones(N)]
    )
    feasible = violation <= max(Decimal("1e-6"), 10 * max(excess for _, excess in nudged))
    return abs(objective - least) <= allowed and feasible and (close or not determined)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--cache", help="a folder in which to keep the reference answers")
    arguments = parser.parse_args()
    solve_exactly, tally = joblib.Memory(arguments.cache, verbose=0).cache(reference.solve), defaultdict(Counter)
    warnings.simplefilter("ignore")
    for seed in arguments.seeds:
        for number, (kind, A, y, strength, units, determined) in enumerate(datasets(seed)):
            for variant, with_units in keywords(A, y, strength, np.random.default_rng(seed)).items():
                best = solve_exactly(variant, A, y, in_units(variant, with_units, 1.0, 1.0))
                for a, b in units:
                    case = variant, a * A, b * y, in_units(variant, with_units, a, b)
                    for name, solve in CONTESTANTS.items():
                        try:
                            right = is_right(*case, solve(*case), best * Decimal(b) / Decimal(a), determined)
                            verdict = "right" if right else "wrong"
                        except (ls.SolveError, cp.SolverError):
                            verdict = "raised"
                        for row in (kind, "all"):
                            tally[row][name, verdict] += 1
                        if verdict != "right" and name.startswith("lsvariants"):
                            print(f"{name} {verdict}: {variant}, seed {seed}, data set {number}, units {a:g}, {b:g}")
    print("\nRight / wrong in silence / raised or flagged\n")
    print(f"| Data | {' | '.join(CONTESTANTS)} |\n|{'---|' * (len(CONTESTANTS) + 1)}")
    for kind in sorted(tally, key="all".__eq__):
        cells = [" / ".join(str(tally[kind][name, v]) for v in ("right", "wrong", "raised")) for name in CONTESTANTS]
        print(f"| {kind} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
