"""The progress bar of a long job: a widget in a notebook, and a line elsewhere."""

from collections.abc import Iterable
from typing import Any

QUIET_SECONDS = 2.0  # a job that is over sooner shows no bar


def progress_bar(steps: Iterable[Any] | None, job: str, unit: str, shown: bool, total: int | None = None) -> Any:
    """A tqdm bar over `steps`, or one to `update` by hand."""
    from tqdm.auto import tqdm

    return tqdm(steps, desc=job, unit=unit, total=total, delay=QUIET_SECONDS, leave=False, disable=not shown)
