"""Compare solvers on the same problems."""

__all__: list[str] = []
