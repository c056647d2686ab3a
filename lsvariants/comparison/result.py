"""What `compare` returns, and its summaries."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import inputs
from ..display import plain_frame, without_mathjax
from .contestants import REBUILD, REUSE, with_mode
from .running import ANSWERED, UNSUITABLE

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

SHIFT = 1e-3  # seconds; the customary 10 would make all millisecond solves look alike
FAILURE_COST = 10  # times the slowest run on the same problem
MEASURES = ("total_time", "solve_time", "compile_time", "iterations")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """`table` has a row for each problem and contestant, and `runs` one for each run, in the order made.

    `optimality` is the larger of our bound on the relative error of the objective and the relative
    `violation` of the constraints. `missed` marks a claim of success that this refutes. Times are
    medians in seconds, and `time_spread` is the slowest total less the fastest.

    >>> result = ls.compare({"ridge": ls.ridge(A, y, 1.0), "ball": ls.norm_ball(A, y, 1.0)}, ["CLARABEL", "OSQP"])
    >>> result.summary()["success_rate"].to_dict()
    {'CLARABEL': 1.0, 'OSQP': 0.5}
    """

    table: "pd.DataFrame"
    runs: "pd.DataFrame"
    settings: Mapping[str, Any]
    versions: Mapping[str, str]
    hardware: Mapping[str, Any]

    @property
    def environment(self) -> str:
        """The hardware and the versions in two lines, to publish beside the figures."""
        machine = "{processor}, {cores} cores, {system}".format(**self.hardware)
        limits = "".join(f", {name}={value}" for name, value in self.hardware["thread_limits"].items())
        return f"{machine}{limits}\n{', '.join(f'{name} {version}' for name, version in self.versions.items())}"

    def summary(self, measure: str = "total_time", shift: float | None = None) -> "pd.DataFrame":
        """For each contestant, how its problems ended and the shifted geometric mean of `measure`.

        The mean is exp(mean(log(t + shift))) − shift, where `shift` is by default 1 ms or 1 iteration. A problem
        that was not solved counts as 10 times the largest t on it. `relative` is the mean over the best.
        """
        cost = self._costs(measure)
        shift = inputs.scalar((1.0 if measure == "iterations" else SHIFT) if shift is None else shift, "shift")
        table = self.table.assign(unsuitable=self.table["status"] == UNSUITABLE, cost=cost)
        table["failed"] = ~table[["solved", "missed", "unsuitable"]].any(axis=1)
        slowest = table.groupby("problem", sort=False)["cost"].transform("max")
        table["log"] = np.log(cost.where(table["solved"], FAILURE_COST * slowest) + shift)
        groups = table.groupby("contestant", sort=False)
        summary = groups[["solved", "missed", "failed", "unsuitable"]].sum()
        summary["success_rate"] = groups["solved"].mean()
        summary["geometric_mean"] = np.exp(groups["log"].mean()) - shift
        summary["relative"] = summary["geometric_mean"] / summary["geometric_mean"].min()
        return plain_frame(summary)

    def profile(self, measure: str = "total_time") -> "pd.DataFrame":
        """The Dolan–Moré profile: the share of problems that each contestant solved within `ratio` × the best.

        There is a row for each ratio at which a curve steps up.
        """
        import pandas as pd

        table = self.table.assign(cost=self._costs(measure).where(self.table["solved"]))
        best = table.groupby("problem", sort=False)["cost"].transform("min")
        ratios = (table["cost"] / best).mask(table["cost"] == best, 1.0)  # a best of 0 iterations gives 0/0
        steps = np.unique([1.0, *ratios[np.isfinite(ratios)]])
        shares = {
            label: np.searchsorted(np.sort(own), steps, side="right") / len(own)
            for label, own in ratios.groupby(table["contestant"], sort=False)
        }
        return plain_frame(pd.DataFrame(shares, index=pd.Index(steps, name="ratio")))

    def savings(self) -> "pd.DataFrame":
        """After a sweep: each solver's time with one problem reused and with one rebuilt for each point."""
        if not self.settings["sweep"]:
            raise ValueError("savings needs a comparison of paths: call compare with sweep=True")
        finished = self.table[self.table["status"].str.startswith("optimal")]
        keys = ["problem", "solver", "tolerance"]
        reused, rebuilt = (
            finished.loc[finished["mode"] == mode, [*keys, "total_time", "compile_time", "iterations"]]
            for mode in (REUSE, REBUILD)
        )
        both = reused.merge(rebuilt, on=keys, suffixes=("_reused", "_rebuilt"))
        return plain_frame(both.assign(speedup=both["total_time_rebuilt"] / both["total_time_reused"]))

    def plot_profile(self, measure: str = "total_time", *, ax: "Axes | None" = None) -> "Axes":
        """Draw `profile`. Higher is better: the left edge says who is fastest, the right who solves most."""
        from ..plot.comparison import profile

        return profile(self.profile(measure), measure, ax)

    def plot_work_precision(self, measure: str = "total_time", *, ax: "Axes | None" = None) -> "Axes":
        """Draw `measure` against `optimality`, with a point for each tolerance and medians over the problems."""
        from ..plot.comparison import work_precision

        curves = list(map(with_mode, self.table["solver"], self.table["mode"]))
        return work_precision(self._answers(measure).assign(curve=curves), measure, ax)

    def plot_scaling(self, measure: str = "total_time", *, ax: "Axes | None" = None) -> "Axes":
        """Draw `measure` against the size m·n, as the median over the problems of each size."""
        from ..plot.comparison import scaling

        return scaling(self._answers(measure).assign(curve=self.table["contestant"]), measure, ax)

    def _answers(self, measure: str) -> "pd.DataFrame":
        """The table, with a `cost` for the runs that gave an answer."""
        return self.table.assign(cost=self._costs(measure).where(self.table["status"].isin(ANSWERED)))

    def _costs(self, measure: str) -> "pd.Series":
        if measure not in MEASURES:
            raise ValueError(f"measure must be one of {', '.join(MEASURES)}, not {measure!r}")
        return self.table[measure].astype(float)

    def _shown(self) -> tuple[str, "pd.DataFrame"]:
        """A caption, and the rows of one problem or the summary of several, as text."""
        problems, table = self.table["problem"].nunique(), self.table
        if problems > 1:
            summary = self.summary().reset_index()
            shown = summary.iloc[:, :5].assign(
                success=summary["success_rate"].map("{:.0%}".format),
                mean_ms=_formatted(1e3 * summary["geometric_mean"], ".1f"),
                relative=_formatted(summary["relative"], ".2f"),
            )
            return f"Comparison on {problems} problems (shifted geometric means, failures included)", shown
        shown = table[["contestant"]].assign(
            status=table["status"].mask(table["missed"], "optimal, but missed"),
            iterations=_formatted(table["iterations"], ".0f"),
            optimality=_formatted(table["optimality"], ".0e"),
            x_error=_formatted(table["x_error"], ".0e"),
            support=table["support_right"].map({True: "right", False: "wrong"}).fillna("-"),
            ms=_formatted(1e3 * table["total_time"], ".1f"),
            spread=_formatted(1e3 * table["time_spread"], ".1f"),
        )
        return f"Comparison on 1 problem (medians of {self.settings['repeats']}; reasons are in .table)", shown

    def __repr__(self) -> str:
        caption, shown = self._shown()
        return f"{caption}\n{shown.to_string(index=False)}"

    def _repr_html_(self) -> str:
        caption, shown = self._shown()
        return without_mathjax(f"<p>{caption}</p>{shown.to_html(index=False)}")


def _formatted(column: "pd.Series", form: str) -> "pd.Series":
    return column.astype(float).map(lambda value: "-" if np.isnan(value) else format(value, form))
