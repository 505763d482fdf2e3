"""`earsight serve`, and `gateway`, `worker` and `trainer`, which run one role each."""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from earsight.cli.context import settings_of, store_of
from earsight.cli.output import note
from earsight.errors import BadInput

if TYPE_CHECKING:
    from socket import socket

    from earsight.gateway.server import Gateway
    from earsight.store.connection import Store

Port = Annotated[int, typer.Option("--port", envvar="EARSIGHT_PORT", min=0, max=65535, help="0 takes a free one.")]
Host = Annotated[str, typer.Option("--host", envvar="EARSIGHT_HOST", metavar="ADDRESS", help="Where to listen.")]
Origins = Annotated[
    list[str] | None,
    typer.Option("--origin", envvar="EARSIGHT_ORIGIN", metavar="URL", help="A site whose pages may call; repeatable."),
]
Interval = Annotated[
    float,
    typer.Option(
        "--interval", envvar="EARSIGHT_INTERVAL", min=0, metavar="SECONDS", help="Between refits, if there is new data."
    ),
]
DEFAULT_PORT = 8420
DEFAULT_HOST = "127.0.0.1"
DEFAULT_INTERVAL_S = 600.0
_TRAINER_NICENESS = 19


def serve(
    context: typer.Context,
    port: Port = DEFAULT_PORT,
    host: Host = DEFAULT_HOST,
    origins: Origins = None,
    interval_s: Interval = DEFAULT_INTERVAL_S,
) -> None:
    """Run the gateway, agents, trainers and dashboard together."""
    with contextlib.suppress(KeyboardInterrupt):
        listening, sites = _address(context, host, port, origins)
        from earsight import roles

        store = store_of(context)
        checks = [context.with_resource(roles.worker(store))] if store.settings.kafka else []
        running = _start_gateway(context, store, listening, sites)
        context.with_resource(roles.trainer_process(store.settings, interval_s))
        note(f"Dashboard: {running.url}/#token={running.services.keyring.owner_secret()}")
        note("That link signs you in as an admin for as long as this runs. Ctrl-C stops.")
        _until_interrupted(running.check, *checks)


def gateway(
    context: typer.Context, port: Port = DEFAULT_PORT, host: Host = DEFAULT_HOST, origins: Origins = None
) -> None:
    """Run the HTTP and WebSocket gateway. Without --kafka it runs its own agents."""
    with contextlib.suppress(KeyboardInterrupt):
        listening, sites = _address(context, host, port, origins)
        _until_interrupted(_start_gateway(context, store_of(context), listening, sites).check)


def worker(context: typer.Context) -> None:
    """Run the agents on Kafka's topics. More workers share the partitions."""
    from earsight import roles

    if not settings_of(context).kafka:
        raise BadInput(
            "A worker reads from Kafka: give --kafka. Without it, `serve` and `replay` run their own agents."
        )
    check = context.with_resource(roles.worker(store_of(context)))
    note(f"Working on namespace {settings_of(context).namespace}. Ctrl-C stops.")
    _until_interrupted(check)


def trainer(
    context: typer.Context,
    interval_s: Interval = DEFAULT_INTERVAL_S,
    attached: Annotated[bool, typer.Option("--attached", hidden=True, help="End when standard input does.")] = False,
) -> None:
    """Refit the models periodically. Of several trainers, one runs each job."""
    if attached:
        threading.Thread(target=_interrupt_at_end_of_input, daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt):
        from earsight.pipelines import jobs
        from earsight.training.scheduler import Scheduler

        os.nice(_TRAINER_NICENESS)  # live events come first
        Scheduler(store_of(context), jobs(), interval_s).run(threading.Event())


def _address(context: typer.Context, host: str, port: int, origins: list[str] | None) -> tuple["socket", set[str]]:
    from earsight.gateway import addresses

    sites = {addresses.origin_of(site) for text in origins or () for site in text.split(",") if site}
    return context.with_resource(addresses.listen(host, port)), sites


def _start_gateway(context: typer.Context, store: "Store", listening: "socket", sites: set[str]) -> "Gateway":
    from earsight.gateway import server, warming
    from earsight.pipelines import open_transport

    transport = context.with_resource(open_transport(store))
    warming.warm(store)
    server.tune_process()
    running = context.with_resource(server.running(transport, listening, sites))
    note(f"Listening on {running.url} for namespace {store.settings.namespace}.")
    return running


def _until_interrupted(*checks: Callable[[], None]) -> None:
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            for check in checks:
                check()
            time.sleep(0.2)


def _interrupt_at_end_of_input() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
