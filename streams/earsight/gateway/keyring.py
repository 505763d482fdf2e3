"""The tokens, held in memory so that a request costs no lookup, and checked against Redis all the time.

That check is also how the gateway knows that Redis is down, before a request has to find out.
"""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from earsight.gateway import tokens
from earsight.gateway.refusals import Busy, Unauthorized
from earsight.gateway.tokens import Role, Token
from earsight.store.connection import Store

_CHECK_S = 0.25
PATIENCE_S = 3.0
_OUTAGE = "Storage is not available. Try again shortly."
_T = TypeVar("_T")

log = logging.getLogger(__name__)


class Keyring:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._stamp = tokens.stamp(store)
        self._stored = tokens.by_digest(store)
        self._own: dict[bytes, Token] = {}
        self._unknown: set[bytes] = set()
        self._valid_ids = {token.id for token in self._stored.values()}
        self._watchers: dict[Callable[[], object], str] = {}
        self._reader = ThreadPoolExecutor(1, "keyring")  # its own, since waiting for a thread would look like an outage
        self._wanted = asyncio.Event()
        self._next_check = asyncio.Event()
        self._reachable = True
        self._deadlines: set[asyncio.Timeout] = set()

    def owner_secret(self) -> str:
        """An admin's token that only this process knows, and so cannot outlive it."""
        secret, token = tokens.mint(Role.ADMIN)
        self._own[tokens.digest_of(secret)] = token
        self._valid_ids.add(token.id)
        return secret

    async def find(self, secret: str) -> Token:
        digest = tokens.digest_of(secret)
        if (token := self._stored.get(digest) or self._own.get(digest)) is None:
            self.require_redis()
            self._unknown.add(digest)
            await self.catch_up()
            if (token := self._stored.get(digest)) is None:
                self.require_redis()
                raise Unauthorized("Invalid authorization token.")
        return token

    async def catch_up(self) -> None:
        """Wait for a check that begins after now. All who wait share it."""
        self._wanted.set()
        await self._next_check.wait()

    def require_redis(self) -> None:
        if not self._reachable:
            raise Busy(_OUTAGE)

    async def while_reachable(self, query: asyncio.Future[_T]) -> _T:
        """A query may rightly take long, but not for a Redis that has stopped answering."""
        try:
            async with asyncio.timeout(None) as deadline:
                self._deadlines.add(deadline)
                return await query
        except TimeoutError:
            raise Busy(_OUTAGE) from None
        finally:
            self._deadlines.discard(deadline)

    @contextlib.contextmanager
    def watching(self, token: Token, on_revoked: Callable[[], object]) -> Iterator[None]:
        """For a connection that outlasts its request."""
        self._watchers[on_revoked] = token.id
        if token.id not in self._valid_ids:
            on_revoked()
        try:
            yield
        finally:
            del self._watchers[on_revoked]

    async def run(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_CHECK_S):
                    await self._wanted.wait()
            self._wanted.clear()
            done, self._next_check = self._next_check, asyncio.Event()
            unknown, self._unknown = list(self._unknown), set()
            reading = asyncio.wrap_future(self._reader.submit(self._read, unknown))
            if not (await asyncio.wait([reading], timeout=PATIENCE_S))[0]:
                self._report("it does not answer")
                done.set()
                self._next_check.set()
                self._next_check = asyncio.Event()
            try:
                self._adopt(*await reading)
            except Exception as error:
                self._report(str(error)[-200:])
            else:
                self._report(None)
            done.set()

    def _read(self, unknown: list[bytes]) -> tuple[bytes | None, dict[bytes, Token]]:
        """The stamp, and the tokens asked about; or all of them, if the stamp has changed."""
        if not self._reachable:
            self._store.recover()
        if (stamp := tokens.stamp(self._store)) == self._stamp:
            return stamp, tokens.look_up(self._store, unknown)
        self._store.verify()  # the namespace may have been wiped or restored
        return stamp, tokens.by_digest(self._store)

    def _adopt(self, stamp: bytes | None, found: dict[bytes, Token]) -> None:
        is_whole, self._stamp = stamp != self._stamp, stamp
        if is_whole:
            self._stored, self._valid_ids = {}, {token.id for token in self._own.values()}
        self._stored |= found
        self._valid_ids.update(token.id for token in found.values())
        for on_revoked, token_id in list(self._watchers.items()) if is_whole else ():
            if token_id not in self._valid_ids:
                on_revoked()

    def _report(self, trouble: str | None) -> None:
        if self._reachable and trouble is not None:
            log.warning("Redis is not available: %s", trouble)
        elif not self._reachable and trouble is None:
            log.info("Redis is back.")
        self._reachable = trouble is None
        while self._deadlines and not self._reachable:
            self._deadlines.pop().reschedule(0)
