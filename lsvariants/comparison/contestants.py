"""Who takes part, and what each solver calls a tolerance and a limit."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

from ..solving.dialects import installed_solvers, known_solver

OURS = "lsvariants"  # the name under which `Model.solve` and `Model.sweep` enter
COLD, REUSE, REBUILD = "cold", "reuse", "rebuild"

Entry: TypeAlias = str | tuple[str, Mapping[str, Any]]  # a solver's name, alone or with options
Solvers: TypeAlias = Entry | Iterable[Entry] | Mapping[str, Entry | Mapping[str, Any]]


class Dialect(NamedTuple):
    """The options, separated by spaces, that each of our three settings stands for."""

    tolerance: str = ""
    iteration_limit: str = ""
    time_limit: str = ""


# The open-source solvers.
DIALECTS = {
    "CLARABEL": Dialect("tol_gap_abs tol_gap_rel tol_feas", "max_iter", "time_limit"),
    "SCS": Dialect("eps_abs eps_rel", "max_iters", "time_limit_secs"),
    "OSQP": Dialect("eps_abs eps_rel", "max_iter", "time_limit"),
    "HIGHS": Dialect(
        "primal_feasibility_tolerance dual_feasibility_tolerance ipm_optimality_tolerance",
        "simplex_iteration_limit ipm_iteration_limit qp_iteration_limit",
        "time_limit",
    ),
    "PIQP": Dialect("eps_abs eps_rel eps_duality_gap_abs eps_duality_gap_rel", "max_iter", ""),
    "QOCO": Dialect("abstol reltol", "max_iters", ""),
    "ECOS": Dialect("abstol reltol feastol", "max_iters", ""),
    "DAQP": Dialect("primal_tol dual_tol", "iter_limit", ""),
}
TIGHTEST = {"HIGHS": 1e-10}  # it refuses less


@dataclass(frozen=True, eq=False)
class Contestant:
    """One entry at one tolerance, in one mode. `options` is all that the solver will be told.

    The limits are those in force: the entry's own where it has them, and else the comparison's.
    """

    label: str
    entry: str
    solver: str
    options: Mapping[str, Any]
    tolerance: float | None
    mode: str
    iteration_limit: float | None
    time_limit: float | None


def contestants(
    solvers: Solvers | None,
    tolerances: list[float | None],
    iteration_limit: int | None,
    time_limit: float | None,
    sweeping: bool,
) -> list[Contestant]:
    found = []
    for entry, solver, options in _entries(solvers):
        dialect = DIALECTS.get(solver, Dialect())
        limits = _own(dialect.iteration_limit, options, iteration_limit), _own(dialect.time_limit, options, time_limit)
        for tolerance in tolerances:
            told = _translated(solver, tolerance, iteration_limit, time_limit) | options
            for mode in [COLD] if not sweeping else [REUSE] if solver == OURS else [REUSE, REBUILD]:
                label = with_mode(f"{entry} at {tolerance:g}" if len(tolerances) > 1 else entry, mode)
                found.append(Contestant(label, entry, solver, told, tolerance, mode, *limits))
    if repeated := [label for label, count in Counter(each.label for each in found).items() if count > 1]:
        raise ValueError(f"{repeated[0]!r} enters twice; give each solver, and each tolerance, once")
    return found


def with_mode(label: str, mode: str) -> str:
    return f"{label}, rebuilt" if mode == REBUILD else label


def _own(names: str, options: Mapping[str, Any], shared: float | None) -> float | None:
    """The limit that an entry sets under any of these names, or else the shared one. SCS reads 0 as no limit."""
    given = [options[name] for name in names.split() if isinstance(options.get(name), Real)]
    return (min(given) or None) if given else shared


def _translated(
    solver: str, tolerance: float | None, iteration_limit: int | None, time_limit: float | None
) -> dict[str, Any]:
    if solver == OURS:
        return {} if tolerance is None else {"tolerance": tolerance}
    if solver not in DIALECTS:
        if tolerance or iteration_limit:
            raise ValueError(
                f"tolerance and iteration_limit cannot be translated for {solver}; "
                f"enter it with its own options, as ({solver!r}, {{...}}), and set the bar with accuracy="
            )
        return {}
    settings = tolerance and max(tolerance, TIGHTEST.get(solver, 0.0)), iteration_limit, time_limit
    pairs = zip(DIALECTS[solver], settings, strict=True)
    return {name: value for names, value in pairs if value is not None for name in names.split()}


def _entries(solvers: Any) -> list[tuple[str, str, dict[str, Any]]]:
    """The label, the solver and the user's own options of each entry."""
    if solvers is None:
        solvers = [solver for solver in DIALECTS if solver in installed_solvers()]
    if isinstance(solvers, str) or _has_options(solvers) or not isinstance(solvers, Iterable):
        solvers = [solvers]
    labelled = solvers.items() if isinstance(solvers, Mapping) else [(None, entry) for entry in solvers]
    entries = []
    for label, entry in labelled:
        if isinstance(entry, Mapping) and label is not None:  # {"SCS": {"alpha": 1.0}}
            label, entry = None, (label, entry)
        name, options = entry if _has_options(entry) else (entry, {})
        solver = _solver_named(name)
        shown = ", ".join(f"{option}={value}" for option, value in options.items())
        if label is None:
            label = f"{solver}({shown})" if options else solver
        entries.append((str(label), solver, dict(options)))
    if not entries:
        raise ValueError("solvers is empty; leave it out to compare all that are installed")
    return entries


def _has_options(entry: Any) -> bool:
    return isinstance(entry, tuple | list) and len(entry) == 2 and isinstance(entry[1], Mapping)


def _solver_named(name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"solvers must hold names or (name, options) pairs, as ('SCS', {{'alpha': 1.0}}), not {name!r}")
    if name.lower() == OURS:
        return OURS
    if name.upper() in DIALECTS and name.upper() not in installed_solvers():
        raise ValueError(
            f"solver {name!r} is not installed; it comes with the 'solvers' extra: "
            'in the checkout, run pip install ".[solvers]"'
        )
    try:
        return known_solver(name)
    except ValueError as error:
        raise ValueError(f"{error}, or {OURS!r} for the default route") from None
