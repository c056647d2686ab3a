"""Sweeps and single solves against hand-written CVXPY. Every time runs from building the model to the last point."""

import warnings

import by_hand
import cvxpy as cp
import jobs
import numpy as np
from timing import duration, geometric_mean, ratio, table, timed

BY_HAND = {
    "CLARABEL": {"solver": "CLARABEL", "direct_solve_method": "qdldl"},
    "SCS": {"solver": "SCS"},
    "default": {},
}


def hand_problem(job, A, y):
    parameter = cp.Parameter(nonneg=True)
    return parameter, *by_hand.problem(job.variant, A, y, **job.fixed, **{job.swept: parameter})


def hand_sweep(job, A, y, options):
    (parameter, problem, x), points = hand_problem(job, A, y), []
    for parameter.value in job.grid:
        try:
            problem.solve(**options)
            points.append(x.value)
        except cp.SolverError:
            points.append(None)
    return points


def hand_solve(job, A, y, value):
    by_hand.problem(job.variant, A, y, **job.fixed, **{job.swept: value})[0].solve(**BY_HAND["CLARABEL"])


def worst_error(job, model, points, path):
    """The largest error in the objective: relative to the optimum or, where that is zero, to its value at x = 0."""
    errors = []
    for value, x, fit in zip(job.grid, points, path, strict=True):
        at = {job.swept: value}
        scale = fit.objective or model.objective(0 * fit.x, **at) or path.objective.max()
        errors.append(np.inf if x is None else abs(model.objective(x, **at) - fit.objective) / scale)
    return max(errors)


def measure(job, A, y):
    """Times by contestant, and the errors that the sweeps reached."""
    times, errors, middle, model = {}, {}, float(job.grid[len(job.grid) // 2]), job.model(A, y)

    def sweep(solver=None):
        return job.model(A, y).sweep(solver=solver, progress=False, **{job.swept: job.grid})

    times["ours"], path = timed(sweep)
    errors["ours"] = path.optimality.max()
    for name, options in BY_HAND.items():
        times[name], points = timed(lambda options=options: hand_sweep(job, A, y, options))
        errors[name] = worst_error(job, model, points, path)
    for solver in ("CLARABEL", "SCS"):
        times["ours", solver] = timed(lambda solver=solver: sweep(solver))[0]
    times["our solve"] = timed(lambda: job.model(A, y).solve(**{job.swept: middle}), 0.2)[0]
    times["solve"] = timed(lambda: hand_solve(job, A, y, middle), 0.2)[0]
    return times, errors


def slider(job, A, y):
    """How many times faster 40 re-solves are, each 2% from the last, once both sides have solved once."""
    values, model = job.grid[len(job.grid) // 2] * 1.02 ** np.r_[1:21, 19:-1:-1], job.model(A, y)
    parameter, problem, _ = hand_problem(job, A, y)

    def by_us():
        for value in values:
            model.solve(**{job.swept: value})

    def baseline():
        for parameter.value in values:
            problem.solve(**BY_HAND["CLARABEL"])

    by_us(), baseline()
    return timed(baseline, 0.2)[0] / timed(by_us, 0.1)[0]


def run(seed, distribution):
    warnings.simplefilter("ignore")
    cells, sliders = {}, {}
    for size, shape in jobs.SIZES.items():
        A, y = jobs.data(*shape, seed, distribution)
        for name, job in jobs.jobs(A, y).items():
            cells[name, size] = measure(job, A, y)
            if size == "small":
                sliders[name] = slider(job, A, y)

    def speedups(title, theirs, ours, detail=lambda times: "", extra=None):
        gains = {key: times[theirs] / times[ours] for key, (times, _) in cells.items()}
        rows = [[name, *(ratio(gains[name, s]) + detail(cells[name, s][0]) for s in jobs.SIZES)] for name in sliders]
        rows.append(["**geometric mean**", *(ratio(geometric_mean(gains[n, s] for n in sliders)) for s in jobs.SIZES)])
        header = [f"all: {ratio(geometric_mean(gains.values()))}", *jobs.SIZES]
        if extra:
            for row, gain in zip(rows, [*extra.values(), geometric_mean(extra.values())], strict=True):
                row.append(ratio(gain))
        table(title, header + ["slider, small"] * bool(extra), rows)

    speedups("Default sweep against the baseline (our time)", "CLARABEL", "ours", lambda t: f" ({duration(t['ours'])})")
    rows = []
    for name, label in [("CLARABEL", "Clarabel (the baseline)"), ("SCS", "SCS"), ("default", "CVXPY's default solver")]:
        gains, errors = zip(*((t[name] / t["ours"], e[name]) for t, e in cells.values()), strict=True)
        rows.append(
            [label, ratio(geometric_mean(gains)), ratio(min(gains)), f"{np.median(errors):.0e}", f"{max(errors):.0e}"]
        )
    ours = [errors["ours"] for _, errors in cells.values()]
    rows.append(["lsvariants (certified)", "", "", f"{np.median(ours):.0e}", f"{max(ours):.0e}"])
    header = ["By hand with", "our gain, geometric mean", "least gain", "error, median cell", "error, worst cell"]
    table("Other solvers by hand, and the accuracy reached", header, rows)
    for solver in ("CLARABEL", "SCS"):
        speedups(f'Sweep with solver="{solver}" against the same solver by hand', solver, ("ours", solver))
    speedups("One solve, and a slider's re-solve, against by hand", "solve", "our solve", extra=sliders)
