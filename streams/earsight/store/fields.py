"""A Redis hash as one commit sees it: its own queued writes over what is stored."""

from collections.abc import Mapping, Sequence

from earsight.store.connection import Redis


class Fields:
    def __init__(self, reads: Redis, writes: Redis, key: str) -> None:
        self._reads, self._writes, self._key = reads, writes, key
        self._known: dict[str, bytes | None] = {}

    def get(self, fields: Sequence[str]) -> list[bytes | None]:
        if unknown := [field for field in fields if field not in self._known]:
            self._known.update(zip(unknown, self._reads.hmget(self._key, unknown), strict=True))
        return [self._known[field] for field in fields]

    def put(self, values: Mapping[str, bytes]) -> None:
        if values:
            self._writes.hset(self._key, mapping=values)
            self._known.update(values)

    def delete(self, fields: Sequence[str]) -> None:
        if fields:
            self._writes.hdel(self._key, *fields)
            self._known.update(dict.fromkeys(fields))

    def names(self) -> list[str]:
        stored = {field.decode() for field in self._reads.hkeys(self._key)}
        return [field for field in stored | self._known.keys() if self._known.get(field, b"") is not None]
