"""A primal–dual interior-point method, which finds the faces where pivoting would take too many steps."""
