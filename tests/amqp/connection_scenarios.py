"""Connections, channels and frames."""

import pika
from pika import frame, spec

from tests.amqp.scenario_context import await_ready, counts, drain, get_all, outcome, publish, scenario, sync

CAPABILITIES = """publisher_confirms consumer_priorities
    basic.nack consumer_cancel_notify exchange_exchange_bindings connection.blocked
    authentication_failure_close per_consumer_qos direct_reply_to"""


@scenario
def handshake(s):
    wire = s.wire().open()
    s.see("version", (wire.start.version_major, wire.start.version_minor))
    s.see("mechanisms", sorted(wire.start.mechanisms.split()))
    s.see(
        "capabilities",
        {name: wire.start.server_properties["capabilities"].get(name) for name in CAPABILITIES.split()},
    )
    s.see("tune", (wire.tune.channel_max, wire.tune.frame_max, wire.tune.heartbeat))
    s.see("close", wire.call(spec.Connection.Close(200, "", 0, 0), 0).NAME)
    s.see("another virtual host", outcome(lambda: s.connect(virtual_host="other")))
    s.see("unknown user", outcome(lambda: s.connect(credentials=pika.PlainCredentials("ann", "any"))))
    wire = s.wire()
    wire.send(b"AMQP\1\1\0\x0a")
    s.see("another version", wire.input.read(8))


@scenario
def heartbeats(s):
    wire = s.wire().open(heartbeat=1)
    s.see("to an idle client", wire.next())
    wire.send(frame.Heartbeat().marshal())
    s.see("to a silent one, before the close", set(wire.until("closed")) - {"Heartbeat"})


@scenario
def misused_frames(s):
    def method(channel, what):
        return frame.Method(channel, what).marshal()

    start = method(1, spec.Basic.Publish(routing_key="none"))
    header = frame.Header(1, 3, pika.BasicProperties()).marshal()
    for label, data in {
        "a channel that is not open": method(2, spec.Basic.Qos()),
        "a channel opened twice": method(1, spec.Channel.Open()),
        "a channel's method on channel 0": method(0, spec.Basic.Qos()),
        "a method in place of a header": start + method(1, spec.Basic.Qos()),
        "a body in place of a header": start + frame.Body(1, b"abc").marshal(),
        "a header without a publish": header,
        "a wrong frame end": method(1, spec.Basic.Qos())[:-1] + b"\0",
        "a frame above the agreed size": start + header + frame.Body(1, bytes(5000)).marshal(),
    }.items():
        wire = s.wire().open(frame_max=4096)
        wire.send(data)
        s.see(label, wire.next())


@scenario
def channel_errors(s):
    wire = s.wire().open()
    close = wire.call(spec.Queue.Declare(queue=s.name("none"), passive=True))
    s.see("close", (close.reply_code, close.class_id, close.method_id))
    wire.publish("none", b"ignored until close-ok")
    wire.cast(spec.Basic.Qos())
    wire.cast(spec.Channel.CloseOk())
    s.see("the number is free again", wire.call(spec.Channel.Open()).NAME)


@scenario
def nowait_and_the_last_queue(s):
    wire, queue, exchange = s.wire().open(), s.name("q"), s.name("x")
    wire.cast(spec.Exchange.Declare(exchange=exchange, type="direct", nowait=True))
    wire.cast(spec.Queue.Declare(queue=queue, nowait=True))
    wire.cast(spec.Queue.Bind(queue="", exchange=exchange, routing_key="", nowait=True))
    wire.cast(spec.Queue.Purge(queue="", nowait=True))
    wire.publish(queue, b"a", exchange)
    wire.cast(spec.Basic.Consume(queue="", consumer_tag="c", no_ack=True, nowait=True))
    s.see("frames", [wire.next() for _ in range(3)])
    wire.cast(spec.Basic.Cancel("c", nowait=True))
    wire.cast(spec.Queue.Delete(queue="", nowait=True))
    wire.cast(spec.Exchange.Delete(exchange=exchange, nowait=True))
    wire.cast(spec.Queue.Declare(queue=queue, passive=True))
    s.see("after the delete", wire.next())
    s.attempt("no last queue", lambda c: c.basic_get(""))


@scenario
def small_frames(s):
    wire, body = s.wire().open(frame_max=4096), bytes(range(250)) * 40
    wire.call(spec.Queue.Declare(queue=s.name("q")))
    wire.publish(s.name("q"), body)
    wire.call(spec.Basic.Get(queue=s.name("q"), no_ack=True))
    s.see("size", wire.read().body_size)
    parts = [wire.read().fragment for _ in range(3)]
    s.see("parts", ([len(part) for part in parts], b"".join(parts) == body))


@scenario
def lost_connection(s):
    channel = s.channel()
    queue = s.queue(channel)
    publish(channel, queue, "a", "b")
    wire = s.wire().open()
    wire.call(spec.Queue.Declare(queue=s.name("own"), exclusive=True))
    wire.call(spec.Basic.Get(queue=queue))
    wire.close()
    await_ready(channel, queue, 2)
    s.await_end(s.name("own"))
    s.see("left", drain(channel, queue))


@scenario
def cancel_notice(s):
    channel = s.channel()
    queue = s.queue(channel)
    told, untold = s.wire().open({"consumer_cancel_notify": True}), s.wire().open()
    for wire in (told, untold):
        wire.call(spec.Basic.Consume(queue=queue, consumer_tag="c"))
    s.see("consumers", counts(channel, queue))
    channel.queue_delete(queue)
    s.see("announced", vars(told.read().method))
    s.see("not announced", untold.call(spec.Basic.Qos()).NAME)


@scenario
def transactions(s):
    channel, other = s.connect().channel(), s.channel()
    jobs, results = s.queue(other, "jobs"), s.queue(other, "results", durable=True)
    other.queue_bind(results, "amq.topic", results)
    publish(other, jobs, *"abcd")
    channel.tx_select()
    get_all(channel, jobs, auto_ack=False)
    for end in (channel.tx_rollback, channel.tx_commit):
        publish(channel, results, "direct")
        publish(channel, results, "topic", exchange="amq.topic")
        channel.basic_nack(3)
        channel.basic_ack(2, multiple=True)
        sync(channel)
        s.see(f"before {end.__name__}", (drain(other, results), drain(other, jobs)))
        end()
        s.see(f"after {end.__name__}", (drain(channel, results), drain(channel, jobs)))
    publish(channel, results, "never")
    channel.basic_ack(4)
    channel.close()
    await_ready(other, jobs, 1)
    s.see("after a close", (drain(other, results), drain(other, jobs)))

    def commit(channel, queue, *bodies):
        channel.tx_select()
        publish(channel, queue, *bodies)
        channel.tx_commit()

    full = s.queue(other, "full", {"x-max-length": 1, "x-overflow": "reject-publish"})
    s.attempt("a refused message", lambda c: commit(c, full, "a", "b"))
    s.attempt("above 16 MiB", lambda c: commit(c, results, *[bytes(9 << 20)] * 2))
    s.attempt("after confirms", lambda c: (c.confirm_delivery(), c.tx_select()))
    s.attempt("before confirms", lambda c: (c.tx_select(), c.confirm_delivery()))
    s.attempt("commit without select", lambda c: c.tx_commit())
    s.attempt("rollback without select", lambda c: c.tx_rollback())


@scenario
def seldom_built(s):
    queue = s.queue(s.channel())
    s.attempt("flow on", lambda c: c.flow(True))
    s.attempt("flow off", lambda c: c.flow(False))
    s.attempt("prefetch by size", lambda c: c.basic_qos(prefetch_size=1000))
    s.attempt("recover without requeue", lambda c: c.basic_recover(requeue=False))
    s.attempt("stream", lambda c: s.queue(c, "stream", {"x-queue-type": "stream"}, durable=True))
    wire = s.wire().open()
    wire.publish(queue, b"a", immediate=True)
    s.see("immediate", wire.next())
