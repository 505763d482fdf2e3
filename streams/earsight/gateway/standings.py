"""The board that one listener's score is placed among.

Reading a large population's scores takes a good part of a second, and one listen hardly moves their tertile cuts.
So a large board is held, and renewed in the background; a small one is always current.
"""

from earsight.music import board
from earsight.music.board import Board
from earsight.store.connection import Store
from earsight_models.music.measures import Scope

RENEW_S = 60.0
_LARGE = 2000


class _Held:
    def __init__(self, _: Store) -> None:
        self.boards: dict[Scope, Board] = {}


def standings(store: Store, scope: Scope) -> Board:
    held = store.shared(_Held).boards.get(scope)
    return held if held is not None and len(held) >= _LARGE else _read(store, scope)


def renew(store: Store) -> None:
    for scope in {Scope.OWN, *store.shared(_Held).boards}:
        _read(store, scope)


def _read(store: Store, scope: Scope) -> Board:
    found = board.recent(store, scope)
    _ = found.tertiles, found.cuts  # worked out now, and not by the first request
    store.shared(_Held).boards[scope] = found
    return found
