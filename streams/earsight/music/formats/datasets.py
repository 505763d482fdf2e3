"""The published research data sets."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from earsight.files.columns import Columns
from earsight.files.probe import PassOver, Probe, Reader, Table
from earsight.files.sources import Source
from earsight.files.values import ids, keep, text
from earsight.music.formats.context import Context
from earsight.music.formats.rows import count_table, listen_tables, name_table
from earsight.music.tables import CountryTable, CountTable, ListenTable, MusicTable, NameTable

LFM_1B = "lfm-1b"
HETREC = "hetrec2011"
AUDIOSCROBBLER = "audioscrobbler2005"
LASTFM_1K = "lastfm-1k"
LASTFM_360K = "lastfm-360k"

_ID = r"\d+"
_MBID = r"([0-9a-fA-F-]{36})?"
_ANY = r".*"
_LFM_1B_EVENT = {"listener_id": _ID, "artist_id": _ID, "release_id": r"\d*", "track_id": r"\d*", "time": _ID}
_LASTFM_1K_EVENT = {
    "listener_id": r"\S+",
    "time": r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*",
    "_artist_mbid": r"\S*",
    "artist": r".+",
    "_track_mbid": r"\S*",
    "track": _ANY,
}
_LASTFM_360K_COUNT = {"listener_id": r"\S+", "_artist_mbid": _MBID, "artist": r".+", "plays": r"\d{1,7}"}
_HETREC_COUNT = Columns(
    {"listener_id": "userid", "artist_id": "artistid", "plays": "weight"},
    ["listener_id", "artist_id", "plays"],
)
_HETREC_ARTIST = Columns({"artist_id": "id", "artist": "name", "url": "pictureurl"}, ["artist_id", "artist", "url"])
_HETREC_TAG = Columns({"tag": "tagid", "about": "artistid tagvalue"}, ["tag", "about"])
_LFM_1B_USER = Columns(
    {"listener_id": "userid", "country": "country", "registered": "registeredunixtime"},
    ["listener_id", "country", "registered"],
)


def lfm_1b(context: Context, probe: Probe) -> Reader[MusicTable] | None:
    return _listens(context, probe.headerless(_LFM_1B_EVENT, integers=True), LFM_1B)


def lastfm_1k(context: Context, probe: Probe) -> Reader[MusicTable] | None:
    return _listens(context, probe.headerless(_LASTFM_1K_EVENT), LASTFM_1K)


def lastfm_360k(context: Context, probe: Probe) -> Reader[MusicTable] | None:
    by_hash = _LASTFM_360K_COUNT | {"listener_id": r"[0-9a-f]{16,}", "_artist_mbid": r"\S*"}
    table = probe.headerless(by_hash) or probe.headerless(_LASTFM_360K_COUNT)
    return _counts(context, probe, table, LASTFM_360K)


def hetrec(context: Context, probe: Probe) -> Reader[MusicTable] | None:
    if probe.table(_HETREC_TAG):
        raise PassOver("it holds tags, not plays")
    if artists := probe.table(_HETREC_ARTIST):
        return lambda source: (name_table(source, rows, HETREC) for rows in artists.rows(source))
    return _counts(context, probe, probe.table(_HETREC_COUNT), HETREC)


def audioscrobbler(context: Context, probe: Probe) -> Reader[MusicTable] | None:
    table = probe.headerless({"listener_id": _ID, "artist_id": _ID, "plays": _ID}, integers=True)
    if table and not probe.head_rows(" ") and not context.options.format:
        # Without the set's spaces, three numbers may as well be time, x and y; but times do not repeat.
        firsts = [row.cells[0] for delimiter in "\t;,|" for row in probe.head_rows(delimiter)]
        if 2 * len(set(firsts)) > len(firsts):
            return None
    return _counts(context, probe, table, AUDIOSCROBBLER)


def aliases(context: Context, probe: Probe) -> Reader[MusicTable] | None:
    """Audioscrobbler's map from a misspelt artist's id to the right one."""
    table = probe.headerless({"wrong": _ID, "right": _ID})
    if table is None:
        return None
    for rows in table.rows(probe.source):
        for wrong, right in zip(text(rows["wrong"]).to_pylist(), text(rows["right"]).to_pylist(), strict=True):
            if wrong and right and (wrong + right).isdecimal() and max(len(wrong), len(right)) <= 18:
                context.aliases[int(wrong)] = int(right)
    probe.remarks.append("applies to the play counts replayed together with it")
    return lambda source: iter(())


def artist_names(context: Context, probe: Probe) -> Reader[MusicTable] | None:
    """LFM-1b and Audioscrobbler list their artists alike, so the file alone does not tell which it is."""
    table = probe.headerless({"artist_id": _ID, "artist": r".*[^\d\s.,;|-].*"})
    return partial(read_names, context, table) if table else None


def read_names(context: Context, table: Table, source: Source) -> Iterator[NameTable]:
    for rows in table.rows(source):
        yield name_table(source, rows, context.dataset)


def lfm_1b_users(context: Context, probe: Probe) -> Reader[MusicTable] | None:
    table = probe.table(_LFM_1B_USER)
    return partial(_read_countries, context, table) if table else None


def _read_countries(context: Context, table: Table, source: Source) -> Iterator[CountryTable]:
    for rows in table.rows(source):
        country = pc.replace_substring_regex(pc.utf8_upper(text(rows["country"])), "^UK$", "GB")
        users = pa.table({"listener_id": ids(rows["listener_id"]), "country": country})
        known = pc.and_(pc.is_valid(users["listener_id"]), pc.match_substring_regex(country, "^[A-Z]{2}$"))
        yield CountryTable(keep(source, users, known, "no country"), context.dataset or LFM_1B)


def _listens(context: Context, table: Table | None, dataset: str) -> Reader[ListenTable] | None:
    if table is None:
        return None
    context.datasets.add(dataset)

    def read(source: Source) -> Iterator[ListenTable]:
        for rows in table.rows(source):
            yield from listen_tables(source, _numbered(source, rows) if dataset == LFM_1B else rows, dataset)

    return read


def _counts(context: Context, probe: Probe, table: Table | None, dataset: str) -> Reader[CountTable] | None:
    if table is None:
        return None
    context.datasets.add(dataset)
    name = context.add_counts(probe, dataset)

    def read(source: Source) -> Iterator[CountTable]:
        aliases = context.aliases if dataset == AUDIOSCROBBLER else {}
        wrong, right = pa.array(aliases, pa.int64()), pa.array(aliases.values(), pa.int64())
        for rows in table.rows(source):
            if dataset == AUDIOSCROBBLER:
                rows = _numbered(source, rows)
                artists = pc.coalesce(pc.take(right, pc.index_in(rows["artist_id"], wrong)), rows["artist_id"])
                rows = rows.drop_columns("artist_id").append_column("artist_id", artists)
            yield count_table(source, rows, name, dataset)

    return read


def _numbered(source: Source, rows: pa.Table) -> pa.Table:
    """In a set whose ids are all numbers, a row with any other id is damaged."""
    roles = [role for role in rows.column_names if role.endswith("_id")]
    for role in roles:
        if pa.types.is_string(rows[role].type):
            sound = pc.match_substring_regex(rows[role], r"^ *\d{0,18} *$")
            rows = keep(source, rows, sound, "unreadable id")
        elif (pc.min(rows[role]).as_py() or 0) < 0:
            rows = keep(source, rows, pc.greater_equal(rows[role], 0).fill_null(True), "unreadable id")
    for role in roles:
        if pa.types.is_string(rows[role].type):
            rows = rows.set_column(rows.column_names.index(role), role, text(rows[role]).cast(pa.int64()))
    return rows
