"""The exports that services give to one listener, and ListenBrainz's public dumps."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import PurePosixPath

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from earsight.files.columns import Columns
from earsight.files.documents import Record
from earsight.files.probe import Probe, Reader
from earsight.files.sources import Source
from earsight.files.values import keep, numbers, text
from earsight.music.events import Listen
from earsight.music.formats.context import Context
from earsight.music.formats.rows import listen_tables, with_owner
from earsight.music.formats.shapes import NO_ARTIST, from_lastfm, from_listenbrainz, from_maloja
from earsight.music.formats.tabular import read_listens
from earsight.music.tables import ListenTable, MusicTable

MIN_PLAYED_MS = 30_000
_BATCH_ROWS = 1 << 15
_SPOTIFY = Columns(
    {
        "time": "ts endtime",
        "ms_played": "msplayed",
        "artist": "mastermetadataalbumartistname artistname",
        "track": "mastermetadatatrackname trackname",
        "release": "mastermetadataalbumalbumname",
        "episode": "episodename",
        "audiobook": "audiobooktitle",
        "listener": "username",
    },
    ["time", "ms_played", "artist"],
)
_LASTFM_CSV = {"artist": ".+", "release": ".*", "track": ".*", "time": r"\w.{4,18}\d,?[ T]\d\d?:\d\d.*|1\d{9,12}"}


def spotify(context: Context, probe: Probe) -> Reader[MusicTable] | None:
    """The extended history and the one-year one. Both give the time at which a play ended."""
    table = probe.table(_SPOTIFY)
    if table is None:
        return None
    named = "listener" in table and not context.options.listener
    owner = None if named else context.owner(probe.source)

    def read(source: Source) -> Iterator[ListenTable]:
        for rows in table.rows(source):
            for role, reason in (("episode", "podcast"), ("audiobook", "audiobook")):
                if role in rows.column_names:
                    rows = keep(source, rows, pc.is_null(text(rows[role])), reason)
            rows = keep(source, rows, pc.not_equal(text(rows["artist"]), "Unknown Artist"), NO_ARTIST)
            rows = keep(source, rows, numbers(rows["ms_played"]) >= MIN_PLAYED_MS, "played under 30 s")
            rows = with_owner(rows, owner) if owner else rows
            yield from listen_tables(source, rows, order=context.options.date_order)

    return read


def lastfm_csv(context: Context, probe: Probe) -> Reader[MusicTable] | None:
    """Four columns and no header. The layout with eight has a header, and is read like any table."""
    table = probe.headerless(_LASTFM_CSV)
    return read_listens(context, probe, table) if table else None


def lastfm_json(context: Context, probe: Probe) -> Reader[MusicTable] | None:
    """Pages of `user.getRecentTracks`, or just their tracks."""
    tracks = probe.records("artist", "name", "streamable|url", "date|@attr")
    if tracks is None:
        return None
    in_pages = (tracks.path or "").removesuffix(".item").endswith("track")
    pages = probe.records("track") if in_pages else None
    if pages is None:
        context.owner(probe.source)

    def entries(source: Source) -> Iterator[tuple[object, str]]:
        for page in pages(source) if pages else ({"track": track} for track in tracks(source)):
            about, listed = page.get("@attr"), page.get("track") or []
            owner = context.owner(source, _name(about, "user") if isinstance(about, dict) else None)
            yield from ((track, owner) for track in (listed if isinstance(listed, list) else [listed]))

    return lambda source: _tables(source, from_lastfm, entries(source))


def listenbrainz(context: Context, probe: Probe) -> Reader[MusicTable] | None:
    """In a dump, which has one listen a line, `--listener` never replaces a line's own `user_name`."""
    account = probe.records("user_id", "username")
    if account and len(probe.json[account]) == 2 and probe.source.head.count(b'"username"') == 1:
        for record in account(probe.source):
            context.owners[PurePosixPath(probe.source.name).parent] = _name(record, "username") or ""
        probe.remarks.append("names the export's owner")
        return lambda source: iter(())
    records = probe.records("track_metadata", "listened_at|timestamp")
    if records is None:
        return None
    is_dump = records.path is None and "user_name" in probe.json[records]
    if probe.source.alone and "user_name" not in probe.json[records]:
        context.owner(probe.source)

    def entries(source: Source) -> Iterator[tuple[object, str]]:
        owner = ""
        for record in records(source):
            if is_dump:
                yield record, _name(record, "user_name") or ""
            elif named := _name(record, "user_name"):
                yield record, context.options.listener or named
            else:
                yield record, (owner := owner or context.owner(source))

    return lambda source: _tables(source, from_listenbrainz, entries(source))


def maloja(context: Context, probe: Probe) -> Reader[MusicTable] | None:
    records = probe.records("time", "track")
    if records is None or not probe.records("artists", "title"):
        return None
    owner = context.owner(probe.source)
    return lambda source: _tables(source, from_maloja, ((record, owner) for record in records(source)))


def _tables(
    source: Source, convert: Callable[[object, str], Listen], entries: Iterable[tuple[object, str]]
) -> Iterator[ListenTable]:
    def listens() -> Iterator[Listen]:
        for record, listener in entries:
            try:
                yield convert(record, listener)
            except ValueError as reason:
                source.skip(str(reason))

    stream = listens()
    while batch := list(islice(stream, _BATCH_ROWS)):
        texts = {
            "listener": [listen.listener for listen in batch],
            "artist": [listen.artist for listen in batch],
            "track": [listen.track or None for listen in batch],
            "release": [listen.release for listen in batch],
            "details": [listen.details and msgspec.json.encode(listen.details) for listen in batch],
        }
        columns = {role: pa.array(values, pa.string()) for role, values in texts.items()}
        yield ListenTable(pa.table({**columns, "listened_at": [listen.listened_at for listen in batch]}))


def _name(record: Record, key: str) -> str | None:
    return None if record.get(key) is None else str(record[key]).strip()
