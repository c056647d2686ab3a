"""The command line: `python -m lsvariants` and `python -m lsvariants compare`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from ..comparison import Comparison, compare, problem_suite
from ..comparison.suite import CONDITIONING, SIZES, VARIANTS
from .demo import demo

EXIT_CODES = (
    "Exit codes: 0 if every problem was solved by some solver; 1 if one was solved by none, or with --strict "
    "if any solver failed or missed on a problem that it accepts; 2 for a wrong argument; 130 if interrupted."
)


def _parsers() -> tuple[argparse.ArgumentParser, argparse.ArgumentParser]:
    parser = argparse.ArgumentParser(
        prog="python -m lsvariants",
        description="With no command: solve every variant on example data with Clarabel and SCS, and sweep a lasso.",
    )
    about = "compare solvers on a built-in suite of seeded problems"
    command = parser.add_subparsers(dest="command").add_parser(
        "compare", help=about, description=f"{about.capitalize()}.", epilog=EXIT_CODES
    )

    def several(*flags: str, help: str) -> None:
        command.add_argument(*flags, nargs="+", action="extend", metavar=flags[0][2].upper(), help=help)

    sizes = ", ".join(f"{name} ({m}x{n})" for name, (m, n) in SIZES.items())
    several("--solvers", help="CVXPY's names, or lsvariants for our default route (default: all open-source ones)")
    several("--variants", help=f"any of {', '.join(VARIANTS)} (default: all)")
    several("--sizes", "--size", help=f"{sizes} or a shape such as 300x80 (default: small medium)")
    several("--conditioning", help=f"{' or '.join(CONDITIONING)} (default: both)")
    several("--tolerance", help="one or several, for every solver (default: each solver's own)")
    add = command.add_argument
    add("--accuracy", type=float, metavar="E", help="the error that counts as solved (default: the tolerance, or 1e-6)")
    add("--time-limit", type=float, default=5.0, metavar="SECONDS", help="for one solve (default: %(default)g)")
    add("--iteration-limit", type=int, metavar="N", help="for one solve (default: each solver's own)")
    add("--repeats", type=int, default=3, metavar="N", help="timed runs after the warm-up (default: %(default)s)")
    add("--seed", type=int, default=0, metavar="N", help="of the problems (default: %(default)s)")
    add("--sweep", action="store_true", help="compare whole paths, of the variants that have a parameter")
    add("--csv", metavar="FILE", help="write the whole table to this file; - prints it instead of the summary")
    add("--strict", action="store_true", help="exit with 1 if any solver fails or misses")
    add("--quiet", action="store_true", help="show no progress bar")
    return parser, command


def _words(values: list[str] | None) -> list[str] | None:
    """Commas separate values as spaces do."""
    return values and [word for value in values for word in value.split(",") if word]


def _run(options: argparse.Namespace) -> Comparison:
    chosen = {name: _words(getattr(options, name)) for name in ("variants", "sizes", "conditioning")}
    models = problem_suite(seed=options.seed, **{name: words for name, words in chosen.items() if words is not None})
    if options.sweep and not (models := {name: model for name, model in models.items() if model.specs}):
        raise ValueError("--sweep needs a variant that has a parameter, such as lasso")
    try:
        tolerance = options.tolerance and [float(word) for word in _words(options.tolerance) or ()]
    except ValueError as error:
        raise ValueError(f"--tolerance must hold numbers: {error}") from None
    passed = {name: getattr(options, name) for name in ("accuracy", "time_limit", "iteration_limit", "repeats")}
    with redirect_stdout(sys.stderr):  # what a solver prints must not get into the CSV
        return compare(
            models,
            _words(options.solvers),
            tolerance=tolerance,
            sweep=options.sweep,
            progress=not options.quiet,
            **passed,
        )


def _require_writable(path: Path) -> None:
    """Asked before the run, so that a typing error does not cost its results."""
    if path.is_dir() or not path.parent.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"--csv cannot write to {path}")


def _compare(options: argparse.Namespace) -> bool:
    if options.csv not in (None, "-"):
        _require_writable(Path(options.csv))
    result = _run(options)
    table = result.table
    if options.csv == "-":
        table.to_csv(sys.stdout, index=False, lineterminator="\n")
    else:
        if options.csv:
            table.to_csv(options.csv, index=False)
        print(result, "", result.environment, sep="\n")
    faults = table[~table["solved"] & (table["status"] != "unsuitable")]
    unsolved = table[~table.groupby("problem")["solved"].transform("any")]
    blamed = table.loc[unsolved.index.union(faults.index)] if options.strict else unsolved
    for row in blamed.itertuples():
        print(f"{row.problem}, {row.contestant}: {row.reason}", file=sys.stderr)
    return blamed.empty


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a message may hold a sign that the console lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    parser, command = _parsers()
    options = parser.parse_args(arguments)
    try:
        succeeded = demo() if options.command is None else _compare(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError) as error:
        command.error(str(error))
    return 0 if succeeded else 1
