import pytest

from tests.chaos import faults
from tests.chaos.deployment import Mode
from tests.chaos.schedule import run_schedule
from tests.services import require_program

SCHEDULES = {
    Mode.KAFKA: [
        faults.malformed_records,
        faults.lose_commit_replies,
        faults.kill_replay,
        faults.kill_between_commit_and_advice,
        faults.redis_loses_its_tail,
        faults.kill_gateway,
    ],
    Mode.LOCAL: [faults.kill_redis, faults.kill_gateway, faults.redis_out_of_memory, faults.interrupt_gateway],
}


@pytest.mark.timeout(600)
@pytest.mark.parametrize("mode", SCHEDULES)
def test_a_short_schedule_equals_an_undisturbed_run(mode, tmp_path):
    if mode == Mode.KAFKA:
        require_program("java", "mvn")
    compared = run_schedule(tmp_path, mode, 0, SCHEDULES[mode])
    assert compared["listens"] > 400
    assert compared["tasks"] > 0
