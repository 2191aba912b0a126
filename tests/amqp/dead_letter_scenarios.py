"""Expiry, length limits, and where the messages go that leave a queue in those ways."""

import datetime

from pika import spec
from pika.exceptions import NackError, UnroutableError

from tests.amqp.scenario_context import Consumer, await_ready, brief, counts, drain, outcome, publish, scenario
from tests.support.broker import wait_until


def with_grave(s, arguments=None, **flags):
    """A channel, a queue, and a consumer of the queue's dead letters."""
    channel = s.channel()
    exchange, grave = s.exchange(channel, "fanout", "dead"), s.queue(channel, "grave")
    channel.queue_bind(grave, exchange)
    queue = s.queue(channel, "q", {"x-dead-letter-exchange": exchange} | (arguments or {}), **flags)
    return channel, queue, Consumer(s.channel(), grave, auto_ack=True)


def in_full(messages):
    for _, properties, _ in messages:
        # These are newer than the RabbitMQ that the records are compared with. queue_types_test.py has them.
        for field in ("exchange", "queue", "reason"):
            properties.headers.pop(f"x-last-death-{field}", None)
        for death in properties.headers["x-death"]:
            death["time"] = abs(datetime.datetime.utcnow() - death["time"]) < datetime.timedelta(minutes=2)
    return [(m.exchange, m.routing_key, m.redelivered, vars(p), body) for m, p, body in messages]


def is_returned(channel, queue):
    try:
        channel.basic_publish("", queue, "m", mandatory=True)
    except UnroutableError:
        return True
    except NackError:  # RabbitMQ's answer if the queue ends under the publish.
        pass
    return False


def reject(channel, queue, requeue=False):
    await_ready(channel, queue, 1)
    method, properties, _ = channel.basic_get(queue)
    channel.basic_reject(method.delivery_tag, requeue)
    return properties


@scenario
def rejected(s):
    channel, queue, grave = with_grave(s)
    publish(channel, queue, "a", headers={"mine": 1}, content_type="text/plain", expiration="600000")
    reject(channel, queue)
    s.see("from the default exchange", in_full(grave.take(1)))
    channel.queue_bind(queue, "amq.topic", s.name("key"))
    publish(channel, s.name("key"), "b", exchange="amq.topic")
    reject(channel, queue)
    s.see("from amq.topic", in_full(grave.take(1)))


@scenario
def dead_letter_routes(s):
    channel = s.channel()
    grave = s.queue(channel, "grave", exclusive=True)
    channel.queue_bind(grave, "amq.topic", grave)
    letters = Consumer(channel, grave, auto_ack=True)
    for exchange in (s.name("none"), "", "amq.topic"):
        queue = s.queue(
            channel,
            f"to-{exchange}",
            {"x-dead-letter-exchange": exchange, "x-dead-letter-routing-key": grave},
        )
        publish(channel, queue, exchange)
        reject(channel, queue)
        s.see(
            f"through '{exchange}'",
            (drain(channel, queue), in_full(letters.take(exchange != s.name("none")))),
        )


@scenario
def message_expiry(s):
    channel, queue, grave = with_grave(s, {"x-message-ttl": 50})
    publish(channel, queue, "a")
    publish(channel, queue, "b", expiration="600000")
    s.see("by the queue's limit", in_full(grave.take(2)))
    queue = s.queue(channel, "own", {"x-dead-letter-exchange": s.name("dead")})
    publish(channel, queue, "c", expiration="50")
    publish(channel, queue, "d")
    s.see("by its own", in_full(grave.take(1)))
    publish(channel, queue, "e", expiration="1")
    publish(channel, s.name("q"), "later")
    s.see("behind one that stays", brief(grave.take(1)))
    s.see("left", drain(channel, queue))


@scenario
def expiry_of_zero(s):
    channel, queue, grave = with_grave(s, {"x-message-ttl": 0})
    publish(channel, queue, "nobody waits")
    s.see("dead", brief(grave.take(1)))
    consumer = Consumer(channel, queue)
    publish(channel, queue, "somebody waits")
    s.see("delivered", brief(consumer.take(1)))
    channel.close()
    s.see("dead once it is given back", brief(grave.take(1)))


@scenario
def queue_expiry(s):
    channel, wire, used = s.channel(), s.wire().open(), s.name("used")
    # Without a round trip between them, in which a busy machine could let the queue expire.
    wire.cast(spec.Queue.Declare(queue=used, nowait=True, arguments={"x-expires": 2000}))
    wire.call(spec.Basic.Consume(queue=used, no_ack=True))
    unused = s.queue(channel, "unused", {"x-expires": 2100})
    # A declare would count as a use, and a publish does not.
    wait_until(lambda: is_returned(channel, unused))
    s.see("with a consumer", is_returned(channel, used))
    wire.close()
    wait_until(lambda: is_returned(channel, used))


@scenario
def length_limits(s):
    channel, queue, grave = with_grave(s, {"x-max-length": 2})
    publish(channel, queue, "a")
    channel.basic_get(queue)
    publish(channel, queue, *"bcd")
    s.see("dropped", in_full(grave.take(1)))
    s.see("left", drain(channel, queue))
    for word, arguments in {
        "bytes": {"x-max-length-bytes": 5},
        "zero": {"x-max-length": 0},
        "refusing": {"x-max-length": 2, "x-overflow": "reject-publish"},
    }.items():
        queue = s.queue(channel, word, arguments)
        answers = [outcome(lambda: publish(channel, queue, body)) for body in ("aa", "bb", "cc", "d")]
        s.see(word, (answers, drain(channel, queue)))
    limit = {"x-max-length": 1, "x-overflow": "reject-publish-dlx"}
    queue = s.queue(channel, "dlx", limit | {"x-dead-letter-exchange": s.name("dead")})
    answers = [outcome(lambda: publish(channel, queue, body)) for body in "ab"]
    s.see("refusing and dead", (answers, in_full(grave.take(1))))


@scenario
def retry_loop(s):
    channel, back = s.channel(), {"x-dead-letter-exchange": ""}
    work = s.queue(channel, "work", back | {"x-dead-letter-routing-key": s.name("wait")})
    s.queue(channel, "wait", back | {"x-dead-letter-routing-key": work, "x-message-ttl": 10})
    publish(channel, work, "m")
    for _ in range(3):
        reject(channel, work)
    s.see("after three rounds", in_full(Consumer(channel, work).take(1)))


@scenario
def loop_without_a_client(s):
    channel, queue, grave = with_grave(s, {"x-message-ttl": 10})
    channel.queue_bind(queue, s.name("dead"))
    publish(channel, queue, "m")
    s.see("once", in_full(grave.take(1)))
    publish(channel, queue, "next")
    s.see("then", (brief(grave.take(1)), counts(channel, queue)))


@scenario
def delivery_limit(s):
    channel, queue, grave = with_grave(s, {"x-queue-type": "quorum", "x-delivery-limit": 2}, durable=True)
    publish(channel, queue, "m")
    for delivery in ("first", "second", "third"):
        s.see(delivery, reject(channel, queue, requeue=True).headers)
    s.see("dead", in_full(grave.take(1))[0][3]["headers"]["x-death"])
