"""Which of a queue's consumers gets its messages."""

from tests.amqp.scenario_context import Consumer, brief, counts, publish, scenario

SINGLE = {"x-single-active-consumer": True}


@scenario
def single_active_consumer(s):
    channel = s.channel()
    queue = s.queue(channel, arguments=SINGLE)
    first, second, third = (Consumer(s.channel(), queue) for _ in range(3))
    publish(channel, queue, "a", "b", "c")
    s.see("the first", brief(came := first.take(3)))
    s.see("the others", [second.take(0), third.take(0)])
    s.see("counts", counts(channel, queue))
    first.channel.basic_ack(came[0][0].delivery_tag)
    first.channel.close()
    s.see("after a close", brief(second.take(2)))
    second.channel.basic_cancel(second.tag)
    publish(channel, queue, "d")
    s.see("after a cancel", brief(third.take(1)))
    s.attempt("exclusive", lambda c: Consumer(c, queue, exclusive=True))
    s.attempt("declared without", lambda c: c.queue_declare(queue))
    s.attempt("not a boolean", lambda c: s.queue(c, "other", {"x-single-active-consumer": "yes"}))


@scenario
def consumer_priorities(s):
    channel = s.channel()
    queue = s.queue(channel)

    def consumer(priority, prefetch):
        own = s.channel()
        own.basic_qos(prefetch_count=prefetch)
        return Consumer(own, queue, arguments={"x-priority": priority})

    low, high, middle, twin = consumer(-1, 9), consumer(10, 2), consumer(0, 1), consumer(0, 1)
    publish(channel, queue, *"abcde")
    s.see("high", brief(came := high.take(2)))
    s.see("middle", sorted(brief(middle.take(1) + twin.take(1))))
    s.see("low", brief(low.take(1)))
    high.channel.basic_ack(came[0][0].delivery_tag)
    counts(high.channel, queue)
    publish(channel, queue, "f")
    s.see("high again", brief(high.take(1)))
    s.attempt("not a number", lambda c: Consumer(c, queue, arguments={"x-priority": "5"}))
