"""The Last.fm and ListenBrainz APIs, each as pages of listens from the newest back."""

import logging
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx
import msgspec

from earsight.errors import BadInput, NotFound, Unavailable
from earsight.follow.cursors import Depth, Sweep
from earsight.music.events import Listen
from earsight.music.formats import shapes

MAX_REPLY_BYTES = 32 * 2**20
_REQUEST_GAP_S = 1.0
_RATE_LIMITED_S = 60.0
_LONGEST_PAUSE_S = 3600.0
_POLL_SIZE = 100

logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs each URL, and Last.fm's hold the key


class Page(NamedTuple):
    items: list[Any]
    oldest_s: int | None
    """None on the last page."""


class Service(ABC):
    """`page` raises `NotFound` for this account, `BadInput` for all of them, and `Unavailable` for now."""

    name: str
    whole_every_s: float
    """How often a whole history is read again, for listens added far in the past."""

    def __init__(self, url: str, secret: str) -> None:
        if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url):
            raise BadInput("--url takes an http:// or https:// address, without a password or query.")
        if not re.fullmatch(r"[!-~]*", secret):
            raise BadInput(f"The {self.name} key or token has a space or an unusual character.")
        self.url, self._secret = url.rstrip("/"), secret
        self.pause_s = _REQUEST_GAP_S
        """How long the latest reply asks us to wait."""
        self._client = httpx.Client(timeout=60, headers={"User-Agent": f"Earsight/{version('earsight')}"})

    @abstractmethod
    def page(self, user: str, sweep: Sweep) -> Page: ...

    @abstractmethod
    def listen(self, item: object, listener: str) -> Listen:
        """Raises `ValueError` with a short reason."""

    def close(self) -> None:
        self._client.close()

    def _get(self, path: str, query: Mapping[str, str | int], headers: Mapping[str, str]) -> tuple[int, Any]:
        """The status and the JSON, or None where the reply is something else."""
        self.pause_s, body = _REQUEST_GAP_S, bytearray()
        try:
            with self._client.stream("GET", self.url + path, params=query, headers=headers) as reply:
                for chunk in reply.iter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise Unavailable(f"{self.name} sent more than {MAX_REPLY_BYTES:,} bytes for one page.")
        except httpx.InvalidURL as error:
            raise BadInput(f"--url is not an address: {self._words(error)}") from None
        except httpx.HTTPError as error:
            raise Unavailable(f"{self.name} cannot be reached: {self._words(error)}") from None
        self.pause_s = min(max(_asked_pause_s(reply), _REQUEST_GAP_S), _LONGEST_PAUSE_S)
        try:
            return reply.status_code, msgspec.json.decode(body)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return reply.status_code, None

    def _words(self, said: object) -> str:
        """Someone else's message, fit to show."""
        text = str(said).replace(self._secret, "...") if self._secret else str(said)
        return repr(text[:200])

    def _unexpected(self, status: int) -> Exception:
        if 300 <= status < 500 and status not in (408, 429):
            return BadInput(f"{self.name} answered {status}. Check --url, and the key or token.")
        return Unavailable(f"{self.name} answered {status}, without listens.")


class LastFm(Service):
    name = "Last.fm"
    whole_every_s = math.inf
    _NO_ACCOUNT = (6, 17)  # unknown; private
    _PASSING = (8, 11, 16, 29)
    _RATE_LIMITED = 29

    def page(self, user: str, sweep: Sweep) -> Page:
        query = {"method": "user.getrecenttracks", "user": user, "api_key": self._secret, "format": "json"}
        place = {"to": sweep.before_s, "page": sweep.page, "limit": _POLL_SIZE if sweep.depth == Depth.POLL else 200}
        status, body = self._get("/", {**query, **place}, {})
        match body:
            case {"error": int(code)}:  # with any status, 200 too
                if code == self._RATE_LIMITED:
                    self.pause_s = max(self.pause_s, _RATE_LIMITED_S)
                kind = NotFound if code in self._NO_ACCOUNT else Unavailable if code in self._PASSING else BadInput
                raise kind(f"Last.fm error {code}: {self._words(body.get('message'))}")
            case {"recenttracks": {"@attr": {"totalPages": pages}} as recent} if str(pages).isdecimal():
                tracks = recent.get("track") or []
                tracks = tracks if isinstance(tracks, list) else [tracks]
                played = [track for track in tracks if not _is_playing(track)]
                if (oldest_s := _oldest_s(played)) is not None or sweep.page > int(pages):
                    return Page(played, oldest_s if sweep.page < int(pages) else None)
        raise self._unexpected(status)

    def listen(self, item: object, listener: str) -> Listen:
        return shapes.from_lastfm(item, listener)


class ListenBrainz(Service):
    name = "ListenBrainz"
    whole_every_s = 7 * 86_400  # it takes imports of any age

    def page(self, user: str, sweep: Sweep) -> Page:
        """It has no page numbers, so a second is passed once a page holds nothing else.

        Only an empty page ends a history, since a server may send fewer listens than were asked for.
        """
        count = _POLL_SIZE if sweep.depth == Depth.POLL else 1000
        status, body = self._get(
            f"/1/user/{quote(user, safe='').replace('.', '%2E')}/listens",
            {"max_ts": sweep.before_s - (sweep.page - 1), "count": count},
            {"Authorization": f"Token {self._secret}"} if self._secret else {},
        )
        match status, body:
            case 200, {"payload": {"listens": list(listens)}}:
                if (oldest_s := _oldest_s(listens)) is not None or not listens:
                    return Page(listens, oldest_s)
            case 404, {"error": message}:
                raise NotFound(f"ListenBrainz says {self._words(message)}")
        raise self._unexpected(status)

    def listen(self, item: object, listener: str) -> Listen:
        return shapes.from_listenbrainz(item, listener)


def _is_playing(track: object) -> bool:
    match track:
        case {"@attr": {"nowplaying": "true" | True}}:
            return True
    return False


def _oldest_s(items: list[Any]) -> int | None:
    """Of unusable listens too, which must not hold up a sweep."""
    seconds = []
    for item in items:
        match item:
            case {"listened_at": second} | {"date": {"uts": second}} if re.fullmatch("[0-9]{1,10}", str(second)):
                seconds.append(int(second))
    return min(seconds, default=None)


def _asked_pause_s(reply: httpx.Response) -> float:
    limited = reply.status_code == 429
    asked = [reply.headers.get("Retry-After", "")]
    if limited or reply.headers.get("X-RateLimit-Remaining") == "0":
        asked.append(reply.headers.get("X-RateLimit-Reset-In", ""))
    rounded_up = [float(seconds) + 1 for seconds in asked if seconds.isdecimal()]
    return max(rounded_up, default=_RATE_LIMITED_S if limited else 0.0)
