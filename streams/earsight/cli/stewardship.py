"""`earsight forget`, `export`, `backup`, `restore` and `resume`."""

import sys
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from earsight.cli.context import settings_of, store_of
from earsight.cli.output import note, printable
from earsight.errors import BadInput, EarsightError, NotEnoughData

Listener = Annotated[str | None, typer.Option(metavar="NAME", help="A listener's name or id.")]
Worker = Annotated[str | None, typer.Option(metavar="NAME", help="A crowdworker.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
File = Annotated[Path, typer.Argument(metavar="FILE", show_default=False)]


def forget(context: typer.Context, listener: Listener = None, worker: Worker = None, yes: Yes = False) -> None:
    """Erase a person from the state, totals, dead letters, tokens and models."""
    name, settings = _one_of(listener, worker), settings_of(context)
    _confirm(f"Erase {name} from namespace {settings.namespace}? This cannot be undone.", yes)
    from earsight.stewardship import erasure
    from earsight.training.scheduler import refit

    store = store_of(context)
    job = (erasure.forget_listener if listener else erasure.forget_worker)(store, name)
    print(printable(f"Erased {name}."), flush=True)
    if settings.kafka:
        note("Kafka keeps their events until its retention removes them; they will not be applied again.")
    if job:
        note(f"The {job.name} model was retired. Fitting a new one; after Ctrl-C, a trainer will.")
        try:
            refit(store, job)
        except NotEnoughData as reason:
            note(f"There is no new model: {reason}")


def export(
    context: typer.Context,
    listener: Listener = None,
    worker: Worker = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write this private file instead of printing.")
    ] = None,
) -> None:
    """Print a person's data as JSON Lines: listens in ListenBrainz's format, or gaze recordings."""
    name = _one_of(listener, worker)
    from earsight.stewardship import export
    from earsight.stewardship.archive import private_file

    store = store_of(context)
    lines = (export.listen_lines if listener else export.recording_lines)(store, name)
    (context.with_resource(private_file(output)) if output else sys.stdout.buffer).writelines(lines)


def backup(context: typer.Context, file: File) -> None:
    """Write the whole namespace to a file, even while it is being served."""
    from earsight.stewardship.backup import backup

    backup(store_of(context), file)
    print(printable(f"Wrote namespace {settings_of(context).namespace} to {file} ({file.stat().st_size:,} bytes)."))


def restore(context: typer.Context, file: File) -> None:
    """Fill an empty namespace from a backup."""
    from earsight.stewardship.backup import restore
    from earsight.store.connection import open_store

    settings = settings_of(context)
    header = restore(context.with_resource(open_store(settings, restoring=True)), file)
    taken = f"{datetime.fromtimestamp(header.created_at):%Y-%m-%d %H:%M}"
    print(printable(f"Restored namespace {header.namespace}, as of {taken}, into {settings.namespace}."))


def resume(context: typer.Context, yes: Yes = False) -> None:
    """Carry on after Earsight has stopped over a topic that was recreated, repartitioned or cut short."""
    if not settings_of(context).kafka:
        raise BadInput("This mends the link to Kafka's topics: give --kafka.")
    from earsight.transport import continuity
    from earsight.transport.brokers import Brokers

    store = store_of(context)
    brokers = context.with_resource(closing(Brokers(store, verify=False)))
    breaks = list(continuity.breaks(store, brokers))
    for found in breaks:
        note(found.description)
    if breaks:
        _confirm("Carry on from what Kafka holds now?", yes)
    for found in breaks:
        continuity.mend(store, brokers, found)
    print("Kafka carries on from where Redis stands. Start the workers.")


def _one_of(listener: str | None, worker: str | None) -> str:
    if bool(listener) == bool(worker) or not (name := listener or worker or "").strip():
        raise BadInput("Give either --listener NAME or --worker NAME.")
    return name


def _confirm(question: str, yes: bool) -> None:
    try:
        if yes or typer.confirm(printable(question), err=True):
            return
    except typer.Abort:
        note("")
    raise EarsightError("Nothing was changed. --yes goes ahead without asking.")
