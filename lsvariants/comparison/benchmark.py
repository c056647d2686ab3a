"""`compare`: check the request, run the rounds, and make a row of each contestant's runs."""

from collections.abc import Iterable, Mapping, Sequence
from math import nan
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from .. import inputs
from ..arrays import VectorLike
from ..display import plain_frame
from ..errors import InfeasibleError, UnboundedError
from ..model import Model
from ..program import Program
from ..progress import progress_bar
from .contestants import Contestant, Solvers, contestants
from .environment import hardware, versions
from .reference import ERRORS, ReferenceSolution, reference_solutions
from .result import Comparison
from .running import ANSWERED, CONVERGED, TIME_LIMIT, UNSUITABLE, Job, Run, run_once

ACCURACY = 1e-6  # the bar when no tolerance is given; `Model.solve` certifies to the same
TIMES = ("compile_time", "solve_time", "total_time")


def compare(
    models: Model | Program | Iterable[Model | Program] | Mapping[Any, Model | Program],
    solvers: Solvers | None = None,
    *,
    tolerance: ArrayLike | None = None,
    accuracy: float | None = None,
    time_limit: float | None = 60.0,
    iteration_limit: int | None = None,
    repeats: int = 3,
    sweep: bool = False,
    points: int = 20,
    progress: bool = True,
    **parameters: VectorLike | None,
) -> Comparison:
    """Time each solver from cold on the textbook problem of each model, and measure its raw answer.

    `models` is a Model or a Program, or a dict or a list of them.
    `solvers` is a list, or a dict by label, of
    names and (name, options) pairs; the name "lsvariants" enters our default route. Left out, it
    is every installed open-source solver.

    `tolerance` (one value or several), `iteration_limit` and `time_limit` (seconds for one solve)
    are translated to each solver's options. An answer is good if its `optimality` is within
    `accuracy`, which defaults to the tolerance, or to 1e-6. Other keywords set parameters, as in
    `Model.solve`; with `sweep=True` they are the grids of `Model.sweep`, and whole paths are compared.
    Each time is the median of `repeats` runs after a warm-up, with the fastest compilation that CVXPY has.

    >>> result = ls.compare(ls.lasso(A, y, 1.0), {"usual": "CLARABEL", "loose": ("SCS", {"eps": 0.1})})
    >>> result.table[["solver", "status", "missed"]]
      solver   status  missed
    0  usual  optimal   False
    1  loose  optimal    True
    """
    import pandas as pd

    tolerances = _tolerances(tolerance)
    accuracy, time_limit = _positive(accuracy, "accuracy"), _positive(time_limit, "time_limit")
    iteration_limit = None if iteration_limit is None else inputs.count(iteration_limit, "iteration_limit")
    repeats, sweep = inputs.count(repeats, "repeats"), inputs.flag(sweep, "sweep")
    entered = contestants(solvers, tolerances, iteration_limit, time_limit, sweep)
    jobs = _jobs(_named(models), parameters, inputs.count(points, "points") if sweep else None)
    total = len(jobs) * len(entered) * (1 + repeats)
    inputs.refuse_huge(total, 10, "the record of this comparison's runs")
    accuracies = {each: accuracy or each.tolerance or ACCURACY for each in entered}
    rows: list[dict[str, Any]] = []
    log: list[dict[str, Any]] = []
    with progress_bar(None, "compare", "run", inputs.flag(progress, "progress"), total) as bar:
        for name, job in jobs.items():
            references = reference_solutions(job, float(np.clip(min(accuracies.values()) / 10, 1e-12, ACCURACY)))
            runs: dict[Contestant, list[Run]] = {each: [] for each in entered}
            for lap, each in _schedule(entered, repeats):
                if _is_worth_running(runs[each]):
                    runs[each].append(run := run_once(job, each))
                    log.append({"problem": name, "contestant": each.label, "round": lap} | _facts(run))
                bar.update()
            data, pieces = job.model.formulation.data, job.model.formulation.pieces
            about = {"m": data.m or sum(p.argument.rows for p in pieces), "n": data.n, "points": len(references)}
            rows += [
                {"problem": name} | _row(each, runs[each], references, accuracies[each]) | about for each in entered
            ]
    settings = {
        "repeats": repeats,
        "time_limit": time_limit,
        "iteration_limit": iteration_limit,
        "sweep": sweep,
        "contestants": {each.label: {"solver": each.solver, "options": dict(each.options)} for each in entered},
    }
    return Comparison(
        plain_frame(pd.DataFrame(rows).astype({"iterations": "Int64", "support_right": "boolean", "tolerance": float})),
        plain_frame(pd.DataFrame(log).astype({"iterations": "Int64"})),
        settings,
        versions(each.solver for each in entered),
        hardware(),
    )


def _schedule(entered: Sequence[Contestant], repeats: int) -> list[tuple[int, Contestant]]:
    """Round 0 is the warm-up. Each round starts one contestant later, so that none is always first."""
    return [(lap, entered[(lap + k) % len(entered)]) for lap in range(1 + repeats) for k in range(len(entered))]


def _is_worth_running(earlier: Sequence[Run]) -> bool:
    """A failure is not timed again, but a warm-up may have passed a short time limit only by loading the solver."""
    if not earlier or earlier[-1].status in ANSWERED:
        return True
    return len(earlier) == 1 and earlier[0].status == TIME_LIMIT and earlier[0].solve_time < 1.0


def _facts(run: Run) -> dict[str, Any]:
    times = run.compile_time, run.solve_time, run.compile_time + run.solve_time
    return {"status": run.status, "iterations": run.iterations} | dict(zip(TIMES, times, strict=True))


def _row(
    contestant: Contestant, runs: Sequence[Run], references: Sequence[ReferenceSolution], accuracy: float
) -> dict[str, Any]:
    last, timed = runs[-1], [_facts(run) for run in runs[1:] or runs]
    times = {name: [nan if last.status == UNSUITABLE else each[name] for each in timed] for name in TIMES}
    measured = [reference.measure(*answer) for reference, answer in zip(references, last.answers, strict=False)]
    worst = {name: float(np.max([each[name] for each in measured] or nan)) for name in (*ERRORS, "least_error")}
    supports = [each["support_right"] for each in measured]
    failure = next((reference.failure for reference in references if reference.failure), None)
    # A solver is blamed only for what the uncertainty of our own solution cannot explain.
    wrong = worst["least_error"] > accuracy or isinstance(failure, InfeasibleError | UnboundedError)
    missed = last.status == cp.OPTIMAL and wrong
    sure = max(reference.uncertainty for reference in references) <= max(accuracy, ACCURACY)
    reasons = [last.reason]
    if missed:
        error = "" if failure else f" with an error of {worst['optimality']:.2e}, above {accuracy:g}"
        reasons.append(f"claimed success{error}")
    if not sure:
        reasons.append(f"there is no certified solution to judge by: {failure or 'ours is not accurate enough'}")
    return {
        "solver": contestant.entry,
        "status": last.status,
        "solved": last.status in CONVERGED and sure and not wrong,
        "missed": missed,
        "iterations": last.iterations,
        **{name: worst[name] for name in ERRORS},
        "support_right": all(supports) if supports and None not in supports else None,
        **{name: float(np.median(times[name])) for name in TIMES},
        "time_spread": float(np.ptp(times["total_time"])) if len(timed) > 1 else nan,
        "reason": "; ".join(filter(None, reasons)),
        "contestant": contestant.label,
        "tolerance": contestant.tolerance,
        "accuracy": accuracy,
        "mode": contestant.mode,
        "linear_solver": last.linear_solver or contestant.options.get("direct_solve_method"),
    }


def _named(models: Any) -> dict[Any, Model | Program]:
    if not isinstance(models, Mapping):
        several = isinstance(models, Iterable) and not isinstance(models, str)
        models = {f"model {k}": model for k, model in enumerate(models)} if several else {"model": models}
    if not models:
        raise ValueError("models is empty")
    for model in models.values():
        if not isinstance(model, Model | Program):
            raise TypeError(f"models must be a Model, or a dict or a list of Models, but has {type(model).__name__}")
    return dict(models)


def _jobs(models: Mapping[Any, Model | Program], parameters: Mapping[str, Any], points: int | None) -> dict[Any, Job]:
    """Each parameter goes to the models that have it. `points` is None unless they are swept."""
    known = dict.fromkeys(name for model in models.values() for name in (*model.specs, "y"))
    if unknown := [name for name in parameters if name not in known]:
        raise ValueError(f"{unknown[0]!r} is neither a keyword of compare nor one of the parameters {', '.join(known)}")
    jobs = {}
    for name, model in models.items():
        own = {key: value for key, value in parameters.items() if key == "y" or key in model.specs}
        try:
            model.formulation.data.require_unchanged()
            fixed, grids = (
                (model.workspace.parameters.complete(own), {})
                if points is None
                else model.replace().grids(points, **own)
            )
        except ValueError as error:
            raise ValueError(f"{name}: {error}" if len(models) > 1 else str(error)) from None
        jobs[name] = Job(model, fixed, grids)
    return jobs


def _tolerances(tolerance: ArrayLike | None) -> list[float | None]:
    if tolerance is None:
        return [None]
    values = np.ravel(inputs.numbers(tolerance, "tolerance")).tolist()
    if not values:
        raise ValueError("tolerance is empty; leave it out for each solver's own default")
    return [_positive(value, "tolerance") for value in values]


def _positive(value: Any, name: str) -> float | None:
    if value is not None and not (value := inputs.scalar(value, name)):
        raise ValueError(f"{name} must be positive, not 0")
    return value
