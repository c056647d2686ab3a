"""Trade-offs, worst cases, and ways to choose a parameter."""

__all__: list[str] = []
