"""Results on standard output, as a table for people or as CSV or JSON; notes on standard error."""

import csv
import itertools
import re
import sys
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import typer

from earsight.errors import BadInput

AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_ROWS_MEASURED = 2000  # columns are as wide as these first rows need, so that the rest can stream
_NUMBERS = (int, float)
_FORMULA = re.compile(r"(?!-\d+$)(\s*[=+\-@]|[\t\r])")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def show(
    kind: type[msgspec.Struct],
    rows: Iterable[msgspec.Struct],
    as_csv: bool = False,
    as_json: bool = False,
    columns: Sequence[str] | None = None,
) -> None:
    """Print rows, with all the fields of `kind` or only `columns`. None and NaN are undefined."""
    if as_csv and as_json:
        raise BadInput("Choose one of --csv and --json.")
    names = columns or kind.__struct_fields__
    values = map(attrgetter(*names), rows) if len(names) > 1 else ([getattr(row, names[0])] for row in rows)
    (_write_csv if as_csv else _write_json if as_json else _write_table)(names, values)


def show_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode())


def note(message: str) -> None:
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def printable(text: str) -> str:
    """Without the characters that would steer a terminal."""
    return _CONTROL.sub("\ufffd", text)


def _write_csv(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(names)
    writer.writerows([v if type(v) in _NUMBERS and v == v else _csv_cell(v) for v in row] for row in rows)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) else value  # a spreadsheet would run it
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list | tuple):
        return _csv_cell("; ".join(map(str, value)))
    return None if value != value else value


def _write_json(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    sys.stdout.write("[")
    for i, row in enumerate(rows):
        sys.stdout.write(",\n"[not i :] + msgspec.json.encode(dict(zip(names, row, strict=True))).decode())
    sys.stdout.write("\n]\n")


def _write_table(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.cells import cell_len

    rows = iter(rows)
    first = list(itertools.islice(rows, _ROWS_MEASURED))
    widths = [max(cell_len(_cell(value)) for value in column) for column in zip(names, *first, strict=True)]
    numeric = [any(type(value) in _NUMBERS for value in column) for column in zip(names, *first, strict=True)]
    for row in itertools.chain([names], first, rows):
        cells = []
        for text, width, right in zip(map(_cell, row), widths, numeric, strict=True):
            gap = " " * (width - cell_len(text))
            cells.append(gap + text if right else text + gap)
        print("  ".join(cells).rstrip())


def _cell(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return format(value, ",.0f" if abs(value) >= 100 else ".3f" if abs(value) >= 0.01 or not value else ".2g")
    return printable(", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value))
