"""The entry point: global options, the tree of commands, and how failures end."""

import atexit
import gc
import io
import logging
import os
import re
import signal
import sys
from pathlib import Path
from typing import Annotated

import platformdirs
import typer

from earsight.cli import answer_key, country, demo, replay, roles, status, stewardship, tokens
from earsight.cli.context import command_group
from earsight.cli.output import note
from earsight.clients.commands import track
from earsight.errors import BadInput, EarsightError
from earsight.follow.commands import follow
from earsight.gaze import commands as tasks
from earsight.gaze.quality import commands as quality
from earsight.music import commands as scores
from earsight.music.recommend import commands as recommend
from earsight.settings import DEFAULT_NAMESPACE, DEFAULT_PARTITIONS, Settings

_GLOBAL_OPTIONS = ("--data-dir", "--redis", "--kafka", "--namespace", "--partitions")
_BROKER = r"(\w+://)?([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?"
_DEFAULT_DATA_DIR = platformdirs.user_data_path("earsight")

app = command_group(
    "Music mainstreamness and crowdwork quality, from live streams of listens and gaze.",
    demo.demo,
    roles.serve,
    replay.replay,
    follow,
    track,
    status.status,
    roles.gateway,
    roles.worker,
    roles.trainer,
    stewardship.forget,
    stewardship.export,
    stewardship.backup,
    stewardship.restore,
    stewardship.resume,
)
music = command_group(
    "Mainstreamness scores and recommendations.",
    scores.scores,
    scores.listener,
    scores.top,
    recommend.recommend,
    recommend.train,
    recommend.evaluate,
    recommend.hit_rate,
    country.country,
)
gaze = command_group(
    "Fixations, tasks and the quality of crowdwork.",
    quality.quality,
    quality.advice,
    tasks.recordings,
    tasks.tasks,
    tasks.fixations,
    answer_key.answer_key,
    quality.train,
    quality.evaluate,
    quality.drift,
)
app.add_typer(music, name="music")
app.add_typer(gaze, name="gaze")
app.add_typer(tokens.app, name="token")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"earsight {version('earsight')}")
        raise typer.Exit


@app.callback()
def _configure(
    context: typer.Context,
    data_dir: Annotated[
        Path, typer.Option(envvar="EARSIGHT_DATA_DIR", help="Where local mode keeps its state.")
    ] = _DEFAULT_DATA_DIR,
    redis: Annotated[
        str | None, typer.Option(envvar="EARSIGHT_REDIS", metavar="URL", help="Keep state in this Redis instead.")
    ] = None,
    kafka: Annotated[
        str | None, typer.Option(envvar="EARSIGHT_KAFKA", metavar="HOST:PORT", help="Carry events through Kafka.")
    ] = None,
    namespace: Annotated[
        str, typer.Option(envvar="EARSIGHT_NAMESPACE", metavar="NAME", help="A separate population and its models.")
    ] = DEFAULT_NAMESPACE,
    partitions: Annotated[
        int, typer.Option(envvar="EARSIGHT_PARTITIONS", help="For a new namespace: the most workers it can use.")
    ] = DEFAULT_PARTITIONS,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    if kafka and not all(re.fullmatch(_BROKER, broker.strip()) for broker in kafka.split(",")):
        raise BadInput("--kafka takes HOST:PORT, or several with commas between them.")
    context.obj = Settings(data_dir, redis, kafka, namespace, partitions)


def main() -> None:
    # Numba, Faust and torch import a million long-lived objects, which the collector would otherwise keep rescanning.
    gc.set_threshold(100_000, 50, 100)
    atexit.register(gc.freeze)
    logging.basicConfig(format="%(message)s", level=logging.CRITICAL)  # libraries' faults surface as our messages
    logging.getLogger("earsight").setLevel(logging.INFO)
    if level := os.environ.get("EARSIGHT_LOG"):
        logging.basicConfig(format="%(asctime)s %(name)s %(message)s", level=level.upper(), force=True)
    for stop in (signal.SIGTERM, signal.SIGINT):  # a script's background job starts with SIGINT ignored
        signal.signal(stop, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # CSV and JSON must hold any name, whatever the locale
    try:
        app(_global_options_first(sys.argv[1:]), prog_name="earsight")
    except EarsightError as error:
        note(f"earsight: {error}")
        sys.exit(1)
    except UnicodeEncodeError as error:  # Python passes an argument's stray bytes on as lone surrogates
        note(f"earsight: {error.object[:80]!a} is not UTF-8 text.")
        sys.exit(1)
    except OSError as error:
        note(f"earsight: {error}")
        sys.exit(1)
    except Exception as error:
        if not type(error).__module__.startswith("redis"):
            raise
        from earsight.store.connection import reason_of

        note(f"earsight: Redis failed: {reason_of(error)}")
        sys.exit(1)


def _global_options_first(arguments: list[str]) -> list[str]:
    """People put them after the command, too."""
    front: list[str] = []
    rest: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument == "--":
            rest += [argument, *remaining]
        elif argument.partition("=")[0] in _GLOBAL_OPTIONS:
            front += [argument] if "=" in argument else [argument, next(remaining, "")]
        else:
            rest.append(argument)
    return front + rest
