"""From terms to one list of pieces, and from that to CVXPY."""
