from dataclasses import replace

import pytest

from earsight_models.gaze.quality.advice import Action, Standing, advise

FINE = Standing(
    tasks=10, estimate=0.8, low=0.6, high=1, earlier=0.8, usual_rate=0.7, tracked_share=1, recent_gold=False
)
POOR = {"estimate": 0.2, "low": 0.05, "high": 0.4}
UNSURE = {"estimate": 0.45, "low": 0.1, "high": 0.8}


@pytest.mark.parametrize(
    ("changes", "action", "reason"),
    [
        ({}, Action.CARRY_ON, "60% to 100%"),
        (POOR | {"tasks": 3}, Action.CARRY_ON, "Too early"),
        (POOR, Action.OFFER_BREAK, "down from about 80%"),
        (POOR | {"earlier": 0.3}, Action.REVIEW, "far below the usual 70%"),
        (POOR | {"earlier": None, "high": 0.5}, Action.OFFER_OTHER_TASKS, "below the usual 70%"),
        (UNSURE, Action.INSERT_GOLD, "known answer"),
        (UNSURE | {"recent_gold": True}, Action.CARRY_ON, "10% to 80%"),
        (UNSURE | {"tracked_share": 0}, Action.INSERT_GOLD, "tracker failed"),
    ],
)
def test_each_standing_has_its_advice_and_reason(changes, action, reason):
    advice = advise(replace(FINE, **changes))
    assert advice[0] == action and reason in advice[1]
