"""The failures that reach users as a message rather than a traceback."""


class EarsightError(Exception):
    """Says what went wrong and, where it can, what to do about it."""


class BadInput(EarsightError):
    """The request or data is wrong; sending it again will not help."""


class NotFound(EarsightError):
    """No such listener, worker, recording or model."""


class Unavailable(EarsightError):
    """Redis or Kafka is down or overloaded; the same request may succeed later."""


class NotEnoughData(EarsightError):
    """There is too little to train on yet."""


class NewerFormat(EarsightError):
    """Written by a later release, so this one must not touch it."""

    def __init__(self, what: str, found: int, known: int) -> None:
        super().__init__(f"{what} has format {found}, but this Earsight reads up to {known}. Upgrade Earsight.")
