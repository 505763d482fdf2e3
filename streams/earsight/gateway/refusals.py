"""Why a request fails, in the one shape that every route and socket answers with."""

import logging

import msgspec

from earsight.errors import BadInput, EarsightError, NotEnoughData, NotFound, Unavailable
from earsight.store.connection import is_outage

RETRY_AFTER_S = 2
_MESSAGE_CHARS = 500

log = logging.getLogger(__name__)


class Unauthorized(EarsightError):
    """No token, or one that is unknown or revoked."""


class Forbidden(EarsightError):
    """A valid token that may not do this."""


class Conflict(EarsightError):
    """The events contradict what is stored."""


class TooLarge(EarsightError):
    """Over a limit on size."""


class Busy(Unavailable):
    """An outage or overload, in words that a caller may see."""


_CODES: dict[type[BaseException], int] = {
    BadInput: 400,
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    NotEnoughData: 404,
    Conflict: 409,
    TooLarge: 413,
    Busy: 503,
}


class Refusal(msgspec.Struct, frozen=True):
    code: int
    error: str


def refusal_of(error: BaseException) -> Refusal:
    """The words of an outage or a fault may name servers, so they stay out of the answer."""
    if code := next((_CODES[kind] for kind in type(error).__mro__ if kind in _CODES), None):
        return Refusal(code, str(error)[:_MESSAGE_CHARS])
    if is_outage(error):
        return Refusal(503, "Storage is not available. Try again shortly.")
    log.error("A request failed.", exc_info=error)
    return Refusal(500, "Something went wrong. The gateway's log has the details.")
