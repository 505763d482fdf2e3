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


def forget(
    context: typer.Context,
    listener: Listener = None,
    worker: Worker = None,
    yes: Yes = False,
    left_kafka: Annotated[
        bool, typer.Option("--left-kafka", help="This namespace will never read Kafka again.")
    ] = False,
) -> None:
    """Erase a person from the state, totals, dead letters, tokens and models."""
    name, settings = _one_of(listener, worker), settings_of(context)
    _confirm(f"Erase {name} from namespace {settings.namespace}? This cannot be undone.", yes)
    from earsight.stewardship import erasure
    from earsight.training.scheduler import refit
    from earsight.transport.continuity import was_fed_by_kafka

    store = store_of(context)
    if not (settings.kafka or left_kafka) and was_fed_by_kafka(store):
        raise BadInput(
            f"Namespace {settings.namespace} reads from Kafka, and a refill would bring {name} back. "
            "Give --kafka, or --left-kafka if it never will again."
        )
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
    plays: Annotated[bool, typer.Option("--plays", help="A listener's plays by artist, instead of listens.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write this private file instead of printing.")
    ] = None,
) -> None:
    """Print a person's data as JSON Lines: listens in ListenBrainz's format, or gaze recordings."""
    name = _one_of(listener, worker)
    from earsight.stewardship import export
    from earsight.stewardship.archive import private_file

    store = store_of(context)
    lines = (export.recording_lines if worker else export.play_lines if plays else export.listen_lines)(store, name)
    if listener and not plays and (untimed := export.untimed_plays(store, name)):
        note(f"{untimed:,} plays came from a table of counts and have no times. --plays exports those too.")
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
