"""Reads whatever files and folders it is given, recognising each by its content."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from earsight.errors import BadInput
from earsight.files.notes import FileNote, Skipped
from earsight.files.options import ReadOptions
from earsight.files.probe import Copy, Format, PassOver, Probe, Reader
from earsight.files.sources import Source, disk_files, sources
from earsight.gaze.formats import catalog as gaze
from earsight.gaze.formats.native import GazeEvents
from earsight.music.formats import catalog as music
from earsight.music.tables import MusicTable

__all__ = ["FileNote", "GazeEvents", "Item", "ReadOptions", "Skipped", "read"]

Data = MusicTable | GazeEvents
Item = Data | Skipped | FileNote
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class _Plan:
    note: FileNote
    reader: Reader[Data] | None


def read(paths: Iterable[Path], options: ReadOptions | None = None, progress: Progress | None = None) -> Iterator[Item]:
    """A note for each file, then the data. `progress` is told the bytes done and the bytes in all.

    Every file is recognised before the first item, so that an unknown layout fails with nothing written.
    """
    paths, options = list(paths), options or ReadOptions()
    formats = _formats(options)
    plans = {
        path: [_plan(source, formats, options) for source in sources(path, named=named)]
        for path, named in disk_files(paths).items()
    }
    for path in paths:
        _require_data(path, plans)
    yield from (plan.note for inside in plans.values() for plan in inside)

    sizes = {path: path.stat().st_size for path, inside in plans.items() if any(p.reader for p in inside)}
    done, total = 0, sum(sizes.values())
    report = progress or (lambda done, total: None)
    report(done, total)
    for path, size in sizes.items():
        position = 0
        for source, plan in zip(sources(path), plans[path], strict=False):
            for data in plan.reader(source) if plan.reader else ():
                if isinstance(data, GazeEvents) or data.rows.num_rows:
                    yield data
                yield from _skipped(source)
                position = max(position, source.disk.file.tell())
                report(done + min(position, size), total)
            yield from _skipped(source)
        done += size
        report(done, total)


def _formats(options: ReadOptions) -> list[Format[Data]]:
    formats: list[Format[Data]] = [*gaze.formats(options), *music.formats(options)]
    if options.format:
        names = ", ".join(each.name for each in formats)
        formats = [each for each in formats if each.name == options.format]
        if not formats:
            raise BadInput(f"--format: there is no format {options.format!r}. Choose from {names}")
    if options.columns:
        formats.sort(key=lambda each: not each.name.endswith("-table"))
    return formats


def _plan(source: Source, formats: Sequence[Format[Data]], options: ReadOptions) -> _Plan:
    probe = Probe(source)
    try:
        for each in formats:
            if reader := each.recognise(probe):
                note = FileNote(source.name, each.name, "; ".join([each.title, *probe.remarks]))
                return _Plan(note, reader)
    except Copy as copy:
        return _Plan(FileNote(source.name, None, str(copy)), lambda source: iter(()))
    except PassOver as reason:
        cause, advice = str(reason), ""
    else:
        cause = probe.why_unreadable() or f"its layout is unknown ({probe.glimpse()})"
        advice = "" if probe.why_unreadable() else f". {_advice(options)}"
    if source.alone:
        raise source.error(cause + advice)
    return _Plan(FileNote(source.name, None, cause), None)


def _advice(options: ReadOptions) -> str:
    if options.format:
        return f"It is not in the format {options.format}"
    if options.columns:
        return (
            "--columns needs the roles artist and time, artist and plays, or time, x and y; "
            "either all by a heading that the file has, or all by position"
        )
    return "If it is a table, say what its columns hold, as in --columns artist=Band,time=When"


def _require_data(path: Path, plans: dict[Path, list[_Plan]]) -> None:
    """A folder or archive that the user named must hold something to replay."""
    files = [path] if path in plans else [file for file in plans if file.is_relative_to(path)]
    inside = [plan for file in files for plan in plans[file]]
    if inside and not any(plan.reader for plan in inside):
        notes = "; ".join(f"{plan.note.file}: {plan.note.detail}" for plan in inside[:3])
        raise BadInput(f"{path}: holds no listens or gaze. {notes}")
    # A path with no plans may just be another name for one that has them.
    if not inside and (files or not disk_files([path])):
        raise BadInput(f"{path}: is empty")


def _skipped(source: Source) -> Iterator[Skipped]:
    while source.skipped:
        yield Skipped(*source.skipped.popitem())
