"""What a reader reports beside the data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Skipped:
    """Rows that were read but gave no event."""

    reason: str
    count: int


@dataclass(frozen=True)
class FileNote:
    """The format that a file was recognised as; or, where `format` is None, why it was passed over."""

    file: str
    format: str | None
    detail: str
