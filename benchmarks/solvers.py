"""Which solver for which variant, and what comparing costs. Prints Markdown: python benchmarks/solvers.py [--tiny]"""

import argparse
import subprocess
import sys
from time import perf_counter

import cvxpy as cp
import pandas as pd

import lsvariants as ls
from lsvariants.comparison.contestants import DIALECTS, OURS

TABLES = ["variants", "overhead", "commands"]
OVERHEAD_VARIANTS = ["nonnegative", "lasso", "group_lasso", "huber", "robust_frobenius"]


def markdown(title, table):
    rows = [[table.index.name, *table.columns], ["---"] + ["---:"] * table.shape[1], *table.itertuples()]
    print(f"\n{title}\n", *(f"| {' | '.join(map(str, row))} |" for row in rows), sep="\n", flush=True)


def cell(rows):
    """The mean time on a variant's problems, or why there is none."""
    if (rows["status"] == "unsuitable").all():
        return "–"
    if not (rows["solved"] | rows["missed"]).all():
        return "failed"
    missed = f" ({rows['optimality'].max():.0e})" if rows["missed"].any() else ""
    return f"{1e3 * rows['total_time'].mean():.1f}" + missed


def by_variant(size, repeats):
    solvers = {solver: solver for solver in DIALECTS if solver in cp.installed_solvers()}
    solvers |= {"CLARABEL qdldl": ("CLARABEL", {"direct_solve_method": "qdldl"}), OURS: OURS}
    result = ls.compare(ls.problem_suite(sizes=size), solvers, repeats=repeats, time_limit=0.5)
    print(result.environment.replace("\n", "; "))
    cells, variants = {}, result.table["problem"].str.split().str[0]
    for variant, rows in result.table.groupby(variants, sort=False):
        cells[variant] = {solver: cell(own) for solver, own in rows.groupby("solver", sort=False)}
        raw = rows[rows["solver"] != OURS].groupby("solver").agg({"solved": "all", "total_time": "mean"})
        good = raw.loc[raw["solved"], "total_time"]
        cells[variant]["fastest right solver"] = good.idxmin() if len(good) else "none"
    markdown(
        f"Milliseconds to compile and solve at {size}: the mean over the easy and the hard problem of the median of "
        f"{repeats} runs. In brackets is the error of a claimed success that missed 1e-6; – is unsuitable; failed "
        "includes the iteration limit and a time limit of 0.5 s.",
        pd.DataFrame(cells).T.rename_axis("variant"),
    )
    summary = result.summary()
    counts = summary[["solved", "missed", "failed", "unsuitable"]]
    means = (1e3 * summary["geometric_mean"]).round(1).rename("shifted geometric mean (ms)")
    markdown(f"The same {variants.size // len(solvers)} problems together.", counts.join(means))


def overhead(size):
    ls.compare(ls.problem_suite("lasso", "small", "easy"), repeats=1)  # imports are paid once, not for each problem
    rows = {}
    for name, model in ls.problem_suite(OVERHEAD_VARIANTS, size, "easy").items():
        rows[name] = {}
        for field, solvers in {"all solvers": None, "Clarabel and SCS": ["CLARABEL", "SCS"]}.items():
            start = perf_counter()
            result = ls.compare(model, solvers, time_limit=1, progress=False)
            whole, own = perf_counter() - start, result.runs["total_time"].sum()
            rows[name] |= {f"{field}: own time (s)": f"{own:.2f}", f"{field}: added": f"{whole / own - 1:.1%}"}
    markdown(
        "What `compare` adds, chiefly the certified solve, to the time that its runs spend in CVXPY and the solvers.",
        pd.DataFrame(rows).T.rename_axis("problem"),
    )


def default_command(arguments):
    start = perf_counter()
    subprocess.run([sys.executable, "-m", "lsvariants", *arguments], check=True, capture_output=True)
    print(f"\n`{' '.join(['python -m lsvariants', *arguments])}` takes {perf_counter() - start:.1f} s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only check that the script runs")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    arguments = parser.parse_args()
    if "variants" in arguments.tables:
        by_variant(*(("12x4", 1) if arguments.tiny else ("200x50", 3)))
    if "overhead" in arguments.tables:
        overhead("12x4" if arguments.tiny else "400x100")
    if "commands" in arguments.tables:
        default_command([])
        default_command(["compare", "--variants", "lasso"] if arguments.tiny else ["compare"])
