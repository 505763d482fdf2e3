"""A title and sections of paragraphs, tables and plots. All text is shown as text, never as markup."""

import html
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from earsight.errors import BadInput

Cell = str | int | float | None


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    decimals: int = 3


@dataclass(frozen=True)
class Section:
    """Blocks appear in order; a string is a paragraph."""

    heading: str
    blocks: Sequence[str | Table | Figure]


def write_report(path: Path, title: str, summary: str, sections: Sequence[Section]) -> None:
    """Plots take the page's light or dark colours, so leave their template and backgrounds unset."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters.update(cell=_cell, plot=_plot)
    templates.tests["table"] = lambda block: isinstance(block, Table)
    page = templates.get_template("page.html").render(
        title=title, summary=summary, sections=sections, plotly_js=get_plotlyjs()
    )
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise BadInput(f"Cannot write the report to {path}: {error.strerror}.") from error


def _cell(value: Cell, decimals: int) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:,.{decimals}f}"
    if isinstance(value, int):
        return f"{value:,}"
    return value or ""


def _plot(figure: Figure) -> str:
    spec = json.loads(figure.to_json())
    spec["layout"].pop("template", None)
    return json.dumps(_as_text(spec))


def _as_text(value: object) -> object:
    """Plotly draws tags such as links inside labels, so labels need escaping of their own."""
    if isinstance(value, dict):
        return {key: item if key == "hovertemplate" else _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return html.escape(value, quote=False) if isinstance(value, str) else value
