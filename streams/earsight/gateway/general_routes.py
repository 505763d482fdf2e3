"""What belongs to neither music nor gaze: who is asking, how things stand, tokens, and the live feed."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Literal

import msgspec
from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from earsight.gateway import tokens
from earsight.gateway.access import ADMIN_ONLY, Anyone
from earsight.gateway.changes import Notices
from earsight.gateway.routing import Page, Paging, Routes, read_json
from earsight.gateway.services import Services, services_of
from earsight.gateway.tokens import Role, Token
from earsight.music.keys import listener_key, listener_name
from earsight.status import Status
from earsight.stewardship import erasure
from earsight.store.connection import Store
from earsight.store.feed import Change

MAX_OWNERS = 100
_FEED_SPACING_S = 0.25
_KEEP_ALIVE_S = 15.0

routes = Routes("/api/v1", "General")


class Identity(Token, frozen=True):
    namespace: str


class TokenWish(msgspec.Struct, frozen=True):
    role: Role
    name: str | None = None


class NewToken(Token, frozen=True):
    token: str


class Forgotten(msgspec.Struct, frozen=True):
    role: Role
    name: str


@routes.get("/whoami")
async def whoami(request: Request, token: Anyone) -> Identity:
    """Whose token this is."""
    return Identity(**msgspec.structs.asdict(token), namespace=services_of(request).store.settings.namespace)


@routes.get("/status", ADMIN_ONLY)
async def namespace_status(request: Request) -> Status:
    """What the namespace holds, its lag, dead letters and models."""
    return await services_of(request).status()


@routes.get("/tokens", ADMIN_ONLY)
def list_tokens(store: Store, span: Paging) -> Page[Token]:
    """The tokens, without their secrets."""
    return span.of(tokens.listing(store))


@routes.route("post", "/tokens", ADMIN_ONLY, body=TokenWish)
async def create_token(request: Request) -> NewToken:
    """Create a token. Its secret is never shown again."""
    services, wish = services_of(request), await read_json(request, TokenWish, "a role and a name")
    secret, token = await services.query(tokens.create, services.store, wish.role, wish.name)
    return NewToken(**msgspec.structs.asdict(token), token=secret)


@routes.route("delete", "/tokens", ADMIN_ONLY)
async def revoke_token(request: Request, id: str) -> Token:
    """Revoke a token."""
    services = services_of(request)
    revoked = await services.query(tokens.revoke, services.store, id)
    await services.keyring.catch_up()
    return revoked


@routes.route("delete", "/people", ADMIN_ONLY)
def forget(store: Store, role: Literal["listener", "worker"], name: str) -> Forgotten:
    """Erase a person, as `earsight forget` does. A trainer replaces any model that this retires."""
    (erasure.forget_listener if role == "listener" else erasure.forget_worker)(store, name)
    return Forgotten(Role(role), name)


@routes.get("/feed")
async def feed(request: Request, token: Anyone) -> Response:
    """Server-sent events that say whose data has changed, as far as the token may know."""
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(_feed(services_of(request), token), media_type="text/event-stream", headers=headers)


async def _feed(services: Services, token: Token) -> AsyncIterator[bytes]:
    unsent: Notices = defaultdict(set)
    revoked = asyncio.Event()

    def hear(notices: Notices) -> None:
        for kind, owners in notices.items():
            if None not in unsent[kind]:
                unsent[kind] |= _visible(token, kind, owners)
                if len(unsent[kind]) > MAX_OWNERS:
                    unsent[kind] = {None}

    with services.changes.subscribed(hear), services.keyring.watching(token, revoked.set):
        quiet_s = _KEEP_ALIVE_S
        while not (revoked.is_set() or services.closing):
            changes = [_change(kind, owners) for kind, owners in unsent.items() if owners]
            unsent.clear()
            if changes or quiet_s >= _KEEP_ALIVE_S:
                yield b"".join(b"data: %s\n\n" % msgspec.json.encode(change) for change in changes) or b":\n\n"
                quiet_s = 0
            await asyncio.sleep(_FEED_SPACING_S)
            quiet_s += _FEED_SPACING_S


def _visible(token: Token, kind: str, owners: set[str | None]) -> set[str | None]:
    if token.role is Role.ADMIN or kind == "model":
        return owners
    own = {(Role.LISTENER, "listens"): listener_key(token.name or ""), (Role.WORKER, "tasks"): token.name}
    return owners & {own[token.role, kind]} if (token.role, kind) in own else set()


def _change(kind: str, owners: set[str | None]) -> Change:
    named = [] if None in owners else sorted(filter(None, owners))
    return Change(kind, [listener_name(key) for key in named] if kind == "listens" else named)
