"""The names of the ways to rank artists and to scale plays."""

from enum import StrEnum

MOST_RECOMMENDED = 1_000


class Method(StrEnum):
    """In order of preference, where validation cannot tell them apart."""

    BLEND = "blend"
    ALS = "als"
    NEIGHBOURS = "neighbours"
    POPULAR = "popular"
    SVD = "svd"


class Scaling(StrEnum):
    """What becomes 1000 on the paper's scale: a listener's plays in all, or of their most played artist."""

    SUM = "sum"
    MAX = "max"
