"""However a store comes to be older, no seq is used twice, and whoever saw a lost one is told."""

import shutil

from tests.restore.fixture import StoreTest


class Seq(StoreTest):
    def assert_lost(self, lost):
        """Also once so much is new that counting would have passed it."""
        self.assertEqual(self.replay(lost), "refused")
        self.assertGreater(self.publish("c", "d", "e")[0], lost)
        self.assertEqual(self.replay(lost), "refused")

    def test_restarts_give_no_gap(self):
        (a,) = self.publish("a")
        for end in self.stop, self.broker.kill, self.stop:
            end()
            self.broker.start()
        (b,) = self.publish("b")
        self.broker.kill()
        self.broker.start()
        self.publish("c")
        self.assertEqual((self.replay(a), self.replay(b), self.replay(b - 1)), ("b c", "c", "b c"))

    def test_a_copy_of_a_stopped_or_killed_broker_is_put_back_again_and_again(self):
        for end in self.stop, self.broker.kill:
            (saved,) = self.publish("a")
            end()
            copy = self.copy()
            self.broker.start()
            for _ in range(2):
                (lost,) = self.publish("b")
                end()
                self.put_back(copy)
                self.broker.start()
                self.assert_lost(lost)
                self.assertEqual(self.replay(saved), "c d e")

    def test_a_snapshot_of_a_running_broker(self):
        self.publish("a")
        snapshot = self.copy()
        (lost,) = self.publish("b")
        self.stop()
        self.put_back(snapshot)
        self.broker.start()
        self.assert_lost(lost)

    def test_a_dump_is_loaded(self):
        (saved,) = self.publish("a")
        self.stop()
        with self.database() as database:
            dump = list(database.iterdump())
            for pragma in "PRAGMA application_id", "PRAGMA user_version":
                dump.append(f"{pragma} = {database.execute(pragma).fetchone()[0]};")
        self.broker.start()
        (lost,) = self.publish("b")
        self.stop()
        shutil.rmtree(self.data)
        self.data.mkdir()
        with self.database() as database:
            database.executescript("\n".join(dump))
        self.broker.start()
        self.assert_lost(lost)
        self.assertEqual(self.replay(saved), "c d e")

    def test_a_backup_tells_every_reader_that_crosses_it(self):
        first, _ = self.publish("a", "a")
        backup = self.back_up()
        (lost,) = self.publish("b")
        self.broker.kill()
        shutil.rmtree(self.data)
        self.data.mkdir()
        shutil.copy(backup, self.file)
        self.broker.start()
        self.broker.await_log("restored from a backup")
        self.assert_lost(lost)
        self.broker.kill()
        self.broker.start()
        self.publish("f")
        self.assertEqual(self.replay(first), "a gap c d e f")

    def test_a_new_directory(self):
        (lost,) = self.publish("a")
        self.stop()
        shutil.rmtree(self.data)
        self.broker.start()
        self.declare()
        self.broker.await_log("in a new store")
        self.assert_lost(lost)
