"""A result as rows and columns: for a terminal, a notebook, a spreadsheet or pandas."""

from __future__ import annotations

import csv
import html
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral, Real
from typing import Any

from workbench.display import printable
from workbench.errors import WorkbenchError, counted

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # the last four are the same signs at full width
_ROWS_AT_A_GLANCE = 60
_WIDEST_PADDING = 60


class Table:
    """Rows under named columns. A cell is text, a number, a truth value, None, or a formula such as a `Dim`.

    `print(table)` gives every row, and a notebook shows the first ones. Iterating gives each row as a dict:

        table = Table(["name", "bytes"], [("x", 16), ("y", 4)])
        sum(row["bytes"] for row in table)
    """

    def __init__(self, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        self.columns = tuple(columns)
        self.rows = [tuple(row) for row in rows]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.rows)

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Writes every row, in UTF-8. Text that a spreadsheet would take for a formula gets a `'` before it."""
        from workbench.formats.writing import write_file

        text = io.StringIO()
        csv.writer(text).writerows([_for_spreadsheet(cell) for cell in row] for row in [self.columns, *self.rows])
        write_file(path, text.getvalue().encode("utf-8", "backslashreplace"))

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` with the same cells."""
        try:
            import pandas
        except ImportError:
            raise WorkbenchError("to_pandas needs pandas. Run `pip install pandas`, or use to_csv.") from None
        return pandas.DataFrame(self.rows, columns=list(self.columns))

    def text(self, most: int | None = None) -> str:
        """The first `most` rows in aligned columns, with a line that counts the rest."""
        rows = self.rows[:most]
        columns = []
        for position, name in enumerate(self.columns):
            cells = [printable(name), *(_shown(row[position]) for row in rows)]
            width = min(max(map(len, cells)), _WIDEST_PADDING)
            align = str.rjust if self._is_numeric(position) else str.ljust
            columns.append([align(cell, width) for cell in cells])
        lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
        if len(rows) < len(self):
            lines.append(f"and {counted(len(self) - len(rows), 'more row')}")
        return "\n".join(lines)

    def _is_numeric(self, position: int) -> bool:
        return not any(isinstance(row[position], str | bool) for row in self.rows)

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return self.text(_ROWS_AT_A_GLANCE)

    def _repr_html_(self) -> str:
        sides = ["right" if self._is_numeric(position) else "left" for position in range(len(self.columns))]

        def line(tag: str, row: Sequence[Any]) -> str:
            pairs = zip(row, sides, strict=True)
            cells = (f'<{tag} style="text-align:{side}">{as_html(_shown(cell))}</{tag}>' for cell, side in pairs)
            return f"<tr>{''.join(cells)}</tr>"

        body = "".join(line("td", row) for row in self.rows[:_ROWS_AT_A_GLANCE])
        page = f"<table><thead>{line('th', self.columns)}</thead><tbody>{body}</tbody></table>"
        if len(self) > _ROWS_AT_A_GLANCE:
            page += f"<p>and {counted(len(self) - _ROWS_AT_A_GLANCE, 'more row')}: print the table to see all</p>"
        return page


def as_html(text: str) -> str:
    """HTML that shows this very text. Inside `code`, a notebook does not typeset what lies between dollar signs."""
    return f'<code style="font:inherit;background:none;color:inherit;padding:0">{html.escape(printable(text))}</code>'


def _shown(cell: Any) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, Integral):
        return f"{cell:,}"
    if isinstance(cell, Real):
        return f"{cell:.4g}"
    return printable(str(cell))


def _for_spreadsheet(cell: Any) -> Any:
    if cell is None or isinstance(cell, Real):
        return cell
    text = str(cell)
    if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r")):
        return f"'{text}"
    return text
