"""Figures on matplotlib. Each takes `ax=` and returns the axes; `sliders` returns a widget."""

from .plane import geometry
from .solutions import coefficients, histogram, path, signal
from .widgets import sliders

__all__ = ["coefficients", "geometry", "histogram", "path", "signal", "sliders"]
