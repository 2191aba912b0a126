"""Exchanges, bindings and publishing."""

import datetime
import decimal

import pika
from pika import spec

from tests.amqp.scenario_context import Consumer, drain, get_all, outcome, publish, scenario
from tests.support.broker import wait_until


def see_routes(s, channel, exchange, patterns, keys):
    queues = {pattern: s.queue(channel, f"q{n}", exclusive=True) for n, pattern in enumerate(patterns)}
    for pattern, queue in queues.items():
        channel.queue_bind(queue, exchange, pattern)
    for key in keys:
        publish(channel, key, key, exchange=exchange)
    for pattern, queue in queues.items():
        s.see(f"bound with '{pattern}'", drain(channel, queue))


@scenario
def direct_exchange(s):
    channel, keys = s.channel(), ["a", "A", "a.b", "*", "#", " ", "é"]
    see_routes(s, channel, s.exchange(channel, "direct"), keys, [*keys, "b"])


@scenario
def fanout_exchange(s):
    channel = s.channel()
    see_routes(s, channel, s.exchange(channel, "fanout"), ["a", "b"], ["a", "", "c"])


PATTERNS = "# * a a.* a.# #.c a.#.c *.* #.# #.*.# a.*.c a* a..c _x.# *.b.# é.*".split() + ["a b.*"]
KEYS = "a A c a.b a.c a.b.c a.b.b.c a..c a. .a . a* a.* a.# _x.y é.b".split() + ["", "a b.c", "x" * 255]


@scenario
def topic_exchange(s):
    channel = s.channel()
    see_routes(s, channel, s.exchange(channel, "topic"), PATTERNS, KEYS)


@scenario
def topic_space(s):
    see_routes(s, s.channel(), "amq.topic", PATTERNS, KEYS)


@scenario
def headers_exchange(s):
    channel = s.channel()
    exchange = s.exchange(channel, "headers")
    bindings = {
        "all by default": {"a": "1", "b": 2},
        "all": {"x-match": "all", "a": "1", "b": 2},
        "any": {"x-match": "any", "a": "1", "b": 2},
        "all of none": {},
        "any of none": {"x-match": "any"},
        "present": {"a": None},
        "flag": {"a": True},
        "x- is ignored": {"a": "1", "x-c": "3"},
        "all-with-x": {"x-match": "all-with-x", "a": "1", "x-c": "3"},
        "any-with-x": {"x-match": "any-with-x", "b": 2, "x-c": "3"},
    }
    for n, arguments in enumerate(bindings.values()):
        channel.queue_bind(s.queue(channel, n), exchange, "ignored", arguments)
    sent = [
        None,
        {"a": "1"},
        {"a": 1},
        {"a": True},
        {"b": 2},
        {"b": "2"},
        {"a": "1", "b": 2},
        {"a": "1", "x-c": "3"},
    ]
    for headers in sent:
        publish(channel, "", str(headers), exchange=exchange, headers=headers)
    for n, label in enumerate(bindings):
        s.see(label, drain(channel, s.name(n)))
    s.attempt("unknown x-match", lambda c: c.queue_bind(s.name(0), exchange, "", {"x-match": "most"}))
    channel.queue_unbind(s.name(0), exchange, "ignored", {"a": "other"})
    channel.queue_unbind(s.name(1), exchange, "ignored", dict(reversed(bindings["all"].items())))
    publish(channel, "", "m", exchange=exchange, headers={"a": "1", "b": 2})
    s.see("unbinding goes by arguments", [drain(channel, s.name(n)) for n in (0, 1)])


@scenario
def exchange_to_exchange(s):
    channel = s.channel()
    first, second = (
        s.exchange(channel, "topic", "first"),
        s.exchange(channel, "fanout", "second", internal=True),
    )
    queue, key = s.queue(channel, exclusive=True), s.name("key")
    channel.exchange_bind(second, first, s.name("*"))
    channel.queue_bind(queue, second)

    def send(label, exchange):
        publish(channel, key, "m", exchange=exchange)
        publish(channel, "other", "m", exchange=exchange)
        s.see(label, [(method.exchange, method.routing_key) for method, *_ in get_all(channel, queue)])

    send("chain", first)
    s.attempt("publish to an internal one", lambda c: publish(c, key, "m", exchange=second))
    channel.exchange_bind(first, second)
    channel.queue_bind(queue, first, key)
    send("loop and two paths", first)
    channel.exchange_bind(first, "amq.topic", key)
    send("from amq.topic", "amq.topic")
    channel.exchange_bind("amq.topic", first, "#")
    channel.queue_bind(queue, "amq.topic", key)
    send("loop through amq.topic", "amq.topic")
    channel.queue_unbind(queue, first, key)
    channel.exchange_unbind(second, first, s.name("*"))
    send("to amq.topic", first)
    channel.exchange_delete(first)
    send("declared anew", s.exchange(channel, "topic", "first"))
    s.attempt("no source", lambda c: c.exchange_bind(first, s.name("none")))
    s.attempt("no destination", lambda c: c.exchange_bind(s.name("none"), first))
    s.attempt("from the default", lambda c: c.exchange_bind(first, ""))
    s.attempt("to the default", lambda c: c.exchange_bind("", first))


@scenario
def declaring_exchanges(s):
    channel = s.channel()
    exchange = s.exchange(channel, "direct")
    for name, kind in {
        "direct": "direct",
        "fanout": "fanout",
        "topic": "topic",
        "headers": "headers",
        "match": "headers",
    }.items():
        s.attempt(f"amq.{name}", lambda c: c.exchange_declare(f"amq.{name}", kind, durable=True))
    s.attempt("again", lambda c: s.exchange(c, "direct"))
    s.attempt("another type", lambda c: s.exchange(c, "topic"))
    for flag in ("durable", "auto_delete", "internal"):
        s.attempt(f"now {flag}", lambda c: s.exchange(c, "direct", **{flag: True}))
    s.attempt("passive with another type", lambda c: s.exchange(c, "topic", passive=True))
    s.attempt("passive and missing", lambda c: s.exchange(c, "direct", "none", passive=True))
    s.attempt("unknown type", lambda c: s.exchange(c, "x-other", "other"))
    s.attempt("odd name", lambda c: s.exchange(c, "direct", "a b/é:*"))
    s.attempt("reserved name", lambda c: c.exchange_declare("amq.mine"))
    s.attempt("the default", lambda c: c.exchange_declare(""))
    s.attempt("delete the default", lambda c: c.exchange_delete(""))
    s.attempt("delete a built-in one", lambda c: c.exchange_delete("amq.direct"))
    s.attempt("delete a missing one", lambda c: c.exchange_delete(s.name("none")))
    channel.queue_bind(s.queue(channel), exchange)
    s.attempt("delete if unused", lambda c: c.exchange_delete(exchange, if_unused=True))
    s.attempt("delete", lambda c: c.exchange_delete(exchange))
    s.attempt("publish to a missing one", lambda c: publish(c, "", "m", exchange=exchange))


@scenario
def auto_delete_exchange(s):
    channel = s.channel()
    exchange, queue = s.exchange(channel, "direct", auto_delete=True), s.queue(channel)
    for key in "ab":
        channel.queue_bind(queue, exchange, key)
    for key in "ab":
        channel.queue_unbind(queue, exchange, key)
        s.attempt(f"without {key}", lambda c: c.exchange_declare(exchange, passive=True))
    channel.queue_bind(queue, s.exchange(channel, "direct", auto_delete=True))
    channel.queue_delete(queue)
    s.attempt("without its queue", lambda c: c.exchange_declare(exchange, passive=True))


@scenario
def alternate_exchange(s):
    channel = s.channel()
    spare = s.exchange(channel, "fanout", "spare")
    channel.queue_bind(s.queue(channel, "rest"), spare)
    exchange = s.exchange(channel, "direct", arguments={"alternate-exchange": spare})
    see_routes(s, channel, exchange, ["a"], ["a", "b"])
    s.see("the rest", [(m.exchange, body) for m, _, body in get_all(channel, s.name("rest"))])
    s.attempt("now without", lambda c: s.exchange(c, "direct"))


@scenario
def binding_queues(s):
    channel = s.channel()
    queue, key = s.queue(channel, exclusive=True), s.name("key")
    for exchange in (s.exchange(channel, "direct"), "amq.topic"):
        for _ in range(2):
            channel.queue_bind(queue, exchange, key)
        publish(channel, key, "bound twice", exchange=exchange)
        channel.queue_unbind(queue, exchange, key)
        publish(channel, key, "unbound once", exchange=exchange)
        s.see(exchange, drain(channel, queue))
    queue = s.queue(channel, "shared")
    s.attempt("missing queue", lambda c: c.queue_bind(s.name("none"), "amq.direct"))
    s.attempt("missing exchange", lambda c: c.queue_bind(queue, s.name("none")))
    s.attempt("the default exchange", lambda c: c.queue_bind(queue, ""))
    s.attempt("unbind what is not bound", lambda c: c.queue_unbind(queue, "amq.direct", "none"))
    s.attempt("unbind a missing queue", lambda c: c.queue_unbind(s.name("none"), "amq.direct"))
    s.attempt("unbind a missing exchange", lambda c: c.queue_unbind(queue, s.name("none")))
    channel.queue_bind(queue, s.name("x"), key)
    channel.queue_delete(queue)
    s.queue(channel, "shared")
    publish(channel, key, "m", exchange=s.name("x"))
    s.see("a queue declared anew", drain(channel, queue))


@scenario
def properties(s):
    channel, key = s.channel(), s.name("key")
    queue = s.queue(channel, durable=True)
    channel.queue_bind(queue, "amq.topic", key)
    headers = {
        "text": "é\n\0", "Any Name": "", "int": -5, "long": 1 << 40, "flag": True, "none": None, "bytes": b"\xff\0",
        "decimal": decimal.Decimal("1.25"), "time": datetime.datetime(2020, 1, 2), "list": [1, "a", [{}]],
        "table": {"a": {"b": 1}},
    }  # fmt: skip
    everything = {
        "content_type": "text/plain; charset=utf-8", "content_encoding": "gzip", "headers": headers,
        "delivery_mode": 2, "priority": 200, "correlation_id": "c", "reply_to": "r r", "expiration": "600000",
        "message_id": "same", "timestamp": 1234567890, "type": "t", "user_id": "guest", "app_id": "a",
    }  # fmt: skip
    for exchange, to in (("", queue), ("amq.topic", key)):
        publish(channel, to, b"\0\xff\r\n", "the same id", exchange=exchange, **everything)
        publish(channel, to, "", exchange=exchange)
        publish(channel, to, "no headers", exchange=exchange, headers={})
        s.see(f"through '{exchange}'", [(vars(m), vars(p), body) for m, p, body in get_all(channel, queue)])
    s.attempt("another's user_id", lambda c: publish(c, queue, "m", user_id="ann"))
    for expiration in ("soon", "-1", ""):
        s.attempt(f"expiration '{expiration}'", lambda c: publish(c, queue, "m", expiration=expiration))


@scenario
def further_keys(s):
    channel = s.channel()
    first, second, third = (s.queue(channel, word) for word in "abc")
    s.attempt("publish", lambda c: publish(c, first, "m", headers={"CC": [second, first], "BCC": [third]}))
    for queue in (first, second, third):
        s.see(queue, [p.headers for _, p, _ in get_all(channel, queue)])


@scenario
def large_bodies(s):
    channel = s.channel()
    queue = s.queue(channel)
    for size in (131064, 131065, 5_000_000):
        body = (bytes(range(251)) * (size // 251 + 1))[:size]
        publish(channel, queue, body)
        s.see(size, channel.basic_get(queue, auto_ack=True)[2] == body)
    s.attempt("above 16 MiB", lambda c: publish(c, queue, bytes((16 << 20) + 1)))


@scenario
def returns(s):
    channel, returned = s.connect().channel(), []
    channel.add_on_return_callback(lambda _, m, p, body: returned.append((vars(m), vars(p), body)))
    queue = s.queue(channel)
    channel.basic_publish("", queue, "routed", mandatory=True)
    channel.basic_publish("", s.name("none"), "dropped")
    for exchange in ("", "amq.direct", "amq.topic"):
        channel.basic_publish(
            exchange, s.name("none"), "back", pika.BasicProperties(headers={"a": 1}), mandatory=True
        )
    wait_until(lambda: channel.connection.process_data_events() or len(returned) >= 3)
    s.see("returned", returned)


@scenario
def confirms(s):
    wire, queue = s.wire().open(), s.name("q")
    wire.call(spec.Queue.Declare(queue=queue, durable=True))
    wire.publish(queue, b"not counted")
    s.see("select", wire.call(spec.Confirm.Select()).NAME)
    wire.publish(s.name("none"), b"m", mandatory=True)
    s.see("a return comes first", [wire.next() for _ in range(3)])
    s.see("first tag", wire.read().method.delivery_tag)
    s.see("select again", wire.call(spec.Confirm.Select()).NAME)
    for n in range(200):
        wire.publish(queue if n % 3 else s.name("none"), b"m")
    unconfirmed = set(range(2, 202))
    while unconfirmed:
        ack = wire.read().method
        assert ack.NAME == "Basic.Ack"
        unconfirmed.remove(ack.delivery_tag)
        if ack.multiple:
            unconfirmed = {tag for tag in unconfirmed if tag > ack.delivery_tag}
    s.see("stored", wire.call(spec.Queue.Declare(queue=queue, passive=True)).message_count)


@scenario
def one_queue_refuses(s):
    channel = s.channel()
    exchange, roomy = s.exchange(channel, "fanout"), s.queue(channel)
    full = s.queue(channel, "full", {"x-max-length": 1, "x-overflow": "reject-publish"})
    for queue in (roomy, full):
        channel.queue_bind(queue, exchange)
    s.see("answers", [outcome(lambda: publish(channel, "", body, exchange=exchange)) for body in "ab"])
    s.see("the full queue", drain(channel, full))
    s.see("the other queue", drain(channel, roomy))


@scenario
def direct_reply_to(s):
    client, server, name = s.connect().channel(), s.channel(), "amq.rabbitmq.reply-to"
    queue = s.queue(server)
    s.attempt("without a consumer", lambda c: publish(c, queue, "m", reply_to=name))
    s.attempt("with acknowledgements", lambda c: Consumer(c, name))
    s.attempt("two consumers", lambda c: [Consumer(c, name, auto_ack=True) for _ in range(2)])
    s.attempt("declare", lambda c: c.queue_declare(name))
    replies = Consumer(client, name, auto_ack=True)
    publish(client, queue, "question", reply_to=name, correlation_id="7")
    [(_, request, _)] = Consumer(server, queue, auto_ack=True).take(1)
    s.see("address", request.reply_to.startswith(name + "."))
    s.attempt("the address exists", lambda c: c.queue_declare(request.reply_to, passive=True))
    publish(server, request.reply_to, "one", "two", correlation_id=request.correlation_id)
    s.see(
        "replies",
        [(m.exchange, m.routing_key == request.reply_to, vars(p), b) for m, p, b in replies.take(2)],
    )
    client.close()
    s.attempt("a late reply", lambda c: publish(c, request.reply_to, "late"))
    s.attempt("the address of a closed channel", lambda c: c.queue_declare(request.reply_to, passive=True))
