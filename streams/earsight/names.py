"""Rules for the names that people give: of listeners, workers, artists and tracks."""

import unicodedata

import xxhash

MAX_NAME_CHARS = 1024


def fold(name: str) -> str:
    """What is left of a name without its case, Unicode form, outer spaces and invisible marks."""
    if name.isascii() and name.isprintable():
        return name.strip().lower()
    visible = "".join(c for c in name if unicodedata.category(c) not in ("Cf", "Cc") and not "\ufe00" <= c <= "\ufe0f")
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", visible).casefold()).strip()


def tidy(name: str) -> str:
    """A name as it is shown: without outer spaces or a byte-order mark."""
    return name.replace("\ufeff", "").strip()


def fingerprint(text: str) -> int:
    """A 62-bit hash that is the same in every process and release."""
    return xxhash.xxh3_64_intdigest(text.encode()) >> 2


def natural_order(name: str) -> tuple[int, int, str]:
    """A sort key that puts numbers first, by value."""
    return (0, len(name), name) if name.isdigit() else (1, 0, name)
