"""Queues and consumers."""

from pika import spec

from tests.amqp.scenario_context import (
    Consumer,
    await_ready,
    brief,
    counts,
    drain,
    get_all,
    outcome,
    publish,
    scenario,
    sync,
)


def filled(s, bodies, **options):
    channel = s.channel()
    queue = s.queue(channel, **options)
    publish(channel, queue, *bodies)
    return channel, queue


@scenario
def declaring_queues(s):
    channel, queue = filled(s, "ab")
    s.see("again", vars(channel.queue_declare(queue).method))
    for flag in ("durable", "exclusive", "auto_delete"):
        s.attempt(f"now {flag}", lambda c: s.queue(c, **{flag: True}))
    s.attempt("passive with other flags", lambda c: s.queue(c, durable=True, passive=True))
    s.attempt("passive and missing", lambda c: s.queue(c, "none", passive=True))
    s.attempt("reserved name", lambda c: c.queue_declare("amq.mine"))
    for word in ("a b/é:*#", "celery@host..pidbox", "x" * (255 - len(s.name("")))):
        publish(channel, s.queue(channel, word), "m")
        s.see(f"named {word}", drain(channel, s.name(word)))
    for name, value in {
        "x-message-ttl": 1000, "x-expires": 100000, "x-max-length": 5, "x-max-length-bytes": 5, "x-max-priority": 5,
        "x-overflow": "reject-publish", "x-dead-letter-exchange": "x", "note": "of the application",
    }.items():  # fmt: skip
        s.attempt(f"now with {name}", lambda c: s.queue(c, "q", {name: value}))
        s.attempt(f"twice with {name}", lambda c: [s.queue(c, name, {name: value}) for _ in range(2)])
    for arguments in (
        {"x-message-ttl": -1}, {"x-message-ttl": "5"}, {"x-expires": 0}, {"x-max-length": -1}, {"x-max-priority": 256},
        {"x-overflow": "other"}, {"x-dead-letter-exchange": 5}, {"x-dead-letter-routing-key": "k"},
        {"x-queue-type": "classic"}, {"x-queue-mode": "lazy"}, {"x-delivery-limit": 1},
        {"x-message-ttl": 1 << 33},
    ):  # fmt: skip
        s.attempt(str(arguments), lambda c: c.queue_declare("", exclusive=True, arguments=arguments))


@scenario
def server_named_queues(s):
    channel = s.channel()
    names = {channel.queue_declare("", auto_delete=True).method.queue for _ in range(2)}
    s.see("names", [name[:8] for name in names])
    name = names.pop()
    s.attempt("passive", lambda c: c.queue_declare(name, passive=True))
    s.attempt("by its name", lambda c: c.queue_declare(name, auto_delete=True))


@scenario
def exclusive_queue(s):
    channel, queue = filled(s, "a", exclusive=True)
    for label, action in {
        "declare": lambda c: c.queue_declare(queue, exclusive=True),
        "passive": lambda c: c.queue_declare(queue, passive=True),
        "bind": lambda c: c.queue_bind(queue, "amq.direct"),
        "unbind": lambda c: c.queue_unbind(queue, "amq.direct"),
        "consume": lambda c: Consumer(c, queue),
        "get": lambda c: c.basic_get(queue),
        "purge": lambda c: c.queue_purge(queue),
        "delete": lambda c: c.queue_delete(queue),
    }.items():
        s.attempt(label, action)
    publish(s.channel(), queue, "from another")
    channel.close()
    s.see("on the owner's next channel", drain(channel.connection.channel(), queue))
    channel.connection.close()
    s.await_end(queue)


@scenario
def auto_delete_queue(s):
    channel, queue = filled(s, "ab", auto_delete=True)
    s.see("get", brief([channel.basic_get(queue, auto_ack=True)]))
    first, second = Consumer(channel, queue), Consumer(channel, queue)
    channel.basic_cancel(first.tag)
    s.see("consumers", counts(channel, queue)[1])
    channel.basic_cancel(second.tag)
    s.await_end(queue)
    Consumer(channel, s.queue(channel, auto_delete=True))
    channel.close()
    s.await_end(queue)


@scenario
def purge_and_delete(s):
    channel, queue = filled(s, "abc")
    channel.basic_get(queue)
    s.see("purged", channel.queue_purge(queue).method.message_count)
    channel.basic_nack(1)
    s.see("what was held", drain(channel, queue))
    publish(channel, queue, *"def")
    s.attempt("if empty", lambda c: c.queue_delete(queue, if_empty=True))
    channel.basic_qos(prefetch_count=1)
    [(held, _, _)] = Consumer(channel, queue).take(1)
    s.attempt("if unused", lambda c: c.queue_delete(queue, if_unused=True))
    s.see("deleted", s.channel().queue_delete(queue).method.message_count)
    s.see("ack after the delete", outcome(lambda: (channel.basic_ack(held.delivery_tag), sync(channel))))
    s.attempt("delete again", lambda c: c.queue_delete(queue))
    s.attempt("purge a missing one", lambda c: c.queue_purge(queue))
    s.attempt("get from a missing one", lambda c: c.basic_get(queue))
    s.attempt("consume a missing one", lambda c: Consumer(c, queue))


@scenario
def acknowledgements(s):
    channel, queue = filled(s, "abcdefgh")
    s.see("got", [vars(method) for method, *_ in get_all(channel, queue, auto_ack=False)])
    channel.basic_ack(2)
    channel.basic_ack(3, multiple=True)
    channel.basic_reject(7)
    channel.basic_reject(4, requeue=False)
    channel.basic_nack(6, multiple=True)
    publish(channel, queue, "i")
    s.see("back in place", drain(channel, queue))
    channel.close()
    channel = s.channel()
    await_ready(channel, queue, 1)
    s.see("after the close", brief(get_all(channel, queue, auto_ack=False)))
    publish(channel, queue, "j")
    channel.basic_get(queue)
    channel.basic_ack(0, multiple=True)
    channel.basic_recover(requeue=True)
    s.see("after an ack of all", drain(channel, queue))
    publish(channel, queue, *"klm")
    s.attempt("ack twice", lambda c: (c.basic_get(queue), c.basic_ack(1), c.basic_ack(1)))
    s.attempt("ack of an automatic one", lambda c: (c.basic_get(queue, auto_ack=True), c.basic_ack(1)))
    s.attempt("unknown ack", lambda c: c.basic_ack(9))
    s.attempt("unknown multiple ack", lambda c: c.basic_ack(9, multiple=True))
    s.attempt("unknown nack", lambda c: c.basic_nack(9))
    s.attempt("unknown reject", lambda c: c.basic_reject(9))
    s.attempt("ack of all of none", lambda c: c.basic_ack(0, multiple=True))


@scenario
def no_attempt_limit(s):
    channel, queue = filled(s, "ab", durable=True)
    for _ in range(30):
        channel.basic_reject(channel.basic_get(queue)[0].delivery_tag)
    s.see("left", [(m.redelivered, p.headers, body) for m, p, body in get_all(channel, queue)])


@scenario
def consume_cancel_recover(s):
    channel, queue = filled(s, "ab")
    consumer = Consumer(channel, queue, consumer_tag="mine")
    s.see("delivered", [vars(method) for method, *_ in consumer.take(2)])
    channel.basic_recover(requeue=True)
    s.see("recovered", [(m.delivery_tag, m.redelivered, body) for m, _, body in consumer.take(2)])
    channel.basic_cancel("mine")
    publish(channel, queue, "c")
    s.see("still held after the cancel", counts(channel, queue))
    channel.basic_ack(3)
    channel.basic_nack(4)
    s.see("left", drain(channel, queue))


@scenario
def consumer_tags(s):
    wire, queue = s.wire().open(), s.queue(s.channel())
    tags = {wire.call(spec.Basic.Consume(queue=queue)).consumer_tag for _ in range(2)}
    s.see("made by the broker", [tag[:9] for tag in tags])
    s.see("cancel an unknown one", vars(wire.call(spec.Basic.Cancel("none"))))
    wire.cast(spec.Basic.Consume(queue=queue, consumer_tag=tags.pop()))
    s.see("used twice", wire.next())


@scenario
def exclusive_consumer(s):
    channel, queue = filled(s, "")
    consumer = Consumer(channel, queue)
    s.attempt("beside another", lambda c: Consumer(c, queue, exclusive=True))
    channel.basic_cancel(consumer.tag)
    Consumer(channel, queue, exclusive=True)
    s.attempt("another beside it", lambda c: Consumer(c, queue))


@scenario
def round_robin(s):
    channel, queue = filled(s, "")
    consumers = [Consumer(s.channel(), queue, auto_ack=True) for _ in range(3)]
    publish(channel, queue, *"abcdef")
    s.see("shares", sorted(brief(consumer.take(2)) for consumer in consumers))


@scenario
def prefetch(s):
    channel, queue = filled(s, "abcdefghij")
    channel.basic_qos(prefetch_count=2)
    first, second = Consumer(channel, queue), Consumer(channel, queue)
    s.see("for each consumer", (brief(first.take(2)), brief(second.take(2)), counts(channel, queue)))
    channel.basic_ack(1)
    s.see("after an ack", brief(first.take(1)))
    s.see("get is not limited", brief([channel.basic_get(queue)]))
    s.see("nor is a consumer without acks", brief(Consumer(channel, queue, auto_ack=True).take(4)))
    channel, queue = filled(s, "abc", word="raised")
    channel.basic_qos(prefetch_count=1)
    consumer = Consumer(channel, queue)
    consumer.take(1)
    channel.basic_qos(prefetch_count=2)
    s.see("raised for a running consumer", brief([channel.basic_get(queue)]))


@scenario
def prefetch_of_a_channel(s):
    channel, queue = filled(s, "abcde")
    other = s.queue(channel, "other")
    channel.basic_qos(prefetch_count=2, global_qos=True)
    first, second = Consumer(channel, queue), Consumer(channel, other)
    s.see("at first", brief(first.take(2)))
    publish(channel, other, "x")
    s.see("shared", counts(channel, other))
    channel.basic_qos(prefetch_count=6, global_qos=True)
    s.see("raised", (brief(first.take(3)), brief(second.take(1))))


@scenario
def no_prefetch_limit(s):
    channel, queue = filled(s, "")
    consumer = Consumer(channel, queue)
    publish(channel.connection.channel(), queue, *map(str, range(1500)))
    s.see("all in order", brief(consumer.take(1500)) == list(map(str, range(1500))))


@scenario
def priorities(s):
    channel = s.channel()
    ranked, plain = s.queue(channel, "ranked", {"x-max-priority": 20}), s.queue(channel, "plain")
    for queue in (ranked, plain):
        for n, priority in enumerate((1, None, 20, 0, 255, 12, 1, 11)):
            publish(channel, queue, f"{n}:{priority}", priority=priority)
        channel.basic_reject(channel.basic_get(queue)[0].delivery_tag)
        s.see(queue, drain(channel, queue))
