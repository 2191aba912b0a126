"""The model on records that are made by hand, to show that each of its checks can fail."""

import unittest

from tests.model import operations as ops
from tests.model.model import Model
from tests.model.names import ALL_GRANTS
from tests.model.operations import REFUSED, UNKNOWN


class ModelTest(unittest.TestCase):
    def setUp(self):
        self.record = ops.Record()
        self.grant(ALL_GRANTS)
        self.play(ops.Declare("archive", "t.a"))

    def grant(self, grants):
        self.record.note(ops.Reload({"ann": grants}))

    def begin(self, op):
        for each in [op, *getattr(op, "steps", [])]:
            each.user = "ann"
            self.record.begin(each)
        return op

    def play(self, op, *outcome):
        self.record.finish(self.begin(op), *outcome)
        return op

    def audit(self, *messages):
        self.record.note(ops.Restart("killed"))
        self.play(ops.Peek("archive", list(messages))).is_audit = True

    def expect(self, *sentences):
        problems = Model(self.record.operations).problems()
        self.assertEqual([each.splitlines()[0] for each in problems], list(sentences))

    def test_a_confirmed_message_is_lost(self):
        self.play(ops.Publish("m1", "t.a"))
        self.audit()
        self.expect("m1 is missing from archive:")

    def test_a_message_that_raced_its_binding_may_be_missing(self):
        publish = self.begin(ops.Publish("m1", "t.c"))
        self.play(ops.Declare("archive", "t.c"))
        self.record.finish(publish)
        self.audit()
        self.expect()

    def test_a_refused_message_is_stored(self):
        self.record.note(ops.Condition("store-failing", True))
        self.play(ops.Publish("m1", "t.a"), REFUSED, ["storage"])
        self.play(ops.Publish("m2", "t.a"), UNKNOWN, ["storage"])
        self.audit("m1", "m2")
        self.expect("m1 should not be in archive:")

    def test_an_ack_is_undone(self):
        self.play(ops.Publish("m1", "t.a"))
        self.play(ops.Settle("ack", "archive", "m1"))
        self.audit("m1")
        self.expect("m1 should not be in archive:")

    def test_a_job_is_finished_twice(self):
        self.play(ops.Publish("m1", "t.a"))
        self.play(ops.Settle("ack", "archive", "m1"))
        self.play(ops.Settle("ack", "archive", "m1"))
        self.expect("m1 was finished twice in archive:")

    def test_a_crash_leaves_half_a_transaction(self):
        transaction = ops.Transaction([ops.Publish("m1", "t.a"), ops.Publish("m2", "t.a")])
        self.play(transaction, UNKNOWN)
        self.audit("m1")
        self.expect("m2 is missing from archive:")

    def test_a_crash_leaves_a_transaction_without_its_ack(self):
        self.play(ops.Publish("m1", "t.a"))
        steps = [ops.Settle("ack", "archive", "m1"), ops.Publish("m2", "t.a")]
        self.play(ops.Transaction(steps), UNKNOWN)
        self.audit("m1", "m2")
        self.expect("m1 should not be in archive:")

    def test_an_error_belongs_to_another_command(self):
        self.play(ops.Publish("m1", "t.a"), REFUSED, ["queue-full"])
        self.expect("this command had no cause for this error:")

    def test_a_parked_command_outlives_its_right(self):
        publish = self.begin(ops.Publish("m1", "t.a"))
        self.grant(frozenset())
        publish.parked_until = self.record.now()
        self.record.finish(publish)
        self.expect(f"ann had no right to this, which ran after {publish.parked_until}:")

    def test_a_confirm_comes_before_the_sync(self):
        publish = self.play(ops.Publish("m1", "t.a"))
        publish.stalled_until = self.record.now()
        self.expect("this was confirmed while the disk was stalled:")

    def test_a_count_is_wrong(self):
        self.play(ops.Publish("m1", "t.a"))
        self.play(ops.List({"archive": 0, "archive.dead": 0}))
        self.expect("the count for archive should be 1 to 1, not 0:")

    def test_messages_change_places(self):
        self.play(ops.Publish("m1", "t.a"))
        self.play(ops.Publish("m2", "t.a"))
        self.audit("m2", "m1")
        self.expect("these are out of order in archive:")

    def test_a_seq_is_used_again(self):
        for message in ("m1", "m2"):
            self.play(ops.Keep("t.d"))
            self.play(ops.Publish(message, "t.d"))
            self.play(ops.Replay("t.d", [message], seqs=[7]))
            self.play(ops.Forget("t.d"))
        self.expect("seq 7 is used for both m1 and m2:")
