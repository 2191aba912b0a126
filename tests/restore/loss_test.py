"""A store that has lost what it confirmed is never taken for a healthy one."""

import contextlib
import os
import shutil
import sqlite3
import stat

from tests.restore.fixture import StoreTest
from tests.support.broker import Broker, LineClient, wait_until


def flip(file, offset):
    content = bytearray(file.read_bytes())
    content[offset] ^= 1
    file.write_bytes(content)


class WhileStopped(StoreTest):
    def test_it_is_emptied_or_removed(self):
        (lost,) = self.publish("a")
        self.broker.kill()
        killed = self.copy()
        self.broker.start()
        self.stop()
        stopped = self.copy()
        for copy in killed, stopped:
            for also_removed in [], [self.log], [self.state], [self.log, self.state]:
                self.put_back(copy)
                for file in also_removed:
                    file.unlink()
                os.truncate(self.file, 0)
                self.assert_refused("emptied")
                self.file.unlink()
                if self.contents():
                    self.assert_refused("removed")
        self.put_back(killed)
        os.truncate(self.file, 0)
        self.accept_loss_and_start()
        self.declare()
        self.publish("b")
        self.assertEqual((self.replay(lost), self.replay(0)), ("refused", "b"))

    def test_it_is_swapped_for_another_store_or_an_older_copy(self):
        self.publish("other")
        self.stop()
        other = self.file
        self.start_new()
        self.publish("a")
        self.stop()
        older = self.copy() / "holler.db"
        self.broker.start()
        self.publish("b")
        self.stop()
        stopped = self.copy()
        self.broker.start()
        self.publish("c")
        backup = self.back_up()
        self.publish("d")
        self.broker.kill()
        killed = self.copy()
        for copy, file, fault, left in (
            (stopped, other, "replaced", "other"),
            (stopped, older, "replaced", "a"),
            (killed, other, "does not match its log", "other"),
            (killed, older, "does not match its log", "a"),
            (killed, backup, "does not match its log", "a b c"),
        ):
            self.put_back(copy)
            shutil.copy(file, self.file)
            self.assert_refused(fault)
            self.accept_loss_and_start()
            self.assertEqual(self.replay(0), left)
            self.broker.kill()

    def test_the_main_file_alone_will_do_only_after_an_orderly_stop(self):
        def keep_only_the_main_file():
            self.log.unlink()
            self.state.unlink()

        a, b = self.publish("a", "b")
        self.stop()
        keep_only_the_main_file()
        self.broker.start()
        self.publish("c")
        self.assertEqual(self.replay(a), "b c")
        self.broker.kill()
        keep_only_the_main_file()
        self.assert_refused("its log, holler.db-wal, is missing")
        self.log.write_bytes(bytes(8192))  # As an orderly stop leaves it.
        self.assert_refused("its log, holler.db-wal, is missing")
        self.accept_loss_and_start()
        self.publish("new")
        self.assertEqual((self.replay(a), self.replay(b)), ("b gap new", "refused"))

    def tear_page(self, table):
        with contextlib.closing(sqlite3.connect(self.copy() / "holler.db")) as database:
            query = "SELECT rootpage FROM sqlite_schema WHERE name = ?"
            (page,) = database.execute(query, [table]).fetchone()
        with self.file.open("r+b") as file:
            file.seek((page - 1) * 4096)
            file.write(bytes(512))

    def test_the_log_mends_a_torn_stamp(self):
        a, _ = self.publish("a", "b")
        self.broker.kill()
        self.tear_page("last_commit")
        self.broker.start()
        self.publish("c")
        self.stop()
        self.broker.start()
        self.assertEqual(self.replay(a), "b c")

    def test_an_accept_loss_that_fails_leaves_the_log_in_place(self):
        self.stop()
        self.broker.start()
        self.publish("a")
        self.broker.kill()
        self.tear_page("last_commit")
        self.tear_page("definitions")  # The log has no copy of this one.
        before = self.contents()
        status, said = self.hollerd("accept-loss")
        self.assertEqual(status, 1, said)
        self.assertEqual(self.contents().keys(), before.keys())
        self.assertTrue(self.contents() == before)

    def test_accept_loss_leaves_a_backup_to_the_broker(self):
        backup = self.back_up()
        self.stop()
        shutil.copy(backup, self.file)
        self.assertIn("restored from a backup", self.hollerd("accept-loss")[1])
        self.broker.start()
        self.broker.await_log("restored from a backup")

    def test_the_directory_is_a_link_to_nowhere(self):
        self.stop()
        shutil.rmtree(self.data)
        self.data.symlink_to(self.broker.directory / "unmounted")
        status, said = self.hollerd("--port", "0")
        self.assertEqual(status, 1)
        self.assertIn("No such file", said)

    def test_a_healthy_store_may_be_rebuilt_and_has_no_loss_to_accept(self):
        (a,) = self.publish("a")
        self.broker.kill()
        with self.database() as database:
            database.execute("VACUUM")
        self.assertRegex(self.hollerd("accept-loss")[1], "has lost nothing")
        flip(self.state, 0)
        self.broker.start()
        self.broker.await_log("holler.state")
        self.publish("b")
        self.assertEqual(self.replay(a), "b")

    def test_its_files_are_private_in_a_directory_that_is_not(self):
        def modes():
            return {stat.S_IMODE(file.stat().st_mode) for file in self.data.iterdir()}

        self.assertEqual(modes(), {0o600})
        self.stop()
        for file in self.file, self.log:
            file.chmod(0o644)
        self.broker.start()
        self.assertEqual(modes(), {0o600})


class DamagedLog(StoreTest):
    def setUp(self):
        super().setUp()
        self.seqs = self.publish("FIRST", "SECOND", "THIRD", "LAST")
        self.broker.kill()

    def offset_of(self, payload):
        return self.log.read_bytes().index(payload)

    def test_in_the_middle(self):
        flip(self.log, self.offset_of(b"THIRD"))
        self.assert_refused("damaged log")
        self.accept_loss_and_start()
        self.publish("new")
        self.assertEqual(self.replay(self.seqs[0]), "SECOND gap new")
        self.assertEqual(self.replay(self.seqs[2]), "refused")
        self.assertIn("waiting=3 ", self.client().run("QUEUES")[0])
        self.broker.kill()
        self.broker.start()

    def test_anywhere_else(self):
        whole = self.copy()
        third, last = self.offset_of(b"THIRD"), self.offset_of(b"LAST")
        for damage in (
            *(lambda at=at: flip(self.log, at) for at in (0, 9, 17, 31, 32, 41, 55, last)),
            *(lambda at=at: os.truncate(self.log, at) for at in (0, 20, third, last)),
            lambda: self.log.write_bytes(bytes(32) + self.log.read_bytes()[32:]),
            self.log.unlink,
        ):
            self.put_back(whole)
            damage()
            self.assert_refused("log")
        self.accept_loss_and_start()

    # After a power cut the state file may be behind. These three do without it.
    def test_later_commits_show_that_it_is_no_torn_write(self):
        self.state.unlink()
        flip(self.log, self.offset_of(b"THIRD"))
        self.assert_refused("damaged log")

    def test_a_torn_last_commit_is_dropped(self):
        self.state.unlink()
        flip(self.log, self.offset_of(b"LAST"))
        self.broker.start()
        self.assertEqual(self.replay(0), "FIRST SECOND THIRD")

    def test_a_torn_frame_that_looks_like_the_end_of_a_commit_is_dropped_too(self):
        self.state.unlink()
        frame = (self.offset_of(b"LAST") - 32) // (24 + 4096)
        # Its header straddled two sectors, and kept the size that an older commit had put there.
        flip(self.log, 32 + frame * (24 + 4096) + 7)
        self.broker.start()
        self.assertEqual(self.replay(0), "FIRST SECOND THIRD")

    def test_the_main_file_is_used_alone_if_it_is_newer_than_the_damage(self):
        log = self.log.read_bytes()
        with self.database() as database:
            database.execute("PRAGMA wal_checkpoint")
        self.log.write_bytes(log)
        flip(self.log, self.offset_of(b"THIRD"))
        self.assert_refused("damaged log")
        self.accept_loss_and_start()
        self.assertEqual(self.replay(0), "FIRST SECOND THIRD LAST")


class WhileRunning(StoreTest):
    def assert_nothing_is_confirmed(self):
        self.assertRegex(self.ask("PUBLISH t late"), "-ERR storage .*while in use.*backup")
        self.assertRegex(self.ask("QUEUE other t"), "-ERR storage")
        wait_until(lambda: "while in use" in self.broker.log(), self.broker.log)

    def test_a_file_or_the_directory_is_tampered_with(self):
        def replace(file, older):
            shutil.copy(older / file.name, self.broker.directory / "new")
            os.replace(self.broker.directory / "new", file)

        changes = {
            "remove the directory": lambda _: shutil.rmtree(self.data),
            "rename the directory": lambda _: self.data.rename(self.broker.directory / "moved"),
        }
        for name in "file", "log":
            for verb, change in {
                "remove": lambda file, _: file.unlink(),
                "rename": lambda file, _: file.rename(self.data / "moved"),
                "empty": lambda file, _: os.truncate(file, 0),
                "halve": lambda file, _: os.truncate(file, file.stat().st_size // 2),
                "replace": replace,
                "overwrite": lambda file, older: shutil.copy(older / file.name, file),
            }.items():
                changes[f"{verb} the {name}"] = lambda older, c=change, n=name: c(
                    getattr(self, n), older
                )
        for what, change in changes.items():
            with self.subTest(what):
                older = self.copy()
                # Enough for a checkpoint, so that both files differ from their copies.
                self.publish(300_000 * "a", "b")
                change(older)
                self.assert_nothing_is_confirmed()
            self.stop()
            self.start_new()

    def test_it_is_noticed_without_a_publish_and_a_deleted_log_is_saved(self):
        self.publish("a")
        self.log.unlink()
        wait_until(lambda: "while in use" in self.broker.log(), self.broker.log)
        monitor = self.client()
        wait_until(lambda: "+INFO storage_healthy 0" in monitor.run("STATS"))
        self.broker.kill()
        self.broker.start()
        self.assertEqual(self.replay(0), "a")

    def start_without_the_store(self):
        self.publish("a")
        self.stop()
        moved = self.data.rename(self.broker.directory / "moved")
        self.broker.start()
        return moved

    def test_one_that_turns_up_is_used(self):
        self.start_without_the_store().rename(self.data)
        client = self.client()
        wait_until(lambda: any("waiting=1 " in line for line in client.run("QUEUES")))
        client.run("PUBLISH t b")
        self.assertEqual(self.replay(0), "a b")

    def test_one_that_another_broker_makes_is_left_to_it(self):
        self.start_without_the_store()
        second = Broker("--data", self.data)
        self.addCleanup(second.stop)
        self.declare()
        wait_until(lambda: "in use by another broker" in second.log(), second.log)
        self.stop()
        with contextlib.closing(LineClient(second.port)) as client:

            def uptime():
                return next(int(row.split()[2]) for row in client.run("STATS") if "uptime" in row)

            # It looks once a second.
            until = uptime() + 3
            wait_until(lambda: uptime() >= until)
        self.broker.start()
        self.assertIn("q waiting=0 ", self.client().run("QUEUES")[0])

    def test_one_that_turns_up_is_checked(self):
        moved = self.start_without_the_store()
        os.truncate(moved / "holler.db", 0)
        moved.rename(self.data)
        wait_until(lambda: "emptied" in self.broker.log(), self.broker.log)
        self.assertRegex(self.ask("QUEUE q t"), "-ERR storage .*emptied")
