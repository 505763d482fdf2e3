"""What the files of one replay say about each other."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath

from earsight.files.options import ReadOptions
from earsight.files.probe import Copy, Probe
from earsight.files.sources import Source


@dataclass
class Context:
    """Filled in while the files are recognised, and so complete before any is read."""

    options: ReadOptions
    datasets: set[str] = field(default_factory=set)
    aliases: dict[int, int] = field(default_factory=dict)
    owners: dict[PurePosixPath, str] = field(default_factory=dict)
    _count_tables: dict[int, str] = field(default_factory=dict)

    @property
    def dataset(self) -> str | None:
        """Whose ids a bare list of artists labels: those of the data set replayed with it."""
        return next(iter(self.datasets)) if len(self.datasets) == 1 else None

    def owner(self, source: Source, named_in_file: str | None = None) -> str:
        """The listener of a personal export."""
        beside = (self.owners.get(folder) for folder in PurePosixPath(source.name).parents)
        if owner := self.options.listener or named_in_file or next(filter(None, beside), None):
            return owner
        raise source.error("does not say whose listens these are. Name them with --listener NAME")

    def add_counts(self, probe: Probe, source: str) -> str:
        """Notes a table of play counts and gives the name of its source.

        Shards add up, so an archive lying beside its unpacked copy would otherwise count twice.
        """
        name = probe.source.name
        if (first := self._count_tables.setdefault(hash(probe.source.head), name)) != name:
            raise Copy(f"it is a copy of {first}")
        source = self.options.source or source
        probe.remarks.append(f"replaces any earlier counts of the source '{source}'")
        return source
