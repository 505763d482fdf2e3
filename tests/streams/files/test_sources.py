import bz2
import gzip
import io
import lzma
import os
import tarfile
import zipfile

import pyarrow as pa
import pytest

from earsight.errors import BadInput
from earsight.files import lines, sources
from earsight.replay.reading import read
from tests.streams.files.replayed import Replayed, as_tsv, written

ROWS = [(7, 100 + n % 50, 3, n, 1_300_000_000 + 977 * n) for n in range(20_000)]
EVENTS = as_tsv(ROWS).encode()
LISTENS = [(listener, artist, track, time) for listener, artist, _, track, time in ROWS]


def zipped(data, name="export/events"):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("__MACOSX/._events", b"\0\5")
        file.writestr(name, data)
    return archive.getvalue()


def tarred(data):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as file:
        entry = tarfile.TarInfo("./export/events")
        entry.size = len(data)
        file.addfile(entry, io.BytesIO(data))
    return archive.getvalue()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


WRAPPINGS = {
    "gzip": gzip.compress,
    "gzip in two parts": lambda data: gzip.compress(data[:999]) + gzip.compress(data[999:]),
    "bzip2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zstd": zstd,
    "zip": zipped,
    "tar": tarred,
    "tar.gz": lambda data: gzip.compress(tarred(data)),
    "tar.zst": lambda data: zstd(tarred(data)),
    "gzip in zip in zip": lambda data: zipped(zipped(gzip.compress(data))),
}


@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
def test_a_wrapping_is_known_by_content_and_a_truncated_one_is_named(tmp_path, wrap):
    whole = wrap(EVENTS)
    path = written(tmp_path / "download", whole[: len(whole) * 2 // 3])
    for named in (path, tmp_path):
        with pytest.raises(BadInput, match=r"download.*truncated"):
            Replayed(named)
    assert Replayed(written(path, whole)).listens == LISTENS


def test_what_precedes_the_damage_in_a_long_file_is_whole_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 50_000)
    whole = gzip.compress(EVENTS)
    times = []
    with pytest.raises(BadInput, match="truncated"):
        for item in read([written(tmp_path / "cut.gz", whole[:-2000])]):
            times += item.rows["listened_at"].to_pylist() if hasattr(item, "rows") else []
    assert 0 < len(times) < len(ROWS)
    assert times == [row[4] for row in ROWS[: len(times)]]


@pytest.mark.parametrize("lost_bytes", [4, 13])
def test_a_plain_file_cut_in_its_last_row_is_not_read_as_a_wrong_row(tmp_path, lost_bytes):
    with pytest.raises(BadInput, match=r"cut\.txt: the file is truncated"):
        Replayed(written(tmp_path / "cut.txt", EVENTS[:-lost_bytes]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\r\n\r\n", "empty"),
        (gzip.compress(b""), "empty"),
        (b"user,artist,time\n", "empty"),
        (b"height,weight\n180,75\n", "layout is unknown.*height,weight.*--columns"),
        (b'[{"colour": "red"}]', "layout is unknown.*colour"),
        ("user,artist,plays\nann,Björk,3\n".encode("utf-16"), "not UTF-8"),
        ("user,artist,plays\nann,Björk,3\n".encode("latin-1"), "not UTF-8"),
        ('[{"user":"ann","artist":"Björk","plays":3}]'.encode("latin-1"), "not UTF-8"),
        (b'[{"user":"ann","artist":"Air","plays":3},{"user":"a', "truncated"),
        (b'{"user":"ann","artist":"Air","plays":3}\n{"user":"a', "truncated"),
        (b'[{"user":"ann","artist":"Air","plays":3},' + b"[" * 100_000, "nested more than 64"),
        (b"PAR1 and no more", "truncated or damaged"),
        (zipped(b"<workbook/>", "xl/workbook.xml"), "Excel"),
        (zipped(b"Thank you for your request"), "no listens or gaze"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_replayed_is_named_with_the_cause(tmp_path, content, cause):
    with pytest.raises(BadInput, match=f"mystery.*{cause}"):
        Replayed(written(tmp_path / "mystery", content))


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(BadInput, match="is empty"):
        Replayed(tmp_path)
    with pytest.raises(BadInput, match="absent: no such file"):
        Replayed(tmp_path / "absent")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(BadInput, match="pipe: is a pipe"):
        Replayed(tmp_path / "pipe")


def test_a_file_reached_twice_is_read_once(tmp_path):
    path = written(tmp_path / "events", EVENTS)
    (tmp_path / "loop").symlink_to(tmp_path)
    assert Replayed(tmp_path, path, tmp_path / "loop").listens == LISTENS


def test_limits_on_nesting_expansion_and_line_length(tmp_path, monkeypatch):
    nested = EVENTS
    for _ in range(sources.MAX_WRAPPINGS + 1):
        nested = gzip.compress(nested, 1)
    with pytest.raises(BadInput, match="layers"):
        Replayed(written(tmp_path / "nested", nested))
    with pytest.raises(BadInput, match="line of over 32 MiB"):
        Replayed(written(tmp_path / "long", EVENTS + b"9" * (2 * lines.MAX_LINE_BYTES)))
    monkeypatch.setattr(sources, "FREE_EXPANSION_BYTES", 1 << 20)
    with pytest.raises(BadInput, match="expands"):
        Replayed(written(tmp_path / "swollen", zstd(EVENTS[: EVENTS.index(b"\n") + 1] * 500_000)))
