"""`earsight gaze answer-key`. It sends batches, and so stands outside the gaze package, with the transports."""

import codecs
from pathlib import Path
from typing import Annotated

import typer

from earsight.cli.context import store_of
from earsight.cli.output import note
from earsight.errors import BadInput


def answer_key(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(help='JSON, as in {"q1": "b", "q2": ["2", "two"], "q3": null}.', metavar="FILE")
    ],
) -> None:
    """Give tasks their right answers, or withdraw them with null. It marks past and future answers."""
    import msgspec

    from earsight.gaze.sending import answer_key_batches
    from earsight.gaze.truth import AnswerKey
    from earsight.pipelines import open_transport

    try:
        key = msgspec.json.decode(file.read_bytes().removeprefix(codecs.BOM_UTF8), type=AnswerKey)
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadInput(f'{file}: is not an answer key such as {{"q1": "b"}}: {error}') from error
    store = store_of(context)
    with open_transport(store, receipts=True) as transport:
        for batch in answer_key_batches(store, key):
            transport.send(batch)
        transport.drain()
    note(f"Tasks updated in the answer key: {len(key):,}")
