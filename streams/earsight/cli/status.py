"""`earsight status`."""

from contextlib import closing
from datetime import datetime

import typer

from earsight.cli.context import store_of
from earsight.cli.output import AsJson, printable, show_json

_DEAD_LETTERS_SHOWN = 5
_EXCERPT_CHARS = 80


def status(context: typer.Context, as_json: AsJson = False) -> None:
    """What the namespace holds, its lag, dead letters and models."""
    from earsight.status import status

    store, brokers = store_of(context), None
    if store.settings.kafka:
        from earsight.transport.brokers import Brokers

        brokers = context.with_resource(closing(Brokers(store)))
    now = status(store, brokers)
    if as_json:
        show_json(now)
        return
    models = [f"{name} version {model.version} ({_time(model.trained_at)})" for name, model in now.models.items()]
    print(f"Namespace     {now.namespace} ({now.transport}, {now.partitions} partitions)")
    print(f"Music         {now.listens:,} listens by {now.listeners:,} listeners of {now.artists:,} artists")
    print(f"Gaze          {now.tasks:,} tasks in {now.recordings:,} recordings by {now.workers:,} workers")
    print(f"Models        {', '.join(models) or 'none yet'}")
    print(f"Lag           {now.lag:,} records")
    print(f"Dead letters  {now.dead_letters:,}")
    for letter in now.latest_dead_letters[:_DEAD_LETTERS_SHOWN]:
        print(printable(f"  {_time(letter.at)}  {letter.reason}: {letter.excerpt[:_EXCERPT_CHARS]}"))


def _time(unix_s: float) -> str:
    return f"{datetime.fromtimestamp(unix_s):%Y-%m-%d %H:%M}"
