"""Many small points of a sweep as one separable problem, so that they share their NumPy calls."""
