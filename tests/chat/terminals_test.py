"""The chat through real telnet on a terminal, PuTTY's bytes and the holler command."""

import os
import pty
import re
import select
import shlex
import subprocess
from pathlib import Path

from tests.chat.fixture import ChatTest
from tests.support.broker import PATIENCE

README = (Path(__file__).parents[2] / "README.md").read_text()


class Terminal:
    def __init__(self, test, *command):
        self._master, slave = pty.openpty()
        process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, start_new_session=True)
        os.close(slave)
        test.addCleanup(os.close, self._master)
        test.addCleanup(process.wait)
        test.addCleanup(process.kill)
        self._unread = b""

    def type(self, line):
        os.write(self._master, line.encode() + b"\r")

    def expect(self, text):
        while text.encode() not in self._unread:
            assert select.select([self._master], [], [], PATIENCE)[0], f"no {text!r} in {self._unread}"
            self._unread += os.read(self._master, 4096)
        self._unread = self._unread.partition(text.encode())[2]


class Terminals(ChatTest):
    def setUp(self):
        super().setUp()
        self.start_brokers()
        self.holler = [os.environ["HOLLER"], "--url", f"127.0.0.1:{self.broker.frame_port}"]

    def telnet(self):
        terminal = Terminal(self, "telnet", "127.0.0.1", str(self.broker.port))
        terminal.expect("Escape character")
        return terminal

    def test_the_first_screen_of_the_readme(self):
        shell, conversation = re.findall(r"```\w*\n(.*?)```", README, re.DOTALL)[:2]
        program = re.search(r"echo '(.*)' \| ./dev holler ([^#]*)", shell)
        terminals = [self.telnet(), self.telnet()]
        header, *rows = conversation.splitlines()
        middle = header.index("Bob")
        self.assertGreater(len(rows), 5)
        for row in rows:
            cells = [row[:middle].strip(), row[middle:].strip()]
            if cells[0].startswith("-- ci has joined"):
                subprocess.run([*self.holler, *shlex.split(program[2])], input=program[1].encode(), capture_output=True, check=True)
            for terminal, cell in zip(terminals, cells):
                if cell.startswith("> "):
                    terminal.type(cell[2:])
            for terminal, cell in zip(terminals, cells):
                if cell and not cell.startswith("> "):
                    terminal.expect(f"{cell}\r\n")

    def test_the_start_and_the_help_lead_to_a_nick(self):
        self.assertIn("/nick", self.broker.log())
        self.assertRegex(self.visitor().listing("HELP")[3], "^ +/nick name ")

    def test_every_alphabet_gets_through_telnet(self):
        (bob,) = self.people("bob")
        plain, binary = self.telnet(), self.telnet()
        binary.type("MODE binary")
        binary.expect("+OK mode")
        for terminal, name in [(plain, "ann"), (binary, "cy")]:
            terminal.type(f"/nick {name}")
            terminal.expect(f"+OK you are {name}\r\n")
            bob.read_until(f"-- {name} has joined the room")
        plain.type("Åsa")
        plain.expect("type it again")
        for terminal, name in [(plain, "ann"), (binary, "cy")]:
            terminal.type("Нет, хорошо 😅 “Åsa” 李雷")
            self.assertEqual(bob.read_line(), f"<{name}> Нет, хорошо 😅 “Åsa” 李雷")

    def test_a_refused_line_in_a_pipe_does_not_stop_the_rest(self):
        (bob,) = self.people("bob")
        lines = "a\n/mgs bob psst\nAUTH ann s3cret\n/me\nb\n/leave\nunheard\n/join room\nc\n"
        done = subprocess.run([*self.holler, "chat", "--nick", "ci"], input=lines, capture_output=True, text=True, check=False)
        self.assertEqual((done.returncode, done.stderr.count("not sent")), (1, 4), done.stderr)
        self.assertEqual(bob.read_until("-- ci has left the room"), ["-- ci has joined the room", "<ci> a", "<ci> b"])
        self.assertEqual(bob.read_until("-- ci has left the room"), ["-- ci has joined the room", "<ci> c"])

    def test_the_bytes_of_putty(self):
        (bob,) = self.people("bob")
        putty = self.visitor()
        putty.send(b"\xff\xfb\x1f\xff\xfb\x20\xff\xfb\x18\xff\xfb\x27\xff\xfd\x01\xff\xfb\x03\xff\xfd\x03")
        putty.send("/nick zoëx\x7f\r\ngrüß dich\r\n")
        self.assertEqual(bob.read_until("<zoë> grüß dich"), ["-- zoë has joined the room"])
        self.assertTrue(putty.input.readline().endswith("+OK you are zoë\r\n".encode()))
        bob.do("hello", "/nick rob")
        self.assertEqual([putty.input.readline() for _ in range(2)], [b"<bob> hello\r\n", b"-- bob is now called rob\r\n"])

    def test_the_command_has_names_rooms_people_and_history(self):
        (bob,) = self.people("bob", room="dev")
        bob.do("KEEP room.dev", "earlier")
        chat = Terminal(self, "env", "TERM=xterm", *self.holler, "chat", "--nick", "ann")
        chat.expect("> ")
        for typed, shown in [("/rooms", "dev (1) room (1)"), ("/JOIN Dev", "] <bob> earlier"), ("/who", "in dev: ann bob"),
                             ("/nick BOB", "somebody is already called bob"), ("/mgs bob psst", "not sent"), ("/msg cy hi", "nobody")]:
            chat.type(typed)
            chat.expect(shown)
        for typed in ["hello", "/me waves", "/msg BOB psst", "/nick anna"]:
            chat.type(typed)
        expected = ["-- ann has joined dev", "<ann> hello", "* ann waves", "(private) <ann> psst"]
        # What history keeps may be overtaken.
        self.assertCountEqual([bob.read_line() for _ in range(5)], [*expected, "-- ann is now called anna"])
        chat.expect("you are anna")
        bob.do("/msg anna back", "/leave")
        chat.expect("(private) <bob> back")
        chat.expect("-- bob has left dev")

        self.broker.kill()
        self.broker.start()
        chat.expect("subscribed again")
        self.visitor("/nick cy", "/msg anna still there?")
        chat.expect("(private) <cy> still there?")
