"""What a bare `python -m lsvariants` shows: every variant by both solvers, and a lasso path. All of it is ASCII."""

from collections.abc import Iterator

from ..comparison.suite import CONDITIONING, SIZES, VARIANTS, example_data, example_model
from ..errors import SolveError
from ..model import Model
from ..variants import lasso

SOLVERS = ("CLARABEL", "SCS")


def demo() -> bool:
    """Print the tables, and say whether every solve was certified."""
    m, n = SIZES["small"]
    A, y = example_data(m, n, CONDITIONING["easy"], seed=0)
    print(f"The {len(VARIANTS)} kinds of problem on example data with {m} rows and {n} columns.")
    print("'error' is our own bound on the relative error of the objective.\n")
    print(f"{'variant':<18}{'nonzero':>8}" + "".join(f"{solver:>16}{'error':>8}" for solver in SOLVERS))
    failures: list[str] = []
    for variant in VARIANTS:
        print(f"{variant:<18}" + "".join(_cells(variant, example_model(variant, A, y), failures)))
    print(f"\nls.lasso(A, y).sweep(points=8)\n\n{'gamma':>10}{'objective':>12}{'nonzero':>9}{'error':>8}  signs of x")
    try:
        for fit in lasso(A, y).sweep(points=8, progress=False):
            signs = " ".join("+" if entry > 0 else "-" if entry < 0 else "." for entry in fit.x)
            gamma = fit.parameters["gamma"]
            print(f"{gamma:10.4g}{fit.objective:12.4f}{len(fit.support):9}{fit.optimality:8.0e}  {signs}")
    except SolveError as error:
        failures.append(f"the lasso sweep: {error}")
    print("", *(failures or ["Every solution is certified."]), sep="\n")
    print("To compare solvers: python -m lsvariants compare --help")
    return not failures


def _cells(variant: str, model: Model, failures: list[str]) -> Iterator[str]:
    fits = {}
    for solver in SOLVERS:
        try:
            fits[solver] = model.solve(solver=solver)
        except SolveError as error:
            failures.append(f"{variant} by {solver}: {error}")
    yield f"{next((len(fit.support) for fit in fits.values()), '-'):>8}"
    for fit in map(fits.get, SOLVERS):
        yield f"{fit.objective:16.8f}{fit.optimality:8.0e}" if fit else f"{'failed':>16}{'-':>8}"
