"""What each token reaches. A route states who may call it by taking one of these as a parameter."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query, Request, Security
from fastapi.security import APIKeyHeader

from earsight.errors import BadInput, NotFound
from earsight.gateway.refusals import Forbidden, Unauthorized
from earsight.gateway.services import services_of
from earsight.gateway.tokens import Role, Token
from earsight.music import listeners
from earsight.music.keys import listener_key
from earsight.store.connection import Store

_HEADER = APIKeyHeader(name="Authorization", description="`Token SECRET` or `Bearer SECRET`", auto_error=False)


def secret_in(header: str | None) -> str:
    scheme, _, secret = (header or "").strip().partition(" ")
    if scheme.lower() not in ("token", "bearer") or not secret:
        raise Unauthorized("You need to provide an Authorization header: Token SECRET.")
    return secret.strip()


async def authenticate(request: Request, header: Annotated[str | None, Security(_HEADER)]) -> Token:
    return await services_of(request).keyring.find(secret_in(header))


Anyone = Annotated[Token, Depends(authenticate)]


def require(token: Token, *roles: Role) -> Token:
    if token.role not in roles:
        raise Forbidden(f"This takes a token of role {' or '.join(roles)}, not {token.role}.")
    return token


def whose(token: Token, role: Role, named: str | None) -> str | None:
    """The person that a request is about: for an admin whoever it names, and otherwise the token's owner."""
    if require(token, role, Role.ADMIN).role is Role.ADMIN:
        return named
    if named not in (None, token.name):
        raise Forbidden(f"This token is {role} {token.name}'s, and reaches nobody else.")
    return token.name


@dataclass(frozen=True)
class Listener:
    name: str
    is_live: bool  # otherwise it may also be a data set's

    def key(self, store: Store) -> str:
        """Of a listener who has listens."""
        if not self.is_live:
            return listeners.find(store, self.name)
        if not listeners.exists(store, key := listener_key(self.name)):
            raise NotFound(f"None of {self.name}'s listens is stored yet.")
        return key


@dataclass(frozen=True)
class Workers:
    name: str | None  # or everyone
    blind: bool  # to the truth

    @property
    def one(self) -> str:
        if self.name is None:
            raise BadInput("Say which worker.")
        return self.name


async def _admin(token: Anyone) -> Token:
    return require(token, Role.ADMIN)


async def _listener(token: Anyone, listener: Annotated[str | None, Query()] = None) -> Listener:
    if (name := whose(token, Role.LISTENER, listener)) is None:
        raise BadInput("Say which listener.")
    return Listener(name, is_live=token.role is Role.LISTENER)


async def _workers(token: Anyone, worker: Annotated[str | None, Query()] = None) -> Workers:
    return Workers(whose(token, Role.WORKER, worker), blind=token.role is Role.WORKER)


ADMIN_ONLY = Depends(_admin)
TheListener = Annotated[Listener, Depends(_listener)]
TheWorkers = Annotated[Workers, Depends(_workers)]
