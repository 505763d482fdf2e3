"""The ways of looking at mainstreamness. Light to import, for the command line."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from earsight.errors import BadInput
from earsight_models.music.measures import Scope


class Weight(StrEnum):
    """What makes an artist popular: their plays, or their number of listeners."""

    PLAYS = "plays"
    LISTENERS = "listeners"


class Against(StrEnum):
    EVERYONE = "everyone"
    COUNTRY = "country"


@dataclass(frozen=True)
class Lens:
    """A time range limits listener and population alike, to listens from `since_s` and before `until_s`."""

    scope: Scope = Scope.OWN
    weight: Weight = Weight.PLAYS
    against: Against = Against.EVERYONE
    since_s: int | None = None
    until_s: int | None = None

    def __post_init__(self) -> None:
        if self.since_s is not None and self.until_s is not None and self.since_s >= self.until_s:
            raise BadInput("The time range is empty: since must be before until.")

    @property
    def is_timed(self) -> bool:
        return self.since_s is not None or self.until_s is not None

    @property
    def is_stored(self) -> bool:
        """Whether the agents keep these scores."""
        return self == Lens(self.scope)


def instant_s(text: str | None) -> int | None:
    """Unix seconds, or an ISO year, month, date or time; in UTC unless it says otherwise."""
    if text is None:
        return None
    if text.isdecimal() and len(text) in (9, 10):
        return int(text)
    try:
        moment = datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
    except ValueError:
        raise BadInput(f"{text!r} is not a time. Write it like 2024-03, 2024-03-15 or 2024-03-15T18:00.") from None
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
