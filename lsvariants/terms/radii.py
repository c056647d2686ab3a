"""A radius for each row or entry of A, swept as one number: the largest, with the others in proportion."""

from dataclasses import dataclass
from typing import Any, Self, cast

from .. import inputs
from ..arrays import Array, Matrix
from ..data import Data
from ..notation import Formula, Page, number
from .base import ParameterSpec, Role
from .uncertainty import Uncertainty

PROPORTIONAL = 1e-12  # relative to each radius: more than a few products can round it by


class Radii(Uncertainty):
    """Given many, it keeps them as `radii`, and its `radius` becomes their largest."""

    radius: Any
    radii = cast(Matrix, None)
    largest = 1.0  # of the radii as they were given; a fold may have lost that one

    def has_many(self, radius: Any) -> bool:
        raise NotImplementedError

    def aligned_radii(self, radii: Any, name: str, data: Data) -> Matrix:
        raise NotImplementedError

    def largest_radius(self) -> ParameterSpec:
        return _Largest(Role.STRENGTH, self.radius, term=self)

    def check(self) -> None:
        if self.has_many(self.radius):
            self._set(**self.split(self.radius))

    def split(self, radii: Any) -> dict[str, Any]:
        entries = inputs.numbers(radii, name := self.parameter_name("radius"))
        if 0 in entries.shape:
            raise ValueError(f"{name} is empty")
        if entries.min() < 0:
            raise ValueError(f"{name} must be nonnegative, but has {entries.min():g}")
        return {"radii": radii, "radius": float(entries.max()), "largest": float(entries.max()) or 1.0}

    def aligned(self, data: Data) -> Self:
        if self.radii is None:
            return self
        return self.changed(radii=self.aligned_radii(self.radii, self.parameter_name("radius"), data))

    def shares(self) -> Matrix:
        """The radii where the parameter is 1."""
        return self.radii / self.largest

    def on_rows(self, rows: Array, share: float) -> Self:
        return self if self.radii is None else self.changed(radii=self.radii[rows])

    def written_radii(self, page: Page) -> Formula:
        radii = page.argument("radius", self.radii, self.forms.get("radius"))
        return number(page.values[self.parameter_name("radius")] / self.largest) * radii


@dataclass(frozen=True, eq=False)
class _Largest(ParameterSpec):
    """It also takes a multiple of the term's radii, and gives the one number that stands for it."""

    term: Any = None

    def check(self, value: Any, name: str, data: Data | None = None) -> Any:
        term = self.term
        if isinstance(value, float) or not term.has_many(radii := inputs.kept(value, name)):
            return super().check(value, name, data)
        if data is None:
            return radii
        if term.radii is not None:
            radii, shares = term.aligned_radii(radii, name, data), term.shares()
            radius = float(radii.sum() / (shares.sum() or 1.0))
            if (abs(radii - radius * shares) - PROPORTIONAL * abs(radii)).max() <= 0:
                return super().check(radius, name, data)
        raise ValueError(
            f"{name} must be one number, or a multiple of the radii that the model was built with; "
            "for other radii use model.replace(uncertainty=...)"
        )
