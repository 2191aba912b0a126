"""Claims, outcomes and listings behind a load balancer, which gives each connection to the next broker."""

import itertools

from tests.http import claims_test, listings_test, publishing_test
from tests.http.fixture import HttpTest
from tests.support.cluster import Cluster


class RoundRobin(HttpTest):
    def begin(self, config=""):
        self.cluster = Cluster(self, "--shutdown-timeout", "0s", has_store=True, config=config)
        self._brokers = itertools.cycle(self.cluster.brokers)
        self.seen = set()

    @property
    def broker(self):
        return next(self._brokers)


class DurableClaims(RoundRobin, claims_test.Claims):
    def test_the_jobs_that_were_claimed_on_a_dead_broker_go_to_others(self):
        self.begin()
        self.declare()
        self.fill("x")
        doomed = self.broker
        self._brokers = itertools.repeat(doomed)
        [job] = self.claim()
        doomed.kill()
        self._brokers = itertools.cycle(each for each in self.cluster.brokers if each is not doomed)
        [again] = self.claim()
        self.assertEqual((again["id"], again["attempt"]), (job["id"], 2))
        self.assertIn(self.settle(job, "ack").code, ("no-job", "storage"))
        self.assertEqual(self.settle(again, "ack").status, 200)


class ClaimsInMemory(RoundRobin, claims_test.Claims):
    lifetime = "&memory"


class Outcomes(RoundRobin, publishing_test.Outcomes):
    pass


class Listings(RoundRobin, listings_test.Listings):
    pass
