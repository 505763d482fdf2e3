"""Whether an answer was right: by a label, or else by the task's end marker, or else by the answer key."""

from collections.abc import Mapping, Sequence
from typing import Annotated

import msgspec

from earsight.gaze.events import Answer, Name
from earsight.gaze.task import Task
from earsight.names import fold
from earsight.store.connection import Shard

MAX_ACCEPTED_ANSWERS = 100
ANSWER_KEY = "answers"

RightAnswer = Answer | Annotated[list[Answer], msgspec.Meta(max_length=MAX_ACCEPTED_ANSWERS)] | None
AnswerKey = dict[Name, RightAnswer]
"""For each task its right answer, or a list of those accepted, or null to withdraw it."""


def accepted_answers(right: RightAnswer) -> list[str]:
    return [] if right is None else [_spelling(each) for each in (right if isinstance(right, list) else [right])]


def with_truth(shard: Shard, recordings: Sequence[tuple[list[Task], Mapping[str, bool]]]) -> list[list[Task]]:
    """Each recording's tasks, with `correct` filled in from the labels beside them and from the answer key."""
    answered = list({task.task for tasks, _ in recordings for task in tasks if task.answer is not None})
    stored = shard.redis.hmget(shard.key(ANSWER_KEY), answered) if answered else []
    key = {task: msgspec.msgpack.decode(right) for task, right in zip(answered, stored, strict=True) if right}

    def marked(task: Task, labels: Mapping[str, bool]) -> Task:
        correct = labels.get(task.task, task.correct)
        if correct is None and task.answer is not None and key.get(task.task):
            correct = _spelling(task.answer) in key[task.task]
        return msgspec.structs.replace(task, correct=correct)

    return [[marked(task, labels) for task in tasks] for tasks, labels in recordings]


def _spelling(answer: Answer) -> str:
    """Case and outer spaces do not count, and 2, 2.0 and "2" are one answer."""
    return fold(str(int(answer) if isinstance(answer, float) and answer.is_integer() else answer))
