"""Listens into a store, and their results out, without a transport in between."""

import pyarrow as pa

from earsight.music import charts, listeners, scrobbles
from earsight.music.agent import MusicPipeline
from earsight.music.events import Listen
from earsight.music.routing import Router
from earsight.music.state import population, profiles
from earsight.music.tables import CountTable, ListenTable
from earsight.store.commit import commit


def apply(store, batches):
    """One commit for each partition, as when batches gather in a lane."""
    pipeline, batches = store.shared(MusicPipeline), list(batches)
    for shard in store.shards("music"):
        own = [pipeline.decode(memoryview(batch.body)) for batch in batches if batch.partition == shard.partition]
        commit(shard, lambda pending, own=own: pipeline.apply(pending, own))


def scrobble(store, *listens):
    apply(store, scrobbles.route([Listen(*listen) for listen in listens], store.partitions))


def replay(store, *tables):
    router = Router(store.partitions)
    apply(store, [batch for table in tables for batch in router.add(table)] + list(router.finish()))


def rows(columns, values):
    return pa.table(dict(zip(columns.split(), map(list, zip(*values, strict=True)), strict=True)))


def listen_table(values, columns="listener artist track listened_at", **options):
    return ListenTable(rows(columns, values), **options)


def count_table(values, columns="listener_id artist_id plays", source="counts"):
    return CountTable(rows(columns, values), source)


def plays(store):
    """Everyone's stored profile, by key."""
    everyone = listeners.everyone(store)
    held = profiles.read(store, everyone)
    return {listener: dict(held.of(i).tolist()) for i, listener in enumerate(everyone)}


def chart(store):
    top = charts.top(store, population.following(store).current(), None)
    return [(row.artist_id, row.artist, row.plays, row.listeners) for row in top]
