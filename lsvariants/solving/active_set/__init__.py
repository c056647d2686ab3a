"""The active-set method, which polishes a solver's point and carries a solution along a path."""
