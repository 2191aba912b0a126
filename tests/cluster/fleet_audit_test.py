"""The audit must object to each kind of loss, or a run that passes it proves nothing."""

import unittest

from tests.cluster.fleet_audit import (
    GAP,
    Absence,
    Audit,
    Consumer,
    Delivery,
    Publish,
    ReceivedLog,
    Records,
)


class AuditCase(unittest.TestCase):
    def setUp(self):
        self.records = records = Records()
        for kind in ("live", "jobs", "kept"):
            stream = []
            name = records.add_stream(kind, "a", stream)
            stream += [Publish(f"{name}/{number}", number + 1, True) for number in range(4)]
        self.live, self.jobs, self.kept = records.streams.values()
        self.heard = [each.payload for each in self.live]
        records.received_logs.append(ReceivedLog("a", 0, self.heard))
        records.deliveries += [each.payload for each in self.jobs]
        records.done += [("a", each.payload) for each in self.jobs]
        for endpoint in "ab":
            records.histories[endpoint] = list(enumerate(each.payload for each in self.kept))
        self.expect(None)

    def expect(self, fault):
        self.assertRegex("\n".join(Audit(self.records).faults), fault or r"\A\Z")


class AuditFailureTest(AuditCase):
    def test_jobs(self):
        self.records.done.append(self.records.done[0])
        self.expect("acknowledged twice")
        self.jobs[0].confirmed = False
        self.expect("refused, yet seen by the workers")
        self.records.deliveries.pop()
        self.expect("lost to the workers")

    def test_history(self):
        history = self.records.histories["b"]
        self.kept[-1].confirmed = None
        history.pop()
        self.expect("not alike")
        history.reverse()
        self.expect("out of order at b")
        history.pop()
        self.expect("lost to b")

    def test_a_repeat(self):
        self.heard.append(self.heard[-1])
        self.expect("late or a repeat")

    def test_a_hole_needs_a_notice_in_its_place_and_an_outage(self):
        self.heard[1] = GAP
        self.expect("missed for no reason")
        self.records.outages.append((0, 9))
        self.expect(None)
        self.heard.append(self.heard.pop(1))
        self.expect("missed in silence")

    def test_the_end_of_a_killed_brokers_stream_needs_a_notice_too(self):
        del self.heard[2:]
        self.live[-1].confirmed = None
        self.expect("missed in silence")
        self.records.outages.append((0, 9))
        self.expect("missed in silence")
        self.heard.append(GAP)
        self.expect(None)
        del self.heard[0]
        self.expect("missed in silence")


class MemoryQueueTest(AuditCase):
    """The queue q has one job, which was sent at 10, confirmed at 11, and done at broker b."""

    def setUp(self):
        super().setUp()
        stream = []
        payload = self.records.add_stream("memory", "a", stream) + "/0"
        self.job = Publish(payload, 10, True, answered=11, queues=("q",), is_mandatory=True)
        stream.append(self.job)
        self.consumer = Consumer("b", "q", 0, [Delivery(payload, True)])
        self.records.consumers.append(self.consumer)
        self.expect(None)

    def absence(self, start, end, killed=None, queue="q", witnesses=()):
        self.records.absences[:] = [Absence(queue, witnesses, start, end, killed)]

    def test_a_job_is_lost_unless_an_ack_may_have_removed_it(self):
        self.consumer.deliveries[0].acknowledged = None
        self.expect(None)
        self.consumer.deliveries[0].acknowledged = False
        self.expect("lost from memory")
        self.consumer.deliveries.clear()
        self.expect("lost from memory")
        self.job.confirmed = None
        self.expect(None)

    def test_only_the_death_of_its_own_home_may_cost_a_job(self):
        self.consumer.deliveries.clear()
        self.absence(9, 20, killed=12)
        self.expect(None)
        self.absence(9, 20, killed=12, queue="other")
        self.expect("lost from memory")
        self.absence(9, 20)
        self.expect("lost from memory")
        self.records.outages.append((0, 99))
        self.expect("lost from memory")

    def test_a_death_excuses_no_job_from_before_or_after_it(self):
        self.consumer.deliveries.clear()
        self.absence(12, 20, killed=13)
        self.expect("lost from memory")
        self.absence(8, 20, killed=9)
        self.expect("lost from memory")

    def test_a_plain_publish_may_miss_a_queue_only_while_that_is_absent(self):
        self.job.is_mandatory = False
        self.job.queues = ("q", "r")
        self.expect("lost from memory.*'r'")
        self.absence(5, 20, queue="r")
        self.expect(None)
        for start, end in ((5, 9), (12, 20)):
            self.absence(start, end, queue="r")
            self.expect("lost from memory.*'r'")

    def test_a_refused_job_is_never_delivered(self):
        self.absence(9, 20, killed=12)
        self.job.confirmed = None
        self.expect(None)
        self.job.confirmed = self.consumer.deliveries[0].acknowledged = False
        self.expect("refused, yet delivered")

    def test_a_job_may_run_again_but_is_done_once(self):
        self.consumer.deliveries.append(Delivery(self.job.payload, None))
        self.expect(None)
        self.consumer.deliveries[1].acknowledged = True
        self.expect("acknowledged twice")

    def test_a_consumer_on_another_broker_must_be_told(self):
        self.absence(12, 20, witnesses=("c",))
        self.expect(None)
        self.absence(12, 20, witnesses=("b", "c"))
        self.expect("not told")
        self.consumer.until = 15
        self.expect("not told")
        self.consumer.was_told = True
        self.expect(None)

    def test_a_queue_is_missing_only_while_its_home_is(self):
        self.consumer.until, self.consumer.was_told = 15, True
        self.expect("missing for no reason")
        self.absence(12, 20)
        self.records.not_found.append(("q", 19))
        self.expect(None)
        self.records.not_found.append(("q", 21))
        self.expect("missing for no reason")
