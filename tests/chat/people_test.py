"""Names, rooms and private messages. cluster_test.py runs the same tests on a cluster."""

import re
import time

from pika import spec

from tests.access.fixture import EVERYTHING, token
from tests.chat.fixture import ChatTest
from tests.support.protocol_clients import Amqp, Http


class Conversation(ChatTest):
    def setUp(self):
        super().setUp()
        self.start_brokers()

    def test_people_see_names_and_the_plain_room_stays_plain(self):
        plain = self.visitor()
        ann, bob = self.people("ann", "bob")
        bob.send("hello\n/me waves\n/nick Robert\nit is me\nQUIT\n")
        expected = ["<bob> hello", "* bob waves", "-- bob is now called Robert", "<Robert> it is me"]
        self.assertEqual(ann.read_until("-- Robert has left the room"), expected)
        self.assertEqual(plain.read_until("it is me"), ["hello", "waves"])
        plain.send("who am I?\n")
        self.assertRegex(ann.read_line(), r"^<guest~[-0-9a-f]+> who am I\?$")
        self.assertEqual(plain.sync(), [])

    def test_with_a_nick_every_sentence_is_chat(self):
        ann, bob = self.people("ann", "bob")
        sentences = ["publish the report please", "Subscribe now", "help", "quit", "ping", "/usr/bin is full"]
        self.assertEqual(ann.do(*sentences), [])
        self.assertEqual([bob.read_line() for _ in sentences], [f"<ann> {each}" for each in sentences])
        for line, code in [("auth ann s3cret", "auth"), ("Auth ann s3cret", "ambiguous"), ("/mgs bob s3cret", "syntax")]:
            self.assert_error(ann, line, code)
        ann.do("SUBSCRIBE news", "", "the end")
        self.assertEqual(bob.read_line(), "<ann> the end")

    def test_no_line_of_the_plain_room_has_become_a_command(self):
        speaker, listener = self.visitor(), self.visitor()
        lines = ["nick ann", "NICK ann", "JOIN us", "WHO", "ME too", "MSG bob hi", "LEAVE", "ROOMS", "PRESENCE x", "help me"]
        self.assertEqual(speaker.do(*lines), [])
        self.assertEqual([listener.read_line() for _ in lines], lines)
        for command in ["/join dev", "/leave", "/me waves", "/msg ann hi"]:
            self.assertIn("/nick", speaker.ask(command)[-1])

    def test_a_name_is_unique_however_it_is_spelt(self):
        (jose,) = self.people("José")
        other = self.visitor()
        for name in ["josé", "JOSÉ", "Jose\u0301", "Jоsé", "Ｊosé", "Holler"]:
            self.assert_error(other, f"/nick {name}", "conflict")
        for name in ["", "a b", "a\u200bb", "a\u3164", "a\x01b", "<a>", "guest~1", "*", "a.", "-a", "a\u202e", "a\ufe0f", "\U00013441"]:
            self.assert_error(other, f"/nick {name}", "syntax")
        self.assert_error(other, f"/nick {'日' * 33}", "too-long")
        self.assertEqual(other.ask(f"  /NICK  {'日' * 32} \r"), [f"+OK you are {'日' * 32}"])
        self.assertEqual(jose.ask("/nick JOSÉ")[-1], "+OK you are JOSÉ")
        self.assert_error(other, "/nick josé", "conflict")
        jose.close()
        other.read_until("-- JOSÉ has left the room")
        self.await_listing(other, "/who", ["日" * 32])
        self.assertEqual(other.ask("/nick josé"), ["+OK you are josé"])

    def test_of_those_who_want_one_name_at_once_exactly_one_gets_it(self):
        rivals = [self.visitor("MODE raw") for _ in range(12)]
        for number in range(20):
            for each in rivals:
                each.send(f"/nick n{number}\n")
            answers = sorted(each.read_line().split()[0] for each in rivals)
            self.assertEqual(answers, ["+OK", *11 * ["-ERR"]])

    def test_nothing_poses_as_someone_else(self):
        (ann,) = self.people("ann")
        forger = self.visitor("CLIENT bob")
        forger.do("PUBLISH;h.from=bob;h.speaker=bob;escaped room x\\n<bob> y\\r\\x1b[2K", "-- bob has joined the room")
        self.assertRegex(ann.read_line(), r"^<guest~\S+> x\\n<bob> y\\r\\x1b\[2K$")
        self.assertRegex(ann.read_line(), r"^<guest~\S+> -- bob has joined the room$")
        self.assert_error(forger, "PUBLISH;from=bob room x", "syntax")
        for topic in ["_people.room", "_presence.room", "_roster"]:
            self.assert_error(forger, f"PUBLISH {topic} join bob", "denied")

        self.connect(Http).publish("room", b"by http")
        self.assertRegex(ann.read_line(), r"^<guest~\S+> by http$")
        amqp = self.connect(Amqp)
        amqp.call(spec.Exchange.Declare(0, "front", "topic"), spec.Exchange.DeclareOk)
        amqp.call(spec.Exchange.Bind(0, "amq.topic", "front", "room"), spec.Exchange.BindOk)
        for exchange in ["amq.topic", "front"]:
            amqp.send(amqp.encode_publish("room", b"by amqp", exchange))
            self.assertRegex(ann.read_line(), r"^<guest~\S+> by amqp$")

    def test_a_dead_letter_does_not_speak_for_anyone(self):
        amqp = self.connect(Amqp)
        arguments = {"x-message-ttl": 0, "x-dead-letter-exchange": "amq.topic", "x-dead-letter-routing-key": "room.deploy"}
        amqp.call(spec.Queue.Declare(0, "trap", arguments=arguments), spec.Queue.DeclareOk)
        amqp.call(spec.Queue.Bind(0, "trap", "amq.topic", "room.lunch"), spec.Queue.BindOk)
        (bob,) = self.people("bob", room="deploy")
        self.visitor("/nick ann", "/join lunch", "yes, go ahead")
        self.assertEqual(bob.read_line(), "<guest~dead-letter> yes, go ahead")

    def test_a_room_is_a_topic(self):
        program = self.visitor("MODE raw", "SUBSCRIBE room.*", "QUEUE log room.dev")
        ann, bob, cy = self.people("ann", "bob", "cy")
        self.assertEqual(ann.ask("/join #Dev"), ["+OK you are in dev"])
        self.assertEqual(bob.read_line(), "-- ann has left the room")
        self.await_listing(bob, "/who dev", ["ann"])
        bob.send("/join room.dev\nhello\n")
        self.assertEqual(ann.read_until("<bob> hello"), ["-- bob has joined dev"])
        self.assertEqual(program.read_line(), "MESSAGE;from=bob room.dev hello")
        self.await_listing(program, "PEEK log", ["JOB;attempt=0;queue=log;from=bob room.dev hello"])
        self.await_listing(cy, "/rooms", ["dev 2", "room 1"])
        cy.do("SUBSCRIBE room.dev")
        self.assertEqual(ann.read_line(), "-- cy has joined dev")
        self.assertNotIn("hello", "".join(bob.do("again")))
        cy.read_until("[dev] <bob> again")
        self.assert_error(ann, "/join a.b", "bad-topic")
        self.assertEqual(ann.ask("/leave")[-1], "+OK you are in the room")
        self.assertEqual(ann.ask("/leave")[-1], "+OK you are in no room")
        self.assertEqual(ann.ask("/leave")[-1], "+OK you are in no room")
        self.assert_error(ann, "anyone?", "not-in-room")
        early = self.visitor("MODE raw", "SUBSCRIBE room.dev", "/nick early")
        bob.close()
        early.read_until("-- bob has left dev")

    def test_a_private_message_reaches_one_person(self):
        snoop = self.visitor("MODE raw", "SUBSCRIBE #", "QUEUE all #")
        ann, bob, cy = self.people("Ann", "bob", "cy")
        for command in ["SUBSCRIBE _private.Ann", "SUBSCRIBE _private.*", "QUEUE q _private.Ann", "KEEP _private.Ann"]:
            self.assert_error(snoop, command, "(denied|bad-topic)")
        self.assertEqual(bob.do("/msg @ann: psst", "aloud"), ["+OK sent to ann"])
        self.assertEqual(ann.read_until("<bob> aloud"), ["(private) <bob> psst"])
        self.assertEqual(cy.read_line(), "<bob> aloud")
        self.assertNotIn("Ann", "".join(snoop.do("PEEK all", "TOPICS")))
        ann.do("/nick anna")
        bob.read_until("-- Ann is now called anna")
        self.await_listing(bob, "/who", ["anna", "bob", "cy"])
        self.assertEqual(bob.ask("/nick bob"), ["+OK you are bob"])  # This hears from all brokers.
        self.assert_error(bob, "/msg Ann psst", "not-found")
        bob.do("/msg anna again")
        self.assertEqual(ann.read_line(), "(private) <bob> again")

    def test_joining_shows_the_last_lines_with_names_and_times(self):
        (ann,) = self.people("ann", room="dev")
        ann.do("KEEP room.dev", "KEEP room")
        before = time.time()
        ann.do(*(f"line {number}" for number in range(30)), "/me is done", "PUBLISH room early")
        minutes = {time.strftime("%F %H:%M", time.gmtime(each)) for each in (before, time.time())}
        bob = self.visitor()
        self.assertEqual(bob.ask("/nick bob")[-1], "+OK you are bob")
        self.assertRegex(bob.read_line(), r"^\[.* UTC\] <ann> early$")
        self.assertEqual(bob.ask("/join dev"), ["+OK you are in dev"])
        shown = [re.fullmatch(r"\[(.*) UTC\] (.*)", bob.read_line()).groups() for _ in range(20)]
        self.assertEqual([text for _, text in shown], [*(f"<ann> line {n}" for n in range(11, 30)), "* ann is done"])
        self.assertLessEqual({minute for minute, _ in shown}, minutes)
        program = self.visitor("MODE raw names")
        program.ask("SUBSCRIBE;last=1 room")
        self.assertRegex(program.read_line(), r"^MESSAGE;at=\d+;seq=\d+;from=ann room early$")

    def test_a_namespace_has_its_own_people(self):
        ann, bob = self.people("ann", "bob")
        twin = self.visitor("/namespace other", "/nick ann")
        self.assertEqual(twin.listing("/who"), ["ann"])
        self.assert_error(twin, "/msg bob hi", "not-found")
        self.assertRegex(bob.ask("/namespace other")[0], "^NOTICE nick bob ")
        self.assertEqual(ann.read_line(), "-- bob has left the room")
        bob.do("/nick bob")
        self.assertEqual(twin.read_line(), "-- bob has joined the room")


class Logins(ChatTest):
    def setUp(self):
        super().setUp()
        self.start_brokers(self.tokens_table + '[anonymous]\npublish = ["room"]\nsubscribe = ["room"]\n')

    def user(self, name, *commands, **rights):
        return self.visitor(f"AUTH {token(name, **(rights or EVERYTHING))}", *commands)

    def test_a_name_is_the_login(self):
        self.assert_error(self.visitor(), "/nick ann", "denied")
        bob = self.user("bob", "/nick")
        ann = self.user("ann")
        self.assert_error(ann, "/nick cy", "denied")
        ann.do("before", "/nick ANN")
        self.assertEqual(bob.read_until("-- ann has joined the room"), ["<ann> before"])
        self.user("ann", "/nick", "from a second window")
        self.assertEqual(bob.read_line(), "<ann> from a second window")
        self.assertEqual(bob.listing("/who"), ["ann", "bob"])
        self.user("x> <bob", "hi")
        self.assertEqual(bob.read_line(), "<x%3E%20%3Cbob> hi")

    def test_another_login_takes_neither_the_name_nor_its_messages(self):
        bob = self.user("bob", "/nick")
        ann = self.user("ann", "/nick")
        self.assertIn("NOTICE nick ann", "".join(ann.do(f"AUTH {token('cy', **EVERYTHING)}", "hello")))
        self.assertEqual(bob.read_until("<cy> hello"), ["-- ann has joined the room", "-- ann has left the room"])
        self.assert_error(bob, "/msg ann psst", "not-found")

    def test_no_login_passes_for_another(self):
        bob = self.user("bob", "/nick")
        logins = ["broker", "boss" + 84 * "!" + "boss", 254 * "x" + "a", 254 * "x" + "b"]
        names = []
        for login in logins:
            person = self.user(login, "/nick", "hi")
            names.append(re.fullmatch(r"-- (\S+) has joined the room", bob.read_line())[1])
            self.assertEqual(bob.read_line(), f"<{names[-1]}> hi")
            bob.do(f"/msg {names[-1]} psst")
            self.assertEqual(person.read_until("(private) <bob> psst"), [])
        self.assertEqual(names[0], "%62roker")
        self.assertEqual(len(set(names)), len(logins))
        self.user("Ann", "/nick")
        bob.read_until("-- Ann has joined the room")
        self.assert_error(bob, "/msg ann psst", "not-found")

    def test_rights_apply_to_rooms_and_private_messages(self):
        boss = self.user("boss", "/nick", "/join board")
        dev = self.user("dev", "/nick", "/join dev", publish=["room.dev"], subscribe=["room.dev"])
        for command in ["/join board", "/who board", "SUBSCRIBE _people.room.board"]:
            self.assert_error(dev, command, "denied")
        self.assertEqual(dev.listing("/rooms"), ["dev 1"])
        self.assert_error(dev, "/msg boss hi", "not-found")
        boss.do("/join dev")
        self.assertEqual(dev.read_line(), "-- boss has joined dev")
        dev.do("/msg boss hi")
        boss.read_until("(private) <dev> hi")
