"""Quadratic programs of I. Maros and Cs. Mészáros (1999), written with `quad_form`, against their published optima.

python benchmarks/maros_meszaros.py FOLDER [NAME ...] [--clarabel] [--seconds 60]

FOLDER has the .mat files of qpsolvers/maros_meszaros_qpbenchmark (Apache-2.0), and optima.csv with a name and a
published objective in each line. A file states: minimise ½xᵀPx + qᵀx + r subject to l ≤ Ax ≤ u.
"""

import argparse
import csv
import multiprocessing
import warnings
from collections import Counter
from pathlib import Path
from time import perf_counter

import cvxpy as cp
import numpy as np
from scipy import io, sparse

import lsvariants  # noqa: F401

INFINITE = 1e19  # the files write 1e20
ACCURACY = 1e-6  # of the objective, relative to the published one or to 1


def problem_in(file):
    stored = io.loadmat(file)
    P, A = (sparse.csr_array(stored[name], dtype=float) for name in "PA")
    q, r, lower, upper = (stored[name].astype(float).ravel() for name in "qrlu")
    x, is_equality = cp.Variable(len(q)), lower == upper
    rows = [
        np.flatnonzero(mask)
        for mask in (is_equality, ~is_equality & (lower > -INFINITE), ~is_equality & (upper < INFINITE))
    ]
    constraints = [A[rows[0]] @ x == lower[rows[0]]] if rows[0].size else []
    if rows[1].size:
        constraints.append(A[rows[1]] @ x >= lower[rows[1]])
    if rows[2].size:
        constraints.append(A[rows[2]] @ x <= upper[rows[2]])
    return cp.Problem(cp.Minimize(cp.quad_form(x, P, assume_PSD=True) / 2 + q @ x + r[0]), constraints)


def solved(file, how):
    problem, start = problem_in(file), perf_counter()
    try:
        with warnings.catch_warnings(action="ignore"):
            problem.solve(**how)
    except cp.SolverError:
        return "failed", np.nan, perf_counter() - start
    return problem.status, problem.value, perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--clarabel", action="store_true", help="plain Clarabel instead")
    parser.add_argument("--seconds", type=float, default=60, help="the time limit for each problem")
    arguments = parser.parse_intermixed_args()
    how = {"solver": cp.CLARABEL} if arguments.clarabel else {"method": "lsvariants"}
    lines = list(csv.reader((arguments.folder / "optima.csv").read_text().splitlines()))[1:]
    optima, verdicts = {line[0]: float(line[-1]) for line in lines}, Counter()
    for name in arguments.names or optima:
        with multiprocessing.Pool(1) as worker:
            try:
                status, value, seconds = worker.apply_async(solved, (arguments.folder / f"{name}.mat", how)).get(
                    arguments.seconds
                )
            except multiprocessing.TimeoutError:
                status, value, seconds = "time limit", np.nan, arguments.seconds
        error = abs(value - optima[name]) / max(abs(optima[name]), 1.0)
        verdict = "right" if error <= ACCURACY else "SILENTLY WRONG" if status == cp.OPTIMAL else "missed"
        verdicts[verdict] += 1
        print(f"{name:10} {status:20} error {error:7.0e} {seconds:7.2f} s  {verdict}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()))


if __name__ == "__main__":
    main()
