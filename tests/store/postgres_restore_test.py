"""The built broker on a PostgreSQL store that becomes older, or empty."""

import signal
import subprocess

from tests.store.postgres_case import PostgresCase
from tests.support.broker import wait_until
from tests.support.postgres import program, run, url_of

DROP = "DROP SCHEMA holler CASCADE;\n"
EACH_TABLE = "SELECT format('{} holler.%I', tablename) FROM pg_tables WHERE schemaname = 'holler' "


class StoreCase(PostgresCase):
    def setUp(self):
        self.postgres = self.server().start()
        self.url = url_of(self.postgres)
        self.holler = self.broker(self.url)
        self.client(self.holler, "KEEP t", "QUEUE q t").close()


class Restores(StoreCase):
    def check_readers(self, lost):
        new = self.publish(self.holler, "new")
        self.assertGreater(new, lost)
        self.assertEqual(self.resume(self.holler, new - 1, "new"), ["new"])
        self.assertEqual(self.resume(self.holler, lost, "new"), "gap")

    def test_restarts_give_no_gap(self):
        first = self.publish(self.holler, "first")
        listener = self.client(self.holler, "SUBSCRIBE t")
        for how in (signal.SIGINT, signal.SIGQUIT):
            self.postgres.stop(how)
            self.postgres.start()
            self.publish(self.holler, how.name)
        self.assertEqual(listener.read_until("SIGQUIT"), ["SIGINT", "SIGQUIT"])
        self.assertNotIn("readers get a gap", self.holler.log())
        listener.close()
        self.halt(self.holler)
        self.postgres.sql("VACUUM FULL FREEZE")
        self.holler.start()
        self.publish(self.holler, "last")
        everything = ["first", "SIGINT", "SIGQUIT", "last"]
        self.assertEqual(self.resume(self.holler, first - 1, "last"), everything)

    def test_a_broker_that_starts_before_the_server_gives_a_gap_only_if_it_missed_something(self):
        for misses in (False, True):
            self.publish(self.holler, f"before-{misses}")
            self.halt(self.holler)
            self.postgres.stop()
            self.holler.start()
            listener = self.client(self.holler, "SUBSCRIBE t")
            self.holler.process.send_signal(signal.SIGSTOP)
            try:
                self.postgres.start()
                if misses:
                    self.publish(self.broker(self.url), "missed")
            finally:
                self.holler.process.send_signal(signal.SIGCONT)
            # This one races with the broker's first look at the rules, and must be kept too.
            self.publish(self.holler, f"racing-{misses}")
            self.publish(self.holler, f"last-{misses}")
            self.assertEqual("gap" in listener.read_until(f"last-{misses}"), misses)
            listener.close()

    def test_a_dump_restored_while_the_broker_is_stopped(self):
        oldest = self.publish(self.holler, "oldest")
        self.publish(self.holler, "kept")
        dump = self.postgres.dump()
        lost = self.publish(self.holler, "lost")
        for _ in range(2):
            self.halt(self.holler)
            self.postgres.sql(DROP + dump)
            self.holler.start()
            self.check_readers(lost)
            self.assertEqual(self.resume(self.holler, oldest, "new"), ["kept", "gap", "new"])
            self.holler.await_log("restored")
            lost = self.publish(self.holler, "lost")

    def test_a_dump_restored_in_one_transaction_under_the_broker(self):
        self.publish(self.holler, "kept")
        worker = self.client(self.holler, "CONSUME q")
        self.assertRegex(worker.read_line(), "^JOB.* kept$")
        dump = self.postgres.dump()
        listener = self.client(self.holler, "SUBSCRIBE t")
        lost = self.publish(self.holler, "lost")
        self.client(self.holler, "DROP q")
        self.postgres.sql(f"BEGIN; {DROP} {dump} COMMIT;")
        self.check_readers(lost)
        self.assertEqual(listener.read_until("new"), ["lost", "gap", "new"])
        client = self.client(self.holler)
        wait_until(lambda: client.counts("q") == "waiting=2 delayed=0 held=0")

    def test_the_broker_waits_for_the_end_of_a_restore(self):
        self.publish(self.holler, "kept")
        sections = [self.postgres.dump(f"--section={name}") for name in ("pre-data", "data")]
        rest = self.postgres.dump("--section=post-data")
        lost = self.publish(self.holler, "lost")
        client = self.client(self.holler)
        for script, logged in zip([DROP, *sections], ["was dropped", "was emptied", "lacks some"]):
            self.postgres.sql(script)
            wait_until(lambda words=logged: words in self.holler.log(), self.holler.log)
            self.assertRegex(client.answer("PUBLISH t early"), "^-ERR storage")
        self.postgres.sql(rest)
        self.check_readers(lost)
        self.assertEqual(client.counts("q"), "waiting=2 delayed=0 held=0")

    def test_the_command_in_the_manual_restores_under_the_broker(self):
        self.publish(self.holler, "kept")
        backup = self.postgres.directory / "holler.sql"
        self.postgres.dump(f"--file={backup}")
        lost = self.publish(self.holler, "lost")
        flags = ["--single-transaction", "-v", "ON_ERROR_STOP=1"]
        run([program("psql"), self.url, *flags, "-c", DROP, "-f", backup])
        self.check_readers(lost)

    def test_pg_restore_under_the_broker(self):
        self.publish(self.holler, "kept")
        backup = self.postgres.directory / "holler.dump"
        self.postgres.dump("--format=custom", f"--file={backup}")
        lost = self.publish(self.holler, "lost")
        flags = ["--clean", "--if-exists", "--exit-on-error", "--jobs=2"]
        run([program("pg_restore"), "-d", self.url, *flags, backup])
        self.check_readers(lost)
        self.assertEqual(self.client(self.holler).counts("q"), "waiting=2 delayed=0 held=0")

    def test_a_running_replay_is_told(self):
        publisher = self.client(self.holler, "UNBIND q t")
        dump = self.postgres.dump()
        for _ in range(40):
            publisher.run("PUBLISH t " + "x" * 500_000)
        reader = self.client(self.holler, "SUBSCRIBE;after=0 t")
        self.postgres.sql(f"BEGIN; {DROP} {dump} COMMIT;")
        self.publish(self.holler, "new")
        self.assertIn("gap", reader.read_until("new"))

    def copy_and_lose_a_message(self):
        self.publish(self.holler, "kept")
        self.postgres.stop()
        copy = self.server()
        copy.copy_files(self.postgres.data)
        self.postgres.start()
        return copy, self.publish(self.holler, "lost")

    def put_back(self, copy):
        self.postgres.stop()
        self.postgres.copy_files(copy.data)
        self.postgres.start()

    def test_copied_files_put_back_while_the_broker_is_stopped(self):
        copy, lost = self.copy_and_lose_a_message()
        self.halt(self.holler)
        self.put_back(copy)
        self.holler.start()
        self.check_readers(lost)

    def test_a_broker_that_knows_of_a_loss_tells_the_readers_of_one_that_does_not(self):
        copy, lost = self.copy_and_lose_a_message()
        self.holler.process.send_signal(signal.SIGSTOP)
        try:
            self.put_back(copy)
            listener = self.client(self.broker(self.url), "SUBSCRIBE t")
        finally:
            self.holler.process.send_signal(signal.SIGCONT)
        self.check_readers(lost)
        self.assertEqual(listener.read_until("new"), ["gap", "new"])

    def test_a_copy_of_the_database_in_the_same_server(self):
        self.halt(self.holler)
        self.postgres.sql("CREATE DATABASE copy TEMPLATE postgres", database="template1")
        self.holler.start()
        lost = self.publish(self.holler, "lost")
        self.halt(self.holler)
        script = "DROP DATABASE postgres; ALTER DATABASE copy RENAME TO postgres"
        self.postgres.sql(script, database="template1")
        self.holler.start()
        self.check_readers(lost)

    def test_a_base_backup(self):
        self.publish(self.holler, "kept")
        backup = self.server()
        backup.take_base_backup(self.postgres)
        listener = self.client(self.holler, "SUBSCRIBE t")
        lost = self.publish(self.holler, "lost")
        self.put_back(backup)
        self.check_readers(lost)
        self.assertEqual(listener.read_until("new"), ["lost", "gap", "new"])

    def test_a_base_backup_that_lacks_only_jobs(self):
        client = self.client(self.holler, "QUEUE jobs j")
        backup = self.server()
        backup.take_base_backup(self.postgres)
        client.run("PUBLISH j lost")
        self.put_back(backup)
        self.publish(self.holler, "new")
        self.holler.await_log("is older than")

    def test_a_dump_that_gets_the_same_transaction_id_in_another_server(self):
        kept = self.publish(self.holler, "kept")
        dump = self.postgres.dump()
        other = self.server()
        other.make_cluster()
        other.start().sql(dump + "UPDATE holler.store SET written_by = pg_current_xact_id()::xid")
        broker = self.broker(url_of(other))
        self.publish(broker, "new")
        self.assertEqual(self.resume(broker, kept - 1, "new"), ["kept", "gap", "new"])
        broker.await_log("restored")

    def test_a_server_that_hides_its_timeline_and_identifier(self):
        first = self.publish(self.holler, "first")
        self.halt(self.holler)
        self.postgres.sql("REVOKE ALL ON FUNCTION pg_current_wal_lsn, pg_control_system FROM PUBLIC")
        self.holler.start()
        self.publish(self.holler, "second")
        self.assertEqual(self.resume(self.holler, first, "second"), ["second"])

    def test_a_schema_that_is_dropped_and_made_again(self):
        lost = self.publish(self.holler, "lost")
        self.halt(self.holler)
        self.postgres.sql(DROP)
        self.holler.start()
        self.client(self.holler, "KEEP t")
        self.check_readers(lost)
        self.holler.await_log("an empty one was made")


class EmptiedStores(StoreCase):
    def check_refusals(self, logged):
        client = self.client(self.holler)
        self.assertRegex(client.answer("PUBLISH t job"), "^-ERR storage")
        wait_until(lambda: logged in self.holler.log(), self.holler.log)
        for command in ("PUBLISH t job", "QUEUE q t", "QUEUE other o", "KEEP k"):
            self.assertRegex(client.answer(command), "^-ERR storage")
        self.assertFalse(client.is_healthy())
        client.close()

    def test_emptied_tables(self):
        self.publish(self.holler, "job")
        dump = self.postgres.dump()
        for script in (
            "TRUNCATE holler.jobs",
            "TRUNCATE holler.history",
            "DELETE FROM holler.queues",
            EACH_TABLE.format("DELETE FROM") + "AND tablename <> 'schema_version' \\gexec",
        ):
            with self.subTest(script):
                self.postgres.sql(script)
                self.check_refusals("the shared store is away: the store in PostgreSQL was emptied")
                self.halt(self.holler)
                self.assertIn("was emptied", self.refusal_to_start(self.url))
            self.halt(self.holler)
            self.postgres.sql(DROP + dump)
            self.holler.start()

    def test_the_operator_may_go_on_with_what_is_left(self):
        lost = self.publish(self.holler, "lost")
        self.postgres.sql("TRUNCATE holler.jobs, holler.history")
        self.check_refusals("was emptied")
        self.postgres.sql("UPDATE holler.store SET emptied = NULL")
        self.publish(self.holler, "new")
        self.assertEqual(self.client(self.holler).counts("q"), "waiting=1 delayed=0 held=0")
        self.assertEqual(self.resume(self.holler, lost - 1, "new"), "gap")

    def test_what_was_lost_can_be_sent_again(self):
        self.publish(self.holler, "job")
        client = self.client(self.holler)
        for table, waiting in ("jobs", 1), ("history", 2), ("publish_ids", 3):
            self.postgres.sql(f"TRUNCATE holler.{table}")
            advice = f"of {table}. Restore a backup, or go on with what is left: UPDATE holler.store"
            self.check_refusals(advice)
            self.postgres.sql("UPDATE holler.store SET emptied = NULL")
            self.publish(self.holler, "job")
            self.assertEqual(client.counts("q"), f"waiting={waiting} delayed=0 held=0")
        self.holler.await_log("goes on with what is left")
        self.assertNotIn("was restored", self.holler.log())

    def test_going_on_is_not_advised_without_the_queues(self):
        self.halt(self.holler)
        self.postgres.sql("DELETE FROM holler.queues; TRUNCATE holler.jobs")
        self.assertRegex(self.refusal_to_start(self.url), "of queues.*drop the schema")

    def test_a_database_that_is_dropped_and_then_used_by_another_broker(self):
        script = "DROP DATABASE postgres WITH (FORCE); CREATE DATABASE postgres OWNER holler"
        self.postgres.sql(script, database="template1")
        self.check_refusals("was dropped")
        self.client(self.broker(self.url), "QUEUE q t")
        self.check_refusals("was replaced")

    def test_a_dump_that_is_loaded_on_top_of_the_store(self):
        load = [program("psql"), "-X", "-d", self.url]
        subprocess.run(load, input=self.postgres.dump(), text=True, capture_output=True, check=True)
        wait_until(lambda: "on top of it" in self.holler.log(), self.holler.log)
        self.check_refusals("on top of it")
