"""The built broker on a PostgreSQL primary with a real standby."""

import select
import signal

from tests.store.postgres_case import PostgresCase
from tests.support.broker import wait_until
from tests.support.postgres import url_of

WAITING = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
LEFTOVERS = "SELECT 1 FROM holler.queue_counts WHERE writer NOT IN (SELECT id FROM holler.brokers)"


class StandbyCase(PostgresCase):
    def setUp(self):
        self.primary = self.server().start()
        # Otherwise a checkpoint, as for a second base backup, can remove WAL that the standby needs.
        self.primary.sql("ALTER SYSTEM SET wal_keep_size = '64MB'; SELECT pg_reload_conf()")
        self.standby = self.server()
        self.standby.take_base_backup(self.primary, "--write-recovery-conf")
        self.standby.start()
        self.url = url_of(self.primary, self.standby)

    def fail_over(self):
        self.primary.stop(signal.SIGQUIT)
        self.standby.start()
        self.standby.promote()


class SynchronousStandby(StandbyCase):
    def setUp(self):
        super().setUp()
        self.primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf()")
        wait_until(lambda: self.primary.sql("SELECT sync_state FROM pg_stat_replication") == "sync")

    def is_waiting(self, name="hollerd"):
        return self.primary.sql(f"SELECT 1 {WAITING} AND application_name = '{name}'") != ""

    def send_and_cut_short(self, client, command, how):
        """Leaves the command committed on the primary alone."""
        client.send(command + "\n")
        wait_until(self.is_waiting)
        self.primary.sql(f"SELECT pg_{how}_backend(pid) {WAITING} AND application_name = 'hollerd'")
        self.assertRegex(client.read_line(), "^-ERR storage .*(unknown|partly done)")

    def test_a_cancelled_wait_is_not_confirmed(self):
        client = self.client(self.broker(self.url), "QUEUE q t")
        self.standby.stop()
        self.send_and_cut_short(client, "PUBLISH t job", "cancel")

    def test_a_repeat_is_confirmed_only_once_it_survives_a_failover(self):
        broker = self.broker(self.url)
        client = self.client(broker, "QUEUE q t", "KEEP t")
        listener = self.client(broker, "SUBSCRIBE t")
        before = self.publish(broker, "before")
        self.standby.stop()
        self.send_and_cut_short(client, "PUBLISH;id=1 t job", "terminate")

        def resend():
            self.assertRegex(client.answer("PUBLISH;id=1 t job"), "^-ERR storage")
            return self.is_waiting()

        wait_until(resend)
        resend()
        self.standby.start()
        wait_until(lambda: client.answer("PUBLISH;id=1 t job").startswith("+OK"))
        self.fail_over()

        self.publish(broker, "after")
        self.assertEqual(client.counts("q"), "waiting=3 delayed=0 held=0")
        self.assertEqual(listener.read_until("after"), ["before", "job", "after"])
        self.assertEqual(self.resume(broker, before, "after"), ["job", "after"])

    def test_a_repeat_through_another_broker_waits_for_the_standby(self):
        first = self.client(self.broker(self.url), "QUEUE q t", "KEEP kept")
        other = self.client(self.broker(self.url + "&application_name=other"))
        commands = ["PUBLISH;id=1 t job", "PURGE q", "QUEUE q u", "KEEP v", "PUBLISH;id=1 kept news"]
        for command in commands:
            with self.subTest(command):
                wait_until(first.is_healthy)
                # Or the commit that waits might be the one that tidies up after the last session.
                wait_until(lambda: self.primary.sql(LEFTOVERS) == "")
                self.standby.stop()
                try:
                    self.send_and_cut_short(first, command, "terminate")
                    other.send(command + "\n")

                    def is_answered():
                        return select.select([other.socket], [], [], 0)[0] != []

                    wait_until(lambda: self.is_waiting("other") or is_answered())
                    was_early = is_answered()
                finally:
                    self.standby.start()
                self.assertRegex(other.read_line(), r"^\+OK")
                self.assertFalse(was_early)

    def lose_a_job(self, broker):
        """Another standby confirms it, and this one never gets it."""
        other = self.server()
        other.take_base_backup(self.primary, "--write-recovery-conf")
        client = self.client(broker)
        # Right after a base backup a commit can outlast its limit, and is then sent again.
        for command in ("QUEUE q j", "KEEP t"):
            wait_until(lambda each=command: client.answer(each).startswith("+OK"), broker.log)
        self.standby.stop()
        other.start()
        client.run("PUBLISH j lost")
        client.close()

    def test_the_standby_that_is_promoted_is_not_the_one_that_kept_up(self):
        brokers = [self.broker(self.url), self.broker(self.url)]
        self.lose_a_job(brokers[0])
        self.fail_over()
        for broker in brokers:
            self.publish(broker, f"new-{broker.port}")
        wait_until(lambda: "is older than" in brokers[0].log() + brokers[1].log())
        losses = self.standby.sql("SELECT count(*) FROM holler.history_skips WHERE has_lost")
        self.assertEqual(losses, "1")

    def test_the_broker_that_confirmed_the_lost_job_is_gone(self):
        watcher, gone = self.broker(self.url), self.broker(self.url)
        self.lose_a_job(gone)
        self.halt(gone)
        for _ in range(2):  # The second heartbeat shows that the first is complete.
            now = self.primary.sql("SELECT clock_timestamp()")
            wait_until(lambda now=now: self.primary.sql(f"SELECT 1 FROM holler.brokers WHERE seen > '{now}'"))
        self.fail_over()
        self.publish(watcher, "new")
        watcher.await_log("is older than")

    def test_a_broker_starts_and_stops_while_the_standby_is_away(self):
        self.standby.stop()
        broker = self.broker(self.url)
        client = self.client(broker, "QUEUE;memory m m")
        self.assertFalse(client.is_healthy())
        broker.await_log("synchronous standby")
        client.close()
        self.halt(broker)


class LaggingStandby(StandbyCase):
    def lose_a_message(self, broker):
        self.client(broker, "KEEP t", "QUEUE shared t").close()
        kept = self.publish(broker, "kept")
        written = self.primary.sql("SELECT pg_current_wal_flush_lsn()")
        has_it = f"SELECT pg_last_wal_replay_lsn() >= '{written}'"
        wait_until(lambda: self.standby.sql(has_it) == "t")
        self.standby.stop()
        return kept, self.publish(broker, "lost")

    def check_readers(self, broker, kept, lost):
        self.assertGreater(self.publish(broker, "new"), lost)
        self.assertEqual(self.resume(broker, lost, "new"), "gap")
        self.assertEqual(self.resume(broker, kept, "new"), "gap")
        self.assertEqual(self.resume(broker, 0, "new"), ["kept", "new"])

    def test_a_promotion_under_a_running_broker(self):
        broker = self.broker(self.url)
        listener = self.client(broker, "SUBSCRIBE t")
        kept, lost = self.lose_a_message(broker)
        self.client(broker, "QUEUE lost l")
        self.fail_over()

        # The first queue to be made here must not be taken for the one that was lost.
        broker.process.send_signal(signal.SIGSTOP)
        try:
            newcomer = self.client(self.broker(self.url))
            # The other may have been frozen with a lock, which the server takes seconds to free.
            wait_until(lambda: newcomer.answer("QUEUE found f").startswith("+OK"))
        finally:
            broker.process.send_signal(signal.SIGCONT)
        self.check_readers(broker, kept, lost)
        self.assertEqual(listener.read_until("new"), ["kept", "lost", "gap", "new"])
        client = self.client(broker, "PUBLISH f job")
        self.assertEqual(client.counts("found"), "waiting=1 delayed=0 held=0")
        self.assertEqual(client.counts("lost"), "")

    def test_a_promotion_while_the_broker_is_stopped(self):
        broker = self.broker(self.url)
        kept, lost = self.lose_a_message(broker)
        self.halt(broker)
        self.fail_over()
        broker.start()
        self.check_readers(broker, kept, lost)
        broker.await_log("promoted")
