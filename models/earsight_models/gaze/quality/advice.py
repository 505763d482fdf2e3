"""What to do next for a worker. No advice rejects work, and only an interval's upper end can count against one."""

from dataclasses import dataclass
from enum import StrEnum

from earsight_models.gaze.quality.tasks import WINDOW

GOLD_SPACING = 5
"""A gold task is not advised within this many tasks of a known answer."""

_FALL = 0.15
_REVIEW_SHARE = 0.6


class Action(StrEnum):
    CARRY_ON = "carry_on"
    INSERT_GOLD = "insert_gold"
    OFFER_BREAK = "offer_break"
    OFFER_OTHER_TASKS = "offer_other_tasks"
    REVIEW = "review"


@dataclass(frozen=True)
class Standing:
    """A worker's latest window. `earlier` is the estimate for the full window before it, if there is one."""

    tasks: int
    estimate: float
    low: float
    high: float
    earlier: float | None
    usual_rate: float
    tracked_share: float
    recent_gold: bool


def advise(now: Standing) -> tuple[Action, str]:
    """The action and its reason."""
    if now.tasks < WINDOW:
        return Action.CARRY_ON, f"Too early to judge: {now.tasks} of {WINDOW} tasks done."
    poor, usual = _REVIEW_SHARE * now.usual_rate, f"{now.usual_rate:.0%}"
    found = f"Likely {now.low:.0%} to {now.high:.0%}" if now.low < now.high else f"{now.estimate:.0%}"
    found += f" of the last {now.tasks} answers are right"
    if now.earlier is not None and now.high < min(now.earlier - _FALL, now.usual_rate):
        return Action.OFFER_BREAK, f"{found}, down from about {now.earlier:.0%}."
    if now.high < poor:
        return Action.REVIEW, f"{found}, far below the usual {usual}."
    if now.high < now.usual_rate - _FALL:
        return Action.OFFER_OTHER_TASKS, f"{found}, below the usual {usual}."
    if not now.recent_gold and now.tracked_share < 0.5:
        return Action.INSERT_GOLD, "The tracker failed in most recent tasks, which says nothing about the work."
    if not now.recent_gold and now.low < poor:
        return Action.INSERT_GOLD, f"{found}; a known answer would narrow that."
    return Action.CARRY_ON, f"{found}."
