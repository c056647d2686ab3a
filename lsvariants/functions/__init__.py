"""The simple convex functions φ from which every term is made, as weight · φ(Dx − c)."""

from .absolute import Absolute
from .base import Face, Function
from .cones import Nonpositive, Zero
from .deadzone import DeadzoneSum
from .envelope import Envelope
from .epigraph import Epigraph
from .expectile import ExpectileSum
from .group_norm import GroupNorm
from .half_square import HalfSquare
from .huber import HuberSum
from .linear import Linear
from .maximum import Maximum
from .opaque import Opaque
from .padded import Padded
from .pinball import Pinball
from .smooth_envelope import SmoothEnvelope
from .uneven import Uneven
from .worst_norm import WorstNorm

__all__ = [
    "Absolute",
    "DeadzoneSum",
    "Envelope",
    "ExpectileSum",
    "SmoothEnvelope",
    "WorstNorm",
    "Uneven",
    "Epigraph",
    "Face",
    "Function",
    "GroupNorm",
    "HalfSquare",
    "HuberSum",
    "Linear",
    "Maximum",
    "Nonpositive",
    "Opaque",
    "Padded",
    "Pinball",
    "Zero",
]
