"""What artists are called: a data set's labels, in packed buckets, and the spellings of hashed keys."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from earsight.music import keys
from earsight.music.batches import PIPELINE, name_bucket
from earsight.names import tidy
from earsight.packing import narrowed, pack, unpack
from earsight.store.commit import Commit
from earsight.store.connection import Store
from earsight_models.kernel import Ints
from earsight_models.music.counts import starts_of

REVISIONS = "name_revisions"  # the shard's counter


class ArtistLabel(msgspec.Struct, frozen=True):
    artist_id: str  # as written, or the name where there is no id
    artist: str | None


class _Keys(msgspec.Struct):
    ids: NDArray[Any]  # ascending
    name_keys: Ints


class _Bucket(_Keys):
    """The names are one string, so that looking up a few does not decode them all."""

    starts: NDArray[Any]
    text: str

    @classmethod
    def of(cls, names: dict[int, str]) -> "_Bucket":
        ids, texts = zip(*sorted(names.items()), strict=True)
        starts = narrowed(starts_of([len(text) for text in texts]))
        return cls(narrowed(np.array(ids)), np.array([keys.name_key(text) for text in texts]), starts, "".join(texts))

    def names(self, wanted: list[int] | None = None) -> dict[int, str]:
        at = np.arange(len(self.ids)) if wanted is None else self.ids.searchsorted(wanted).clip(max=len(self.ids) - 1)
        found = zip(self.ids[at].tolist(), self.starts[at].tolist(), self.starts[at + 1].tolist(), strict=True)
        return {artist: self.text[first:end] for artist, first, end in found}


def add_names(commit: Commit, names: dict[int, str]) -> None:
    buckets: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for artist, name in names.items():
        buckets[str(name_bucket(artist))][artist] = tidy(name)
    fields = commit.fields("names")
    for (field, added), stored in zip(buckets.items(), fields.get(list(buckets)), strict=True):
        held = unpack(stored, _Bucket).names() if stored else {}
        if not added.items() <= held.items():
            fields.put({field: pack(_Bucket.of(held | added))})
            commit.count(REVISIONS)


def add_spellings(commit: Commit, spellings: dict[int, str]) -> None:
    """The first spelling stays."""
    fields, added = commit.fields("spellings"), {str(artist): text.encode() for artist, text in spellings.items()}
    fields.put({field: added[field] for field, held in zip(added, fields.get(list(added)), strict=True) if not held})


def drop_spellings(commit: Commit, artists: Iterable[int]) -> None:
    commit.fields("spellings").delete([str(artist) for artist in artists if keys.is_spelt(artist)])


def labels(store: Store, artists: Sequence[int] | Ints) -> list[ArtistLabel]:
    wanted: list[int] = np.asarray(artists, np.int64).tolist()
    distinct = set(wanted)
    names = _read_names(store, {artist for artist in distinct if artist >= 0})
    spellings = _read_spellings(store, [artist for artist in distinct if keys.is_spelt(artist)])
    found = {a: ArtistLabel(spellings.get(a, str(a)), (names if a >= 0 else spellings).get(a)) for a in distinct}
    return [found[artist] for artist in wanted]


def ids_by_name(store: Store) -> tuple[Ints, Ints]:
    """The keys of the data set's names, and the lowest id with each."""
    stored = [bucket for shard in store.shards(PIPELINE) for bucket in shard.redis.hvals(shard.key("names"))]
    buckets = [unpack(bucket, _Keys) for bucket in stored] or [_Keys(np.zeros(0, np.int64), np.zeros(0, np.int64))]
    ids, name_keys = np.concatenate([b.ids for b in buckets]), np.concatenate([b.name_keys for b in buckets])
    order = np.argsort(ids)
    distinct, first = np.unique(name_keys[order], return_index=True)
    return distinct, ids[order][first].astype(np.int64)


def _read_names(store: Store, artists: set[int]) -> dict[int, str]:
    """Those of the artists that have one, and perhaps some of their neighbours'."""
    by_partition: defaultdict[int, dict[int, list[int]]] = defaultdict(dict)
    for artist in artists:
        bucket = name_bucket(artist)
        by_partition[bucket % store.partitions].setdefault(bucket, []).append(artist)
    names: dict[int, str] = {}
    for partition, buckets in by_partition.items():
        shard = store.shards(PIPELINE)[partition]
        for wanted, stored in zip(buckets.values(), shard.redis.hmget(shard.key("names"), list(buckets)), strict=True):
            names |= unpack(stored, _Bucket).names(wanted) if stored else {}
    return names


def _read_spellings(store: Store, artists: list[int]) -> dict[int, str]:
    spellings: dict[int, str] = {}
    for shard in store.shards(PIPELINE):
        if missing := [artist for artist in artists if artist not in spellings]:
            found = zip(missing, shard.redis.hmget(shard.key("spellings"), missing), strict=True)
            spellings |= {artist: text.decode() for artist, text in found if text is not None}
    return spellings
