"""A short table with a title, for a terminal and for a notebook."""

from html import escape
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

SHOWN = 12  # rows
LONGEST_NAME = 40  # characters, which leaves half of a terminal's line for the numbers


def shortened(name: str) -> str:
    """A name on one line. A long one loses its middle, since such names tend to differ at either end."""
    name, half = " ".join(name.splitlines()), LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def without_mathjax(html: str) -> str:
    """The classes keep MathJax from reading the dollar signs in names as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def plain_frame(frame: "pd.DataFrame") -> "pd.DataFrame":
    """The same data frame, which a notebook shows with its names as text and nothing in its empty cells."""
    from .frames import PlainFrame  # imports pandas

    return PlainFrame(frame)


class Table(NamedTuple):
    """Names belong in the header and the first column, where long ones are shortened."""

    title: str
    header: list[str]
    rows: list[list[str]]
    total: int  # how many rows there would be if all were shown
    selection: str = ""  # which rows are shown, if not all

    def _footer(self) -> list[str]:
        if self.total <= SHOWN:
            return []
        return [f"… {self.selection} of {self.total} in all" if self.selection else f"… {self.total} in all"]

    def _header(self) -> list[list[str]]:
        return [list(map(shortened, self.header))] if self.header else []

    def _body(self) -> list[list[str]]:
        return [[shortened(name), *cells] for name, *cells in self.rows]

    def text(self) -> str:
        rows = self._header() + self._body()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)) for row in rows]
        return "\n  ".join([self.title, *lines, *self._footer()])

    def html(self) -> str:
        rows = [_row("th", row) for row in self._header()] + [_row("td", row) for row in self._body()]
        footer = [f"<p>{escape(line)}</p>" for line in self._footer()]
        return without_mathjax("".join([f"<p>{escape(self.title)}</p>", "<table>", *rows, "</table>", *footer]))


class Displayed:
    """A result that shows as its table."""

    def _table(self) -> Table:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


def _row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
