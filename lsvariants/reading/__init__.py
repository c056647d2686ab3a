"""Read CVXPY expressions as pieces. `reader.py` has the overview."""
