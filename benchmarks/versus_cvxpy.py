"""Sweeps and single solves against hand-written CVXPY. Every time runs from building the model to the last point."""

import argparse
import warnings

import by_hand
import cvxpy as cp
import jobs
import numpy as np
from timing import duration, environment, geometric_mean, ratio, table, timed

import lsvariants as ls
from lsvariants.comparison.compilation import ignores_dpp

BY_HAND = {
    "CLARABEL": {"solver": "CLARABEL", "direct_solve_method": "qdldl"},
    "SCS": {"solver": "SCS"},
    "CVXPY's default": {"solver": None},
}
BASELINE = "CLARABEL"
SECONDS = 0.15  # either side repeats a job until it has spent this long, so a slow job runs once


class Case:
    """One variant at one size. Each sweep is timed when a table first needs it."""

    def __init__(self, job, A, y):
        self.job, self.A, self.y = job, A, y
        self.middle = float(job.grid[len(job.grid) // 2])
        self._ours, self._theirs = {}, {}

    def model(self):
        return self.job.model(self.A, self.y)

    def problem(self, value):
        return by_hand.problem(self.job.variant, self.A, self.y, **self.job.fixed, **{self.job.swept: value})

    def parametric(self):
        parameter = cp.Parameter(nonneg=True, value=self.middle)
        return parameter, *self.problem(parameter)

    def options(self, name, solves):
        """With the compilation that is fastest for so many solves of one problem, found off the clock."""
        options = BY_HAND[name]
        return options | {"ignore_dpp": ignores_dpp(lambda: self.parametric()[1], options["solver"], solves)}

    def our_sweep(self, solver=None):
        """The time and the path."""
        if solver not in self._ours:
            grid = {self.job.swept: self.job.grid}
            self._ours[solver] = timed(lambda: self.model().sweep(solver=solver, progress=False, **grid), SECONDS)
        return self._ours[solver]

    def their_sweep(self, name):
        """The time and the points."""

        def sweep():
            (parameter, problem, x), points = self.parametric(), []
            for parameter.value in self.job.grid:
                try:
                    problem.solve(**options)
                    points.append(x.value)
                except cp.SolverError:
                    points.append(None)
            return points

        if name not in self._theirs:
            options = self.options(name, len(self.job.grid))
            self._theirs[name] = timed(sweep, SECONDS)
        return self._theirs[name]

    def gain(self, theirs, ours=None):
        return self.their_sweep(theirs)[0] / self.our_sweep(ours)[0]

    def their_error(self, name):
        """The worst error in the objective: relative to the optimum or, where that is zero, to its value at x = 0."""
        model, path, errors = self.model(), self.our_sweep()[1], []
        for value, x, fit in zip(self.job.grid, self.their_sweep(name)[1], path, strict=True):
            at = {self.job.swept: value}
            scale = fit.objective or model.objective(0 * fit.x, **at) or path.objective.max()
            errors.append(np.inf if x is None else abs(model.objective(x, **at) - fit.objective) / scale)
        return max(errors)

    def solve_gain(self):
        """By hand, one solve has a number where a sweep has a Parameter: that compiles fastest."""
        theirs = timed(lambda: self.problem(self.middle)[0].solve(**BY_HAND[BASELINE]), SECONDS)[0]
        return theirs / timed(lambda: self.model().solve(**{self.job.swept: self.middle}), SECONDS)[0]

    def reader_time(self):
        """Of the same sweep through `from_cvxpy`, from the hand-written problem."""
        parameter, problem, x = self.parametric()
        return timed(lambda: ls.from_cvxpy(problem).sweep({parameter: self.job.grid}, progress=False)[x], SECONDS)[0]

    def slider_gain(self):
        """Over 40 re-solves, each 2% from the last, once both sides have solved once."""
        values, model = self.middle * 1.02 ** np.r_[1:21, 19:-1:-1], self.model()
        (parameter, problem, _), options = self.parametric(), self.options(BASELINE, 10**6)  # only re-solves count

        def by_us():
            for value in values:
                model.solve(**{self.job.swept: value})

        def baseline():
            for parameter.value in values:
                problem.solve(**options)

        by_us(), baseline()
        return timed(baseline, SECONDS)[0] / timed(by_us, SECONDS)[0]


def gains_table(title, cases, gain, detail=lambda case: "", slider=False):
    """A row for each variant and a column for each size."""
    gains = {size: {name: gain(case) for name, case in own.items()} for size, own in cases.items()}
    overall = geometric_mean(value for own in gains.values() for value in own.values())
    cells = {
        size: [ratio(own[name]) + detail(cases[size][name]) for name in own] + [ratio(geometric_mean(own.values()))]
        for size, own in gains.items()
    }
    size, first = next(iter(cases.items()))
    if slider:
        sliders = [case.slider_gain() for case in first.values()]
        cells[f"slider, {size}"] = map(ratio, [*sliders, geometric_mean(sliders)])
    table(title, [f"all: {ratio(overall)}", *cells], zip([*first, "**geometric mean**"], *cells.values(), strict=True))


def default_sweep(cases, arguments):
    title = "Default sweep against the baseline (our time)"
    gains_table(title, cases, lambda case: case.gain(BASELINE), lambda case: f" ({duration(case.our_sweep()[0])})")


def named_solver(solver):
    title = f'Sweep with solver="{solver}" against the same solver by hand'
    return lambda cases, arguments: gains_table(title, cases, lambda case: case.gain(solver, solver))


def one_solve(cases, arguments):
    gains_table("One solve, and a slider's re-solve, against by hand", cases, Case.solve_gain, slider=True)


def reader(cases, arguments):
    def gain(case):
        return (1.3 * case.our_sweep()[0] + 0.005) / case.reader_time()

    gains_table("Through from_cvxpy, against 1.3 times the model's sweep plus 5 ms", cases, gain)


def rivals(cases, arguments):
    def row(name, size, errors, gains=None):
        gained = [ratio(geometric_mean(gains)), ratio(min(gains))] if gains else ["", ""]
        return [name, size, *gained, f"{np.median(errors):.0e}", f"{max(errors):.0e}"]

    rows = [
        row(name, size, [case.their_error(name) for case in own.values()], [case.gain(name) for case in own.values()])
        for size, own in cases.items()
        for name in (BY_HAND if size in arguments.rival_sizes else [BASELINE])
    ]
    ours = [case.our_sweep()[1].optimality.max() for own in cases.values() for case in own.values()]
    header = ["By hand with", "size", "our gain, geometric mean", "least gain", "error, median", "error, worst"]
    table("Each solver by hand, and the accuracy reached", header, [*rows, row("lsvariants (certified)", "all", ours)])


TABLES = {
    "sweep": default_sweep,
    "clarabel": named_solver("CLARABEL"),
    "solve": one_solve,
    "rivals": rivals,
    "reader": reader,
    "scs": named_solver("SCS"),
}


def add_options(parser):
    def several(flag, choices, default, help):
        parser.add_argument(flag, nargs="+", choices=choices, default=default, help=f"{help} (default: %(default)s)")

    jobs.add_data_options(parser)
    several("--tables", TABLES, ["sweep", "clarabel", "solve", "rivals", "reader"], "against hand-written CVXPY")
    several("--sizes", jobs.SIZES, list(jobs.SIZES), "of those tables")
    several("--rival-sizes", jobs.SIZES, ["small"], "at which SCS and CVXPY's default solver also sweep by hand")
    parser.add_argument("--variants", nargs="+", metavar="NAME", help="rows of those tables (default: all)")


def run(arguments):
    warnings.simplefilter("ignore")
    cases = {}
    for size in arguments.sizes:
        A, y = jobs.data(*jobs.SIZES[size], arguments.seed, arguments.distribution)
        known = jobs.jobs(A, y)
        cases[size] = {name: Case(known[name], A, y) for name in arguments.variants or known}
    for name in arguments.tables:
        TABLES[name](cases, arguments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    arguments = parser.parse_args()
    print(environment())
    run(arguments)
