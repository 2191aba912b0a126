"""The audit must object to each kind of loss, or a run that passes it proves nothing."""

import unittest

from tests.cluster.fleet_audit import GAP, Audit, ReceivedLog, Publish, Records


class AuditFailureTest(unittest.TestCase):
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
