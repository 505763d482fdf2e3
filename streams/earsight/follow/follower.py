"""Takes accounts in turn, a page at a time: fetch, make durable, and only then move the cursor."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import msgspec

from earsight.errors import BadInput, EarsightError, NotFound, Unavailable
from earsight.follow.cursors import RECHECK_EVERY_S, Cursor, Depth, StoredCursor, Sweep
from earsight.follow.services import Service
from earsight.music import scrobbles
from earsight.music.events import MAX_LISTEN_BYTES, Listen
from earsight.transport.base import PATIENCE_S, Transport

_FIRST_RETRY_S = 2.0
_LONGEST_RETRY_S = 600.0
_TRIES_IF_ONCE = 6
_T = TypeVar("_T")

log = logging.getLogger(__name__)


@dataclass
class _Account:
    user: str
    listener: str
    stored: StoredCursor
    owed: Depth
    """How deep its next sweep must go, at least."""
    due_s: float = 0.0
    failures: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    newest: set[bytes] = field(default_factory=set)
    """The first page of its last sweep, so that a poll sends only what is new."""


@dataclass
class Follower:
    service: Service
    transport: Transport
    every_s: float | None
    """Between polls of an account; None to catch up once."""
    clock: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep

    def run(self, listeners: Mapping[str, str], *, whole: bool = False) -> dict[str, str]:
        """Follow each user as the listener given, until none is left. Returns why any were given up."""
        accounts, problems, free_s = [], {}, 0.0
        for user, listener in listeners.items():
            stored = StoredCursor(self.transport.store, listener, f"{self.service.url} {user}")
            stored.create()
            accounts.append(_Account(user, listener, stored, Depth.WHOLE if whole else Depth.RECHECK))
        while accounts:
            account = min(accounts, key=lambda account: account.due_s)
            self.sleep(max(account.due_s - self.clock(), free_s - self.clock(), 0))
            try:
                wait_s = self._turn(account)
            except (NotFound, Unavailable) as error:
                if (wait_s := self._retry_s(account, error)) is None:
                    problems[account.user] = str(error)
                log.warning("%s: %s %s", account.user, error, f"(again in {wait_s:.0f} s)" if wait_s else "(given up)")
            free_s = self.clock() + self.service.pause_s
            if wait_s is None:
                accounts.remove(account)
            else:
                account.due_s = self.clock() + wait_s
        return problems

    def _turn(self, account: _Account) -> float | None:
        """Read one page. Returns how long the account may then rest, or None if it is done with."""
        cursor = self._patiently(account.stored.read)
        if cursor is None:
            log.warning("%s is no longer followed: they were forgotten, or Redis was emptied.", account.user)
            return None
        sweep, fresh = cursor.sweep, cursor.sweep is None
        if sweep is None:
            sweep = cursor.next_sweep(int(self.clock()), self.service.whole_every_s, account.owed)
        page = self.service.page(account.user, sweep)
        if self._patiently(account.stored.read) is None:  # forgotten while the page was on its way
            return 0.0
        self._send(account, self._listens(account, page.items), first_page=fresh)
        account.failures = 0
        if fresh:
            account.owed = Depth.POLL
        if page.oldest_s and page.oldest_s >= sweep.floor_s:
            self._patiently(partial(account.stored.replace, Cursor(cursor.read_s, sweep.after(page.oldest_s))))
            return 0.0
        self._patiently(partial(account.stored.replace, cursor.finished(sweep)))
        _report(account, sweep)
        return self.every_s if account.owed == Depth.POLL else 0.0  # a resumed sweep ends at an earlier run's time

    def _listens(self, account: _Account, items: list[object]) -> list[Listen]:
        listens = []
        for item in items:
            try:
                listens.append(self.service.listen(item, account.listener))
            except ValueError as error:
                account.skipped[str(error)] += 1
        return listens

    def _send(self, account: _Account, listens: list[Listen], *, first_page: bool) -> None:
        records = {msgspec.json.encode(listen): listen for listen in listens}
        new = []
        for record, listen in records.items():
            if record not in account.newest:
                try:
                    new.append(scrobbles.parse(record if len(record) <= MAX_LISTEN_BYTES else _bare(listen)))
                except BadInput as error:
                    account.skipped[str(error)] += 1
        self._patiently(partial(self._store, new))
        if first_page:
            account.newest = set(records)

    def _store(self, listens: list[Listen]) -> None:
        for batch in scrobbles.route(listens, self.transport.store.partitions):
            try:
                refused = self.transport.send(batch).result(PATIENCE_S)
            except TimeoutError:
                raise Unavailable(f"Nothing could be stored for {PATIENCE_S:.0f} s.") from None
            if refused:
                raise EarsightError(f"Listens were refused ({refused[0]}). `earsight status` has the details.")

    def _patiently(self, work: Callable[[], _T]) -> _T:
        return work() if self.every_s is None else self.transport.store.patiently(work, threading.Event())

    def _retry_s(self, account: _Account, error: NotFound | Unavailable) -> float | None:
        """An account that could once be read may be private or missing only for a while."""
        if isinstance(error, NotFound):
            was_read = self._patiently(account.stored.read) != Cursor()
            return RECHECK_EVERY_S if was_read and self.every_s is not None else None
        account.failures += 1
        if self.every_s is None and account.failures >= _TRIES_IF_ONCE:
            return None
        return max(min(_FIRST_RETRY_S * 2.0 ** min(account.failures - 1, 20), _LONGEST_RETRY_S), self.service.pause_s)


def _bare(listen: Listen) -> bytes:
    """The play counts, though its details do not fit."""
    return msgspec.json.encode(msgspec.structs.replace(listen, details=None))


def _report(account: _Account, sweep: Sweep) -> None:
    if sweep.depth == Depth.WHOLE:
        log.info("%s: read the whole history.", account.user)
    level = logging.DEBUG if sweep.depth == Depth.POLL else logging.WARNING  # each poll meets the same ones
    for reason, count in account.skipped.items():
        log.log(level, "%s: skipped %d (%s)", account.user, count, reason)
    account.skipped.clear()
