"""Figures on matplotlib. Each takes `ax=` and returns the axes; `sliders` returns a widget."""

from .frontier import pareto
from .images import image
from .plane import geometry
from .resampling import bootstrap
from .robustness import errors, worst_case
from .solutions import coefficients, histogram, path, signal
from .validation import cross_validation
from .widgets import sliders

__all__ = [
    "bootstrap",
    "coefficients",
    "cross_validation",
    "errors",
    "geometry",
    "histogram",
    "image",
    "pareto",
    "path",
    "signal",
    "sliders",
    "worst_case",
]
