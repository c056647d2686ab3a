"""A model as mathematics, as a CVXPY script and as a solver sees it; a solution's optimality conditions."""
