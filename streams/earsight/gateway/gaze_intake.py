"""Gaze events and truth on their way in, by HTTP."""

import asyncio
from collections import defaultdict

import msgspec
from fastapi import Request

from earsight.errors import BadInput
from earsight.gateway.access import ADMIN_ONLY, Anyone, TheWorkers, require, whose
from earsight.gateway.refusals import Forbidden
from earsight.gateway.routing import Routes, off_loop_if_large, parse, read_body
from earsight.gateway.services import services_of
from earsight.gateway.tokens import Role, Token
from earsight.gaze import queries, sending
from earsight.gaze.events import GazeEvent, asserts_truth
from earsight.gaze.truth import AnswerKey
from earsight.store.connection import Store, partition_of

MAX_BODY_BYTES = 16 * 2**20

routes = Routes("/api/v1/gaze", "Gaze")
_messages: msgspec.json.Decoder[list[GazeEvent] | GazeEvent] = msgspec.json.Decoder(list[GazeEvent] | GazeEvent)
_answer_keys = msgspec.json.Decoder(AnswerKey)


class Stored(msgspec.Struct):
    events: int


class Applied(msgspec.Struct):
    seq: int | None


class Keyed(msgspec.Struct):
    tasks: int


def events_in(text: bytes | str, token: Token) -> list[GazeEvent]:
    """One event, an array of them, or JSON Lines; all of them ones that the token may send."""
    try:
        lots = _messages.decode_lines(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadInput(f"Not gaze events: {error}") from None
    events = [event for lot in lots for event in (lot if isinstance(lot, list) else [lot])]
    for event in events if token.role is not Role.ADMIN else ():
        whose(token, Role.WORKER, event.worker)
        if asserts_truth(event):
            raise Forbidden("Only an admin's token may send a label, or say that an answer is correct.")
    return events


@routes.route("post", "/events", body=list[GazeEvent])
async def send_events(request: Request, token: Anyone) -> Stored:
    """Store gaze events: one, an array, or JSON Lines. Labels and `correct` take an admin's token."""
    services = services_of(request)
    require(token, Role.WORKER, Role.ADMIN)
    body = await read_body(request, MAX_BODY_BYTES)
    events = await off_loop_if_large(len(body), events_in, body, token)
    services.require_storage()
    by_partition: defaultdict[int, list[GazeEvent]] = defaultdict(list)
    for event in events:
        by_partition[partition_of(event.worker, services.store.partitions)].append(event)

    async def store(partition: int, own: list[GazeEvent]) -> None:
        await services.gaze.submit(partition, own, len(body) * len(own) // len(events))

    await asyncio.gather(*(store(partition, own) for partition, own in by_partition.items()))
    return Stored(len(events))


@routes.get("/seq")
def applied_seq(store: Store, workers: TheWorkers, recording: str) -> Applied:
    """Every event of the recording up to this one has been applied."""
    return Applied(queries.acknowledged_seq(store, workers.one, recording))


@routes.route("post", "/answer-key", ADMIN_ONLY, body=AnswerKey)
async def send_answer_key(request: Request) -> Keyed:
    """Give tasks their right answer, or a list of those accepted, or null to withdraw it."""
    services, body = services_of(request), await read_body(request, MAX_BODY_BYTES)
    key = await off_loop_if_large(len(body), parse, body, _answer_keys, "an answer key")
    await services.deliver(lambda: sending.answer_key_batches(services.store, key))
    return Keyed(len(key))
