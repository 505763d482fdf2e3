"""The names of the mainstreamness scores, their scopes and their tertiles."""

from enum import StrEnum

TERTILES = ("low", "mid", "high")


class _Ordered(StrEnum):
    @property
    def index_(self) -> int:
        """Its position along the matching axis of an array of scores."""
        return list(type(self)).index(self)


class Measure(_Ordered):
    DISTANCE = "distance"
    RANK = "rank"
    FRACTION = "fraction"


class Scope(_Ordered):
    """The artists that a score ranges over: those the listener has played, or all."""

    OWN = "own"
    CATALOG = "catalog"
