"""What a user can tell the readers that a file does not say itself."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from earsight.errors import BadInput


class DateOrder(StrEnum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


@dataclass(frozen=True)
class ReadOptions:
    """`columns` maps a role, such as `artist`, to a column's heading or to its position, counted from 1."""

    listener: str | None = None
    worker: str | None = None
    source: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    screen: tuple[int, int] | None = None
    tasks: Path | None = None
    date_order: DateOrder | None = None
    format: str | None = None


def parse_columns(text: str) -> dict[str, str]:
    """`artist=Band,time=3`, or the roles in the file's order with `-` for a column to ignore."""
    columns = {}
    for position, entry in enumerate(text.split(","), start=1):
        role, equals, column = (part.strip() for part in entry.partition("="))
        if role.lower() in columns or (equals and not (role and column)):
            raise BadInput(f"--columns: cannot use {entry!r}. Write it like artist=Band,time=3")
        if role not in ("", "-", "_"):
            columns[role.lower()] = column or str(position)
    return columns


def parse_screen(text: str) -> tuple[int, int]:
    size = re.fullmatch(r"\s*([1-9]\d{0,4})\s*[xX\u00d7,]\s*([1-9]\d{0,4})\s*", text)
    if not size:
        raise BadInput(f"--screen: {text!r} is not a size in pixels. Write it like 1920x1080")
    return int(size[1]), int(size[2])
