"""How listeners, artists and tracks are identified, with no lookup and so no transaction across partitions.

An artist's key is its id where that is a plain number, a hash from 2**62 up for any other id, and a negative
hash of its folded name where it has no id.
"""

import re

from earsight.names import fingerprint, fold, natural_order

DATASET, NAMED = "id:", "name:"  # a listener's key is one of these, then the id or name
_HASHED_IDS = 1 << 62
_PLAIN_NUMBER = re.compile(r"0|[1-9][0-9]{0,18}")


def listener_key(name: str) -> str:
    """The key of a live listener, or of the owner of an export."""
    return NAMED + name.strip()


def listener_name(key: str) -> str:
    return key.partition(":")[2]


def listener_order(key: str) -> tuple[bool, tuple[int, int, str]]:
    """A data set's listeners by id, then the others by name."""
    return key.startswith(NAMED), natural_order(listener_name(key))


def id_key(written: str) -> int:
    if _PLAIN_NUMBER.fullmatch(written) and int(written) < _HASHED_IDS:
        return int(written)
    return _HASHED_IDS | fingerprint(written)


def name_key(name: str) -> int:
    return ~fingerprint(fold(name))


def is_spelt(artist: int) -> bool:
    """Whether the key is a hash, so that its text has to be kept."""
    return not 0 <= artist < _HASHED_IDS


def track_key(name: str) -> int:
    """32 bits do, since a track only has to differ from others by that artist in that listener's same minutes."""
    return fingerprint(folded) & 0xFFFF_FFFF if (folded := fold(name)) else 0
