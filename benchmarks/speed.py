"""All the speed benchmarks, as Markdown tables of ratios measured in one run."""

import argparse

import scale
import specialists
import timing
import versus_cvxpy

PARTS = ["cvxpy", "specialists", "scale"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    versus_cvxpy.add_options(parser)
    parser.add_argument("--adelie", metavar="PYTHON", help="an interpreter that has adelie installed")
    arguments = parser.parse_args()
    print(timing.environment())
    if "cvxpy" in arguments.parts:
        versus_cvxpy.run(arguments)
    if "specialists" in arguments.parts:
        specialists.run(arguments.seed, arguments.distribution, arguments.adelie)
    if "scale" in arguments.parts:
        scale.run(arguments.seed)
