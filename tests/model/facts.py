"""Values that change over time, where the order of changes that overlap is not known."""

from collections import defaultdict
from dataclasses import dataclass

from tests.model.operations import DONE, REFUSED, Operation


@dataclass
class Change:
    op: Operation
    value: object
    is_certain: bool  # Otherwise it may not have happened.


class Facts:
    """Each fact has a key, and is False until it is changed."""

    def __init__(self):
        self._changes = defaultdict(list)

    def change(self, key, op, value, is_certain=True):
        if op.outcome != REFUSED:
            self._changes[key].append(Change(op, value, is_certain and op.outcome == DONE))

    def changes(self, *keys):
        return [change for key in keys for change in self._changes.get(key, ())]

    def possible(self, key, op):
        return possible(self.changes(key), op)


def possible(changes, op):
    """The values that a fact may have had at some moment while `op` ran."""
    changes = [each for each in changes if each.op is not op and not op.precedes(each.op)]
    earlier = [each.op for each in changes if each.is_certain and each.op.precedes(op)]
    if not earlier:
        return {False} | {each.value for each in changes}
    earlier.sort(key=lambda each: -each.start)
    return {each.value for each in changes if not any(map(each.op.precedes, earlier))}
