"""A short table with a title, for a terminal and for a notebook."""

from html import escape
from typing import NamedTuple

SHOWN = 12  # rows


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    total: int  # how many rows there would be if all were shown

    def _footer(self) -> list[str]:
        return [f"… {self.total} in all"] * (self.total > SHOWN)

    def text(self) -> str:
        rows = [self.header] * bool(self.header) + self.rows
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)) for row in rows]
        return "\n  ".join([self.title, *lines, *self._footer()])

    def html(self) -> str:
        rows = [_row("th", self.header)] * bool(self.header) + [_row("td", row) for row in self.rows]
        parts = [f"<p>{escape(self.title)}</p>", "<table>", *rows, "</table>", *(f"<p>{f}</p>" for f in self._footer())]
        # The classes keep MathJax from reading the dollar signs in names as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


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
