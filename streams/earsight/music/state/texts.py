"""The names and details of a listener's listens, appended to pages. A row of history refers to its own.

A reference is the page, the offset in it and the length, in one number.
"""

from collections.abc import Sequence

from earsight.store.commit import Commit
from earsight.store.connection import Shard

_PAGE_BYTES = 2**20
_OFFSET_BITS, _LENGTH_BITS = 30, 16


def append(commit: Commit, listener: str, end: int, texts: Sequence[bytes]) -> tuple[list[int], int]:
    """Write at `end`, each distinct text once. Returns their references and the new end."""
    if not texts:
        return [], end
    page, offset = divmod(end, 1 << _OFFSET_BITS)
    if offset >= _PAGE_BYTES:
        page, end = page + 1, (page + 1) << _OFFSET_BITS
    placed = {}
    for text in texts:
        if text not in placed:
            placed[text] = end << _LENGTH_BITS | len(text)
            end += len(text)
    commit.writes.append(_key(commit.shard, listener, page), b"".join(placed))
    return [placed[text] for text in texts], end


def read(shard: Shard, listener: str, references: Sequence[int]) -> list[bytes]:
    places = [(*divmod(r >> _LENGTH_BITS, 1 << _OFFSET_BITS), r % (1 << _LENGTH_BITS)) for r in references]
    spans: dict[int, tuple[int, int]] = {}
    for page, offset, length in places:
        low, high = spans.get(page, (offset, offset))
        spans[page] = min(low, offset), max(high, offset + length)
    pages = {p: shard.redis.getrange(_key(shard, listener, p), low, high - 1) for p, (low, high) in spans.items()}
    return [pages[page][(at := offset - spans[page][0]) : at + length] for page, offset, length in places]


def erase(commit: Commit, listener: str, end: int) -> None:
    commit.writes.delete(*(_key(commit.shard, listener, page) for page in range((end >> _OFFSET_BITS) + 1)))


def _key(shard: Shard, listener: str, page: int) -> str:
    return shard.key(f"texts:{page}:{listener}")
