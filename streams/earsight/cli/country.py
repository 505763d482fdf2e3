"""`earsight music country`. It sends a batch, and so stands outside the music package, with the transports."""

from typing import Annotated

import typer

from earsight.cli.context import store_of
from earsight.music.commands import ListenerArgument


def country(
    context: typer.Context,
    name: ListenerArgument,
    code: Annotated[str, typer.Argument(help="Two letters, such as AT; or none, to remove it.", metavar="CODE")],
) -> None:
    """Set a listener's country, for `scores --against country`."""
    from earsight.music import batches, listeners
    from earsight.pipelines import open_transport

    store = store_of(context)
    batch = batches.country_setting(listeners.find(store, name), None if code == "none" else code, store.partitions)
    with open_transport(store, receipts=True) as transport:
        transport.send(batch)
        transport.drain()
