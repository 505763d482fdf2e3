"""The part of the ListenBrainz API that players use."""

import time
from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec
import numpy as np
from fastapi import Depends, Query, Request

from earsight.errors import BadInput
from earsight.gateway import playing
from earsight.gateway.access import Anyone, authenticate, require, secret_in, whose
from earsight.gateway.refusals import Unauthorized
from earsight.gateway.routing import Routes, off_loop_if_large, parse, read_body
from earsight.gateway.services import services_of
from earsight.gateway.tokens import Role
from earsight.music import listens
from earsight.music.events import MAX_LISTEN_BYTES, Listen
from earsight.music.formats.shapes import from_listenbrainz
from earsight.music.keys import listener_key, listener_name
from earsight.music.scrobbles import admit
from earsight.store.connection import Store, partition_of
from earsight_models.music.history import TIME

MAX_LISTENS = 1000
SUBMIT_PATH = "/1/submit-listens"
_MAX_BODY_BYTES = (MAX_LISTENS + 1) * MAX_LISTEN_BYTES
_T = TypeVar("_T")

routes = Routes("", "ListenBrainz")


class Submission(msgspec.Struct):
    listen_type: Literal["single", "import", "playing_now"]
    payload: Annotated[list[Any], msgspec.Meta(min_length=1, max_length=MAX_LISTENS)]


class Submitted(msgspec.Struct):
    status: str = "ok"


class Validation(msgspec.Struct, omit_defaults=True):
    code: int
    message: str
    valid: bool
    user_name: str | None = None


class TrackMetadata(msgspec.Struct, omit_defaults=True):
    artist_name: str
    track_name: str
    additional_info: dict[str, Any]
    release_name: str | None = None


class Played(msgspec.Struct):
    listened_at: int
    user_name: str
    track_metadata: TrackMetadata


class Playing(msgspec.Struct):
    track_metadata: TrackMetadata
    playing_now: bool = True


class History(msgspec.Struct):
    user_id: str
    count: int
    listens: list[Played]
    latest_listen_ts: int
    oldest_listen_ts: int


class Present(msgspec.Struct):
    user_id: str
    count: int
    listens: list[Playing]
    playing_now: bool = True


class Count(msgspec.Struct):
    count: int


class Answer(msgspec.Struct, Generic[_T]):
    payload: _T


_submissions = msgspec.json.Decoder(Submission)


@routes.route("post", SUBMIT_PATH, Depends(authenticate), body=Submission)
async def submit_listens(request: Request) -> Submitted:
    """Store a listener's listens, or say what they are playing. A repeat succeeds, and counts once."""
    services = services_of(request)
    token = require(await services.keyring.find(secret_in(request.headers.get("authorization"))), Role.LISTENER)
    body, name = await read_body(request, _MAX_BODY_BYTES), token.name or ""
    key = listener_key(name)
    is_play, found = await off_loop_if_large(len(body), _listens_in, body, name)
    if is_play:
        services.require_storage()
        await services.listens.submit(partition_of(key, services.store.partitions), found, len(body))
    else:
        await services.query(playing.put, services.store, key, found[0])
    return Submitted()


@routes.get("/1/validate-token")
async def validate_token(request: Request, token: str | None = None) -> Validation:
    """Whether a player can scrobble with the token in the header, or in `token`."""
    try:
        secret = token or secret_in(request.headers.get("authorization"))
    except Unauthorized:
        raise BadInput("You need to provide an Authorization token.") from None
    try:
        found = await services_of(request).keyring.find(secret.strip())
    except Unauthorized:
        return Validation(200, "Token invalid.", valid=False)
    if found.role is not Role.LISTENER:
        return Validation(200, "Token invalid: only a listener's token can scrobble.", valid=False)
    return Validation(200, "Token valid.", valid=True, user_name=found.name)


async def _user(token: Anyone, name: str) -> str:
    whose(token, Role.LISTENER, name)
    return listener_key(name)


_User = Annotated[str, Depends(_user)]
_Seconds = Annotated[int | None, Query(ge=0, le=2**62)]


@routes.get("/1/user/{name:path}/listens")
def user_listens(
    store: Store, user: _User, count: Annotated[int, Query(ge=0)] = 25, min_ts: _Seconds = None, max_ts: _Seconds = None
) -> Answer[History]:
    """Newest first. The bounds are exclusive, and with `min_ts` these are the listens just after it."""
    if min_ts and max_ts and min_ts >= max_ts:
        raise BadInput("min_ts should be less than max_ts")
    rows, count = listens.plays_of(store, user), min(count, MAX_LISTENS)
    times = rows[:, TIME]
    low = np.searchsorted(times, min_ts, "right") if min_ts else 0
    between = rows[low : np.searchsorted(times, max_ts) if max_ts else None]
    chosen = between[:count][::-1] if min_ts else between[::-1][:count]
    played = [
        Played(each.listened_at, each.listener, _metadata(each)) for each in listens.spelt_out(store, user, chosen)
    ]
    latest, oldest = times[[-1, 0]].tolist() if len(times) else (0, 0)
    return Answer(History(listener_name(user), len(played), played, latest, oldest))


@routes.get("/1/user/{name:path}/playing-now")
def user_playing_now(store: Store, user: _User) -> Answer[Present]:
    """The track that the listener's player last announced, until it would have ended."""
    now = [Playing(_metadata(listen))] if (listen := playing.get(store, user)) else []
    return Answer(Present(listener_name(user), len(now), now))


@routes.get("/1/user/{name:path}/listen-count")
def user_listen_count(store: Store, user: _User) -> Answer[Count]:
    """How many listens the listener has."""
    return Answer(Count(len(listens.plays_of(store, user))))


def _listens_in(body: bytes, listener: str) -> tuple[bool, list[Listen]]:
    """Whether they are plays, and the listens. One bad listen refuses them all, as ListenBrainz does."""
    submission = parse(body, _submissions, "a submission of listens")
    if submission.listen_type != "import" and len(submission.payload) > 1:
        raise BadInput(f"A submission of type {submission.listen_type} holds one listen.")
    is_play, found = submission.listen_type != "playing_now", []
    for position, fields in enumerate(submission.payload, 1):
        try:
            if len(body) > MAX_LISTEN_BYTES and len(msgspec.json.encode(fields)) > MAX_LISTEN_BYTES:
                raise ValueError(f"larger than {MAX_LISTEN_BYTES:,} bytes")
            listen = from_listenbrainz(fields, listener, None if is_play else int(time.time()))
            if not listen.track:
                raise ValueError("no track")
            admit(listen)
        except (ValueError, RecursionError, BadInput) as error:
            raise BadInput(f"Listen {position}: {error}.") from None
        found.append(listen)
    return is_play, found


def _metadata(listen: Listen) -> TrackMetadata:
    return TrackMetadata(listen.artist, listen.track, listen.details or {}, listen.release)
