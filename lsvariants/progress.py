"""The progress bar of a long job: a widget in a notebook, and a line elsewhere."""

import sys
from collections.abc import Iterable, Iterator, Sized
from importlib import import_module
from importlib.util import find_spec
from time import monotonic
from typing import Any, Self

QUIET_SECONDS = 2.0  # a job that is over sooner shows no bar


class ProgressBar:
    """Counts steps, and makes a tqdm bar only once the job has proved slow.

    tqdm's own `delay` only hides the bar: every quick job would still leave its widgets in the notebook.
    """

    def __init__(self, steps: Iterable[Any] | None, job: str, unit: str, shown: bool, total: int | None = None) -> None:
        self.steps, self.job, self.unit, self.shown = steps, job, unit, shown
        self.total = len(steps) if total is None and isinstance(steps, Sized) else total
        self._done, self._due = 0, monotonic() + QUIET_SECONDS
        self._bar: Any = None

    def __iter__(self) -> Iterator[Any]:
        assert self.steps is not None
        with self:
            for step in self.steps:
                yield step
                self.update()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def update(self, steps: int = 1) -> None:
        self._done += steps
        if self._bar is not None:
            self._bar.update(steps)
        elif self.shown and monotonic() >= self._due and self._done != self.total:
            self._bar = _tqdm(desc=self.job, unit=self.unit, total=self.total, initial=self._done, leave=False)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.total = None  # a widget that is closed short of its total would stay, in red
            self._bar.close()


def progress_bar(
    steps: Iterable[Any] | None, job: str, unit: str, shown: bool, total: int | None = None
) -> ProgressBar:
    """A bar over `steps`, or one to `update` by hand in a `with` block."""
    return ProgressBar(steps, job, unit, shown, total)


def _tqdm(**options: Any) -> Any:
    # Without ipywidgets tqdm.auto warns and falls back on stderr, which a notebook paints red.
    module = import_module("tqdm.auto" if find_spec("ipywidgets") else "tqdm")
    in_kernel = type(sys.stderr).__module__.startswith("ipykernel")
    return module.tqdm(file=sys.stdout if in_kernel else sys.stderr, **options)
