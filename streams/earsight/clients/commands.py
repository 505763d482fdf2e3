"""`earsight track`."""

import os
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from earsight.cli.output import note
from earsight.errors import BadInput
from earsight.files.options import parse_screen

if TYPE_CHECKING:
    from earsight.clients.link import Estimate


class Make(StrEnum):
    TOBII = "tobii"
    GAZEPOINT = "gazepoint"


def track(
    make: Annotated[Make, typer.Argument(help="Of the tracker.")],
    worker: Annotated[str, typer.Option(metavar="NAME", help="Whose gaze it is.")],
    url: Annotated[
        str, typer.Option("--url", envvar="EARSIGHT_URL", metavar="URL", help="The gateway.")
    ] = "http://127.0.0.1:8420",
    recording: Annotated[str | None, typer.Option(metavar="ID", help="By default, a new one.")] = None,
    screen: Annotated[str | None, typer.Option(metavar="WxH", help="In pixels; Gazepoint reports its own.")] = None,
    address: Annotated[
        str | None,
        typer.Option(
            metavar="PLACE", help="Gazepoint's HOST:PORT (127.0.0.1:4242), or a Tobii's URI (the only one found)."
        ),
    ] = None,
    marks: Annotated[
        int | None, typer.Option(min=0, max=65_535, metavar="PORT", help="Take a task program's marks on this port.")
    ] = None,
    distance_cm: Annotated[float | None, typer.Option(metavar="CM", help="From the eyes to the screen.")] = None,
    practice: Annotated[bool, typer.Option("--practice", help="Never train a model on this recording.")] = False,
) -> None:
    """Stream an eye tracker to a gateway, with the token in EARSIGHT_TOKEN. Prints estimates as JSON Lines."""
    from earsight.clients import trackers
    from earsight.clients.recording import Recording
    from earsight.clients.tracking import stream

    if not (token := os.environ.get("EARSIGHT_TOKEN", "").strip()):
        raise BadInput("Set EARSIGHT_TOKEN to a token from `earsight token create --worker NAME`.")
    size = parse_screen(screen) if screen else None
    if make == Make.GAZEPOINT:
        opening = trackers.gazepoint(_host_and_port(address or "127.0.0.1"), size)
    elif size:
        opening = trackers.tobii(address, size)
    else:
        raise BadInput("A Tobii does not know the screen's pixels. Give them, as in --screen 1920x1080.")
    with opening as tracker:
        live = Recording(
            url,
            token,
            worker,
            recording=recording,
            screen=tracker.screen,
            tracker=tracker.name,
            screen_cm=tracker.screen_cm,
            distance_cm=distance_cm,
            practice=practice,
            on_estimate=_print,
        )
        note(f"Recording {live.id} from {tracker.name}. Ctrl-C ends it.")
        stream(tracker.samples, live, marks)


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.partition(":")
    if not host or (port and not (port.isdecimal() and len(port) <= 5 and int(port) < 65_536)):
        raise BadInput("Gazepoint's --address is HOST or HOST:PORT.")
    return host, int(port or 4242)


def _print(estimate: "Estimate") -> None:
    print(msgspec.json.encode(estimate).decode(), flush=True)
