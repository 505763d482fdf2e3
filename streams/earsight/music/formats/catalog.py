"""Every format of listens, in the order in which a file is tried against them."""

from functools import partial

from earsight.files.options import ReadOptions
from earsight.files.probe import Format
from earsight.music.formats import datasets, exports, tabular
from earsight.music.formats.context import Context
from earsight.music.tables import MusicTable

_FORMATS = (
    ("listenbrainz", "ListenBrainz listens", exports.listenbrainz),
    ("lastfm-json", "Last.fm API pages", exports.lastfm_json),
    ("maloja", "Maloja export", exports.maloja),
    ("spotify", "Spotify history", exports.spotify),
    ("hetrec", "HetRec 2011", datasets.hetrec),
    ("lfm-1b-users", "LFM-1b users", datasets.lfm_1b_users),
    ("listen-table", "table of listens, play counts or artists", tabular.table),
    ("lfm-1b", "LFM-1b listening events", datasets.lfm_1b),
    ("lastfm-1k", "Last.fm 1K listens", datasets.lastfm_1k),
    ("lastfm-360k", "Last.fm 360K play counts", datasets.lastfm_360k),
    ("audioscrobbler", "Audioscrobbler 2005 play counts", datasets.audioscrobbler),
    ("lastfm-csv", "Last.fm CSV export", exports.lastfm_csv),
    ("artist-names", "artist names", datasets.artist_names),
    ("artist-aliases", "Audioscrobbler 2005 aliases", datasets.aliases),
)


def formats(options: ReadOptions) -> list[Format[MusicTable]]:
    """The formats for one replay, whose files may complete each other."""
    context = Context(options)
    return [Format(name, title, partial(recognise, context)) for name, title, recognise in _FORMATS]
