"""Who may do what. A secret is shown once; only its hash is stored."""

import hashlib
import secrets
import time
import uuid
from enum import StrEnum

import msgspec

from earsight.errors import BadInput, NotFound
from earsight.gaze.events import MAX_NAME_CHARS
from earsight.names import fold
from earsight.store.connection import Store

_TOKENS = "tokens"
_STAMP = "tokens-stamp"


class Role(StrEnum):
    LISTENER = "listener"
    WORKER = "worker"
    ADMIN = "admin"


class Token(msgspec.Struct, frozen=True):
    id: str
    role: Role
    name: str | None
    created_at: int


_decode = msgspec.json.Decoder(Token).decode


def digest_of(secret: str) -> bytes:
    """A secret is 122 random bits, so a fast hash without salt is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest().encode()


def mint(role: Role, name: str | None = None) -> tuple[str, Token]:
    """A secret and its token, not yet stored. It is a UUID, as ListenBrainz's are: some players insist on that."""
    if name is None and role is not Role.ADMIN:
        raise BadInput(f"A {role}'s token needs a name.")
    if name is not None and (len(name) > MAX_NAME_CHARS or not fold(name) or name != _written(name)):
        raise BadInput(f"A name has 1 to {MAX_NAME_CHARS} visible characters.")
    return str(uuid.uuid4()), Token(secrets.token_hex(6), role, name and _as_known(role, name), int(time.time()))


def create(store: Store, role: Role, name: str | None = None) -> tuple[str, Token]:
    secret, token = mint(role, name)
    writes = store.common.redis.pipeline().hset(
        store.common.key(_TOKENS), digest_of(secret), msgspec.json.encode(token)
    )
    writes.set(store.common.key(_STAMP), secrets.token_hex(), nx=True).execute()
    return secret, token


def listing(store: Store) -> list[Token]:
    """Oldest first."""
    return sorted(by_digest(store).values(), key=lambda token: (token.created_at, token.id))


def revoke(store: Store, id_or_secret: str) -> Token:
    wanted = digest_of(id_or_secret)
    for digest, token in by_digest(store).items():
        if token.id == id_or_secret or digest == wanted:
            _delete(store, [digest])
            return token
    raise NotFound("There is no such token. `earsight token list` shows their ids.")


def revoke_all(store: Store, role: Role, name: str) -> int:
    """All of one listener's or worker's tokens. Returns how many there were."""
    person = role, _as_known(role, name)
    if digests := [digest for digest, token in by_digest(store).items() if (token.role, token.name) == person]:
        _delete(store, digests)
    return len(digests)


def by_digest(store: Store) -> dict[bytes, Token]:
    return {digest: _decode(token) for digest, token in store.common.redis.hgetall(store.common.key(_TOKENS)).items()}


def look_up(store: Store, digests: list[bytes]) -> dict[bytes, Token]:
    found = store.common.redis.hmget(store.common.key(_TOKENS), digests) if digests else []
    return {digest: _decode(token) for digest, token in zip(digests, found, strict=True) if token}


def stamp(store: Store) -> bytes | None:
    """Changes whenever a token ceases to be: by revocation, or with all of Redis's data."""
    found: bytes | None = store.common.redis.get(store.common.key(_STAMP))
    return found


def _delete(store: Store, digests: list[bytes]) -> None:
    writes = store.common.redis.pipeline().hdel(store.common.key(_TOKENS), *digests)
    writes.set(store.common.key(_STAMP), secrets.token_hex()).execute()


def _as_known(role: Role, name: str) -> str:
    """Outer spaces are no part of a listener's name; a worker's is exact."""
    return name.strip() if role is Role.LISTENER else name


def _written(name: str) -> str:
    return name.encode(errors="replace").decode()
