"""`earsight serve`, and `worker` and `trainer`, which run one role each."""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Annotated

import typer

from earsight.cli.context import settings_of, store_of
from earsight.cli.output import note
from earsight.errors import BadInput

Interval = Annotated[
    float,
    typer.Option(
        "--interval", envvar="EARSIGHT_INTERVAL", min=0, metavar="SECONDS", help="Between refits, if there is new data."
    ),
]
DEFAULT_INTERVAL_S = 600.0
_TRAINER_NICENESS = 10


def serve(context: typer.Context, interval_s: Interval = DEFAULT_INTERVAL_S) -> None:
    """Run the gateway, agents, trainers and dashboard together."""
    from earsight import roles
    from earsight.pipelines import open_transport

    store = store_of(context)
    checks = [context.with_resource(open_transport(store)).check]
    if store.settings.kafka:
        checks.append(context.with_resource(roles.worker(store)))
    context.with_resource(roles.trainer_process(store.settings, interval_s))
    note(f"Serving namespace {store.settings.namespace}. Ctrl-C stops.")
    _until_interrupted(*checks)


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
