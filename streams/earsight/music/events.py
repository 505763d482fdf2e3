"""A single listen, as scrobblers and the public topic carry it."""

from typing import Annotated, Any

import msgspec

from earsight.names import MAX_NAME_CHARS, fold

MAX_LISTEN_BYTES = 10_240
MAX_FUTURE_S = 3600
LAST_SECOND = 2**32 - 1


class Listen(msgspec.Struct, frozen=True, omit_defaults=True):
    """One play. It is checked when built, so a `Listen` in hand is valid; a bad one raises `ValueError`."""

    listener: str
    artist: str
    track: str
    listened_at: Annotated[int, msgspec.Meta(description="When the play started, in Unix seconds")]
    release: str | None = None
    details: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        for field, name in (("listener", self.listener), ("artist", self.artist)):
            if len(name) > MAX_NAME_CHARS or not fold(name):
                raise ValueError(f"{field} must have 1 to {MAX_NAME_CHARS} visible characters")
        if not 0 <= self.listened_at <= LAST_SECOND:
            raise ValueError("listened_at must be in Unix seconds, from 1970 to 2106")
